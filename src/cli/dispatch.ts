// Reads the command line and runs the command that it names.
import type { Command } from "commander";
import { existsSync } from "node:fs";
import { createProgram } from "./program.ts";

const PROGRAM_FLAGS = ["-h", "--help", "-V", "--version"];

/** A bare word that is neither a command nor a file is more likely a mistyped command, and gets a suggestion. */
function leavesOutRun(program: Command, [first]: string[]): boolean {
  if (first === undefined || first === "help" || PROGRAM_FLAGS.includes(first)) return false;
  if (program.commands.some((command) => command.name() === first)) return false;
  return !/^[a-z][a-z-]*$/i.test(first) || existsSync(first);
}

export async function dispatch(args: string[]): Promise<void> {
  const program = createProgram();
  if (leavesOutRun(program, args)) await createProgram(true).parseAsync(["run", ...args], { from: "user" });
  else await program.parseAsync(args, { from: "user" });
}
