import type { Command, Option } from "commander";
import process from "node:process";
import type { RunFlag, SubmitOptions } from "../sites/jobs/submit-options.ts";
import { duration, integer, repeated, size } from "./arguments.ts";
import { formatOption, runOptions } from "./run-options.ts";
import { addSubjectOptions } from "./status.ts";

export const RESOURCES_OPTION = ["--resources <file>", "the sites (default: $DROVER_HOME/resources.xml)"] as const;

const SUBMIT_EXAMPLES = `
Examples:
  drover submit job.jdl
  drover submit --collection jobs/
  drover submit --cpus 4 --time 30m --input data.csv --output 'fit-*.json' -- ./fit data.csv
  drover submit work.dag --nodes 4 --time 2h --setup 'module load openmpi' --until-done
  drover submit work.dag --elastic --nodes 4 --time 2h --max-jobs 10
  drover submit commands.txt --nodes 2 --time 1h --scheduler-option=--qos=debug --dry-run`;

function addSubmitOptions(command: Command): void {
  command.optionsGroup("Where:")
    .option("--site <name>", "use this site, with no matchmaking")
    .option(...RESOURCES_OPTION)
    .option("--partition <name>", "the Slurm partition or PBS queue")
    .option("--account <name>", "the account to charge")
    .option("--workdir <folder>", "work in this folder on the site instead of a new one")
    .optionsGroup("What to ask for:")
    .option("--nodes <n>", "hosts; a workflow takes them whole (default: 1)", integer(1))
    .option("--cpus <n>", "CPUs in all (default: 1; for a workflow, all of its hosts')", integer(1))
    .option("--time <duration>", "the time limit, as in 30m, 2h or 1:30:00", duration)
    .option("--memory <size>", "memory per host, as in 64G", size)
    .option("--gpus-per-node <n>", "GPUs per host", integer(0))
    .option("--scheduler-option <option>", "any other option for sbatch or qsub; may be repeated", repeated)
    .option("--setup <line>", "a shell line to run first, such as 'module load gcc'; may be repeated", repeated)
    .optionsGroup("Commands and workflows:")
    .option("--input <path>", "a file, folder or glob to send along; may be repeated", repeated)
    .option("--output <pattern>", "a file or glob to bring back; may be repeated", repeated)
    .option("--mpi", "start the command on every CPU through the site's MPI launcher")
    .option("--mpi-type <type>", "srun's --mpi for a workflow (default: found on the site)")
    .option("--until-done", "go on in further allocations while the workflow runs out of time and makes progress")
    .option("--max-jobs <n>", "with --elastic: keep up to this many allocations in one run (default: 1)", integer(1))
    .optionsGroup("JDL:")
    .option("--ignore-requirements", "drop what names sites: Requirements, Site, Tags, SubmitTo and the like")
    .option("--chkpt <file>", "start a Checkpointable job from this saved state")
    .option("--collection", "in place of a file, take a folder, whose *.jdl files form one collection")
    .option("--detach", "do not attach this terminal to an Interactive job")
    .optionsGroup("Results:")
    .option("--job-name <name>", "the label in `status` and in the queue; --name also names a workflow's state")
    .option("--id-file <file>", "append the job's id to this file")
    .option("--dry-run", "print the batch script and submit nothing");
}

function addSubmitCommand(program: Command): void {
  const command = program.command("submit")
    .summary("submit a JDL file, a workflow or a command to a site, and print the job's id")
    .description(
      "Submits a JDL file, a command (after --), or an allocation that runs a DAG or a list of commands.\n" +
        "The job outlives this command. A workflow also takes the long options of `drover run`.",
    )
    .usage("[options] <file>\n       drover submit [options] -- <command...>")
    .argument("[words...]")
    .addHelpText("after", SUBMIT_EXAMPLES);
  addSubmitOptions(command);
  // The run gets its options as they were typed; they are parsed here only so that a slip is refused before queueing.
  const runFlags: RunFlag[] = [];
  const passOn = (option: Option): void => {
    command.addOption(option.hideHelp()).on(`option:${option.name()}`, (value?: string) => {
      runFlags.push({ flag: option.long!, value });
    });
  };
  [...runOptions({ longOnly: true }), formatOption()].forEach(passOn);
  command.action(async (words: string[], options: SubmitOptions) => {
    const dashes = process.argv.indexOf("--");
    const isCommand = dashes >= 0 && process.argv.length - dashes - 1 === words.length;
    const { submitCommand } = await import("./submit.ts");
    await submitCommand(words, isCommand, { ...options, runFlags });
  });
}

