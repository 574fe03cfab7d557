// The signals that stop a run. Handlers run between the main loop's sleeps, never in the middle of a step.
import process from "node:process";
import { ignoreSignal, isSignalIgnored } from "../../../ffi/process.ts";
import { Signal, signalName } from "../../base/status.ts";

const FILE_TOO_LARGE = 25;

export class StopSignals {
  private pending: number | undefined;
  private interrupts = 0;
  private readonly handlers = new Map<string, () => void>();

  constructor(private readonly onSignal: () => void) {
    // A file size limit then fails a write, with a message, instead of killing the run.
    ignoreSignal(FILE_TOO_LARGE);
    for (const signal of [Signal.terminate, Signal.interrupt, Signal.user1, Signal.alarm]) this.listen(signal);
    if (!isSignalIgnored(Signal.hangUp)) this.listen(Signal.hangUp);
  }

  /** For a step that may block, such as reading a terminal, before anything has run: Ctrl-C just ends the process. */
  async withPlainInterrupt<T>(step: () => T | Promise<T>): Promise<T> {
    process.off("SIGINT", this.handlers.get("SIGINT")!);
    try {
      return await step();
    } finally {
      this.listen(Signal.interrupt);
    }
  }

  /** Only Ctrl-C counts: launchers and batch systems repeat SIGTERM by themselves. */
  get isImpatient(): boolean {
    return this.interrupts > 1;
  }

  take(): number | undefined {
    const signal = this.pending;
    this.pending = undefined;
    return signal;
  }

  /** For a program that goes on after the run. */
  restore(): void {
    for (const [name, handler] of this.handlers) process.off(name, handler);
  }

  private listen(signal: number): void {
    const handler = (): void => {
      this.pending ??= signal;
      if (signal === Signal.interrupt) this.interrupts++;
      this.onSignal();
    };
    this.handlers.set(signalName(signal), handler);
    process.on(signalName(signal), handler);
  }
}
