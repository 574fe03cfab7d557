// Tasks, edges and their states. Tasks are numbers; the data lives in the core.
import type { ByteWriter } from "../../base/byte-writer.ts";
import { Refusal } from "../../base/errors.ts";
import type { TaskState } from "../../base/task-state.ts";
import { formatCount, LARGEST_COUNT } from "../../base/units.ts";
import { Core, type CoreExports, NONE } from "./core.ts";
import { DeclaredFiles } from "./declared-files.ts";
import type { Request, TaskOptions } from "./task.ts";

/** The numbers are those of core-as/tasks.ts. */
export const State = {
  waiting: 0,
  ready: 1,
  running: 2,
  done: 3,
  failed: 4,
  held: 5,
  deferred: 6,
  omitted: 7,
} as const satisfies Partial<Record<TaskState, number>>;
const Flag = { noChain: 1, noPrefetch: 2, restartable: 4 } as const;
const RequestKind = { plain: 0, instant: 1, spansHosts: 2 } as const;

export const MOST_TASKS = 20_000_000;
export const MOST_EDGES = 60_000_000;

/**
 * The core never frees the arrays that it outgrows, and unused room costs no memory. So a graph that gets this large
 * task by task takes room for many more in one step.
 */
const [LARGE_GRAPH, ROOM_AHEAD] = [1 << 15, 1 << 21];

/** Requests for the tasks that state none. `uses` is added to every task's own. */
export interface DefaultRequest extends Pick<TaskOptions, "cpus" | "memory" | "gpus" | "uses" | "retryDelay"> {
  /** Where the tasks' relative paths start, for a view that is not in the folder of the run. */
  readonly folder?: string;
}

function haveSameRequest(left: TaskOptions, right: TaskOptions): boolean {
  return left === right ||
    (left.cpus === right.cpus && left.memory === right.memory && left.gpus === right.gpus &&
      left.ranks === right.ranks && left.pool === right.pool && left.uses === right.uses);
}

export class Graph {
  readonly core: Core = new Core();
  readonly requests: Request[] = [];
  /** The members of each group. */
  readonly groups: Map<string, { number: number; tasks: number[] }> = new Map();
  /** The size of each counted limit. Set it before a task that uses it is scheduled; a name with no size limits nothing. */
  readonly limits: Map<string, number> = new Map();
  readonly files: DeclaredFiles;
  private readonly wasm: CoreExports = this.core.exports;
  private readonly requestNumbers = new Map<string, number>();
  private releasedSize = 0;
  private lastDescribed: { options: TaskOptions; isInstant: boolean; request: number } | undefined;

  constructor(readonly defaults: DefaultRequest = {}) {
    const nameOf = (task: number): string =>
      `task ${this.id(task)}${this.lineOf(task) ? ` on line ${this.lineOf(task)}` : ""}`;
    this.files = new DeclaredFiles(this.core, nameOf, defaults.folder);
    // Request 0 is what a task has until it is described.
    this.requestNumber(this.requestFor({}, false));
  }

  get size(): number {
    return this.wasm.taskCount();
  }

  /** How many tasks must be done for the run to be complete. */
  get wantedCount(): number {
    return this.size - this.countIn(State.omitted);
  }

  get edgeCount(): number {
    return this.wasm.edgeCount();
  }

  /** The new task's number, or undefined if the id is taken. An id holds no white space, as it must fit a DONE line. */
  add(id: string): number | undefined {
    if (this.size >= MOST_TASKS) throw new Refusal(`a workflow may have at most ${formatCount(MOST_TASKS)} tasks`);
    if (this.size === LARGE_GRAPH) this.wasm.expectDag(ROOM_AHEAD, ROOM_AHEAD, 32 * ROOM_AHEAD);
    const task = this.wasm.addTask(this.core.post(id));
    return task === NONE ? undefined : task;
  }

