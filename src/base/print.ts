// Results go to stdout and messages to stderr. Writes are synchronous, so nothing is lost at exit.
import { Buffer } from "node:buffer";
import { fstatSync, writeSync } from "node:fs";
import process from "node:process";
import { isCloseOnExec } from "../../ffi/descriptors.ts";
import { SystemError } from "../../ffi/errno.ts";
import { sleepSync } from "./clock.ts";
import { errorCode, trying } from "./errors.ts";

const EBADF = 9;

type Printer = (stream: "stdout" | "stderr", text: string) => void;

let diversion: Printer | undefined;
let isStdoutClosed: boolean | undefined;

/** Hands all that is printed from now on to `printer`, and returns the one before. A run does so while it is live. */
export function divertPrinting(printer: Printer | undefined): Printer | undefined {
  const earlier = diversion;
  diversion = printer;
  return earlier;
}

/** Writes everything, also to the non-blocking pipes that launchers hand out. */
export function writeAll(fd: number, data: string | Uint8Array): void {
  // After `>&-` the runtime opens /dev/null in stdout's place, with a flag that no inherited descriptor can have.
  if (fd === 1 && (isStdoutClosed ??= isCloseOnExec(1) && fstatSync(1).isCharacterDevice())) {
    throw new SystemError(EBADF);
  }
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

/** Spells out the control characters that a terminal would obey, as in `\u001b`. Lines and tabs stay. */
export function escapeControls(text: string): string {
  return text.replace(/[^\P{Cc}\n\t]/gu, (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

/** A file or a pipe gets the text exactly, since it may be a script or a value. */
export function forStdout(text: string): string {
  const escaped = escapeControls(text);
  // The module is slow to load, and seldom needed.
  return escaped !== text && process.getBuiltinModule("node:tty").isatty(1) ? escaped : text;
}

export function printText(text: string): void {
  if (diversion) diversion("stdout", text);
  else trying("write to stdout", () => writeAll(1, text));
}

export function printLine(text: string): void {
  printText(`${forStdout(text)}\n`);
}

export function printJson(value: unknown): void {
  printLine(JSON.stringify(value, null, 2));
}

/** Writes to stderr as it is. Only for drover's own escape codes, such as those of the progress bar. */
export function printControls(text: string): void {
  if (diversion) return diversion("stderr", text);
  try {
    writeAll(2, text);
  } catch {
    // With stderr gone there is nowhere left to complain.
  }
}

/** Messages quote ids, names and commands, so every one is escaped, also on its way to a log that is read later. */
export function printError(text: string): void {
  printControls(escapeControls(text));
}

export function printMessage(text: string): void {
  printError(`drover: ${text}\n`);
}

export function printWarning(text: string): void {
  printMessage(`warning: ${text}`);
}

/** For long output. */
export function printPieces(pieces: Iterable<string>): void {
  trying("write to stdout", () => {
    try {
      for (const piece of pieces) writeAll(1, forStdout(piece));
    } catch (error) {
      // `| head` has seen enough.
      if (errorCode(error) !== "EPIPE") throw error;
    }
  });
}

/** Passes each text on only the first time that it comes. */
export function onceEach(tell: (text: string) => void): (text: string) => void {
  const told = new Set<string>();
  return (text) => {
    if (!told.has(text)) tell(text);
    told.add(text);
  };
}
