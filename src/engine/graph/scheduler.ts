// The scheduling side of the core: hosts, slots and decisions.
import { Refusal } from "../../base/errors.ts";
import { counted, formatSize } from "../../base/units.ts";
import { type CoreExports, NONE } from "./core.ts";
import { type Graph, State } from "./graph.ts";
import type { Request } from "./task.ts";
import type { Host, Workflow } from "./workflow.ts";

const MISFITS_NAMED = 10;
const NOT_TO_RUN: readonly number[] = [State.done, State.omitted];

function describeAmounts(cpus: number, memory: number, gpus: number, asked: Request): string {
  return [counted(cpus, "CPU"), asked.memory > 0 && formatSize(memory), asked.gpus > 0 && counted(gpus, "GPU")]
    .filter(Boolean).join(", ");
}

export class Scheduler {
  private readonly graph: Graph;
  private readonly wasm: CoreExports;
  private readonly hosts: Host[] = [];
  /** Those that pools are drawn from. */
  private presentHosts: readonly Host[] = this.hosts;
  private readonly pools = new Map<string, { number: number; choose(hosts: readonly Host[]): readonly number[] }>();
  private readonly limitNumbers = new Map<string, number>();
  private boundRequests = 0;
  private checkedTasks = 0;
  private knownGroups = 0;

  /** In an elastic run a task that fits no host is not refused, since one may come. */
  constructor(private readonly workflow: Workflow, private readonly isElastic = false) {
    this.graph = workflow.graph;
    this.wasm = workflow.graph.core.exports;
  }

  get hostCount(): number {
    return this.hosts.length;
  }

  addHost(host: Host): void {
    this.hosts.push(host);
    this.wasm.addHost(host.cpus, host.memory, host.gpuCount, host.isPrivate ?? false);
  }

  /** Adds slots to the newest host and returns the first one's number. `gpuReach` has a bit for each usable device. */
  addSlots(count: number, gpuReach: number): number {
    return this.wasm.addSlots(count, gpuReach);
  }

  /** Refuses the tasks added since the last call if one that has yet to run fits no host. */
  checkNewTasks(): void {
    this.bindRequests();
    this.confineGroups();
    const first = this.checkedTasks;
    this.checkedTasks = this.graph.size;
    const fits: boolean[] = [];
    const misfits: number[] = [];
    for (let task = first; task < this.checkedTasks; task++) {
      const request = this.wasm.requestOf(task);
      fits[request] ??= this.fits(request);
      if (fits[request] || this.workflow.isAdded?.(task)) continue;
      if (!NOT_TO_RUN.includes(this.graph.stateOf(task))) misfits.push(task);
    }
    if (misfits.length === 0) return;
    const lines = misfits.slice(0, MISFITS_NAMED).map((task) => this.explainMisfit(task));
    if (misfits.length > lines.length) lines.push(`and ${counted(misfits.length - lines.length, "more task")}`);
    throw new NoCapableHost(lines.join("\n"), this.graph.id(misfits[0]!));
  }

  /** Why no host could run a task with this request, to follow the task's name. */
  objectionTo(request: Request): string | undefined {
    const number = this.graph.requestNumber(request);
    this.bindRequests();
    return this.fits(number) ? undefined : this.describeMisfit(request, undefined);
  }

  /** Up to `most` decisions, of three numbers each: task, slot (NONE for an instant task) and GPU bits. */
  dispatch(now: number, secondsLeft: number, most: number): number[] {
    return this.graph.core.listed(this.wasm.dispatch(now, secondsLeft, most));
  }

  /** Ends the slot's reservation. */
  vacate(slot: number): void {
    this.wasm.vacate(slot);
  }

  get hasFreeSlot(): boolean {
    return this.wasm.hasFreeSlot() !== 0;
  }

  get busySlots(): number {
    return this.wasm.busySlotCount();
  }

  /** About how many tasks with this request could start right now, up to `most`. */
  roomFor(request: number, most: number): number {
    return this.wasm.roomFor(request, most);
  }

  requestNumberOf(task: number): number {
    return this.wasm.requestOf(task);
  }

  priorityOf(task: number): number {
    return this.wasm.priorityOf(task);
  }

  /**
   * Takes the first ready task, to wait on `host` for a reservation of the request `reserved`. Gives NONE if that task
   * does not fit, is expected to take longer than `longestSeconds`, or has too low a priority.
   */
  prefetchReady(host: Host, reserved: number, longestSeconds: number, leastPriority: number): number {
    return this.wasm.prefetchReady(host.index, reserved, longestSeconds, leastPriority);
  }

  /** The child that waits for this task alone and would then go before every ready task, or NONE. */
  urgentChildOf(task: number): number {
    return this.wasm.urgentChildOf(task);
  }

