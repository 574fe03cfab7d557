import { allocationEndTime } from "../../system/batch/allocation.ts";
import type { RunOptions } from "./options.ts";

/** Beyond the tasks' grace, for storing their output and shutting down. */
const SHUTDOWN_SECONDS = 10;

/** When to stop: at --max-wall-time, or in time to be gone before the batch job ends. */
export function deadlineOf({ maxWallTime = 0, grace }: RunOptions, now: number): number | undefined {
  const left = (allocationEndTime() ?? Infinity) - now;
  // A short job keeps most of its time for work.
  const margin = Math.min(grace + Math.min(SHUTDOWN_SECONDS, left / 12), left / 2);
  // A job that runs past its end has been given more time, and nobody says how much.
  const seconds = Math.min(left > 0 ? left - margin : Infinity, maxWallTime > 0 ? 60 * maxWallTime : Infinity);
  return seconds === Infinity ? undefined : now + seconds;
}
