// What happened in one run, counted from its attempts.
import type { PastAttempt, Run } from "../history/runs.ts";

/** The fewest failures in a row for which a host is quarantined. */
const QUARANTINE_FAILURES = 3;

/** The task itself went wrong, as opposed to being cut off by a stop or by the loss of its host. */
export function hasFailed({ outcome, isFinalFailure }: PastAttempt): boolean {
  return isFinalFailure || !["done", "running", "paused", "interrupted", "lost"].includes(outcome);
}

export function isCutOff({ outcome, isFinalFailure }: PastAttempt): boolean {
  return outcome === "interrupted" || (outcome === "lost" && !isFinalFailure);
}

/** Times are in seconds since 1970. */
export class RunTally {
  /** Attempts that ran something. */
  attempts = 0;
  done = 0;
  /** Tasks that failed for good, and attempts that failed whether or not another followed. */
  failed = 0;
  failedTries = 0;
  cutOff = 0;
  firstStart = Infinity;
  lastStart: number = -Infinity;
  private readonly failureTimes: number[] = [];
  /** By host, for the attempts since its last success. */
  private readonly setbacks = new Map<number, { failures: number; isLost: boolean; end: number }>();

  constructor(readonly run: Run) {}

  note(attempt: PastAttempt): void {
    const { outcome, host, start, seconds } = attempt;
    if (host >= 0) {
      this.attempts++;
      this.firstStart = Math.min(this.firstStart, start);
      this.lastStart = Math.max(this.lastStart, start);
    }
    if (outcome === "done") this.done++;
    if (outcome === "done" || !(hasFailed(attempt) || isCutOff(attempt))) return void this.setbacks.delete(host);
    if (isCutOff(attempt)) this.cutOff++;
    else this.failedTries++;
    if (attempt.isFinalFailure) this.failed++;
    if (attempt.isFinalFailure && this.run.summary?.reachedMaxFailures) this.failureTimes.push(start + seconds);
    const failures = (this.setbacks.get(host)?.failures ?? 0) + Number(hasFailed(attempt));
    this.setbacks.set(host, { failures, isLost: outcome === "lost", end: start + seconds });
  }

  /** It was a resume that found nothing to do. */
  get isEmpty(): boolean {
    return this.attempts === 0 && this.run.summary !== undefined && !this.run.stopReason;
  }

  /** When drover stopped starting tasks, if it did. The journal has no time for `--max-failures`. */
  get stoppedAt(): number | undefined {
    if (!this.run.summary?.reachedMaxFailures) return this.run.stoppedAt;
    return this.failureTimes.find((time) => time >= this.lastStart) ?? this.lastStart;
  }

  /** The hosts that ran nothing after a loss or a row of failures, while others went on. Each has the time of that. */
  get droppedHosts(): Map<number, number> {
    // An elastic run does not count the cores of a lost host at all.
    const isDropped = this.setbacks.entries().filter(([host, { failures, isLost, end }]) =>
      host >= 0 && end < this.lastStart && (isLost ? !this.run.isElastic : failures >= QUARANTINE_FAILURES)
    );
    return new Map(isDropped.map(([host, { end }]) => [host, end]));
  }
}