  /** Takes such a child to wait on its parent's host, if it may. */
  prefetchChild(parent: number, child: number, host: Host, reserved: number, longestSeconds: number): boolean {
    return this.wasm.prefetchChild(parent, child, host.index, reserved, longestSeconds) !== 0;
  }

  forbidPrefetch(task: number): void {
    this.wasm.forbidPrefetch(task);
  }

  /** Puts a task that never started back where it was. */
  giveBack(task: number): void {
    this.wasm.giveBack(task);
  }

  /** Queues a task again. Returns whether it now waits for a host other than `avoidedHost`. */
  retry(task: number, avoidedHost: number): boolean {
    const hasChoice = avoidedHost !== NONE && this.wasm.canEverRun(this.wasm.requestOf(task), avoidedHost) !== 0;
    this.wasm.retry(task, hasChoice ? avoidedHost : NONE);
    return hasChoice;
  }

  fitsAnotherHost(task: number, host: Host): boolean {
    return this.wasm.canEverRun(this.wasm.requestOf(task), host.index) !== 0;
  }

  stopAvoidingHosts(): void {
    this.wasm.stopAvoidingHosts();
  }

  /** Gives a task up to `wanted` megabytes, as far as some host has them, and returns what it now has. */
  raiseMemory(task: number, wanted: number): number {
    const request = this.graph.requestOf(task);
    const sizes = new Set(this.hosts.map((host) => Math.min(wanted, host.memory)));
    for (const memory of [...sizes].filter((size) => size > request.memory).sort((left, right) => right - left)) {
      const raised = this.graph.requestNumber({ ...request, memory });
      this.bindRequests();
      if (!this.wasm.canEverRun(raised, NONE)) continue;
      this.wasm.setRequest(task, raised);
      return memory;
    }
    return request.memory;
  }

  /** For a task that is known to fit with so many megabytes. */
  setMemory(task: number, memory: number): void {
    this.graph.setRequest(task, { ...this.graph.requestOf(task), memory });
    this.bindRequests();
  }

  /** The hosts of a task that has several to itself; otherwise none. */
  spannedHosts(slot: number): Host[] {
    return this.graph.core.listed(this.wasm.listSpannedHosts(slot)).map((host) => this.hosts[host]!);
  }

  setHostOpen(host: Host, isOpen: boolean): void {
    this.wasm.setHostOpen(host.index, isOpen);
  }

  setHostReady(host: Host, isReady: boolean): void {
    this.wasm.setHostReady(host.index, isReady);
  }

  /** An MPI task stays within one `allocation`. Number them in the order in which they appear. */
  describeHost(host: Host, deadline: number, allocation: number): void {
    this.wasm.describeHost(host.index, deadline, allocation);
  }

  /** Call when hosts have come or gone. */
  refreshPools(presentHosts: readonly Host[]): void {
    this.presentHosts = presentHosts;
    for (const [name, { choose }] of this.pools) this.makePool(name, choose);
    this.graph.requests.slice(0, this.pools.size > 0 ? this.boundRequests : 0).forEach(({ pool }, request) => {
      if (pool !== undefined) this.wasm.setPool(request, this.pools.get(pool)!.number);
    });
  }

  /** Makes the tasks ready again that no host had the time for. */
  undefer(): void {
    this.wasm.undefer();
  }

  /** Takes a ready task as if it had been handed out. `giveBack` undoes that. */
  withhold(task: number): void {
    this.wasm.withhold(task);
  }

  /** Reserves a slot for a task that is running on these hosts already. Gives NONE if they have no room. */
  occupyFor(task: number, hosts: readonly Host[], devices: number): number {
    for (const host of hosts) this.wasm.addInheritedHost(host.index);
    return this.wasm.occupyFor(task, devices);
  }

  /** The index of the host that the task's group is tied to, or NONE. */
  groupHostOf(task: number): number {
    return this.wasm.groupHostOf(task);
  }

  setGroupHost(task: number, host: number): void {
    this.wasm.setGroupHost(task, host);
  }

  /** Call after freeing the groups of a host that has gone. */
  stopAwaitingHost(host: Host): void {
    this.wasm.stopAwaitingHost(host.index);
  }

  /** What tasks with this request wait for, if no present host could take them even when idle. */
  describeLack(number: number): string | undefined {
    if (this.wasm.canEverRun(number, NONE)) return undefined;
    const request = this.graph.requests[number]!;
    const amounts = describeAmounts(request.cpus, request.memory, request.gpus, request);
    const also = request.pool === undefined ? "" : " that meets the task's other requirements";
    return `${request.maySpanHosts ? "an allocation" : "a host"} with ${amounts}${also}`;
  }

  retireSlot(slot: number): void {
    this.wasm.retireSlot(slot);
  }

  noteQueuedTasks(): void {
    this.wasm.noteQueued(true);
  }

  takeQueuedTasks(): number[] {
    return this.graph.core.listed(this.wasm.takeQueued());
  }

