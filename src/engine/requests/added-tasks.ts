// The tasks that requests add to a workflow. The graph cannot take a task back, so an addition is checked whole first.
import process from "node:process";
import { crc32 } from "../../../ffi/checksum.ts";
import { Refusal } from "../../base/errors.ts";
import { counted, formatCount } from "../../base/units.ts";
import { describeCycle, someOf } from "../../base/wording.ts";
import { NONE } from "../graph/core.ts";
import { MOST_EDGES, MOST_TASKS } from "../graph/graph.ts";
import { JOIN_PROGRAM, type TaskOptions, type TaskSpec } from "../graph/task.ts";
import type { StaleTasks, Workflow } from "../graph/workflow.ts";
import type { AddedAttempts } from "../state/added-attempts.ts";
import type { RecordedRequests } from "../state/added-tasks.ts";
import { findCycle, withoutAncestor } from "./ancestry.ts";
import type { CheckedTask } from "./checked-task.ts";
import { hideFromWorkflow } from "./hiding.ts";
import { type Addition, type AdditionProblem, AdditionRefusal, type NewTask } from "./requests.ts";
import { WaitingTasks } from "./waiting-tasks.ts";

/** What is put on record must fit one frame of the journal. */
const LARGEST_RECORDED_BYTES = 128 << 20;
const MOST_PROBLEMS = 20;

/** How the inputs read a task. Each throws a Refusal for bad text. */
export interface TaskSyntax {
  parseOptions(words: readonly string[]): TaskOptions;
  commandSpec(line: string): TaskSpec;
}

export interface CheckedAddition {
  readonly tasks: CheckedTask[];
  /** The ids of those that the workflow has already. */
  readonly known: string[];
}

/** Says why no host could run a task, to follow its name. */
export type Objection = (options: TaskOptions, isInstant: boolean) => string | undefined;

export function refuseIfTooLarge(bytes: number): void {
  if (bytes <= LARGEST_RECORDED_BYTES) return;
  throw new Refusal(`one addition may take at most ${LARGEST_RECORDED_BYTES >> 20} MiB; add the tasks in parts`);
}

function checksumOf({ payload }: TaskSpec): number | undefined {
  return payload instanceof Uint8Array ? crc32(payload) : undefined;
}

export interface CheckOptions {
  readonly objectionTo?: Objection;
  /** The tasks come from the script of a growing workflow, and so are that workflow's own. */
  readonly isOwn?: boolean;
  /** For a growing workflow: the ids that it has made in earlier runs, and is likely to make again. */
  readonly earlierIds?: ReadonlySet<string>;
}

export class AddedTasks {
  /** The input's workflow together with the added tasks. */
  readonly workflow: Workflow;
  /** Lets the input complete the spec of a task from its script that is about to run. */
  completeSpec: ((task: number, spec: TaskSpec) => TaskSpec) | undefined;
  /** Lets a growing workflow say why one of its tasks can have no added child. */
  objectionToChild: ((task: number) => string | undefined) | undefined;
  /** For a growing workflow that is about to run. */
  attempts: AddedAttempts | undefined;
  private readonly specs = new Map<number, TaskSpec>();
  /** Of the tasks that a script has sent as its own. */
  private readonly ownSpecs = new Map<number, TaskSpec>();
  /** Of the payloads that have been let go. */
  private readonly checksums = new Map<number, number | undefined>();
  /** For a growing workflow: every added task by id, whether or not it is in the graph yet. */
  private readonly recorded = new Map<string, CheckedTask>();
  /** Absent until a growing workflow has made its first tasks. */
  private waiting: WaitingTasks | undefined;
  private readonly warnings: string[];
  private lastOptions: { words: string; options: TaskOptions } | undefined;

  constructor(private readonly input: Workflow, private readonly syntax: TaskSyntax) {
    this.warnings = [...input.warnings ?? []];
    const { specs, ownSpecs, warnings } = this, isAdded = (task: number): boolean => specs.size > 0 && specs.has(task);
    const spec = (task: number): TaskSpec => {
      if (isAdded(task)) return specs.get(task)!;
      const own = ownSpecs.size > 0 ? ownSpecs.get(task) : undefined;
      return own ? this.completeSpec?.(task, own) ?? own : input.spec(task);
    };
    const guards = hideFromWorkflow(input, isAdded, (tasks) => this.findStale(tasks));
    this.workflow = { ...input, ...guards, isAdded, spec, warnings };
  }

