// A step changes a job under its lock, from the record on disk. An error in it is stored as the job's `trouble`,
// which `status` shows, and the step is retried later.
import { causeOf } from "../../base/errors.ts";
import { schedulerPeriod } from "../resource.ts";
import { Unreachable } from "../session.ts";
import { type Release, tryLock, waitForLock } from "../../system/lock/lock.ts";
import { isFinished, type JobRecord, now, resourceOf } from "./record.ts";
import { findJob, jobPath, saveJob } from "./store.ts";

type JobChange = (job: JobRecord) => Promise<void>;

/** sshd allows ten sessions on a connection, and other drover processes share it. */
const CALLS_PER_SITE = 3;
const LONGEST_PAUSE_SECONDS = 900;

/** The caller holds the job's lock. */
export function retryLater(id: string, error: unknown): void {
  const job = findJob(id);
  if (!job || isFinished(job)) return;
  const isPlaced = job.attempts.length > 0, cause = causeOf(error);
  const trouble = error instanceof Unreachable && isPlaced
    ? `${resourceOf(job).name} cannot be reached: ${cause}`
    : cause;
  // Centres ban addresses that keep failing to log in, so a site that keeps failing is tried ever more rarely.
  const troubleSince = job.troubleSince ?? now(), least = isPlaced ? schedulerPeriod(resourceOf(job)) : 30;
  const pause = Math.max(least, Math.min((now() - troubleSince) / 4, LONGEST_PAUSE_SECONDS));
  saveJob({ ...job, trouble, troubleSince, notBefore: now() + pause });
}

/**
 * One step for several jobs. Unless it `waits`, it leaves out those that another process is moving.
 * Callers that wait must all list jobs in the same order.
 */
export async function stepTogether(
  ids: readonly string[],
  waits: boolean,
  action: (jobs: JobRecord[]) => Promise<void>,
): Promise<void> {
  const releases: Release[] = [], jobs: JobRecord[] = [];
  try {
    for (const id of ids) {
      const release = waits ? await waitForLock(jobPath(id, "lock")) : tryLock(jobPath(id, "lock"));
      if (release) releases.push(release);
      const job = release && findJob(id);
      if (job?.trouble) Object.assign(job, { trouble: undefined, troubleSince: undefined, notBefore: undefined });
      if (job) jobs.push(job);
    }
    if (jobs.length > 0) await action(jobs).catch((error) => jobs.forEach(({ id }) => retryLater(id, error)));
  } finally {
    for (const release of releases) release();
  }
}

/** A step that throws leaves the record as it was last saved. */
export function step(id: string, waits: boolean, action: JobChange): Promise<void> {
  return stepTogether([id], waits, async ([job]) => await action(job!));
}

export function changeJob(id: string, action: JobChange): Promise<void> {
  return step(id, true, action);
}

export async function fewAtATime<T>(items: readonly T[], act: (item: T) => Promise<void>): Promise<void> {
  const remaining = items.values();
  await Promise.all(Array.from({ length: CALLS_PER_SITE }, async () => {
    for (const item of remaining) await act(item);
  }));
}
