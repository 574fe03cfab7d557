// What the views need to know of the job that holds a run.
import { hasSucceeded, isFinished, type JobRecord, outcomeOf } from "../../sites/jobs/record.ts";
import type { Run } from "./runs.ts";

export function submissionOf(job: JobRecord): number {
  return job.history[0]!.time;
}

/** Undefined while the job is open. */
export function endOf(job: JobRecord): number | undefined {
  return isFinished(job) ? job.history.findLast(({ state }) => state !== "Cleared")!.time : undefined;
}

/** Whether the job got as far as starting `run` or a run before it, or its own program if it holds no workflow. */
export function hasStarted(job: JobRecord, run: Run | undefined): boolean {
  if (!job.spec.workflow) return job.history.some(({ state }) => state === "Running");
  // The batch id is the better sign, since the clocks of two machines may differ.
  return run !== undefined &&
    (run.start >= submissionOf(job) || job.attempts.some(({ batchId }) => batchId && batchId === run.jobId));
}

export function hasFailed(job: JobRecord): boolean {
  return isFinished(job) && !hasSucceeded(job) && outcomeOf(job) !== "Cancelled";
}