function idCommand(program: Command, name: string, description: string, example: string): Command {
  return program.command(name).description(description).argument("[file|name|job-id...]")
    .option("--id-file <file>", "take ids from this file, one a line")
    .option("--json", "print the result as JSON")
    .addHelpText("after", `\nExamples:\n  ${example}`);
}

const GLITE_FLAGS: Record<string, string> = {
  "-i": "write --id-file",
  "-o": "write --id-file",
  "-r": "write --site",
  "-a": "leave it out: drover delegates no proxy",
  "-d": "leave it out: drover delegates no proxy",
};

function explainGliteFlags(command: Command, flags: string): void {
  command.configureOutput({
    outputError(text, write) {
      const flag = /unknown option '(-\w)'/.exec(text)?.[1] ?? "", advice = flags.includes(flag) && GLITE_FLAGS[flag];
      write(advice ? `${text.trimEnd()}; for gLite's ${flag}, ${advice}\n` : text);
    },
  });
}

export function addJobCommands(program: Command): void {
  addSubmitCommand(program);
  const waitExamples =
    "drover wait $(drover submit a.jdl)\n  drover wait work.dag --timeout 1h\n  drover wait work.dag --task fit";
  addSubjectOptions(
    idCommand(program, "wait", "wait for jobs or runs to end; exits 0 only if all succeeded", waitExamples),
  )
    .option("--timeout <duration>", "give up after this long, with exit code 75", duration)
    .option("--task <id|glob>", "wait only for these tasks of a run; may be repeated", repeated)
    .action(async (words, options) => {
      if (options.task) await (await import("./live/wait-for-tasks.ts")).waitForTasks(words, options);
      else await (await import("./wait.ts")).waitCommand(words, options);
    });
  const cancelExamples =
    "drover cancel work.dag\n  drover cancel work.dag --task 'sim_1*'\n  drover cancel --id-file jobs.txt";
  addSubjectOptions(idCommand(program, "cancel", "end jobs or runs, at whatever stage they are", cancelExamples))
    .option("--task <id|glob>", "fail only these tasks of a run, and let the rest go on; may be repeated", repeated)
    .action(async (words, options) => {
      if (options.task) await (await import("./live/steer.ts")).cancelTasks(words, options);
      else await (await import("./wait.ts")).cancelCommand(words, options);
    });
  idCommand(program, "output", "fetch the files of jobs and print their diagnostics", "drover output $id --dir results")
    .option("--dir <folder>", "where the files go (default: ./ID); several jobs get a subfolder each")
    .option("--partial", "fetch what a running job has written so far")
    .action(async (ids, options) => (await import("./jobs/commands.ts")).outputCommand(ids, options));
  program.command("attach")
    .summary("connect this terminal to an Interactive job")
    .description(
      "Connects this terminal to an Interactive job, shows its unread output, and exits with its exit code.\n" +
        "Ctrl-D ends the job's input. Ctrl-C detaches, with exit code 75, and the job goes on.",
    )
    .argument("<id>")
    .addHelpText("after", "\nExamples:\n  drover attach $id\n  drover attach $id <answers.txt >transcript.txt")
    .action(async (id) => (await import("./jobs/attach.ts")).attachCommand(id));
  program.command("drive-job <id>", { hidden: true })
    .description("start the nodes of a composite job as they become ready")
    .action(async (id) =>
      (await import("../inputs/jdl/driver.ts")).driveJob(id, (await import("../api/run.ts")).runWorkflow)
    );
  program.command("sites")
    .description("show each site with its load, or why it cannot be reached")
    .option(...RESOURCES_OPTION)
    .option("--json", "print the sites as JSON, with all the attributes that Requirements can read")
    .addHelpText("after", "\nExamples:\n  drover sites --resources examples/resources.xml")
    .action(async (options) => (await import("./jobs/sites.ts")).sitesCommand(options));
  program.command("watch-jobs", { hidden: true })
    .description("look after the unfinished jobs until the last has ended")
    .action(async () => (await import("../sites/jobs/watcher.ts")).watchJobs());
  program.command("show-demand <name>", { hidden: true })
    .description("print what decides how many allocations an elastic run needs")
    .option("--rescue <file>")
    .option("--ended-after <time>")
    .action(async (name, options) => (await import("./jobs/show-demand.ts")).showDemand(name, options));
  for (const command of program.commands) {
    if (command.name() === "submit") explainGliteFlags(command, "-o -r -a -d");
    else if (["status", "wait", "cancel", "output"].includes(command.name())) explainGliteFlags(command, "-i");
  }
}