  get tasks(): IteratorObject<number> {
    return this.specs.keys();
  }

  /** The ids of those that follow a task which the workflow has not made so far. */
  get waitingIds(): string[] {
    return this.waiting?.ids.toArray() ?? [];
  }

  /** Whether a growing workflow must leave this id to an added task. Its first tasks may take any. */
  reserves(id: string): boolean {
    return this.waiting !== undefined && this.recorded.has(id);
  }

  /** For an added task of a growing workflow: why it cannot follow one of its parents, to follow its name. */
  objectionToParents(id: string): string | undefined {
    for (const parent of this.recorded.get(id)?.parents ?? []) {
      const objection = this.objectionToFollowing(parent);
      if (objection) return objection;
    }
    return undefined;
  }

  /** For a graph that is not yet released. Where the input has meanwhile got a task of the same id, that one counts. */
  restore({ rows, forgotten }: RecordedRequests): this {
    const { graph, grows } = this.input;
    if (forgotten > 0) {
      this.warnings.push(`starting afresh, without the ${counted(forgotten, "task")} that had been added`);
    }
    const tasks = grows ? this.recorded : new Map<string, CheckedTask>();
    for (const [id, command, options, parents, program] of rows) {
      const text = typeof command === "string" ? { command } : { argv: command };
      const task = { id, ...text, options, program: program ?? undefined };
      if (graph.find(id) === undefined) tasks.set(id, { task, spec: this.specOf(task), parents: new Set(parents) });
    }
    if (grows) return this;
    for (const [id, { spec }] of tasks) {
      try {
        graph.files.check(spec.options);
      } catch (error) {
        if (!(error instanceof Refusal)) throw error;
        this.warnings.push(`leaving out the added task ${id}: ${error.message}`);
        tasks.delete(id);
      }
    }
    const orphans = withoutAncestor(tasks, graph);
    if (orphans.length > 0) {
      this.warnings.push(
        `leaving out ${counted(orphans.length, "added task")} after a task that the workflow no longer has ` +
          `(${someOf(orphans)})`,
      );
    }
    for (const id of orphans) tasks.delete(id);
    if (tasks.size === 0) return this;
    this.insert([...tasks.values()]);
    graph.analyse();
    return this;
  }

  /** Changes nothing. Throws an AdditionRefusal. */
  check({ tasks, edges }: Addition, { objectionTo, isOwn = false, earlierIds }: CheckOptions = {}): CheckedAddition {
    const { graph, grows } = this.input, { recorded } = this, isBesideScript = grows === true && !isOwn;
    const exists = (id: string): boolean =>
      graph.find(id) !== undefined || (isBesideScript && (recorded.has(id) || earlierIds?.has(id) === true));
    const problems: AdditionProblem[] = [];
    const complain = (text: string, task: string | undefined, line: number | undefined): void => {
      if (problems.push({ text, task, line }) === MOST_PROBLEMS) throw new AdditionRefusal(problems);
    };
    const fresh = new Map<string, CheckedTask>(), known: string[] = [];
    /** The other ids that the addition has been seen to name. */
    const rest = new Set<string>();
    for (const task of tasks) {
      const { id, line } = task;
      try {
        if (fresh.has(id) || rest.has(id)) throw new Refusal("it is in this addition twice");
        if (isOwn && recorded.has(id)) throw new Refusal("`drover add` has given this id to another task");
        const spec = this.specOf(task);
        if (exists(id)) {
          this.refuseIfOther(id, spec, isBesideScript);
          known.push(id);
          rest.add(id);
          continue;
        }
        if (isBesideScript) refuseIfTiedToGraph(spec.options);
        fresh.set(id, { task, spec: this.allowed(id, spec), parents: new Set() });
        const objection = objectionTo?.(spec.options, isJoin(spec));
        if (objection) complain(`task ${id} ${objection}`, id, line);
      } catch (error) {
        if (!(error instanceof Refusal)) throw error;
        rest.add(id);
        complain(`task '${id}': ${error.message}`, id, line);
      }
    }
    const isNamed = (id: string): boolean => fresh.has(id) || rest.has(id) || (exists(id) && Boolean(rest.add(id)));
    const children = new Map<number, Set<number>>();
    const isLinked = (parentId: string, childId: string): boolean => {
      if (recorded.has(childId)) return recorded.get(childId)!.parents.has(parentId);
      const [parent, child] = [graph.find(parentId), graph.find(childId)];
      if (parent === undefined || child === undefined) return false;
      if (!children.has(parent)) children.set(parent, new Set(graph.children(parent)));
      return children.get(parent)!.has(child);
    };
    const advice = isBesideScript ? "; a task can follow only those that the workflow has made so far" : "";
    for (const [parent, child, line] of edges) {
      const newChild = fresh.get(child);
      const unknown = !isNamed(parent) ? parent : newChild || isNamed(child) ? undefined : child;
      const objection = newChild && this.objectionToFollowing(parent);
      if (unknown !== undefined) complain(`EDGE names an unknown task, '${unknown}'${advice}`, child, line);
      else if (objection) complain(`task '${child}' ${objection}`, child, line);
      else if (newChild && this.ownerIdOf(parent) !== undefined) {
        complain(`'${parent}' is only a part of a task; follow ${this.ownerIdOf(parent)} instead`, child, line);
      } else if (newChild) newChild.parents.add(parent);
      else if (exists(child) && !isLinked(parent, child)) {
        complain(`task '${child}' is in the workflow already, so it cannot get another parent`, child, line);
      }
    }
    const cycle = findCycle(fresh, (text, { id, line }) => complain(text, id, line));
    if (cycle) {
      const line = edges.find(([parent, child]) => parent === cycle.at(-1) && child === cycle[0])?.[2];
      complain(`this edge closes a cycle: ${describeCycle(cycle, (id) => id)}`, cycle[0], line);
    }
    if (problems.length > 0) throw new AdditionRefusal(problems);
    if (graph.size + fresh.size > MOST_TASKS || graph.edgeCount + edges.length > MOST_EDGES) {
      const limits = `${formatCount(MOST_TASKS)} tasks and ${formatCount(MOST_EDGES)} edges`;
      throw new Refusal(`a workflow may have at most ${limits}`);
    }
    return { tasks: [...fresh.values()], known };
  }

