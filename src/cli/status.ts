import { type Command, Option } from "commander";
import { Refusal } from "../base/errors.ts";
import { printMessage } from "../base/print.ts";
import type { AllOptions } from "../views/results/all.ts";
import type { LogsOptions } from "../views/status/logs.ts";
import type { StatusOptions } from "../views/status/show.ts";
import { duration, integer } from "./arguments.ts";
import { formatOption } from "./run-options.ts";
import type { SubjectOptions } from "./subject.ts";

type StatusFlags = StatusOptions & SubjectOptions & {
  idFile?: string;
  chkpt?: boolean;
  back?: number;
  format?: string;
};
type LogsFlags = LogsOptions & AllOptions & SubjectOptions & { failed?: boolean; all?: boolean; follow?: boolean };

const LOGS_USAGE = "give a run and a task id, as in `drover logs work.dag ID`, or a run and --failed or --all";

/** The options that tell a command where a run kept its state. */
export function addSubjectOptions(command: Command): Command {
  return command
    .option("--name <name>", "the name that the run was given")
    .option("--rescue <file>", "the rescue file, if the run was given one");
}

async function status(words: string[], flags: StatusFlags): Promise<void> {
  const { isJobId } = await import("../sites/jobs/ids.ts");
  const isForRun = flags.watch || (flags.name ?? flags.rescue ?? flags.task) !== undefined;
  const isForJobs = flags.chkpt || (flags.idFile ?? flags.back) !== undefined;
  if (isForRun && isForJobs) {
    throw new Refusal("--id-file, --chkpt and --back do not go with --task, --watch, --name or --rescue");
  }
  if (isForJobs || (!isForRun && words.every(isJobId))) {
    return await (await import("./jobs/status.ts")).showJobStatus(words, flags);
  }
  if ((words[0] ?? flags.name ?? flags.rescue) === undefined) {
    throw new Refusal("--watch and --task need the file or name of a run, or a job id");
  }
  if (words.length > 1) throw new Refusal("status takes one run, or any number of job ids");
  const { findSubject, findTarget, subjectOf } = await import("./target.ts");
  const { showStatus, watchStatus } = await import("../views/status/show.ts");
  const options = { ...flags, inputFormat: flags.format };
  if (!flags.watch) return await showStatus(await findSubject(words[0], options), flags);
  let looks = 0;
  await watchStatus(async () => {
    const target = await findTarget(words[0], { ...options, skipsSites: looks++ > 0 });
    if (!target && looks === 1) printMessage(`waiting for a run named ${flags.name ?? words[0] ?? flags.rescue}`);
    return target && await subjectOf(target, options);
  }, flags);
}

async function logs(words: string[], flags: LogsFlags): Promise<void> {
  if ((flags.tag || flags.format) && !flags.all) throw new Refusal("--tag and --format go with --all");
  const isNamed = (flags.name ?? flags.rescue) !== undefined;
  const id = flags.failed || flags.all || (words.length < 2 && !isNamed) ? undefined : words.pop();
  if (words.length > 1) {
    throw new Refusal(
      flags.all ? "logs --all takes a run and no task id" : "logs takes a run, and then one task id or --failed",
    );
  }
  if (words.length === 0 && !isNamed) throw new Refusal(LOGS_USAGE);
  const [{ findSubject }, { History }] = [await import("./target.ts"), await import("../views/history/history.ts")];
  const history = await History.read(await findSubject(words[0], flags)), { job } = history.subject;
  if (flags.all) return (await import("../views/results/all.ts")).showAllLogs(history, flags);
  const { showFailedLogs, showJobLog } = await import("../views/status/logs.ts");
  if (flags.failed) return showFailedLogs(history, flags);
  if (id === undefined && job?.spec.workflow && !flags.follow) return showJobLog(job, flags);
  const task = id ?? (history.size === 1 ? history.graph.id(0) : undefined);
  if (task === undefined) throw new Refusal(LOGS_USAGE);
  const { followLog, showLogSoFar } = await import("../views/status/live-logs.ts");
  if (flags.follow) await followLog(() => findSubject(words[0], { ...flags, skipsSites: true }), task, flags);
  else await showLogSoFar(history, task, flags);
}

function addStatusCommand(program: Command): void {
  const command = program.command("status")
    .summary("show how a run or a job is going")
    .description(
      "Shows a run's counts, what is running and what failed, and its job if it was submitted.\n" +
        "With job ids it shows those jobs, and with no argument it lists your jobs.",
    )
    .argument("[file|name|job-id...]")
    .option("--json", "print JSON");
  addSubjectOptions(command.optionsGroup("Runs:"))
    .option("--task <id|label>", "show this task's attempts, or why it is waiting")
    .addOption(formatOption())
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
      "Prints a task's stdout and then its stderr, even while it runs. Of a large stream it prints the end.\n" +
        "For a job, and no task, it prints what the job itself printed.",
    )
    .usage("[options] <file|name|job-id> [id|label]")
    .argument("[words...]")
    .option("--failed", "print the output of every failed task")
    .addOption(
      new Option("--attempt <n>", "the task's nth attempt (default: the last)")
        .argParser(integer(1)).conflicts("failed"),
    )
    .addOption(
      new Option("-f, --follow", "wait for the task to start, and go on printing until it ends")
        .conflicts(["failed", "all", "attempt", "json"]),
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
  drover logs work.dag align_17 --follow
  drover logs commands.txt --failed
  drover logs my-sweep --all --format csv > results.csv`,
    )
    .action(logs);
}

export function addStatusCommands(program: Command): void {
  addStatusCommand(program);
  addLogsCommand(program);
}
