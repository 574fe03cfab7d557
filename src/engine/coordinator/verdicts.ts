// What becomes of a task once an attempt has ended: done, tried again or failed for good.
import { formatSize } from "../../base/units.ts";
import { NONE } from "../graph/core.ts";
import { type Graph, State } from "../graph/graph.ts";
import type { Scheduler } from "../graph/scheduler.ts";
import type { Outcome } from "../protocol/messages.ts";
import type { EndedAttempt, Events } from "./events.ts";
import { Quarantine } from "./quarantine.ts";
import type { Timers } from "../../base/timers.ts";

const FIRST_BACKOFF_SECONDS = 0.05;
const LONGEST_BACKOFF_SECONDS = 1;
/** How long a retry waits for another host before it may run on the one where it failed. */
const AVOIDANCE_SECONDS = 5;
/** A task that crashes its rank is failed after this many lost attempts, so that it cannot crash every rank. */
const MOST_LOSSES = 3;
const LEAST_RAISED_MEMORY = 256;

/** "retry" grants another try, however many have been used, and "fail" allows none. */
export type RetryDecision = "retry" | "fail";

interface TriesUsed {
  attempts: number;
  failures: number;
  losses: number;
}

export class Verdicts {
  /** How many tasks are waiting out the delay before a retry. */
  backingOff = 0;
  private readonly history = new Map<number, TriesUsed>();
  /** By id, from earlier coordinators of an elastic run. An entry moves to `history` when its task comes up. */
  private readonly inherited = new Map<string, TriesUsed>();
  /** These tasks get no further attempt, however the one that is still running ends. */
  readonly cancelled = new Set<number>();
  private readonly quarantine: Quarantine | undefined;
  private avoidsUntil = 0;

  constructor(
    private readonly graph: Graph,
    private readonly scheduler: Scheduler,
    private readonly timers: Timers,
    private readonly events: Events,
    private readonly defaultTries: number,
    usesQuarantine: boolean,
  ) {
    const client = { requeue: (tasks: readonly number[]): void => this.requeue(tasks), warn: events.warned };
    this.quarantine = usesQuarantine ? new Quarantine(scheduler, client) : undefined;
  }

  /** Counts the attempts of earlier coordinators. Without `keepsFailures`, a failed task gets one more attempt. */
  inherit(
    setbacks: readonly { id: string; outcome: Outcome; isFinalFailure: boolean }[],
    keepsFailures: boolean,
  ): void {
    /** By id, the outcome of the last attempt if that made the task fail. */
    const failed = new Map<string, Outcome | undefined>();
    for (const { id, outcome, isFinalFailure } of setbacks) {
      if (outcome === "paused") continue;
      const record = this.inherited.get(id) ?? { attempts: 0, failures: 0, losses: 0 };
      this.inherited.set(id, record);
      record.attempts++;
      if (outcome === "lost" ? ++record.losses >= MOST_LOSSES : outcome !== "interrupted") record.failures++;
      failed.set(id, isFinalFailure ? outcome : undefined);
    }
    for (const [id, outcome] of failed) {
      const task = outcome && keepsFailures ? this.graph.find(id) : undefined;
      const state = task === undefined ? undefined : this.graph.stateOf(task);
      // Only by being cancelled can a task fail before its parents are done.
      if (state === State.ready || (state === State.waiting && outcome === "cancelled")) this.graph.markFailed(task!);
    }
  }

  nextAttemptNumber(task: number): number {
    if (this.inherited.size > 0) this.takeInherited(task);
    // A cancelled task comes up again only if it has been reset.
    if (this.cancelled.size > 0) this.cancelled.delete(task);
    return this.history.size === 0 ? 1 : (this.history.get(task)?.attempts ?? 0) + 1;
  }