  /** Takes checked tasks. A growing workflow gets them with the next `enter`, and any other at once. */
  accept(tasks: readonly CheckedTask[]): void {
    if (!this.input.grows) return void this.insert(tasks);
    for (const checked of tasks) this.recorded.set(checked.task.id, checked);
    this.waiting?.add(tasks);
  }

  /** Puts a script's own tasks in the graph, which must then be analysed. Returns their numbers. */
  insertOwn(tasks: readonly CheckedTask[]): number[] {
    return this.insert(tasks, this.ownSpecs);
  }

  /**
   * Puts those in the graph of a growing workflow whose parents are there, and returns their numbers. Call it only when
   * the input has described all of its own, and analyse the graph afterwards.
   */
  enter(warn: (text: string) => void): number[] {
    const { recorded, input: { graph, grows } } = this;
    if (!grows) return [];
    if (!this.waiting) {
      const taken = recorded.keys().filter((id) => graph.find(id) !== undefined).toArray();
      for (const id of taken) recorded.delete(id);
      if (taken.length > 0) {
        warn(`leaving out ${counted(taken.length, "added task")} whose id the workflow has now (${someOf(taken)})`);
      }
      (this.waiting = new WaitingTasks(graph)).add(recorded.values());
    }
    return this.insert(this.waiting.takeFree());
  }

  /** Lets a task come with the next `enter` although a parent is missing. It gets no parents, so it must not be run. */
  stopWaiting(id: string): void {
    this.waiting?.stopWaiting(id);
  }

  /** For a view, which shows the waiting tasks with the parents that there are. */
  insertWaiting(): void {
    const { graph } = this.input, ids = new Set(this.waitingIds);
    const isKnown = (id: string): boolean => ids.has(id) || graph.find(id) !== undefined;
    this.insert(Array.from(ids, (id) => {
      const checked = this.recorded.get(id)!;
      return { ...checked, parents: new Set(checked.parents.values().filter(isKnown)) };
    }));
  }

  /** For a task that is done, since a payload may be large. */
  releasePayload(task: number): void {
    const spec = this.ownSpecs.get(task);
    if (spec?.payload === undefined) return;
    this.checksums.set(task, checksumOf(spec));
    this.ownSpecs.set(task, { ...spec, payload: undefined });
  }

