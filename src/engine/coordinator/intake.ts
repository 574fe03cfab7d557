// Takes in the attempts that come back, by report or otherwise, and passes each to its listeners, verdict and ledger.
import { assert } from "../../base/assert.ts";
import { statusOfExit } from "../../base/status.ts";
import { NONE } from "../graph/core.ts";
import type { Graph } from "../graph/graph.ts";
import type { Scheduler } from "../graph/scheduler.ts";
import type { Outcome, Report, Result } from "../protocol/messages.ts";
import type { Assignments } from "./assignments.ts";
import type { Cancellations } from "./cancellations.ts";
import type { Attempt, EndedAttempt, Events } from "./events.ts";
import { type Ledger, waitsForLedger } from "./ledger.ts";
import type { Prefetcher } from "./prefetcher.ts";
import type { RetryDecision, Verdicts } from "./verdicts.ts";
import type { Member } from "./worker-queue.ts";

export interface IntakeParts {
  readonly graph: Graph;
  readonly scheduler: Scheduler;
  readonly assignments: Assignments;
  readonly prefetcher: Prefetcher;
  readonly cancellations: Cancellations;
  readonly verdicts: Verdicts;
  readonly ledger: Ledger;
  readonly events: Events;
  readonly review: ((attempt: EndedAttempt) => RetryDecision | undefined) | undefined;
  onError(error: unknown): void;
}

export class Intake {
  /** Successes that could still fail in the ledger, each with what `review` said. */
  private readonly unjudged = new Map<Attempt, RetryDecision | undefined>();

  constructor(private readonly parts: IntakeParts) {}

  isBeingStored(task: number): boolean {
    return this.unjudged.keys().some((attempt) => attempt.task === task);
  }

  /** Starts and ends are replayed in the worker's order, since each start takes the slot of an earlier end. */
  takeReport(member: Member, { results, starts, returned }: Report, now: number): void {
    const { assignments, prefetcher } = this.parts;
    member.owesReport = false;
    member.reportedResults += results.length;
    for (let at = 0, next = 0; at <= results.length; at++) {
      for (; next < starts.length && starts[next + 1] === at; next += 2) {
        assignments.noteStart(member, starts[next]!, now);
      }
      if (at === results.length) break;
      const result = results[at]!;
      const attempt = assignments.remove(member, result.task);
      assert(attempt.slot !== NONE, "a worker reports the start of a task before its end");
      prefetcher.noteDuration(attempt.queue, result.seconds);
      try {
        this.conclude(attempt, result, now);
      } catch (error) {
        // The rest of the report must still be taken, or the run would wait for results that it has already had.
        this.parts.onError(error);
      }
    }
    for (const task of returned) this.takeBack(assignments.remove(member, task), "interrupted", undefined, now);
    for (const queue of member.queues.values()) assignments.releaseSpareSlots(queue);
  }

  /** For a worker that will report no more. */
  takeBackAll(member: Member, outcome: Outcome, reason: string | undefined, now: number): void {
    const { assignments, ledger, scheduler } = this.parts;
    ledger.forgetWorker(member.info.address);
    for (const task of member.attempts.tasks()) {
      // It may have started unreported, and crashed the rank. Next time its start must be known, so that this counts.
      scheduler.forbidPrefetch(task);
      this.takeBack(assignments.remove(member, task), outcome, reason, now);
    }
    for (const queue of member.queues.values()) assignments.releaseSpareSlots(queue);
  }

  /** Records an attempt of a task that no worker has. */
  concludeUnsent(task: number, outcome: Outcome, reason: string, now: number): void {
    this.concludeUnreported(this.parts.assignments.startInstant(task, now), outcome, reason, now);
  }

  runInstant(task: number, now: number): void {
    const result = { task, start: now, seconds: 0, cpuSeconds: 0, status: 0, details: undefined };
    this.conclude(this.parts.assignments.startInstant(task, now), { ...result, outcome: "done" }, now);
  }

  /** The ledger has written the attempt's data. */
  noteStored(attempt: EndedAttempt, now: number): void {
    if (this.unjudged.size > 0 && this.unjudged.has(attempt)) {
      this.parts.verdicts.judge(attempt, now, this.unjudged.get(attempt));
      this.unjudged.delete(attempt);
    }
    this.parts.events.ended(attempt);
  }

  /** If listeners have heard that it started, they must hear that it ended. */
  private takeBack(attempt: Attempt, outcome: Outcome, reason: string | undefined, now: number): void {
    if (attempt.slot !== NONE) this.concludeUnreported(attempt, outcome, reason, now);
    else if (!this.parts.cancellations.claim(attempt)) this.parts.verdicts.giveBack(attempt.task);
  }

  private concludeUnreported(attempt: Attempt, outcome: Outcome, reason: string | undefined, now: number): void {
    const { task, startedAt: start } = attempt;
    const [seconds, status] = [now - start, statusOfExit(1)];
    this.conclude(attempt, { task, start, seconds, cpuSeconds: 0, status, outcome, details: { reason } }, now);
  }

  private conclude(attempt: Attempt, result: Result, now: number): void {
    const { graph, events, ledger, review, verdicts } = this.parts;
    const ended = attempt as EndedAttempt;
    ended.result = result;
    const decision = review?.(ended);
    events.exited(ended);
    const waits = waitsForLedger(result, ledger, graph);
    if (waits) this.unjudged.set(attempt, decision);
    else verdicts.judge(ended, now, decision);
    ledger.submit(ended, !waits);
  }
}
