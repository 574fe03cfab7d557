import process from "node:process";
import type { Command } from "commander";
import { ExitCode } from "../base/errors.ts";
import { printLine } from "../base/print.ts";
import type { Checkpoint } from "../runners/checkpoint/checkpoint.ts";
import { integer } from "./arguments.ts";

async function open(): Promise<Checkpoint> {
  return (await import("../runners/checkpoint/checkpoint.ts")).checkpoint;
}

/** Scripts test the exit code, so having nothing to print needs no message. */
function answer(text: string | undefined): void {
  if (text === undefined) process.exitCode = ExitCode.failed;
  else printLine(text);
}

export function addCheckpointCommand(program: Command): void {
  const command = program.command("checkpoint")
    .summary("record progress from inside a Checkpointable JDL job")
    .description(`Records a Checkpointable job's progress. Inside the job, "$DROVER_CHKPT" runs this command.`)
    .addHelpText(
      "after",
      `
Examples:
  while step=$("$DROVER_CHKPT" current); do
    ./render "$step" || exit 1
    "$DROVER_CHKPT" next >/dev/null
    "$DROVER_CHKPT" save
  done`,
    );
  command.command("current").description("print the current step; exit 1 if none is left")
    .action(async () => answer((await open()).current()));
  command.command("next").description("move on one step, then act as current")
    .action(async () => answer((await open()).next()));
  command.command("set <name> <value>").description("replace a value")
    .action(async (name: string, value: string) => (await open()).set(name, value));
  command.command("append <name> <value>").description("add to a list of values")
    .action(async (name: string, value: string) => (await open()).append(name, value));
  command.command("get <name>").description("print the values, one a line; exit 1 if unset")
    .option("--part <k>", "in a PostJob: read the last state of this part", integer(0))
    .action(async (name: string, options: { part?: number }) => answer((await open()).get(name, options)?.join("\n")));
  command.command("save").description("commit the step and the values").action(async () => (await open()).save());
  command.command("load").description("go back to the latest saved state")
    .argument("[back]", "or to the one this many saves before it", integer(0))
    .action(async (back: number | undefined) => (await open()).load(back));
}