  judge(attempt: EndedAttempt, now: number, decision: RetryDecision | undefined): void {
    const { task, worker, result: { outcome } } = attempt;
    if (outcome === "done") {
      this.graph.markDone(task);
      if (this.history.size > 0) this.history.delete(task);
      if (worker) this.quarantine?.noteSuccess(worker.host);
      return;
    }
    if (outcome === "paused" && !this.cancelled.has(task)) return;
    const record = this.history.get(task) ?? { attempts: 0, failures: 0, losses: 0 };
    this.history.set(task, record);
    record.attempts++;
    if (outcome === "cancelled" || this.cancelled.has(task)) return this.failForGood(attempt);
    if (outcome === "interrupted") return this.scheduler.giveBack(task);
    if (outcome === "lost" && ++record.losses < MOST_LOSSES) return void this.scheduler.retry(task, NONE);
    if (decision === "fail" || (!decision && attempt.result.details?.isPermanent)) return this.failForGood(attempt);
    if (this.isHostToBlame(attempt)) return this.scheduler.giveBack(task);
    const hasTryLeft = ++record.failures < (attempt.options.tries ?? this.defaultTries);
    if (!hasTryLeft && decision !== "retry") return this.failForGood(attempt);
    if (outcome === "out-of-memory") this.raiseMemory(attempt);
    const backoff = Math.min(FIRST_BACKOFF_SECONDS * 2 ** (record.failures - 1), LONGEST_BACKOFF_SECONDS);
    this.retryLater(attempt, now, attempt.options.retryDelay ?? this.graph.defaults.retryDelay ?? backoff);
  }

  /** Queues a task whose last attempt paused, at the time `at`. */
  resume(task: number, at: number): void {
    this.backingOff++;
    this.timers.add(at, () => {
      this.backingOff--;
      if (this.graph.stateOf(task) === State.running) this.scheduler.giveBack(task);
    });
  }

  /** The task was handed out and never started. */
  giveBack(task: number): void {
    if (this.cancelled.has(task)) this.graph.markFailed(task);
    else this.scheduler.giveBack(task);
  }

  /** For when nothing is running: lets retries and quarantined hosts wait no longer. Returns whether a task may start. */
  unblock(): boolean {
    if (this.avoidsUntil > 0) {
      this.stopAvoiding();
      return true;
    }
    if (!this.quarantine) return false;
    if (this.graph.countIn(State.ready) > 0) return this.quarantine.endAll();
    return this.backingOff === 0 && this.quarantine.beginOverdue();
  }

  private takeInherited(task: number): void {
    const id = this.graph.id(task), record = this.inherited.get(id);
    if (record) this.history.set(task, record);
    this.inherited.delete(id);
  }

  private failForGood(attempt: EndedAttempt): void {
    attempt.isFinalFailure = true;
    this.history.delete(attempt.task);
    this.graph.markFailed(attempt.task);
  }

  private retryLater({ task, worker }: EndedAttempt, now: number, delay: number): void {
    this.backingOff++;
    this.timers.add(now + delay, () => {
      this.backingOff--;
      // It may have been cancelled meanwhile.
      if (this.graph.stateOf(task) !== State.running) return;
      if (!this.scheduler.retry(task, worker?.host.index ?? NONE) || this.avoidsUntil > 0) return;
      const until = this.avoidsUntil = now + delay + AVOIDANCE_SECONDS;
      this.timers.add(until, () => this.avoidsUntil === until && this.stopAvoiding());
    });
  }

  private stopAvoiding(): void {
    this.avoidsUntil = 0;
    this.scheduler.stopAvoidingHosts();
  }

  private isHostToBlame({ task, worker, options, result }: EndedAttempt): boolean {
    if (!worker || result.outcome !== "failed" || result.details?.isForwardingFailure) return false;
    // A task that is tied to its hosts cannot be tried elsewhere, so its failure says nothing about them.
    if (options.group !== undefined || options.pool !== undefined) return false;
    return this.quarantine?.noteFailure(worker.host, task) ?? false;
  }

  private requeue(tasks: readonly number[]): void {
    for (const task of tasks) {
      const record = this.history.get(task);
      if (record && record.failures > 0) record.failures--;
    }
    const failed = tasks.filter((task) => this.graph.stateOf(task) === State.failed && !this.cancelled.has(task));
    // They keep their place at the front, so that it soon shows whether they fail on other hosts too.
    for (const task of failed) this.scheduler.giveBack(task);
    if (failed.length > 0) this.events.requeued(failed);
  }

  private raiseMemory({ task, id, options, worker, request, result }: EndedAttempt): void {
    const wanted = Math.max(2 * request.memory, 2 * (result.details?.peakMemory ?? 0), LEAST_RAISED_MEMORY);
    // A member of a group cannot move to a larger host.
    const most = options.group === undefined ? Infinity : worker!.host.memory;
    const memory = this.scheduler.raiseMemory(task, Math.min(Math.ceil(wanted), most));
    const more = memory > request.memory
      ? `its next try reserves ${formatSize(memory)}`
      : "no host has more to give it";
    this.events.warned(`task ${id} ran out of memory; ${more}`);
  }
}
