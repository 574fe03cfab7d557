// What the tasks that were not running were doing, over time. The journal does not say, but it follows from the graph
// and the attempts: a task is queued from the end of its last parent until it starts.
import type { Amounts } from "../../engine/graph/task.ts";
import type { PastAttempt, Run } from "../history/runs.ts";
import type { Snapshot } from "../history/snapshot.ts";
import type { Axis, Stretch } from "./axis.ts";
import { hasFailed, isCutOff } from "./run-tally.ts";
import { Series } from "./series.ts";

export const BINS = 4000;
/** A child that starts this soon after its parent's end did not have to wait for room. */
const DISPATCH_SECONDS = 0.05;
const MOST_LIMITS = 32;

const Ending = { none: 0, done: 1, failed: 2, toRetry: 3, cutOff: 4 } as const;

export interface Size {
  readonly cpus: number;
  readonly memory: number;
  readonly gpus: number;
}

/** The number of some tasks and the sums of their requests, over time. */
export class TaskLoad {
  readonly series: Record<keyof Size | "tasks", Series>;
  /** By counted limit: how many of the tasks use it, and how much of it. */
  readonly uses: Map<string, { tasks: Series; amount: Series }> = new Map();

  constructor(private readonly span: number) {
    const series = (): Series => new Series(BINS, span);
    this.series = { tasks: series(), cpus: series(), memory: series(), gpus: series() };
  }

  add(from: number, to: number, { cpus, memory, gpus }: Size, uses?: Amounts): void {
    const { series, span } = this;
    series.tasks.add(from, to, 1);
    series.cpus.add(from, to, cpus);
    series.memory.add(from, to, memory);
    series.gpus.add(from, to, gpus);
    for (const name in uses) {
      if (!this.uses.has(name) && this.uses.size < MOST_LIMITS) {
        this.uses.set(name, { tasks: new Series(BINS, span), amount: new Series(BINS, span) });
      }
      this.uses.get(name)?.tasks.add(from, to, 1);
      this.uses.get(name)?.amount.add(from, to, uses[name]!);
    }
  }
}

/** A paused task counts as done here, since its input decides when it goes on. */
function endingOf(attempt: PastAttempt): number {
  if (attempt.outcome === "done") return Ending.done;
  if (hasFailed(attempt)) return attempt.isFinalFailure ? Ending.failed : Ending.toRetry;
  return isCutOff(attempt) ? Ending.cutOff : Ending.done;
}

/** Times are on the report's axis. */
export class Waits {
  /** Free to run, and not running. */
  readonly queued: TaskLoad;
  /** Those of them that ask for several cores. */
  readonly wide: TaskLoad;
  /** Tasks between two tries. */
  readonly retrying: Series;
  /** The CPUs of the tasks behind a failed one. */
  readonly blocked: Series;
  /** Running tasks that had been queued. */
  readonly delayed: Series;
  /** By task, how long it was queued before its last attempt. */
  readonly waited: Float32Array;
  /** Tasks were added after others had ended, so they may have depended on those with no edge to show it. */
  hasLateTasks = false;
  private readonly readyAt: Float64Array;
  /** By task, for its latest attempt. */
  private readonly endings: Uint8Array;
  private readonly ends: Float64Array;
  /** By task, the number of the last run in which it was blocked. */
  private readonly blockedIn: Int32Array;
  /** The runs with `--only`, in which the other tasks were not queued. */
  private readonly partial: Stretch[];
  private latestEnd = 0;
  private readonly hasEdges: boolean;

  constructor(private readonly snapshot: Snapshot, private readonly axis: Axis) {
    const { size, graph } = snapshot.history, series = (): Series => new Series(BINS, axis.span);
    [this.queued, this.wide] = [new TaskLoad(axis.span), new TaskLoad(axis.span)];
    [this.retrying, this.blocked, this.delayed] = [series(), series(), series()];
    [this.readyAt, this.ends, this.waited] = [new Float64Array(size), new Float64Array(size), new Float32Array(size)];
    [this.endings, this.blockedIn] = [new Uint8Array(size), new Int32Array(size)];
    this.partial = axis.worked.filter(({ run }) => run.only);
    this.hasEdges = graph.edgeCount > 0;
  }

