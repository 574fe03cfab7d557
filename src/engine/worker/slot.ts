// One place where tasks run one after another, and the deadlines of the one that is running.
import { Signal, signalOf } from "../../base/status.ts";
import type { Assignment, Outcome } from "../protocol/messages.ts";
import type { Completion, Execution } from "./runner.ts";

/** Batch systems signal tasks and ranks alike, and a task may be seen to die before the rank's own signal comes. */
const SIGNAL_DOUBT_SECONDS = 0.25;
/** A script whose child got that signal may exit in any way, even with 0. Short tasks cannot afford the wait. */
export const EXIT_DOUBT = { afterSeconds: 0.1, share: 0.01, mostSeconds: 0.005 } as const;
const STOP_SIGNALS: readonly number[] = [Signal.terminate, Signal.interrupt, Signal.hangUp, Signal.user1];

export class Slot {
  /** Leased tasks; those before `next` have been taken. */
  private queue: Assignment[] = [];
  private next = 0;
  running: Assignment | undefined;
  execution: Execution | undefined;
  startedAt = 0;
  endedAt = 0;
  /** Set when the runner is done with the running task. */
  completion: Completion | undefined;
  /** Why the worker is ending the running task. */
  verdict: Outcome | undefined;
  /** When the timeout, the kill or the end of a doubt is due. */
  dueAt = Infinity;
  /** The last task to end here, if a child may follow it at once. */
  chainableTask = -1;
  /** The time of staging by which the timeout has been put off. */
  private creditedSeconds = 0;

  get queued(): number {
    return this.queue.length - this.next;
  }

  push(assignment: Assignment): void {
    if (this.next > this.queued) [this.queue, this.next] = [this.queue.slice(this.next), 0];
    this.queue.push(assignment);
  }

  take(): Assignment {
    return this.queue[this.next++]!;
  }

  takeAll(): Assignment[] {
    const rest = this.queue.slice(this.next);
    [this.queue, this.next] = [[], 0];
    return rest;
  }

  begin(assignment: Assignment, now: number, timeout: number): void {
    this.running = assignment;
    this.startedAt = now;
    this.creditedSeconds = 0;
    this.execution = this.completion = this.verdict = undefined;
    this.dueAt = timeout > 0 ? now + timeout : Infinity;
  }

  /** Puts the timeout off by the time that went into copying files. Returns false if there was none. */
  postponeTimeout(now: number): boolean {
    const seconds = (this.execution?.stagingSeconds ?? 0) - this.creditedSeconds;
    if (seconds <= 0) return false;
    this.creditedSeconds += seconds;
    this.dueAt = now + seconds;
    return true;
  }

  /** Signals the running task now, and kills it after the grace. */
  end(verdict: Outcome, signal: number, killAt: number): void {
    if (!this.running || this.verdict) return;
    if (this.completion) {
      if (this.isInDoubt) this.verdict = verdict;
      return;
    }
    this.verdict = verdict;
    this.dueAt = killAt;
    this.execution?.signal(signal, verdict);
  }

  complete(completion: Completion, now: number): void {
    this.completion = completion;
    this.endedAt = now;
    this.dueAt = this.isInDoubt ? now + this.doubtSeconds : Infinity;
  }

  /** Its end may be the work of a signal that was meant for the whole job. */
  get isInDoubt(): boolean {
    return !this.verdict && this.doubtSeconds > 0;
  }

  private get doubtSeconds(): number {
    const status = this.completion?.status ?? 0;
    if (status !== 0 && STOP_SIGNALS.includes(signalOf(status) || (status >> 8) - 128)) return SIGNAL_DOUBT_SECONDS;
    const seconds = this.endedAt - this.startedAt;
    return seconds < EXIT_DOUBT.afterSeconds ? 0 : Math.min(seconds * EXIT_DOUBT.share, EXIT_DOUBT.mostSeconds);
  }
}
