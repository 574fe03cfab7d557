import { basename } from "node:path";
import process from "node:process";
import { raiseOpenFileLimit } from "../ffi/limits.ts";
import { sleepSync } from "./base/clock.ts";
import { causeOf, DroverError, ExitCode } from "./base/errors.ts";
import { ending, FUNCTIONS_COMMAND, UNIT_COMMAND } from "./base/internal.ts";
import { printError, printMessage } from "./base/print.ts";
import { refuseOtherEncodings } from "./cli/encoding.ts";

/** Long enough for rank 0 to speak first. Most launchers then end the others, and the message is not repeated. */
const OTHER_RANKS_DELAY_SECONDS = 0.5;
const ABOUT_DROVER = ["-h", "--help", "-V", "--version"];

async function start(args: string[]): Promise<void> {
  if (args[0] === FUNCTIONS_COMMAND) return void await import("./api/function-process.ts");
  raiseOpenFileLimit();
  if (!(args.length === 1 && ABOUT_DROVER.includes(args[0]!))) refuseOtherEncodings(args);
  if (args[0] === UNIT_COMMAND) await (await import("./cli/unit.ts")).runUnit(args[1]!);
  else if (basename(process.argv0) === "pegasus-mpi-cluster") {
    await (await import("./cli/pegasus-name.ts")).runAsPegasusMpiCluster(args);
  } else await (await import("./cli/dispatch.ts")).dispatch(args);
}

async function explain(error: unknown): Promise<number> {
  const { code, exitCode } = error as { code?: unknown; exitCode?: number };
  const isFromCommander = String(code).startsWith("commander.");
  if (isFromCommander && exitCode === 0) return ExitCode.ok;
  const lines = causeOf(error).split("\n");
  if ((await import("./system/mpi/launcher.ts")).detectLauncher()?.rank) {
    sleepSync(OTHER_RANKS_DELAY_SECONDS);
    lines.length = 1;
  }
  // commander has printed its own message.
  if (isFromCommander) return ExitCode.refused;
  // Editors and compilers put the place first, so a message that has one goes without our name.
  if (/^[^\s:]+:\d+(:\d+)?: /.test(lines[0]!)) printError(`${lines.join("\n")}\n`);
  else printMessage(lines.join("\n"));
  if (process.env.DROVER_DEBUG) console.error(error);
  return error instanceof DroverError ? error.exitCode : ExitCode.failed;
}

try {
  await start(process.argv.slice(2));
} catch (error) {
  const code = await explain(error);
  const isPegasus = process.argv.includes("--pegasus") || process.argv.includes("--monitord-hack");
  process.exitCode = isPegasus ? Math.min(code, ExitCode.failed) : code;
}
if (!ending.isLeftToProgram) process.exit();
