import { allocationEndTime } from "../machine/time-limit.ts";
import type { RunOptions } from "./options.ts";

/** Beyond the tasks' grace, for storing their output and shutting down. */
const SHUTDOWN_SECONDS = 10;

/** When to stop: at --max-wall-time, or in time to be gone before the batch job ends. */
export function deadlineOf({ maxWallTime = 0, grace }: RunOptions, now: number): number | undefined {
  const jobEnd = allocationEndTime();
  // A short job keeps most of its time for work.
  const beforeJobEnd = jobEnd === undefined
    ? Infinity
    : jobEnd - Math.min(grace + SHUTDOWN_SECONDS, (jobEnd - now) / 6);
  const deadline = Math.min(beforeJobEnd, maxWallTime > 0 ? now + 60 * maxWallTime : Infinity);
  return deadline === Infinity ? undefined : deadline;
}
