// Ties an Interactive job to drover's own streams. The job is in a background process group, which may not read a
// terminal, so drover passes on what is typed.
import { Buffer } from "node:buffer";
import { appendFileSync, mkdirSync, writeFileSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { isatty } from "node:tty";
import { closeRaw, makeNonBlocking, openPipe, readRaw, writeRaw } from "../../../ffi/descriptors.ts";
import { causeOf, errorCode } from "../../base/errors.ts";
import { writeAll } from "../../base/print.ts";
import type { JobDescription } from "../../languages/jdl/job.ts";
import type { Reactor } from "../../system/reactor.ts";
import type { Descriptors } from "../../runners/process/streams.ts";

/** At the end, enough to empty a pipe, however fast a process left in the background fills it. */
const LAST_READS = 16;
const FULL_PIPE_SECONDS = 0.02;
const buffer = Buffer.allocUnsafe(64 * 1024);

export class JobTerminal {
  readonly streams: Descriptors;
  /** Why StdOutput or StdError lacks some of the output. */
  problem: string | undefined;
  private readonly endings: (() => void)[] = [];

  constructor(private readonly reactor: Reactor, { stdOutput, stdError }: JobDescription, work: string) {
    const copies = [stdOutput, stdError].map((name) => name && resolve(work, name));
    for (const path of copies) {
      if (!path) continue;
      mkdirSync(dirname(path), { recursive: true });
      writeFileSync(path, "");
    }
    this.streams = { stdin: this.input(), stdout: this.output(1, copies[0]), stderr: this.output(2, copies[1]) };
  }

  close(): void {
    for (const end of this.endings) end();
  }

  private input(): number {
    if (!isatty(0)) return 0;
    const { reactor } = this;
    const { readEnd, writeEnd } = openPipe();
    makeNonBlocking(writeEnd);
    let state: "reading" | "writing" | "closed" = "writing";
    const stop = (): void => {
      if (state === "reading") reactor.unwatch(0);
      if (state !== "closed") closeRaw(writeEnd);
      state = "closed";
    };
    const pass = (typed: Uint8Array): void => {
      if (state === "closed") return;
      const rest = typed.subarray(Math.max(0, writeRaw(writeEnd, typed)));
      if (rest.length > 0) return reactor.after(FULL_PIPE_SECONDS, () => pass(rest));
      state = "reading";
      reactor.watch(0, () => {
        const count = readRaw(0, buffer);
        if (count <= 0) return count === 0 ? stop() : undefined;
        reactor.unwatch(0);
        state = "writing";
        pass(Buffer.from(buffer.subarray(0, count)));
      });
    };
    pass(Buffer.alloc(0));
    this.endings.push(stop, () => closeRaw(readEnd));
    return readEnd;
  }

  private output(fd: 1 | 2, copy: string | undefined): number {
    if (!copy) return fd;
    const { readEnd, writeEnd } = openPipe();
    makeNonBlocking(readEnd);
    const relay = (): boolean => {
      const bytes = buffer.subarray(0, Math.max(0, readRaw(readEnd, buffer)));
      try {
        appendFileSync(copy, bytes);
      } catch (error) {
        // The job may remove its own folder.
        if (errorCode(error) !== "ENOENT") this.problem ??= `cannot write ${copy}: ${causeOf(error)}`;
      }
      try {
        writeAll(fd, bytes);
      } catch {
        // A terminal that went away must not end the job, whose output is in the file.
      }
      return bytes.length > 0;
    };
    this.reactor.watch(readEnd, relay);
    this.endings.push(() => {
      for (let reads = 0; reads < LAST_READS && relay();) reads++;
      this.reactor.unwatch(readEnd);
      [readEnd, writeEnd].forEach(closeRaw);
    });
    return writeEnd;
  }
}
