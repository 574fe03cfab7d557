// Puts the engine together with the runners and the display, for the commands and the library alike.
import type { Summary } from "../engine/coordinator/events.ts";
import type { FrontEnd } from "../engine/run/front-end.ts";
import type { RunOptions } from "../engine/run/options.ts";
import type { RunParts } from "../engine/run/parts.ts";
import { runRank } from "../engine/run/run.ts";
import { TASK_SYNTAX } from "../inputs/task-syntax.ts";
import { runnersWith } from "../runners/registry.ts";

const PARTS: RunParts = {
  runners: runnersWith(),
  syntax: TASK_SYNTAX,
  // Only rank 0 shows the run, and the others start sooner without loading the views.
  async present(frontEnd, workflow, options, meters, writes) {
    const present = options.keepOrder
      ? (await import("../views/results/present-in-order.ts")).presentInOrder
      : (await import("../views/presentation.ts")).present;
    return await present(frontEnd, workflow, options, meters, writes);
  },
};

/** Gives the summary on rank 0, and undefined on the others. Throws if the run cannot start. */
export function runWorkflow(frontEnd: FrontEnd, options: RunOptions): Promise<Summary | undefined> {
  return runRank(frontEnd, options, PARTS);
}
