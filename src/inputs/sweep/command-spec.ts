// The task that one line of a command list stands for.
import { Refusal } from "../../base/errors.ts";
import type { TaskOptions, TaskSpec } from "../../engine/graph/task.ts";
import { MODULE_LINE_PROBLEM, moduleSpec, runsModule } from "./module-line.ts";

const NO_OPTIONS: TaskOptions = {};
/** The first word that is not an assignment, after any `cd DIR &&`. */
const PROGRAM = /^[({\s]*(?:cd\s+\S+\s*(?:&&|;)\s*)?(?:\w+=\S*\s+)*([^\s;&|<>()]+)/;

export function commandSpec(command: string): TaskSpec {
  if (runsModule(command)) {
    const spec = moduleSpec(command);
    if (!spec) throw new Refusal(MODULE_LINE_PROBLEM);
    return spec;
  }
  return { argv: ["/bin/sh", "-c", command], options: NO_OPTIONS, program: PROGRAM.exec(command)?.[1] };
}
