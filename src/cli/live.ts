import { type Command, Option } from "commander";
import { addSubjectOptions } from "./status.ts";

export function addLiveCommands(program: Command): void {
  const add = program.command("add")
    .summary("add tasks to a workflow, while it runs or between runs")
    .description(
      "Adds the TASK and EDGE lines of MORE (- for stdin), or commands to a list. New tasks may follow old ones.\n" +
        "It adds all of them or none. They are kept in the run's journal, and the workflow's file stays as it is.",
    )
    .usage("[options] <file|name|job-id> <more>")
    .argument("[words...]")
    .addOption(
      new Option("--format <format>", "what MORE is (default: a DAG for a DAG, else guessed)").choices(["dag", "list"]),
    )
    .option("--json", "print the counts as JSON")
    .option("-q, --quiet", "do not say what was added");
  addSubjectOptions(add)
    .addHelpText(
      "after",
      `
Examples:
  drover add work.dag more.dag
  echo './sim 17' | drover add commands.txt -`,
    )
    .action(async (words, options) => (await import("./live/add.ts")).addCommand(words, options));
  const close = program.command("close")
    .description("let a run with --keep-open end when its tasks have")
    .argument("[file|name|job-id]");
  addSubjectOptions(close)
    .addHelpText("after", "\nExamples:\n  drover close work.dag && drover wait work.dag")
    .action(async (word, options) => (await import("./live/steer.ts")).closeCommand(word, options));
}
