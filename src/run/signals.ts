// The signals that stop a run. Handlers run between the main loop's sleeps, never in the middle of a step.
import process from "node:process";
import { ignoreSignal, isSignalIgnored } from "../../ffi/process.ts";
import { Signal, signalName } from "../base/status.ts";

const FILE_TOO_LARGE = 25;

export class StopSignals {
  private pending: number | undefined;
  private interrupts = 0;
  private readonly handlers = new Map<string, () => void>();

  constructor(onSignal: () => void) {
    // A file size limit then fails a write, with a message, instead of killing the run.
    ignoreSignal(FILE_TOO_LARGE);
    for (const signal of [Signal.terminate, Signal.interrupt, Signal.hangUp, Signal.user1, Signal.alarm]) {
      if (signal === Signal.hangUp && isSignalIgnored(signal)) continue;
      const handler = (): void => {
        this.pending ??= signal;
        if (signal === Signal.interrupt) this.interrupts++;
        onSignal();
      };
      this.handlers.set(signalName(signal), handler);
      process.on(signalName(signal), handler);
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
}
