// The commands behind the Python module: `serve`, which an Executor starts, and `join`, which lends it more hosts.
import { type Command, Option } from "commander";
import type { RunOptions } from "../engine/run/options.ts";
import { addRunOptions, resolveRunOptions } from "./run-options.ts";

export function addServeCommands(program: Command): void {
  addRunOptions(program.command("serve", { hidden: true }))
    .option("--launcher <line>", "what starts the ranks (default: the batch system's, in a job with several hosts)")
    .addOption(new Option("--launched").hideHelp())
    .addOption(new Option("--temporary").hideHelp())
    .action(async (flags) => (await import("./script.ts")).serveScript(resolveRunOptions(flags)));

  const join = program.command("join")
    .summary("work for the elastic run of a Python script")
    .description(
      "Joins the run of a script that has Executor(name=NAME, elastic=True), and works until that run ends.\n" +
        "It waits 60s for such a script, or as long as --idle-timeout says.",
    )
    .argument("<name>", "the executor's name");
  addRunOptions(join)
    .addHelpText("after", "\nExamples:\n  drover join search\n  srun --no-kill --ntasks-per-node=1 drover join search")
    .action(async (name: string, flags: Partial<RunOptions>) =>
      (await import("./script.ts")).runScript(resolveRunOptions({ slots: "auto", ...flags, name, elastic: true }), true)
    );
}
