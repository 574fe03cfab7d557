// What ordering by the longest path gains on recorded workflows, and how well `drover plan` foresees a real run.
// Arguments: paths of WfFormat records, and --real to run them too.
import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { basename, resolve } from "node:path";
import process from "node:process";
import { loadDag } from "../../src/inputs/dag/dag.ts";
import { estimate, type EstimatedWorkflow } from "../../src/views/plan/estimates.ts";
import { forecast, longestPath } from "../../src/views/plan/forecast.ts";
import { LARGEST_COUNT } from "../../src/base/units.ts";
import { Agenda } from "../../src/engine/simulation/agenda.ts";
import { equalNodes } from "../../src/engine/simulation/machine.ts";
import { ROOT } from "../toolchain.ts";
import { DROVER, outputOf } from "./measure.ts";
import { printResults } from "./results.ts";

const CORE_COUNTS = [2, 4, 8, 16, 32];
const REAL_CORE_COUNTS = [4, 16];
/** A real run is scaled so that all its tasks together sleep this long. */
const REAL_WORK_SECONDS = 60;
const DAG = "record.dag";
/** Benchmarks run in a scratch folder. */
const CALLER_FOLDER = process.env.INIT_CWD ?? process.cwd();

function convert(record: string, scale: number): EstimatedWorkflow {
  const script = `${ROOT}/scripts/wfformat-to-dag.ts`;
  writeFileSync(DAG, outputOf([process.execPath, script, record, "--scale", String(scale), "--runtime"]));
  return estimate(loadDag(DAG));
}

function coreSecondsOf({ workflow: { graph }, seconds }: EstimatedWorkflow): number {
  return seconds.reduce((sum, each, task) => sum + each * graph.requestOf(task).cpus, 0);
}

/** Starts tasks in the order in which they became ready, at no cost. */
function firstInFirstOut({ workflow: { graph }, seconds }: EstimatedWorkflow, cores: number): number {
  const agenda = new Agenda();
  const start = agenda.now;
  const waitsFor = new Int32Array(graph.size);
  for (const task of waitsFor.keys()) for (const child of graph.children(task)) waitsFor[child]!++;
  const ready = [...waitsFor.keys()].filter((task) => waitsFor[task] === 0);
  let [next, free] = [0, cores];
  do {
    while (next < ready.length && graph.requestOf(ready[next]!).cpus <= free) {
      const task = ready[next++]!;
      free -= graph.requestOf(task).cpus;
      agenda.after(seconds[task]!, () => {
        free += graph.requestOf(task).cpus;
        for (const child of graph.children(task)) if (--waitsFor[child]! === 0) ready.push(child);
      });
    }
  } while (agenda.advance());
  return agenda.now - start;
}

function nameOf(record: string): string {
  return basename(record).split("-")[0]!;
}

function orderRows(record: string): string[][] {
  const estimated = convert(record, 1);
  const widest = Math.max(...estimated.workflow.graph.requests.map(({ cpus }) => cpus));
  return CORE_COUNTS.filter((cpus) => cpus >= widest).map((cpus) => {
    const { makespan } = forecast(estimated, equalNodes(1, { cpus, memory: LARGEST_COUNT, gpus: 0 }));
    const fifo = firstInFirstOut(estimated, cpus);
    const bound = Math.max(longestPath(estimated), coreSecondsOf(estimated) / cpus);
    const times = [makespan, fifo, bound].map((seconds) => `${seconds.toFixed(1)} s`);
    return [nameOf(record), String(cpus), ...times, (makespan / fifo).toFixed(3), (makespan / bound).toFixed(3)];
  });
}

function realRows(record: string): string[][] {
  convert(record, REAL_WORK_SECONDS / coreSecondsOf(convert(record, 1)));
  return REAL_CORE_COUNTS.map(String).map((cpus) => {
    for (const path of ["finished", `${DAG}.rescue`, `${DAG}.journal`]) rmSync(path, { recursive: true, force: true });
    const [{ makespan }] = JSON.parse(outputOf([DROVER, "plan", DAG, "--nodes", "1", "--host-cpus", cpus, "--json"]));
    outputOf([DROVER, "run", DAG, "--host-cpus", cpus, "--summary", "summary.json"]);
    const { seconds } = JSON.parse(readFileSync("summary.json", "utf8"));
    const error = `${(100 * (makespan / seconds - 1)).toFixed(1)}%`;
    return [nameOf(record), cpus, `${makespan.toFixed(2)} s`, `${seconds.toFixed(2)} s`, error, "within 5%"];
  });
}

export function run(args: string[]): void {
  const records = args.filter((arg) => arg !== "--real").map((path) => resolve(CALLER_FOLDER, path));
  if (records.length === 0) throw new Error("give the paths of WfFormat records, and --real to run them too");
  printResults("Makespan with the recorded times as --runtime, simulated on one host", [
    ["workflow", "cores", "drover", "first in, first out", "lower bound", "x first in", "x bound"],
    ...records.flatMap(orderRows),
  ]);
  if (!args.includes("--real")) return;
  printResults(`The forecast and a real run, with tasks that sleep ${REAL_WORK_SECONDS} s in all`, [
    ["workflow", "cores", "forecast", "real", "error", "target"],
    ...records.flatMap(realRows),
  ]);
}