  /** Without a time, the workflow has added the task at this point of the journal, probably after the last result. */
  noteAdded(task: number, run: Run, time: number | undefined): void {
    const { from, to } = this.axis.stretches[run.index]!;
    if (this.latestEnd > from) this.hasLateTasks = true;
    if (time !== undefined) this.readyAt[task] = Math.max(this.readyAt[task]!, Math.min(from + time - run.start, to));
    else if (this.readyAt[task] === 0) this.readyAt[task] = this.latestEnd;
  }

  /** Attempts must come in the order in which they ended. */
  note(attempt: PastAttempt, task: number, run: Run, from: number, to: number): void {
    const { graph } = this.snapshot.history, stretch = this.axis.stretches[run.index]!;
    const wasInThisRun = this.ends[task]! > stretch.from;
    this.waited[task] = 0;
    if (this.endings[task] === Ending.toRetry && wasInThisRun) this.retrying.add(this.ends[task]!, from, 1);
    else if (attempt.host >= 0 && !run.hosts[attempt.host]?.isPrivate) {
      // A done task runs again in the same run only when the workflow resets it, at a time that is not on record.
      let since = this.isSettled(task) ? Math.max(this.ends[task]!, stretch.from) : this.ends[task]!;
      if (this.endings[task] === Ending.done && wasInThisRun) since = from;
      const ready = Math.max(since, this.readyAt[task]!);
      if (from - ready > DISPATCH_SECONDS || ready <= stretch.from) this.queue(task, ready, from, attempt, run);
      this.waited[task] = from - Math.max(ready, stretch.from + stretch.tally.firstStart - run.start);
      if (this.waited[task]! > DISPATCH_SECONDS) this.delayed.add(from, to, 1);
    }
    this.endings[task] = endingOf(attempt);
    this.ends[task] = to;
    this.latestEnd = Math.max(this.latestEnd, to);
    if (!this.hasEdges) return;
    // A failure is taken back when its host is quarantined.
    const stands = run !== this.snapshot.history.lastRun || this.snapshot.stateOf(task) === "failed";
    if (attempt.isFinalFailure && stands) this.block(task, to, stretch);
    if (attempt.outcome !== "done") return;
    for (const child of graph.children(task)) this.readyAt[child] = Math.max(this.readyAt[child]!, to);
  }

  /** Adds the tasks that were still queued at the end. */
  finish(): void {
    const { snapshot, snapshot: { history: { graph, size } }, axis: { span, latest } } = this;
    if (snapshot.counts.waiting + snapshot.counts.interrupted === 0) return;
    const hasOpenParent = new Uint8Array(size);
    for (let task = 0; task < size && this.hasEdges; task++) {
      if (snapshot.stateOf(task) !== "done") { for (const child of graph.children(task)) hasOpenParent[child] = 1; }
    }
    for (let task = 0; task < size; task++) {
      const state = snapshot.stateOf(task), end = this.ends[task]!;
      if (hasOpenParent[task] || (state !== "waiting" && state !== "interrupted")) continue;
      const since = this.isSettled(task) ? Math.max(end, latest.from) : end;
      if (this.endings[task] === Ending.toRetry && end > latest.from) this.retrying.add(end, span, 1);
      else this.queue(task, Math.max(since, this.readyAt[task]!), span, graph.requestOf(task), undefined);
    }
  }

  private isSettled(task: number): boolean {
    return this.endings[task] === Ending.done || this.endings[task] === Ending.failed;
  }

  private queue(task: number, from: number, to: number, size: Size, startedIn: Run | undefined): void {
    const { uses } = this.snapshot.history.graph.requestOf(task);
    const add = (start: number, end: number): void => {
      this.queued.add(start, end, size, uses);
      if (size.cpus > 1) this.wide.add(start, end, size);
    };
    for (const gap of this.partial) {
      if (gap.run === startedIn || gap.to <= from || gap.from >= to) continue;
      add(from, gap.from);
      from = gap.to;
    }
    add(from, to);
  }

  private block(failed: number, since: number, { run, to }: Stretch): void {
    const { graph } = this.snapshot.history, pending = [failed];
    let cpus = 0;
    for (const task of pending) {
      for (const child of graph.children(task)) {
        if (this.blockedIn[child] === run.index + 1) continue;
        this.blockedIn[child] = run.index + 1;
        cpus += graph.requestOf(child).cpus;
        pending.push(child);
      }
    }
    this.blocked.add(since, to, cpus);
  }
}
