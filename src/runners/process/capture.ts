// A pipe from a task into a spool. It is a real pipe, so the task may open it again as /dev/stdout or /proc/self/fd/N.
import { Buffer } from "node:buffer";
import { closeRaw, makeNonBlocking, openPipe, readRaw } from "../../../ffi/descriptors.ts";
import type { Reactor } from "../../system/reactor.ts";
import { Spool } from "./spool.ts";

/** One task's flood gets this many reads before the others have a turn. */
const READS_PER_TURN = 16;
const buffer = Buffer.allocUnsafe(64 * 1024);

export class Capture {
  readonly writeEnd: number;
  spool: Spool | undefined;
  isOpen = true;
  private readonly readEnd: number;
  private holdsWriteEnd = true;
  private isAbandoned = false;

  /** `onClosed` is called when every process has closed the pipe. */
  constructor(
    private readonly reactor: Reactor,
    private readonly isForward: boolean,
    private readonly onClosed: () => void,
  ) {
    ({ readEnd: this.readEnd, writeEnd: this.writeEnd } = openPipe());
    makeNonBlocking(this.readEnd);
    reactor.watch(this.readEnd, () => this.drain());
  }

  /** Our write end stays open until the task has ended, which spares a wake-up just before that. */
  letGo(): void {
    if (this.holdsWriteEnd) closeRaw(this.writeEnd);
    this.holdsWriteEnd = false;
    this.drain();
  }

  /** For a pipe that no process ever got. */
  discard(): void {
    closeRaw(this.writeEnd);
    this.close();
  }

  /** What background processes write from now on is dropped. Closing the pipe instead would kill them. */
  abandon(): void {
    this.isAbandoned = true;
  }

  close(): void {
    if (!this.isOpen) return;
    this.isOpen = false;
    this.reactor.unwatch(this.readEnd);
    closeRaw(this.readEnd);
  }

  private drain(): void {
    for (let reads = 0; reads < READS_PER_TURN && this.isOpen; reads++) {
      const count = readRaw(this.readEnd, buffer);
      if (count < 0) return;
      if (count === 0) {
        this.close();
        this.onClosed();
      } else if (!this.isAbandoned) (this.spool ??= new Spool(this.isForward)).append(buffer.subarray(0, count));
    }
  }
}