  /** Tells the scheduler a new task's options. An instant task runs nothing. See `DeclaredFiles` for Refusals. */
  describe(task: number, options: TaskOptions, isInstant = false): void {
    if (options.reads || options.writes) this.files.declare(task, options, isInstant);
    if (this.lastDescribed?.isInstant !== isInstant || !haveSameRequest(this.lastDescribed.options, options)) {
      this.lastDescribed = { options, isInstant, request: this.requestNumber(this.requestFor(options, isInstant)) };
    }
    this.wasm.setRequest(task, this.lastDescribed.request);
    // A task with file forwards is never prefetched, since its start must be on record before it runs.
    const flags = (options.pipeForwards ? Flag.noChain : 0) |
      (options.fileForwards ? Flag.noChain | Flag.noPrefetch : 0) |
      (options.restartable ? Flag.restartable : 0);
    this.wasm.setOrdering(task, options.priority ?? 0, flags);
    if (options.runtime) this.wasm.setRuntime(task, options.runtime);
    if (options.group !== undefined && !isInstant) this.joinGroup(task, options.group);
  }

  /** For a task whose children's `spec` needs its result: they are not handed out before the coordinator has it. */
  forbidChaining(task: number, options: TaskOptions): void {
    this.wasm.setOrdering(task, options.priority ?? 0, Flag.noChain | (options.restartable ? Flag.restartable : 0));
  }

  /** For a task whose `spec` is too large to wait at a worker, or needs its parents' results. */
  forbidPrefetch(task: number, options: TaskOptions): void {
    const flags = Flag.noChain | Flag.noPrefetch | (options.restartable ? Flag.restartable : 0);
    this.wasm.setOrdering(task, options.priority ?? 0, flags);
  }

  /** Once the child is released, the caller must make sure that it has not started and that no cycle arises. */
  link(parent: number, child: number, line = 0): void {
    if (this.edgeCount >= MOST_EDGES) throw new Refusal(`a workflow may have at most ${formatCount(MOST_EDGES)} edges`);
    this.wasm.addEdge(parent, child, line);
  }

  /** Call after adding tasks. Adds the edges of files, merges duplicates, and returns any cycle, parents first. */
  analyse(): number[] | undefined {
    this.files.link((writer, reader) => this.link(writer, reader, this.lineOf(reader)));
    const length = this.wasm.analyse();
    return length === 0 ? undefined : this.core.listed(length).reverse();
  }

  /** Undoes the new tasks that are marked done although a parent or a member of their group will run. */
  undoDependents(): Int32Array {
    return this.core.listedArray(this.wasm.undoDependents());
  }

  /** Lets the scheduler have the analysed tasks. Those free to run queue in the order they were added, or by id. */
  release(byId = false): void {
    if (this.releasedSize === this.size) return;
    this.releasedSize = this.size;
    const roots = this.core.listedArray(this.wasm.release());
    if (byId) {
      const ids = new Map(Array.from(roots, (task) => [task, this.id(task)]));
      roots.sort((left, right) => ids.get(left)! < ids.get(right)! ? -1 : 1);
    }
    for (const task of roots) this.wasm.enqueueIfFree(task);
  }

  find(id: string): number | undefined {
    const task = this.wasm.findTask(this.core.post(id));
    return task === NONE ? undefined : task;
  }

  id(task: number): string {
    return this.core.textAt(this.wasm.idAddress(task), this.wasm.idLength(task));
  }

  /** In bytes. */
  idLength(task: number): number {
    return this.wasm.idLength(task);
  }

  /** Puts the id as UTF-8, without making a string. Returns its length. */
  copyId(task: number, out: ByteWriter): number {
    const length = this.wasm.idLength(task);
    this.core.copyInto(out, this.wasm.idAddress(task), length);
    return length;
  }

  children(task: number): number[] {
    return this.core.listed(this.wasm.listChildren(task));
  }

  /** The lines that declared the edges to its children, in the same order. */
  edgeLines(task: number): number[] {
    return this.core.listed(this.wasm.listEdgeLines(task));
  }

  stateOf(task: number): number {
    return this.wasm.stateOf(task);
  }

  countIn(state: number): number {
    return this.wasm.countIn(state);
  }

