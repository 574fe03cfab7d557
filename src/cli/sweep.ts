import { type Command, Option } from "commander";
import process from "node:process";
import { Refusal } from "../base/errors.ts";
import { escapeControls, printPieces, printWarning } from "../base/print.ts";
import { quoted } from "../inputs/problems.ts";
import { parseInput, parseVariable } from "../inputs/dag/task-options.ts";
import { defaultRequest, type RunOptions } from "../engine/run/options.ts";
import type { SourceOption } from "../inputs/sweep/request.ts";
import type { Pattern } from "../inputs/sweep/sweep.ts";
import { argument, integer } from "./arguments.ts";
import { addRunOptions, resolveRunOptions } from "./run-options.ts";

type Flags = Partial<RunOptions> & Omit<Pattern, "command"> & { input?: string[]; dryRun?: boolean; emitDag?: boolean };

const SOURCES: [flag: SourceOption["flag"], value: string, description: string][] = [
  ["range", "name=first..last", "numbers; 001..100 keeps the zeros, and 0..1..0.25 has a step"],
  ["values", "name=a,b,c", "the values as listed"],
  ["each", "name=pattern", "the paths that match; quote the pattern"],
  ["lines", "name=file", "the lines of a file (- for stdin)"],
  ["table", "file", "the rows of a CSV file, whose header names the columns"],
];

const EXAMPLES = `
Examples:
  drover sweep --name seeds --range i=1..100000 -- ./simulate --seed {i}
  drover sweep --each file='data/*.fq' --values k=21,31 -- ./count -k {k} {file} -o {file:stem}.{k}.txt
  drover sweep --table params.csv --dry-run -- ./fit --alpha {alpha} --beta {beta}`;

/** Stray words before `--` would become the start of the command: `--each f=a.sh b.sh -- cat {f}` would run b.sh. */
function refuseStrayWords(command: string[]): void {
  const dashes = process.argv.indexOf("--");
  const isStray = dashes >= 0 && command.length > process.argv.length - dashes - 1;
  if (!isStray) return;
  throw new Refusal(
    `${quoted(command[0]!)} stands before the -- and belongs to no option; quote a pattern, and list values as k=1,2,3`,
  );
}

async function sweep(command: string[], sources: SourceOption[], flags: Flags): Promise<void> {
  refuseStrayWords(command);
  const options = resolveRunOptions(flags);
  const { cwd, env, ranks, reads, writes, input: inputs } = flags;
  const request = { ...options, sources, pattern: { command, cwd, env, ranks, inputs, reads, writes } };
  const { readSweep, sweepFrontEnd } = await import("../inputs/sweep/request.ts");
  if (!flags.dryRun && !flags.emitDag) {
    return (await import("./execute.ts")).execute(sweepFrontEnd(request), options);
  }
  const { commandLine, commandLines, dagLines, inPieces } = await import("../inputs/sweep/print.ts");
  if (flags.dryRun && (reads ?? writes ?? options.only ?? options.rerun)) {
    const [{ printDryRun }, { NOT_DONE }] = [await import("./dry-run.ts"), await import("../engine/state/reasons.ts")];
    return await printDryRun(
      sweepFrontEnd(request),
      options,
      ({ graph, spec }, task, reason) =>
        commandLine(spec(task)) +
        (reason === NOT_DONE ? "" : ` # ${escapeControls(`${graph.id(task)}: ${reason}`).replaceAll("\n", " ")}`),
    );
  }
  const read = await readSweep(request);
  for (const warning of read.warnings) printWarning(warning);
  printPieces(inPieces(flags.emitDag ? dagLines(read, defaultRequest(options), flags) : commandLines(read)));
}

export function addSweepCommand(program: Command): void {
  const command = program.command("sweep")
    .summary("run one command for many values")
    .usage("[options] -- <command...>")
    .description(
      "Runs the command once for every combination of values, with {name} replaced inside its arguments.\n" +
        "{#} is the task's number, from 1. No shell reads the command. Run the same line again to resume.",
    )
    .argument("<command...>");
  // The order of the sources is the order of the tasks, so they share one list.
  const sources: SourceOption[] = [];
  command.optionsGroup("Values (several multiply):");
  for (const [flag, value, description] of SOURCES) {
    command.option(`--${flag} <${value}>`, description, (text) => sources.push({ flag, text }));
  }
  const addVariable = (text: string, env?: Pattern["env"]): Pattern["env"] => ({
    ...env,
    ...Object.fromEntries([argument(parseVariable)(text)]),
  });
  const addInput = (text: string, paths: string[] = []): string[] => [...paths, argument(parseInput)(text)];
  command.optionsGroup("Each task:")
    .option("--env <name=value>", "set a variable; the value may hold {name}", addVariable)
    .option("--cwd <folder>", "the working folder; may hold {name}")
    .option("--reads <path>", "a file or folder that the command reads; may hold {name}, and be repeated", addInput)
    .option("--writes <path>", "a file or folder that it makes; may hold {name}, and be repeated", addInput)
    .option("--input <path>", "a file or folder that a .wasm command reads; may hold {name}", addInput)
    .option("--ranks <n>", "the command is an MPI program with this many ranks", integer(1));
  command.optionsGroup("Instead of running:")
    .option("--dry-run", "print the commands; with --reads, --writes, --only or --rerun, those that would run")
    .addOption(new Option("--emit-dag", "print the sweep as a DAG").conflicts("dryRun"));
  addRunOptions(command)
    .addHelpText("after", EXAMPLES)
    .action((words: string[], flags: Flags) => sweep(words, sources, flags));
}
