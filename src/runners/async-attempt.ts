// An attempt written as an async function: it copies files in, runs one or more programs, and copies files out.
import { currentTime } from "../base/clock.ts";
import { causeOf } from "../base/errors.ts";
import { Signal, statusOfExit } from "../base/status.ts";
import type { Outcome } from "../engine/protocol/messages.ts";
import type { Completion, Execution } from "../engine/worker/runner.ts";
import type { CopyOptions } from "../system/copy.ts";
import type { Reactor } from "../system/reactor.ts";

/** `completion`, made a failure if it was none. */
export function failedWith(error: unknown, completion: Completion = { status: 0 }): Completion {
  return { ...completion, status: completion.status || statusOfExit(1), reason: causeOf(error) };
}

export class AsyncAttempt implements Execution {
  /** Whether the worker has asked it to end. */
  isSignalled = false;
  /** Give these to every copy. */
  readonly copyOptions: CopyOptions;
  private readonly abandoned = new AbortController();
  private readonly startedAt = currentTime();
  private program: { readonly startedAt: number; execution?: Execution } | undefined;
  private programSeconds = 0;
  /** That of the last program to end. */
  private latest: Completion | undefined;
  /** That of the last program which had any, so that a script after it does not hide it. */
  private redirected: Completion["redirected"];
  private isOver = false;

  /** A rejection of `body` fails the attempt. */
  constructor(
    private readonly reactor: Reactor,
    body: (attempt: AsyncAttempt) => Promise<Completion>,
    private readonly complete: (completion: Completion) => void,
  ) {
    // A rank that was just woken sleeps only briefly, which keeps a copy of many small files quick.
    this.copyOptions = { signal: this.abandoned.signal, onFile: () => reactor.wake() };
    reactor.asyncWork++;
    body(this).then((completion) => this.finish(completion), (error) => this.finish(failedWith(error, this.latest)));
    if (!this.program) reactor.wake();
  }

  get stagingSeconds(): number {
    const { startedAt = currentTime(), execution } = this.program ?? {};
    return startedAt - this.startedAt - this.programSeconds + (execution?.stagingSeconds ?? 0);
  }

  output(): Pick<Completion, "stdout" | "stderr" | "redirected"> {
    const output = this.program ? this.program.execution?.output?.() : this.latest;
    return { ...output, redirected: output?.redirected ?? this.redirected };
  }

  /** Outputs get the grace to arrive. A copy cannot be interrupted, so the attempt ends without waiting for it. */
  signal(signal: number, verdict?: Outcome): void {
    this.isSignalled = true;
    if (this.program) return this.program.execution?.signal(signal, verdict);
    if (this.latest && signal !== Signal.kill) return;
    this.abandoned.abort();
    this.finish({ ...this.latest, status: signal, value: undefined });
  }

  /** While the program runs, no promise of this attempt needs the event loop, so the rank can sleep soundly. */
  run(start: (complete: (completion: Completion) => void) => Execution): Promise<Completion> {
    if (this.isSignalled) return Promise.resolve({ status: statusOfExit(1) });
    return new Promise((resolve, reject) => {
      const program: typeof this.program = this.program = { startedAt: currentTime() };
      const resume = (): void => {
        this.program = undefined;
        this.programSeconds += currentTime() - program.startedAt;
        this.reactor.asyncWork++;
        this.reactor.wake();
      };
      this.reactor.asyncWork--;
      try {
        program.execution = start((completion) => {
          resume();
          this.redirected = completion.redirected ?? this.redirected;
          resolve(this.latest = completion);
        });
      } catch (error) {
        resume();
        reject(error);
      }
    });
  }

  private finish(completion: Completion): void {
    if (this.isOver) return;
    this.isOver = true;
    this.reactor.asyncWork--;
    this.complete(this.redirected ? { ...completion, redirected: this.redirected } : completion);
    this.reactor.wake();
  }
}
