// Stdout of the commands that only look at a run.
import process from "node:process";
import { errorCode, ExitCode, trying } from "../../base/errors.ts";
import { forStdout, writeAll } from "../../base/print.ts";

/** A reader such as `head` that has seen enough ends the command, which has nothing else to do. */
export function show(data: string | Uint8Array): void {
  trying("write to stdout", () => {
    try {
      writeAll(1, data);
    } catch (error) {
      if (errorCode(error) === "EPIPE") process.exit(ExitCode.ok);
      throw error;
    }
  });
}

export function showLine(text: string): void {
  show(`${text}\n`);
}

export function showJson(value: unknown): void {
  showLine(forStdout(JSON.stringify(value, null, 2)));
}
