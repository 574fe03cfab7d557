// One running attempt, and its deadlines.
import { Signal, signalOf } from "../../base/status.ts";
import type { Outcome, QueuedAssignment } from "../protocol/messages.ts";
import type { Completion, Execution } from "./runner.ts";

/**
 * A batch system that stops a job signals its tasks and ranks one by one, so a task may die before its rank has the
 * signal. The result of a task that died of such a signal waits this long, lest it be taken for a failure.
 */
const WAIT_AFTER_SIGNAL_SECONDS = 0.25;
/** A script whose child got that signal may exit in any way, even with 0. So all but short tasks wait a little too. */
export const WAIT_AFTER_EXIT = { afterSeconds: 0.1, share: 0.01, mostSeconds: 0.005 } as const;
const STOP_SIGNALS: readonly number[] = [Signal.terminate, Signal.interrupt, Signal.hangUp, Signal.user1];

export class Slot {
  /** Its index among the worker's busy slots. */
  position = -1;
  /** Set while no coordinator knows of the attempt; see `Carryover`. */
  orphanKey: number | undefined;
  execution: Execution | undefined;
  endedAt = 0;
  /** Somebody has read its output while it ran. */
  wasPeekedAt = false;
  /** Set when the runner is done with the task. */
  completion: Completion | undefined;
  /** Why the worker is ending the task. */
  verdict: Outcome | undefined;
  /** When the next thing is due: the timeout, the kill after the grace, or the end of the wait for a signal. */
  dueAt: number;
  /** The time of staging by which the timeout has been put off. */
  private creditedSeconds = 0;

  constructor(public assignment: QueuedAssignment, readonly startedAt: number, timeout: number) {
    this.dueAt = timeout > 0 ? startedAt + timeout : Infinity;
  }

  /** The task has ended, and its outcome can change no more. */
  get isSettled(): boolean {
    return this.completion !== undefined && this.dueAt === Infinity;
  }

  /** Puts the timeout off by the time that went into copying files. Returns false if there was none. */
  postponeTimeout(now: number): boolean {
    const seconds = (this.execution?.stagingSeconds ?? 0) - this.creditedSeconds;
    if (seconds <= 0) return false;
    this.creditedSeconds += seconds;
    this.dueAt = now + seconds;
    return true;
  }

  /** Signals the task now, and kills it after the grace. */
  end(verdict: Outcome, signal: number, killAt: number): void {
    if (this.verdict || this.isSettled) return;
    this.verdict = verdict;
    this.dueAt = this.completion ? Infinity : killAt;
    if (!this.completion) this.execution?.signal(signal, verdict);
  }

  complete(completion: Completion, now: number): void {
    this.completion = completion;
    this.endedAt = now;
    const wait = this.verdict ? 0 : this.secondsToWaitForSignal(completion.status);
    this.dueAt = wait > 0 ? now + wait : Infinity;
  }

  private secondsToWaitForSignal(status: number): number {
    if (status !== 0 && STOP_SIGNALS.includes(signalOf(status) || (status >> 8) - 128)) {
      return WAIT_AFTER_SIGNAL_SECONDS;
    }
    const { afterSeconds, share, mostSeconds } = WAIT_AFTER_EXIT;
    const seconds = this.endedAt - this.startedAt;
    return seconds < afterSeconds ? 0 : Math.min(seconds * share, mostSeconds);
  }
}