  private insert(tasks: readonly CheckedTask[], specs: Map<number, TaskSpec> = this.specs): number[] {
    const { graph } = this.input;
    const numbers = tasks.map(({ task: { id }, spec }) => {
      const task = graph.add(id)!;
      graph.describe(task, spec.options, isJoin(spec));
      specs.set(task, spec);
      return task;
    });
    tasks.forEach(({ parents }, at) => parents.forEach((parent) => graph.link(graph.find(parent)!, numbers[at]!)));
    return numbers;
  }

  /** An added task cannot be edited, so only a parent can make it stale. A fixed graph is seen to by the engine. */
  private findStale(tasks: readonly number[]): StaleTasks {
    const stale: StaleTasks = new Map();
    for (const task of this.attempts ? tasks : []) {
      const id = this.input.graph.id(task), parent = this.attempts!.newerParentOf(id, this.recorded.get(id)!.parents);
      if (parent !== undefined) stale.set(task, { reason: `it follows ${parent}` });
    }
    return stale;
  }

  private specOf({ argv, command, options: words = [], program, runner, payload }: NewTask): TaskSpec {
    // Tasks mostly repeat their options, and the graph is quicker if it is given the same object.
    if (this.lastOptions?.words !== words.join("\0")) {
      this.lastOptions = { words: words.join("\0"), options: this.syntax.parseOptions(words) };
    }
    const { options } = this.lastOptions;
    if (command === undefined) return { argv: argv!, options, program, runner, payload };
    const spec = this.syntax.commandSpec(command);
    return words.length === 0 ? spec : { ...spec, options: { ...spec.options, ...options } };
  }

  private objectionToFollowing(parentId: string): string | undefined {
    if (!this.objectionToChild) return undefined;
    const parent = this.input.graph.find(parentId);
    const objection = parent === undefined ? undefined : this.objectionToChild(parent);
    return objection && `cannot follow ${parentId}, which ${objection}`;
  }

  /** For the id of a part, the task of the file that has it. A run has no parts at its start, when it restores tasks. */
  private ownerIdOf(id: string): string | undefined {
    const task = this.input.ownerOf?.(id), owner = task === undefined ? undefined : this.input.graph.id(task);
    return owner && (this.ownerIdOf(owner) ?? owner);
  }

  private allowed(id: string, spec: TaskSpec): TaskSpec {
    const { argv, options: { group, reads, writes } } = spec;
    if (!/^[^ \p{Cc}\p{Cs}\ufffd]+$/u.test(id)) throw new Refusal("an id must be text without white space");
    const owner = this.ownerIdOf(id);
    if (owner !== undefined) throw new Refusal(`this id is kept for a part of the task ${owner}`);
    if (!argv[0]) throw new Refusal("no program to run");
    if (group !== undefined && this.input.graph.groups.has(group)) {
      throw new Refusal(`the workflow has the group ${group} already, and all of a group must be added together`);
    }
    if (reads ?? writes) this.input.graph.files.check(spec.options, isJoin(spec));
    return spec;
  }

  /** For an id that is taken. */
  private refuseIfOther(id: string, spec: TaskSpec, isBesideScript: boolean): void {
    const { input, recorded } = this, task = input.graph.find(id) ?? NONE;
    if (isBesideScript && !recorded.has(id)) {
      throw new Refusal("duplicate task; the workflow makes a task with this id itself");
    }
    const earlier = recorded.get(id)?.spec ?? this.specs.get(task) ?? this.ownSpecs.get(task) ?? input.spec(task);
    const [left, right] = [earlier, spec].map(({ argv, options, runner }) => [argv, options, runner]);
    // Loaded here, since it is slow to load and few runs come this way.
    const { isDeepStrictEqual } = process.getBuiltinModule("node:util");
    if (isDeepStrictEqual(left, right) && (this.checksums.get(task) ?? checksumOf(earlier)) === checksumOf(spec)) {
      return;
    }
    throw new Refusal("duplicate task; the workflow has it already, with another command or other options");
  }
}

function isJoin({ argv }: TaskSpec): boolean {
  return argv[0] === JOIN_PROGRAM;
}

/** These options link a task to others that nobody names, which a script may make only after the task has run. */
function refuseIfTiedToGraph({ group, reads, writes }: TaskOptions): void {
  const flag = group !== undefined ? "--group" : reads ? "--reads" : writes && "--writes";
  if (flag) throw new Refusal(`${flag} needs the whole graph, and this workflow builds its own as it runs; use EDGE`);
}
