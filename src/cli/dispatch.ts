// Reads the command line and runs the command that it names.
import { existsSync } from "node:fs";
import { createProgram } from "./program.ts";

const PROGRAM_FLAGS = ["-h", "--help", "-V", "--version"];

/**
 * A bare word that is neither a command nor a file is more likely a mistyped command, and gets a suggestion.
 * Defining the commands takes milliseconds, so it is done here only for a word that could be either.
 */
function leavesOutRun([first]: string[]): boolean {
  if (first === undefined || first === "help" || PROGRAM_FLAGS.includes(first)) return false;
  if (!/^[a-z][a-z-]*$/i.test(first)) return true;
  return existsSync(first) && !createProgram().commands.some((command) => command.name() === first);
}

export async function dispatch(args: string[]): Promise<void> {
  if (leavesOutRun(args)) await createProgram(true).parseAsync(["run", ...args], { from: "user" });
  else await createProgram().parseAsync(args, { from: "user" });
}
