// Results go to stdout and messages to stderr. Writes are synchronous, so nothing is lost at exit.
import { Buffer } from "node:buffer";
import { writeSync } from "node:fs";
import { errorCode, trying } from "./errors.ts";

const pause = new Int32Array(new SharedArrayBuffer(4));

export function sleepSync(seconds: number): void {
  Atomics.wait(pause, 0, 0, seconds * 1000);
}

/** Writes everything, also to the non-blocking pipes that launchers hand out. */
export function writeAll(fd: number, data: string | Uint8Array): void {
  const bytes = typeof data === "string" ? Buffer.from(data) : data;
  for (let written = 0; written < bytes.length;) {
    try {
      written += writeSync(fd, bytes, written);
    } catch (error) {
      if (errorCode(error) !== "EAGAIN") throw error;
      sleepSync(0.001);
    }
  }
}

export function printLine(text: string): void {
  trying("write to stdout", () => writeAll(1, `${text}\n`));
}

export function printJson(value: unknown): void {
  printLine(JSON.stringify(value, null, 2));
}

/** Writes to stderr as it is. */
export function printError(text: string): void {
  try {
    writeAll(2, text);
  } catch {
    // With stderr gone there is nowhere left to complain.
  }
}

export function printMessage(text: string): void {
  printError(`drover: ${text}\n`);
}

export function printWarning(text: string): void {
  printMessage(`warning: ${text}`);
}
