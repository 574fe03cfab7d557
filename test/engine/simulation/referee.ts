// Judges one run from outside: by what really starts on the hosts, and by what listeners are told.
import type { Attempt, EndedAttempt, Listener, Summary, WorkerInfo } from "../../../src/engine/coordinator/events.ts";
import type { Assignment } from "../../../src/engine/protocol/messages.ts";
import type { Files } from "./files.ts";
import { ProgressCheck } from "./progress.ts";
import type { Scenario } from "./scenario.ts";

export interface Running {
  readonly worker: WorkerInfo;
  readonly assignment: Assignment;
}

/** The listed tasks that stay done: the others have a parent, or a member of their group, that must run. */
function keptDone({ tasks }: Scenario, listed: ReadonlySet<number>): Set<number> {
  const done = new Set(listed);
  for (let size = -1; size !== done.size;) {
    size = done.size;
    const openGroups = new Set(tasks.flatMap(({ options }, task) => done.has(task) ? [] : options.group ?? []));
    for (const task of done) {
      const { parents, options } = tasks[task]!;
      if (openGroups.has(options.group!) || parents.some((parent) => !done.has(parent))) done.delete(task);
    }
  }
  return done;
}

export class Referee implements Listener {
  readonly running: Set<Running> = new Set();
  /** Ranks that are dead, or that the coordinator may have given up. What they still run is beyond its control. */
  readonly writtenOff: Set<WorkerInfo> = new Set();
  /** When every rank can have heard that the task is cancelled. */
  readonly cancelledAt: Map<number, number> = new Map();
  /** The coordinator no longer waits for results, so an attempt that it calls interrupted may have ended well. */
  isAbandoned = false;
  readonly progress: ProgressCheck;
  /** The run stopped waiting for a write, which may still put tasks on record. */
  private hasLeftWrite = false;
  private readonly done: Set<number>;
  /** The last attempt ended well on its worker, whether or not the coordinator knows yet. */
  private readonly succeeded = new Set<number>();
  private readonly groupHosts = new Map<string, string>();
  private readonly open = new Set<Attempt>();
  private readonly failures = new Map<number, number>();

  constructor(
    private readonly scenario: Scenario,
    private readonly files: Files,
    clock: () => number,
    private readonly fail: (fault: string) => void,
  ) {
    this.done = keptDone(scenario, files.listedDone());
    this.progress = new ProgressCheck(scenario, new Set(this.done), clock, fail);
  }

  taskStarts(start: Running, now: number): void {
    const { worker, assignment: { task, id } } = start;
    this.progress.taskStarts(start);
    if (this.writtenOff.has(worker)) return;
    const { parents, options: { group } } = this.scenario.tasks[task]!;
    if (this.done.has(task)) this.fail(`${id} runs again although it is done`);
    if (now > (this.cancelledAt.get(task) ?? Infinity)) this.fail(`${id} starts although it was cancelled`);
    this.checkParents(id, parents);
    if (group && (this.groupHosts.get(group) ?? worker.host.name) !== worker.host.name) {
      this.fail(`group ${group} is split between hosts`);
    }
    if (group) this.groupHosts.set(group, worker.host.name);
    const others = [...this.running].filter((other) => !this.writtenOff.has(other.worker));
    if (others.some((other) => other.assignment.task === task)) this.fail(`${id} runs twice at once`);
    if (others.filter((other) => other.worker === worker).length >= worker.slots) this.fail("a slot runs two tasks");
    this.running.add(start);
    checkRoom(this.scenario, start, others, this.fail);
  }

  taskEnds(running: Running, isSuccess: boolean): void {
    this.running.delete(running);
    this.progress.taskEnds(running, isSuccess);
    if (isSuccess) this.succeeded.add(running.assignment.task);
  }

  started(attempt: Attempt): void {
    if (this.open.has(attempt)) this.fail(`listeners hear twice that ${attempt.id} started`);
    this.open.add(attempt);
  }

  warned(text: string): void {
    this.hasLeftWrite ||= text.includes("blocked write");
  }

  exited({ task, result }: EndedAttempt): void {
    const isUnheard = this.isAbandoned && result.outcome === "interrupted";
    if (result.outcome !== "done" && !isUnheard) this.succeeded.delete(task);
  }

