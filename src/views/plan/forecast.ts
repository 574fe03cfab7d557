// Runs a workflow with the real coordinator and workers on a simulated allocation.
import { Coordinator } from "../../engine/coordinator/coordinator.ts";
import type { Layout } from "../../engine/coordinator/events.ts";
import { NullLedger } from "../../engine/coordinator/ledger.ts";
import { Graph, State } from "../../engine/graph/graph.ts";
import type { Workflow } from "../../engine/graph/workflow.ts";
import { DEFAULT_OPTIONS, workerSettings } from "../../engine/run/options.ts";
import { Agenda } from "../../engine/simulation/agenda.ts";
import { Cluster, UNPACKED } from "../../engine/simulation/cluster.ts";
import { TimedRunner } from "../../engine/simulation/timed-runner.ts";
import type { EstimatedWorkflow } from "./estimates.ts";

/** Mostly the wait until the other rank next polls. */
const MESSAGE_SECONDS = 0.002;
const STAND_IN_COMMAND = ["task"];

export interface Forecast {
  readonly makespan: number;
  /** The share of the allocation's core time that tasks reserve, from 0 to 1. */
  readonly utilization: number;
  readonly coreHours: number;
}

function copyOfGraph({ workflow: { graph: source }, options }: EstimatedWorkflow): Graph {
  const graph = new Graph(source.defaults);
  for (const [name, size] of source.limits) graph.limits.set(name, size);
  for (let task = 0; task < source.size; task++) {
    graph.add(source.id(task));
    graph.describe(task, options[task]!, source.requestOf(task).isInstant);
    graph.setRuntime(task, source.runtimeOf(task));
    if (source.stateOf(task) === State.done) graph.markDone(task);
  }
  for (let task = 0; task < source.size; task++) for (const child of source.children(task)) graph.link(task, child);
  graph.analyse();
  return graph;
}

/** Throws NoCapableHost if a task does not fit. */
export function forecast(estimated: EstimatedWorkflow, layout: Layout): Forecast {
  const workflow: Workflow = {
    graph: copyOfGraph(estimated),
    spec: (task) => ({ argv: STAND_IN_COMMAND, options: { group: estimated.options[task]!.group } }),
    eligibleHosts: estimated.workflow.eligibleHosts?.bind(estimated.workflow),
  };
  const agenda = new Agenda();
  const cluster = new Cluster(agenda, layout, {
    packaging: UNPACKED,
    runnerFor: () => new TimedRunner(agenda, (task) => estimated.seconds[task]!),
    delayTo: () => MESSAGE_SECONDS,
    delayFrom: () => MESSAGE_SECONDS,
    timeStep: (step) => (step(), 0),
  });
  const coordinator = new Coordinator({
    workflow,
    layout,
    link: cluster.link,
    ledger: new NullLedger(),
    listeners: [],
    // No rank dies here, and days of heartbeats would take longer to simulate than the tasks.
    workerSettings: workerSettings({ ...DEFAULT_OPTIONS, rankTimeout: Infinity }),
    tries: 1,
    maxFailures: 0,
  }, agenda.now);
  cluster.start(coordinator);
  while (agenda.advance());
  const { makespan, reservedCpuSeconds, cpus } = coordinator.summary!;
  const utilization = makespan > 0 ? Math.min(1, reservedCpuSeconds / (cpus * makespan)) : 0;
  return { makespan, utilization, coreHours: cpus * makespan / 3600 };
}

/** No allocation gets through the workflow sooner than this. */
export function longestPath(estimated: EstimatedWorkflow): number {
  const graph = copyOfGraph(estimated);
  // The core takes a time of 0 for an unknown one.
  estimated.seconds.forEach((seconds, task) => graph.setRuntime(task, seconds || 1e-9));
  graph.release();
  return estimated.seconds.reduce((longest, _, task) => Math.max(longest, graph.pathLengthOf(task)), 0);
}