  private makePool(name: string, choose: (hosts: readonly Host[]) => readonly number[]): void {
    for (const host of choose(this.presentHosts)) this.wasm.addPoolHost(host);
    this.pools.set(name, { number: this.wasm.closePool(), choose });
  }

  private bindUse(request: number, name: string, amount: number): void {
    const size = this.graph.limits.get(name);
    if (size === undefined) return;
    if (!this.limitNumbers.has(name)) this.limitNumbers.set(name, this.wasm.addLimit(size));
    this.wasm.addUse(request, this.limitNumbers.get(name)!, amount);
  }

  /** The name of a limit that is too small for the request. */
  private limitBelow({ uses = {} }: Request): string | undefined {
    return Object.keys(uses).find((name) => uses[name]! > (this.graph.limits.get(name) ?? Infinity));
  }

  /** Tells the core the pools and limits of the requests that are new to it. */
  private bindRequests(): void {
    for (; this.boundRequests < this.graph.requests.length; this.boundRequests++) {
      const { pool, uses = {} } = this.graph.requests[this.boundRequests]!;
      for (const [name, amount] of Object.entries(uses)) this.bindUse(this.boundRequests, name, amount);
      if (pool === undefined) continue;
      if (!this.pools.has(pool)) this.makePool(pool, (hosts) => this.workflow.eligibleHosts?.(pool, hosts) ?? []);
      this.wasm.setPool(this.boundRequests, this.pools.get(pool)!.number);
    }
  }

  /** A group settles where its first task runs, so on unequal hosts that must be one that holds every member. */
  private confineGroups(): void {
    const { groups } = this.graph, known = this.knownGroups;
    if (groups.size === known) return;
    this.knownGroups = groups.size;
    const ordinary = this.hosts.filter((host) => !host.isPrivate);
    const holdsAll = new Map<string, boolean>();
    for (const { tasks } of groups.values().drop(known)) {
      const requests = tasks.map((task) => this.graph.requestOf(task));
      const most = (amount: "cpus" | "memory" | "gpus"): number =>
        requests.reduce((largest, request) => Math.max(largest, request[amount]), 0);
      const [cpus, memory, gpus] = [most("cpus"), most("memory"), most("gpus")];
      const pool = `group of ${cpus} ${memory} ${gpus}`;
      if (!holdsAll.has(pool)) {
        const isAble = (host: Host): boolean =>
          !host.isPrivate && host.cpus >= cpus && host.memory >= memory && host.gpuCount >= gpus;
        holdsAll.set(pool, !this.isElastic && ordinary.every(isAble));
        if (!this.pools.has(pool)) this.makePool(pool, (hosts) => hosts.filter(isAble).map((host) => host.index));
      }
      if (!holdsAll.get(pool)) tasks.forEach((task, at) => this.graph.setRequest(task, { ...requests[at]!, pool }));
    }
    this.bindRequests();
  }

  /** In an elastic run, a host that is large enough may still come. */
  private fits(request: number): boolean {
    return (this.isElastic || this.wasm.canEverRun(request, NONE) !== 0) &&
      this.limitBelow(this.graph.requests[request]!) === undefined;
  }

  private explainMisfit(task: number): string {
    const { sourceFile } = this.workflow;
    const line = this.graph.lineOf(task);
    const misfit = this.describeMisfit(this.graph.requestOf(task), this.workflow.spec(task).options.group);
    return `${sourceFile && line ? `${sourceFile}:${line}: ` : ""}task ${this.graph.id(task)} ${misfit}`;
  }

  private describeMisfit(request: Request, group: string | undefined): string {
    const hosts = this.hosts.filter((host) => !host.isPrivate);
    const combine = (amount: (host: Host) => number): number =>
      hosts.reduce((sum, host) => request.maySpanHosts ? sum + amount(host) : Math.max(sum, amount(host)), 0);
    const [cpus, memory, gpus] = [combine((h) => h.cpus), combine((h) => h.memory), combine((h) => h.gpuCount)];
    const name = this.limitBelow(request);
    if (name !== undefined) {
      return `uses ${request.uses![name]} of ${name}, but the limit is ${this.graph.limits.get(name)}`;
    }
    const isTooLarge = request.cpus > cpus || request.memory > memory || request.gpus > gpus;
    const limit = request.maySpanHosts ? "all hosts together have" : "the most that any host has is";
    const cause = isTooLarge
      ? `${limit} ${describeAmounts(cpus, memory, gpus, request)}`
      : group === undefined
      ? "no host that it may use has all of that"
      : `no host holds every task of its group, ${group}`;
    return "fits no host: " +
      `it asks for ${describeAmounts(request.cpus, request.memory, request.gpus, request)}, and ${cause}`;
  }
}

export class NoCapableHost extends Refusal {
  constructor(message: string, readonly taskId: string) {
    super(message);
  }
}
