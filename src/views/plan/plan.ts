// `drover plan`: what a workflow would take on allocations of several sizes. It changes no file.
import { availableParallelism } from "node:os";
import { printJson, printLine, printWarning } from "../../base/print.ts";
import { formatTable, printable } from "../../base/table.ts";
import { counted, formatCount, formatDuration, formatSize, LARGEST_COUNT } from "../../base/units.ts";
import { State } from "../../engine/graph/graph.ts";
import { setLimits } from "../../engine/graph/limits.ts";
import type { Workflow } from "../../engine/graph/workflow.ts";
import type { FrontEnd } from "../../engine/run/front-end.ts";
import { defaultRequest, type RunOptions } from "../../engine/run/options.ts";
import { equalNodes, type NodeSize } from "../../engine/simulation/machine.ts";
import { realDisk } from "../../engine/state/disk.ts";
import { PastAttempts } from "../../engine/state/past-attempts.ts";
import { withAddedTasks } from "../../engine/requests/between-runs.ts";
import { type StatePaths, statePaths } from "../../engine/state/paths.ts";
import { TASK_SYNTAX } from "../../inputs/task-syntax.ts";
import { readRescue } from "../../engine/state/rescue.ts";
import { estimate, type EstimatedWorkflow } from "./estimates.ts";
import { forecast, longestPath } from "./forecast.ts";
import { workflowOfLastRun } from "./last-run.ts";
import { EXTRA_COST, forecastSizes, recommend, type SizedForecast } from "./sizes.ts";

export interface PlanOptions extends
  Pick<
    RunOptions,
    "hostCpus" | "hostMemory" | "taskCpus" | "taskMemory" | "taskGpus" | "uses" | "limit" | "name" | "rescue"
  > {
  /** From small to large. */
  nodes?: number[];
  hostGpus?: number;
  taskRuntime?: number;
  remaining?: boolean;
  json?: boolean;
}

/** The workflow awaits a result, so what it adds after that is known only from a run. */
function grown(name: string, start: Workflow, paths: StatePaths): Workflow {
  const listed = workflowOfLastRun(paths.journal, start), last = listed && withAddedTasks(listed, paths, TASK_SYNTAX);
  if (last?.graph.size === start.graph.size) return start;
  printWarning(
    last
      ? `${name} grows as it runs; this is a forecast for the ${counted(last.graph.size, "task")} of its last run`
      : `${name} may grow as it runs; this is a forecast for the ${counted(start.graph.size, "task")} before its ` +
        "first await. After a run with the same arguments, plan uses that run's graph",
  );
  return last ?? start;
}

async function load(frontEnd: FrontEnd, options: PlanOptions): Promise<EstimatedWorkflow> {
  const loaded = await frontEnd.load(defaultRequest(options), "inspect");
  const paths = statePaths(frontEnd.name, options.rescue);
  const workflow = loaded.grows ? grown(frontEnd.name, loaded, paths) : loaded;
  setLimits(workflow.graph, options.limit);
  if (options.remaining && readRescue(realDisk, paths.rescue, workflow.graph)) workflow.graph.undoDependents();
  return estimate(workflow, new PastAttempts(realDisk, paths.journal, workflow), options.taskRuntime);
}

function describeGuess({ guessed, guess }: EstimatedWorkflow, options: PlanOptions): string {
  const time = guess === undefined ? "as long as similar tasks" : formatDuration(guess);
  const advice = options.taskRuntime === undefined ? "; --task-runtime gives another time" : "";
  return `${counted(guessed, "task")} had no estimate, and ${
    guessed === 1 ? "is" : "are"
  } taken to run ${time}${advice}`;
}

function describeSources({ workflow: { graph }, hinted, remembered, guessed }: EstimatedWorkflow): string {
  const done = graph.countIn(State.done);
  const parts = [
    done > 0 && `${formatCount(done)} done already`,
    hinted > 0 && `${formatCount(hinted)} timed by --runtime`,
    remembered > 0 && `${formatCount(remembered)} timed by the journal`,
    `${formatCount(guessed)} with no estimate`,
  ];
  return `${counted(graph.size, "task")} (${parts.filter(Boolean).join(", ")})`;
}

function describeNode({ cpus, memory, gpus }: NodeSize): string {
  const parts = [counted(cpus, "CPU"), memory < LARGEST_COUNT && formatSize(memory), gpus > 0 && counted(gpus, "GPU")];
  return parts.filter(Boolean).join(", ");
}

function tableOf(forecasts: readonly SizedForecast[], best: SizedForecast): string {
  const rows = forecasts.map(({ nodes, makespan, utilization, coreHours }) => [
    formatCount(nodes),
    formatDuration(makespan),
    `${Math.round(100 * utilization)}%`,
    coreHours < 100 ? String(Number(coreHours.toPrecision(3))) : formatCount(Math.round(coreHours)),
    nodes === best.nodes ? "recommended" : "",
  ]);
  return formatTable([["nodes", "makespan", "utilisation", "core-hours", ""], ...rows]);
}

export async function plan(frontEnd: FrontEnd, options: PlanOptions): Promise<void> {
  const estimated = await load(frontEnd, options);
  const { hostCpus = availableParallelism(), hostMemory = LARGEST_COUNT, hostGpus = 0 } = options;
  const node = { cpus: hostCpus, memory: hostMemory, gpus: hostGpus };
  const forecasts = forecastSizes(
    options.nodes,
    hostCpus,
    (nodes) => forecast(estimated, equalNodes(nodes, node, estimated.workflow.privateHosts)),
    estimated.workflow.graph.requests.some((request) => request.maySpanHosts),
  );
  const best = recommend(forecasts);
  const tasksWithoutEstimate = estimated.guessed;
  if (tasksWithoutEstimate > 0) printWarning(describeGuess(estimated, options));
  if (options.json) {
    return printJson(forecasts.map((each) => ({ ...each, recommended: each === best, tasksWithoutEstimate })));
  }
  printLine([
    `${printable(frontEnd.name)}: ${describeSources(estimated)}`,
    `Each node: ${describeNode(node)}${options.hostCpus ? "" : " (as here; --host-cpus sets it)"}`,
    "",
    tableOf(forecasts, best),
    "",
    `Recommended: ${counted(best.nodes, "node")}, the fastest within ${100 * EXTRA_COST}% of the least core-hours.`,
    `The longest chain of tasks takes ${formatDuration(longestPath(estimated))}; no size can beat that.`,
  ].join("\n"));
}