  ended(attempt: EndedAttempt): void {
    const { task, id, result: { outcome }, spec } = attempt;
    if (!this.open.delete(attempt)) this.fail(`listeners hear of an end of ${id} that had no start`);
    if (this.done.has(task)) this.fail(`${id} has another attempt although it is done`);
    if (outcome === "done") this.done.add(task);
    // Its data could not be stored.
    else if (attempt.result.details?.isForwardingFailure) this.succeeded.delete(task);
    if (outcome !== "done" && outcome !== "interrupted") this.failures.set(task, (this.failures.get(task) ?? 0) + 1);
    const mayTryAgain = (this.failures.get(task) ?? 0) < (spec.options.tries ?? this.scenario.tries);
    if (attempt.isFinalFailure && mayTryAgain && !this.cancelledAt.has(task)) this.fail(`${id} is denied a try`);
  }

  /** For a run that was not killed. */
  checkSummary(summary: Summary): void {
    const { total, done, failed, blocked, stopReason, reachedMaxFailures } = summary;
    for (const { id } of this.open) this.fail(`listeners never hear that ${id} ended`);
    const recorded = this.files.listedDone().size;
    // A write that failed may have left some of its lines.
    if (stopReason?.kind === "error" || this.hasLeftWrite ? done > recorded : done !== recorded) {
      this.fail(`the summary has ${done} tasks done, and the rescue file ${recorded}`);
    }
    if (!stopReason && !reachedMaxFailures && done + failed + blocked !== total) {
      this.fail(`the run ends with work left: ${done} done, ${failed} failed and ${blocked} blocked of ${total}`);
    }
  }

  /** A join stands for its own parents. */
  private checkParents(id: string, parents: readonly number[]): void {
    const awaited = new Set(parents);
    for (const parent of awaited) {
      const { isJoin, parents: joined } = this.scenario.tasks[parent]!;
      if (isJoin) joined.forEach((task) => awaited.add(task));
      else if (!this.succeeded.has(parent) && !this.done.has(parent)) {
        this.fail(`${id} starts before its parent t${parent} has succeeded`);
      } else if (this.files.copiesOf(parent) === 0) this.fail(`${id} starts before the data of t${parent} has landed`);
    }
  }
}

/** `others` are the tasks that are running as `start` begins. */
export function checkRoom(
  scenario: Scenario,
  start: Running,
  others: readonly Running[],
  fail: (fault: string) => void,
): void {
  const hostsOf = ({ worker, assignment }: Running): string[] =>
    assignment.extras?.hosts?.map(({ name }) => name) ?? [worker.host.name];
  const { host } = start.worker;
  const neighbours = others.filter((other) => hostsOf(other).some((name) => hostsOf(start).includes(name)));
  const tasks = [start, ...neighbours].map(({ assignment }) => assignment);
  const overfilled = (what: string): void =>
    fail(`${host.name} is overfilled (${what}) with ${tasks.map(({ id }) => id).join(", ")}`);
  if ([start, ...neighbours].some((running) => hostsOf(running).length > 1)) {
    const cpus = start.assignment.extras?.hosts?.reduce((sum, { cpus }) => sum + cpus, 0) ?? 0;
    return neighbours.length > 0 || cpus < start.assignment.cpus ? overfilled("whole hosts") : undefined;
  }
  const sum = (amount: (assignment: Assignment) => number): number =>
    tasks.reduce((total, assignment) => total + amount(assignment), 0);
  const gpusOf = ({ task }: Assignment): number => scenario.tasks[task]!.options.gpus ?? 0;
  if (sum(({ cpus }) => cpus) > host.cpus) overfilled("CPUs");
  if (sum(({ memory }) => memory) > host.memory) overfilled("memory");
  const devices = start.assignment.extras?.gpus ?? [];
  if (devices.length !== Math.ceil(gpusOf(start.assignment))) fail(`${start.assignment.id} has the wrong GPUs`);
  for (const device of devices) {
    if (sum((each) => each.extras?.gpus?.includes(device) ? Math.min(1, gpusOf(each)) : 0) > 1) overfilled(device);
  }
  const cpuIds = tasks.flatMap(({ extras }) => extras?.cpuIds ?? []);
  if (new Set(cpuIds).size < cpuIds.length) overfilled("pinned CPUs");
}
