// Turns a WfFormat 1.5 record of a real run into a DAG of the same shape. Each task fails if a parent has not
// finished, sleeps a share of its recorded time, and leaves a mark in the folder `finished`.
import { Command } from "commander";
import { readFileSync } from "node:fs";
import { causeOf, Refusal, trying } from "../src/base/errors.ts";
import { printLine } from "../src/base/print.ts";
import { parseNumber } from "../src/base/units.ts";
import { argument } from "../src/cli/arguments.ts";

interface Execution {
  readonly id: string;
  readonly runtimeInSeconds: number;
  readonly coreCount?: number;
  readonly memoryInBytes?: number;
}

interface RecordedWorkflow {
  readonly specification?: { readonly tasks?: { readonly id: string; readonly parents?: string[] }[] };
  readonly execution?: { readonly tasks?: Execution[] };
}

interface Options {
  readonly scale: number;
  readonly runtime?: boolean;
}

/** Its arguments are the seconds to sleep, the task's number and its parents' numbers. */
const STAND_IN = 'seconds=$1 me=$2; shift 2; for parent; do test -e finished/$parent || { echo "parent $parent ' +
  'has not finished" >&2; exit 1; }; done; sleep $seconds; test -d finished || mkdir -p finished; : >finished/$me';

function dagId(id: string): string {
  return id.replace(/\s/g, "_");
}

function taskLine(execution: Execution, numbers: number[], { scale, runtime }: Options): string {
  const { id, runtimeInSeconds, coreCount, memoryInBytes } = execution;
  const seconds = (runtimeInSeconds * scale).toFixed(4);
  const options = [
    coreCount && `-c ${coreCount}`,
    memoryInBytes && `-m ${Math.ceil(memoryInBytes / 2 ** 20)}`,
    runtime && `--runtime ${seconds}s`,
  ].filter(Boolean);
  return ["TASK", dagId(id), ...options, `sh -c '${STAND_IN}' sh`, seconds, ...numbers].join(" ");
}

function dagLines(workflow: RecordedWorkflow | undefined, options: Options): string[] {
  const tasks = workflow?.specification?.tasks;
  if (!Array.isArray(tasks)) throw new Refusal("it has no workflow.specification.tasks, so it is not WfFormat 1.5");
  const executions = new Map(workflow?.execution?.tasks?.map((execution) => [execution.id, execution]));
  const numbers = new Map(tasks.map(({ id }, number) => [id, number]));
  const numberOf = (id: string): number => {
    if (!numbers.has(id)) throw new Refusal(`the parent ${id} is not a task`);
    return numbers.get(id)!;
  };
  const taskLines = tasks.map(({ id, parents = [] }) => {
    const execution = executions.get(id);
    if (typeof execution?.runtimeInSeconds !== "number") throw new Refusal(`task ${id} has no runtimeInSeconds`);
    return taskLine(execution, [id, ...parents].map(numberOf), options);
  });
  const edgeLines = tasks.flatMap(({ id, parents = [] }) => parents.map((from) => `EDGE ${dagId(from)} ${dagId(id)}`));
  return [...taskLines, ...edgeLines];
}

const command: Command = new Command("bun scripts/wfformat-to-dag.ts")
  .description("Prints a DAG that imitates a WfFormat record. Run it in a folder that has no 'finished' yet.")
  .argument("<record.json>")
  .option("--scale <share>", "share of the recorded time to sleep", argument((text) => parseNumber(text, 0)), 0.01)
  .option("--runtime", "give each task a --runtime hint")
  .parse();
const path = command.args[0]!;
try {
  const record = JSON.parse(trying("read it", () => readFileSync(path, "utf8")));
  printLine(dagLines(record?.workflow, command.opts()).join("\n"));
} catch (error) {
  command.error(`${path}: ${causeOf(error)}`, { exitCode: 2 });
}
