// RetryCount and ShallowRetryCount.
import type { JobDescription } from "./job.ts";

export interface RetriesUsed {
  deep: number;
  shallow: number;
}

/** Counts a failed attempt in `used`, and returns whether the job may have another. */
export function spendRetry(
  { retryCount, shallowRetryCount }: Pick<JobDescription, "retryCount" | "shallowRetryCount">,
  used: RetriesUsed,
  hadStarted: boolean,
): boolean {
  const isDeep = hadStarted || shallowRetryCount < 0;
  if (isDeep ? used.deep >= retryCount : used.shallow >= shallowRetryCount) return false;
  Object.assign(used, isDeep ? { deep: used.deep + 1, shallow: 0 } : { shallow: used.shallow + 1 });
  return true;
}
