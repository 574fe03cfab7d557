// A checkpoint state and its ClassAd text form.
import { DroverError } from "../base/errors.ts";
import type { CheckpointState } from "./job.ts";

export function parseCheckpoint(_text: string, _fileName: string): CheckpointState {
  throw new DroverError("states cannot be read yet");
}

export function printCheckpoint(_state: CheckpointState): string {
  throw new DroverError("states cannot be printed yet");
}

export function stepCount(steps: CheckpointState["jobSteps"]): number {
  return typeof steps === "number" ? steps : steps.length;
}

/** The current step's label or number, unless no step is left. */
export function currentLabel({ jobSteps, currentStep }: CheckpointState): string | undefined {
  if (currentStep >= stepCount(jobSteps)) return undefined;
  return typeof jobSteps === "number" ? String(currentStep) : jobSteps[currentStep];
}
