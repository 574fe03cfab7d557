import { type Command, Option } from "commander";
import { Refusal } from "../base/errors.ts";
import type { AllOptions } from "../views/results/all.ts";
import type { LogOptions } from "../views/status/logs.ts";
import type { StatusOptions } from "../views/status/show.ts";
import { duration, integer } from "./arguments.ts";
import type { SubjectOptions } from "./subject.ts";

type StatusFlags = StatusOptions & SubjectOptions & { idFile?: string; chkpt?: boolean; back?: number };
type LogsFlags = LogOptions & AllOptions & SubjectOptions & { failed?: boolean; all?: boolean };

/** The options that tell a command where a run kept its state. */
export function addSubjectOptions(command: Command): Command {
  return command
    .option("--name <name>", "the name that the run was given")
    .option("--rescue <file>", "the rescue file, if the run was given one");
}

async function status(names: string[], flags: StatusFlags): Promise<void> {
  const isRunNamed = flags.name !== undefined || flags.rescue !== undefined;
  const { isJobId } = await import("../sites/jobs/ids.ts");
  if (!isRunNamed && names.every(isJobId)) {
    if (flags.watch || flags.task !== undefined) {
      throw new Refusal("--watch and --task need the file or name of a run; `drover wait` waits for a job");
    }
    return await (await import("./jobs/status.ts")).showJobStatus(names, flags);
  }
  if (names.length > 1) throw new Refusal("status takes one run, or any number of job ids");
  if (flags.idFile !== undefined || flags.chkpt || flags.back !== undefined) {
    throw new Refusal("--id-file, --chkpt and --back are for jobs, not for runs");
  }
  const [{ subjectOf }, { showStatus }] = [await import("./subject.ts"), await import("../views/status/show.ts")];
  await showStatus(subjectOf(names[0], flags), flags);
}

async function allLogs(words: string[], flags: LogsFlags): Promise<void> {
  if (!flags.all) throw new Refusal("--tag and --format go with --all");
  if (words.length > 1) throw new Refusal("logs --all takes a run and no task id");
  const [{ subjectOf }, { History }] = [await import("./subject.ts"), await import("../views/history/history.ts")];
  (await import("../views/results/all.ts")).showAllLogs(await History.read(subjectOf(words[0], flags)), flags);
}

async function logs(words: string[], flags: LogsFlags): Promise<void> {
  if (flags.all || flags.tag || flags.format) return await allLogs(words, flags);
  const id = flags.failed ? undefined : words.pop();
  if (words.length > 1) throw new Refusal("logs takes a run, and then one task id or --failed");
  if ((!flags.failed && id === undefined) || (words[0] ?? flags.name ?? flags.rescue) === undefined) {
    throw new Refusal("give a run and a task id, as in `drover logs work.dag ID`, or a run and --failed or --all");
  }
  const [{ subjectOf }, { History }] = [await import("./subject.ts"), await import("../views/history/history.ts")];
  const { showLog, showFailedLogs } = await import("../views/status/logs.ts");
  const history = await History.read(subjectOf(words[0], flags));
  if (id === undefined) showFailedLogs(history, flags);
  else showLog(history, id, flags);
}

function addStatusCommand(program: Command): void {
  const command = program.command("status")
    .summary("show how a run or a job is going")
    .description(
      "Shows a run's counts, what is running and what failed, from its files alone.\n" +
        "With job ids it shows those jobs, and with no argument it lists your jobs.",
    )
    .argument("[file|name|job-id...]")
    .option("--json", "print JSON");
  addSubjectOptions(command.optionsGroup("Runs:"))
    .option("--task <id>", "show this task's attempts, or why it is waiting")
    .option("--watch", "show it again and again until the run is over")
    .addOption(new Option("--interval <duration>", "time between two showings").argParser(duration).default(2, "2s"))
    .optionsGroup("Jobs:")
    .option("--id-file <file>", "show the jobs that this file lists")
    .option("--chkpt", "print the job's last saved state")
    .option("--back <n>", "with --chkpt, the state this many saves earlier", integer(0))
    .addHelpText(
      "after",
      `
Examples:
  drover status work.dag --watch
  drover status work.dag --task align_17
  drover status my-sweep --json
  drover status --id-file jobs.txt`,
    )
    .action(status);
}

function addLogsCommand(program: Command): void {
  const command = program.command("logs")
    .summary("print what a task printed")
    .description(
      "Prints a task's stdout and then its stderr. Of a large stream it prints the end, and where the rest is.",
    )
    .usage("[options] <file|name> <id>")
    .argument("[words...]")
    .option("--failed", "print the output of every failed task")
    .addOption(
      new Option("--attempt <n>", "the task's nth attempt (default: the last that ended)")
        .argParser(integer(1)).conflicts("failed"),
    )
    .option("--full", "print large streams whole, if the run wrote them to a file")
    .addOption(
      new Option("--all", "print the stdout of every done task, whole and in the order of the input")
        .conflicts(["failed", "attempt"]),
    )
    .addOption(new Option("--tag", "with --all, put the task's id and a tab before each line").conflicts("json"))
    .addOption(
      new Option("--format <format>", "with --all, csv gives a row for each task: its values, state, time and output")
        .choices(["text", "csv"]).conflicts("json"),
    )
    .option("--json", "print JSON");
  addSubjectOptions(command)
    .addHelpText(
      "after",
      `
Examples:
  drover logs work.dag align_17
  drover logs commands.txt --failed
  drover logs my-sweep --all --format csv > results.csv`,
    )
    .action(logs);
}

export function addStatusCommands(program: Command): void {
  addStatusCommand(program);
  addLogsCommand(program);
}