  /** The line that declared the task, or 0. */
  lineOf(task: number): number {
    return this.wasm.lineOf(task);
  }

  /** Differs if the task has gained or lost a parent. It is 0 for a task with none. */
  parentsHashOf(task: number): number {
    return this.wasm.parentsHashOf(task);
  }

  requestOf(task: number): Request {
    return this.requests[this.wasm.requestOf(task)]!;
  }

  setRequest(task: number, request: Request): void {
    this.wasm.setRequest(task, this.requestNumber(request));
  }

  /** Expected seconds, or 0 if unknown. */
  runtimeOf(task: number): number {
    return this.wasm.runtimeOf(task);
  }

  setRuntime(task: number, seconds: number): void {
    this.wasm.setRuntime(task, seconds);
  }

  /** Expected seconds from the task's start to the end of its last descendant. Known once it is released. */
  pathLengthOf(task: number): number {
    return this.wasm.pathLengthOf(task);
  }

  markDone(task: number): void {
    this.wasm.succeed(task);
  }

  markFailed(task: number): void {
    this.wasm.fail(task);
  }

  /** Keeps a task that has not started from starting. */
  hold(task: number): void {
    this.wasm.hold(task);
  }

  unhold(task: number): void {
    this.wasm.unhold(task);
  }

  /** Leaves a waiting task out of the run. */
  omit(task: number): void {
    this.wasm.omit(task);
  }

  include(task: number): void {
    this.wasm.include(task);
  }

  /** Makes a task run again, and after it the descendants that it had let through. */
  reset(task: number): void {
    this.wasm.reset(task);
  }

  *tasksIn(state: number): Generator<number> {
    for (let task = 0, left = this.countIn(state); left > 0; task++) {
      if (this.stateOf(task) !== state) continue;
      left--;
      yield task;
    }
  }

  /** The tasks that cannot run because an ancestor failed. */
  *blockedTasks(): Generator<number> {
    const pending = [...this.tasksIn(State.failed)];
    const isBlocked = new Uint8Array(pending.length > 0 ? this.size : 0);
    for (const task of pending) {
      for (const child of this.children(task)) {
        if (isBlocked[child] || this.stateOf(child) !== State.waiting) continue;
        isBlocked[child] = 1;
        pending.push(child);
        yield child;
      }
    }
  }

  requestNumber(request: Request): number {
    const kind = request.isInstant ? RequestKind.instant : request.maySpanHosts ? RequestKind.spansHosts : 0;
    const key = `${request.cpus} ${request.memory} ${request.gpus} ${kind} ${request.pool ?? ""}` +
      (request.uses ? JSON.stringify(request.uses) : "");
    let number = this.requestNumbers.get(key);
    if (number === undefined) {
      const milliGpus = Math.min(request.gpus > 0 ? Math.max(1, Math.floor(request.gpus * 1000)) : 0, LARGEST_COUNT);
      number = this.wasm.addRequest(request.cpus, request.memory, milliGpus, kind);
      this.requestNumbers.set(key, number);
      this.requests.push(request);
    }
    return number;
  }

  requestFor(options: TaskOptions, isInstant: boolean): Request {
    if (isInstant) return { cpus: 0, memory: 0, gpus: 0, maySpanHosts: false, isInstant, pool: undefined };
    return {
      cpus: Math.min((options.cpus ?? this.defaults.cpus ?? 1) * (options.ranks ?? 1), LARGEST_COUNT),
      memory: options.memory ?? this.defaults.memory ?? 0,
      gpus: options.gpus ?? this.defaults.gpus ?? 0,
      maySpanHosts: options.ranks !== undefined,
      isInstant,
      pool: options.pool,
      uses: (options.uses ?? this.defaults.uses) && { ...this.defaults.uses, ...options.uses },
    };
  }

  private joinGroup(task: number, name: string): void {
    let group = this.groups.get(name);
    if (!group) this.groups.set(name, group = { number: this.groups.size + 1, tasks: [] });
    group.tasks.push(task);
    this.wasm.joinGroup(task, group.number);
  }
}
