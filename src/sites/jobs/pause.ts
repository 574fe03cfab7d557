// The pause between two passes of a loop around `advanceJobs`.
import { setTimeout as delay } from "node:timers/promises";
import { isLocalShell, pollPeriod } from "../resource.ts";
import { isLocked } from "../../system/lock/lock.ts";
import { localNotes } from "./poll.ts";
import { isHandedOver, type JobRecord, now, resourceOf } from "./record.ts";
import { jobPath, readJobs } from "./store.ts";

const SHORTEST_CHECK_SECONDS = 0.005;

export function pauseSeconds(jobs: readonly JobRecord[]): number {
  const resources = jobs.flatMap((job) => job.attempts.length > 0 ? [resourceOf(job)] : job.spec.resources);
  const period = resources.reduce((least, resource) => Math.min(least, pollPeriod(resource)), 1);
  // Reading the records costs time too.
  return Math.max(0.05, jobs.length * 0.005, period);
}

function hasMovedOn(job: JobRecord): boolean {
  if (readJobs([job.id])[0]?.state !== job.state) return true;
  return localNotes(job).ended !== undefined && !isLocked(jobPath(job.id, "lock"));
}

/** Ends early when one of the jobs ends on this machine's shell site, or when `signal` aborts. */
export async function pause(jobs: readonly JobRecord[], seconds: number, signal?: AbortSignal): Promise<void> {
  const near = jobs.filter((job) => isHandedOver(job) && !job.trouble && isLocalShell(resourceOf(job)));
  const latest = near.reduce((time, { history }) => Math.max(time, history.at(-1)!.time), 0), end = now() + seconds;
  do {
    // The longer jobs have run, the less a delay matters.
    const interval = Math.max(SHORTEST_CHECK_SECONDS, near.length * 0.001, (now() - latest) / 20);
    await delay(1000 * Math.max(0, Math.min(interval, end - now())), undefined, { signal }).catch(() => {});
  } while (now() < end && !signal?.aborted && !near.some(hasMovedOn));
}
