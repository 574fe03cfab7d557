// Reads the command line and runs the command that it names.
import { existsSync } from "node:fs";
import { createRootCommand } from "./root-command.ts";
import { addRunCommand } from "./run.ts";

const PROGRAM_FLAGS = ["-h", "--help", "-V", "--version"];
const BARE_WORD = /^[a-z][a-z-]*$/i;

/** Loading and defining the other commands would take a tenth of a short run. */
async function run(args: string[], isDagOnly: boolean): Promise<void> {
  const program = createRootCommand();
  addRunCommand(program, isDagOnly);
  await program.parseAsync(["run", ...args], { from: "user" });
}

export async function dispatch(args: string[]): Promise<void> {
  const [first = "help"] = args;
  if (first === "run") return await run(args.slice(1), false);
  if (!BARE_WORD.test(first) && !PROGRAM_FLAGS.includes(first)) return await run(args, true);
  const program = (await import("./program.ts")).createProgram();
  const isKnown = [...PROGRAM_FLAGS, "help", ...program.commands.map((command) => command.name())].includes(first);
  // A bare word that is neither a command nor a file is more likely a mistyped command, and gets a suggestion.
  if (!isKnown && existsSync(first)) await run(args, true);
  else await program.parseAsync(args, { from: "user" });
}
