// The batch job that this process runs in, if any.
import process from "node:process";
import { printWarning } from "../../base/print.ts";
import type { Environment } from "../system.ts";
import type { BatchSystem } from "./batch-system.ts";
import { BATCH_SYSTEMS } from "./systems.ts";

export function currentBatchSystem(env: Environment = process.env): BatchSystem | undefined {
  return BATCH_SYSTEMS.find((system) => system.isInJob(env));
}

export function batchJobId(env: Environment = process.env): string | undefined {
  return currentBatchSystem(env)?.jobId(env);
}

/** Seconds since the epoch. Undefined outside a job, without a limit, or after a warning that the limit is unknown. */
export function allocationEndTime(
  env: Environment = process.env,
  warn: (text: string) => void = printWarning,
): number | undefined {
  const { endTime, problem } = currentBatchSystem(env)?.timeLimit(env, Math.floor(Date.now() / 1000)) ?? {};
  if (problem) warn(`the job's time limit is unknown, because ${problem}; --max-wall-time stops a run before it`);
  return endTime;
}
