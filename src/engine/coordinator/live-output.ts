// Fetches from its worker what a running task has written so far.
import { NONE } from "../graph/core.ts";
import type { OutputWindows, Peeked, StreamWindow } from "../protocol/messages.ts";
import { windowOf } from "../protocol/peek.ts";
import type { Assignments } from "./assignments.ts";
import type { Attempt } from "./events.ts";
import type { Roster } from "./roster.ts";
import type { Member } from "./worker-queue.ts";

/** How long the end of a task's output is kept for whoever was following it. */
const KEPT_SECONDS = 30;

export interface OutputPosition {
  /** The attempt that the offsets belong to, if that matters. */
  readonly attempt?: number;
  readonly stdout?: number;
  readonly stderr?: number;
}

export type OutputSoFar = OutputWindows & { readonly attempt: number; readonly isRunning: boolean };

interface AwaitedPeek {
  readonly attempt: Attempt;
  readonly from: OutputPosition;
  done(output: OutputSoFar | undefined): void;
}

/** What lies before the window is gone, and is skipped. */
function partOf({ size, offset, bytes }: StreamWindow, from = 0): StreamWindow {
  const read = (start: number, length: number): Uint8Array => bytes.subarray(start - offset, start - offset + length);
  return windowOf({ size, read }, Math.max(offset, from < 0 ? size + from : from));
}

export class LiveOutput {
  private readonly awaited = new Map<number, AwaitedPeek>();
  private readonly ends = new Map<number, OutputSoFar & { keptUntil: number }>();
  private lastNumber = 0;

  constructor(private readonly roster: Roster, private readonly assignments: Assignments) {}

  /** Calls back with undefined if the task is not running, and the end of `from.attempt` has not been kept. */
  read(task: number, from: OutputPosition, done: AwaitedPeek["done"]): void {
    const attempt = this.assignments.find(task), end = this.ends.get(task);
    const hasEnded = end !== undefined && (end.attempt === from.attempt || end.attempt === attempt?.number);
    if (hasEnded || !attempt || attempt.slot === NONE) return done(this.endOf(task, from));
    const { stdout = 0, stderr = 0 } = (from.attempt ?? attempt.number) === attempt.number ? from : {};
    this.awaited.set(++this.lastNumber, { attempt, from, done });
    this.roster.send(attempt.queue.member, { kind: "peek", number: this.lastNumber, task, stdout, stderr });
  }

  receive(member: Member, { number, task, stdout, stderr }: Peeked, now: number): void {
    if (number === undefined) {
      const attempt = member.attempts.get(task)?.number;
      if (attempt) this.ends.set(task, { attempt, isRunning: false, stdout, stderr, keptUntil: now + KEPT_SECONDS });
      return;
    }
    const peek = this.awaited.get(number);
    this.awaited.delete(number);
    peek?.done({ attempt: peek.attempt.number, isRunning: true, stdout, stderr });
  }

  step(now: number): void {
    if (this.awaited.size + this.ends.size === 0) return;
    // A worker that is lost never answers.
    for (const [number, { attempt, from, done }] of this.awaited) {
      if (attempt.result && this.awaited.delete(number)) done(this.endOf(attempt.task, from));
    }
    for (const [task, { keptUntil }] of this.ends) if (now > keptUntil) this.ends.delete(task);
  }

  private endOf(task: number, from: OutputPosition): OutputSoFar | undefined {
    const end = this.ends.get(task);
    if (!end || end.attempt !== from.attempt) return undefined;
    return { ...end, stdout: partOf(end.stdout, from.stdout), stderr: partOf(end.stderr, from.stderr) };
  }
}
