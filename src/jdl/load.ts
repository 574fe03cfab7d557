// The ways to get a plan. Each throws a Refusal that reads `file:line:column: message`.
import { DroverError } from "../base/errors.ts";
import type { JobPlan, LoadOptions, PlanSnapshot } from "./job.ts";

export function loadJdl(_path: string, _options: LoadOptions = {}): JobPlan {
  throw new DroverError("JDL cannot be read yet");
}

export function restorePlan(_snapshot: PlanSnapshot): JobPlan {
  throw new DroverError("JDL cannot be read yet");
}

/**
 * A job that runs `argv` word for word. `attributes` are further JDL attributes, as in
 * `{ CpuNumber: 4, InputSandbox: ["a.dat"], Requirements: { $expression: "other.FreeCPUs > 2" } }`.
 */
export function planCommand(
  _argv: readonly string[],
  _attributes: import("../classad/data.ts").Attributes = {},
  _options: LoadOptions = {},
): JobPlan {
  throw new DroverError("JDL cannot be read yet");
}
