import { type Command, Option } from "commander";
import { Refusal } from "../base/errors.ts";
import { printError, printJson, printLine, printWarning } from "../base/print.ts";
import { counted } from "../base/units.ts";
import { requireFolderName } from "../base/working-folder.ts";
import { defaultRequest, type RunOptions } from "../engine/run/options.ts";
import type { FlowFlags } from "./flow.ts";
import type { InputOptions } from "./inputs.ts";
import { addRunOptions, COMMON_HEADING, formatOption, resolveRunOptions, taskRequestOptions } from "./run-options.ts";

/** `isDagOnly` is for a file named without `run`. */
export function addRunCommand(program: Command, isDagOnly: boolean): void {
  const command = program.command("run")
    .summary("run a workflow, here or across the ranks of a launcher")
    .description(
      "Runs a DAG, a list of shell commands (- for stdin), a JDL file, an HTCondor DAGMan or submit file, " +
        "or a TypeScript workflow.\n" +
        "Run the same line again to resume. For a DAG, the word 'run' may be left out.",
    )
    .argument("<file>")
    .argument("[args...]", "for a TypeScript workflow, after --");
  addRunOptions(command)
    .optionsGroup(COMMON_HEADING)
    .option("--dry-run", "print which tasks would run and why, and change nothing")
    .optionsGroup("Kinds of input:")
    .addOption(formatOption())
    .option("--dir <folder>", "where a JDL job leaves its output sandboxes (default: FILE.output)")
    .option("--ignore-requirements", "run a JDL job whose Requirements name other sites")
    .addOption(
      new Option("--mode <mode>", "where a TypeScript workflow runs (default: ranks under a launcher, else threads)")
        .choices(["plan", "serial", "threads", "ranks", "sites"]),
    )
    .option("--resources <file>", "the sites for --mode sites (default: $DROVER_HOME/resources.xml)")
    .addHelpText(
      "after",
      `
Examples:
  drover run commands.txt
  drover run flow.ts --mode sites -- first-argument
  drover work.dag --tries 3 -o tasks.out
  srun -K --mpi=pmix --cpu-bind=none --ntasks-per-node=1 drover -j auto work.dag`,
    )
    .action(async (file: string, args: string[], flags: Partial<RunOptions> & InputOptions & FlowFlags) => {
      const options = resolveRunOptions(flags);
      const { execute } = await import("./execute.ts");
      const { dagOnlyFrontEnd, frontEndFor, isFlowFile } = await import("./inputs.ts");
      if (isFlowFile(file, flags.format) && !isDagOnly) {
        requireFolderName();
        return (await import("./flow.ts")).runFlowFile(file, args, flags, options);
      }
      const frontEnd = isDagOnly && !flags.format
        ? dagOnlyFrontEnd(file, flags.name)
        : await frontEndFor(file, flags, args);
      if (flags.mode ?? flags.resources) throw new Refusal("--mode and --resources are for `drover run FILE.ts`");
      if (args.length > 0) throw new Refusal(`Invalid argument '${args[0]}': run takes one file`);
      if (flags.dryRun) await (await import("./dry-run.ts")).printDryRun(frontEnd, options);
      else await execute(frontEnd, options, file);
    });
}

async function check(
  file: string,
  args: string[],
  flags: Partial<RunOptions> & InputOptions,
): Promise<{ kind: string; tasks: number; edges: number; nodes?: number; warnings: readonly string[] }> {
  const { frontEndFor, isJdlFile, refuseArguments } = await import("./inputs.ts");
  refuseArguments("check", file, args, flags.format);
  if (isJdlFile(file, flags.format)) {
    const report = (await import("../languages/jdl/check.ts")).checkJdl(file);
    for (const warning of report.warnings) printError(`${warning}\n`);
    return report;
  }
  const frontEnd = (await import("./subject.ts")).withRecordedTasks(await frontEndFor(file, flags, args));
  const workflow = await frontEnd.load(defaultRequest(flags), "inspect"),
    { graph, nodeCount: nodes, warnings = [] } = workflow;
  if (graph.files.taskCount > 0) await (await import("../engine/state/file-check.ts")).refuseMissingInputs(workflow);
  for (const warning of warnings) printWarning(warning);
  return { kind: frontEnd.source.kind, tasks: graph.size, edges: graph.edgeCount, nodes, warnings };
}

export function addCheckCommand(program: Command): void {
  const command = program.command("check")
    .description("validate a workflow and count it; runs nothing")
    .argument("<file>")
    .argument("[args...]", "for a TypeScript workflow, after --");
  [formatOption(), ...taskRequestOptions()].forEach((option) => command.addOption(option));
  command.addHelpText(
    "after",
    "\nExamples:\n  drover check work.dag\n  drover check job.jdl --json\n  drover check flow.ts -- 1000",
  );
  command.option("--json", "print the counts as JSON").action(
    async (file: string, args: string[], flags: Partial<RunOptions> & { json?: boolean }) => {
      const counts = await check(file, args, flags);
      if (flags.json) printJson(counts);
      else printLine(`${file}: ${counted(counts.tasks, "task")}, ${counted(counts.edges, "edge")}`);
    },
  );
}
