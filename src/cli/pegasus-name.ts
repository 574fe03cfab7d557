// The command line when the file is called pegasus-mpi-cluster: no commands, and that tool's ways with errors.
import { Command, CommanderError } from "commander";
import process from "node:process";
import { ExitCode, Refusal } from "../base/errors.ts";
import { printError } from "../base/print.ts";
import { detectLauncher } from "../system/mpi/launcher.ts";
import { versionBanner } from "../views/pegasus/banner.ts";
import type { RunOptions } from "../engine/run/options.ts";
import { execute } from "./execute.ts";
import { dagFrontEnd } from "./inputs.ts";
import { addRunOptions, resolveRunOptions } from "./run-options.ts";

const REFERENCE_NUMBER_FLAG = /^--(host-cpus|host-memory|max-wall-time|maxfds) /;

/** commander's complaints in the reference's words. */
function reworded(message: string): string {
  const names = (flags: string): string => flags.replace(/ <.*/, "").replace(", ", "/");
  return message.replace(/^error: /, "")
    .replace(/^unknown option '(.*)'/, "Unrecognized argument: $1")
    .replace(/^too many arguments.*/, "Invalid argument")
    .replace(
      /^option '(.*?<(.*)>)' argument missing/,
      (_, flags, value) => `${names(flags)} requires ${value.replace(/file|program/, "path").toUpperCase()}`,
    )
    .replace(/^option '(.*?)' argument '.*' is invalid\. (.*)/, (_, flags: string, cause: string) => {
      if (/^-[tm],/.test(flags)) return `N for ${names(flags)} ${/must be >= \d+$/.exec(cause)?.[0] ?? "is invalid"}`;
      return `Invalid value for ${names(flags)}${REFERENCE_NUMBER_FLAG.test(flags) ? "" : `: ${cause}`}`;
    });
}

export async function runAsPegasusMpiCluster(args: string[]): Promise<void> {
  const launcher = detectLauncher();
  // Every rank reads the same words, and one complaint is enough.
  const say = (text: string): void => void (!launcher?.rank && printError(text));
  const command = addRunOptions(new Command(process.argv0).usage("[options] DAGFILE").argument("[DAGFILE]"))
    .version(versionBanner(), "-V, --version").exitOverride().showSuggestionAfterError(false)
    .configureOutput({ writeOut: say, writeErr: say, outputError: (message) => say(reworded(message)) });
  let options: RunOptions;
  try {
    if (args.includes("-h") || args.includes("--help")) command.help();
    command.parse(args, { from: "user" });
    if (command.args.length === 0) command.help({ error: true });
    options = resolveRunOptions({ ...command.opts(), pegasus: true });
    if ((!launcher || launcher.size === 1) && options.slots === undefined) {
      throw new Refusal("At least one worker process is required");
    }
  } catch (error) {
    if (error instanceof Refusal) say(`${error.message}\n`);
    else if (!(error instanceof CommanderError)) throw error;
    process.exitCode = error.exitCode === 0 || launcher?.rank ? ExitCode.ok : ExitCode.failed;
    return;
  }
  await execute(dagFrontEnd(command.args[0]!, options.name), options);
}
