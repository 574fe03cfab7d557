// How long each task of a workflow is taken to run, and where that figure comes from.
import { type Graph, State } from "../../engine/graph/graph.ts";
import type { TaskOptions } from "../../engine/graph/task.ts";
import type { Workflow } from "../../engine/graph/workflow.ts";
import type { PastAttempts } from "../../engine/state/past-attempts.ts";

/** With no estimate at all, the forecast shows only the shape of the graph. */
const LAST_RESORT_SECONDS = 1;

export interface EstimatedWorkflow {
  /** Its graph is only ever copied, since running one uses it up. */
  readonly workflow: Workflow;
  /** By task; 0 seconds for a task that is done or runs nothing. */
  readonly options: readonly TaskOptions[];
  readonly seconds: Float64Array;
  /** How many tasks have their time from each source. */
  readonly hinted: number;
  readonly remembered: number;
  readonly guessed: number;
  /** The time given to all of those, unless each has that of similar tasks. */
  readonly guess: number | undefined;
}

class Mean {
  private sum = 0;
  private count = 0;

  get value(): number | undefined {
    return this.count > 0 ? this.sum / this.count : undefined;
  }

  add(value: number): void {
    this.sum += value;
    this.count++;
  }
}

function willRun(graph: Graph, task: number): boolean {
  return graph.stateOf(task) !== State.done && !graph.requestOf(task).isInstant;
}

/** A task with neither a hint nor a past takes `fallback`, else the mean of its program's tasks, else that of all. */
export function estimate(workflow: Workflow, past?: PastAttempts, fallback?: number): EstimatedWorkflow {
  const { graph } = workflow;
  const [options, seconds] = [new Array<TaskOptions>(), new Float64Array(graph.size)];
  const [overall, byProgram] = [new Mean(), new Map<string, Mean>()];
  const unknown: { task: number; mean: Mean }[] = [];
  let [hinted, remembered] = [0, 0];
  for (let task = 0; task < graph.size; task++) {
    const spec = workflow.spec(task);
    options.push(spec.options);
    if (graph.requestOf(task).isInstant) continue;
    const program = spec.program ?? spec.argv[0]!;
    if (!byProgram.has(program)) byProgram.set(program, new Mean());
    const known = graph.runtimeOf(task) || past?.secondsOf(task);
    if (known) { for (const mean of [overall, byProgram.get(program)!]) mean.add(known); }
    if (!willRun(graph, task)) continue;
    seconds[task] = known ?? 0;
    if (!known) unknown.push({ task, mean: byProgram.get(program)! });
    else if (graph.runtimeOf(task) > 0) hinted++;
    else remembered++;
  }
  const guess = fallback ?? (overall.value === undefined ? LAST_RESORT_SECONDS : undefined);
  for (const { task, mean } of unknown) seconds[task] = guess ?? mean.value ?? overall.value!;
  // The scheduler is to know what it would know in a real run, and no more.
  past?.estimateRuntimes();
  return { workflow, options, seconds, hinted, remembered, guessed: unknown.length, guess };
}
