// What the engine is handed to make a real run, since it knows no way to execute a task or to show one.
import type { Listener } from "../coordinator/events.ts";
import type { Workflow } from "../graph/workflow.ts";
import type { TaskSyntax } from "../requests/added-tasks.ts";
import type { Outputs } from "../state/outputs.ts";
import type { WriteQueue } from "../state/writer/queue.ts";
import type { RunnerSource } from "../worker/runner.ts";
import type { FrontEnd } from "./front-end.ts";
import type { RunOptions } from "./options.ts";

export interface RunParts {
  /** For a front end that has none of its own. */
  readonly runners: RunnerSource;
  /** For the tasks that requests add. */
  readonly syntax: TaskSyntax;
  /** Called on the coordinator only. */
  present(
    frontEnd: FrontEnd,
    workflow: Workflow,
    options: RunOptions,
    meters: Meters,
    writes: WriteQueue,
  ): Promise<Presentation>;
}

/** The listeners and output files that show a run. */
export interface Presentation {
  readonly listeners: Listener[];
  readonly outputs: Outputs;
  warn(text: string): void;
  /** Called once the done tasks are known. A refusal here still leaves the run's files as they were. */
  recover?(): void;
  /** Called when nothing can refuse the run any more. */
  begin(isResumed: boolean): void;
}

/** Figures for the Pegasus profile's report. The run fills them in as it goes. */
export interface Meters {
  openTargets: number;
  bytesSent: number;
  bytesReceived: number;
  targetHitRate(): number;
}
