// Moves jobs on by as much as is possible now. Any process may do this at any time, and be killed at any point:
// each step is taken under the job's lock, from the record on disk, and can be taken again.
import { causeOf } from "../base/errors.ts";
import { pollPeriod, resourceKey, schedulerPeriod } from "../sites/resource.ts";
import { Unreachable } from "../sites/session.ts";
import { ensureDriver, firstStart, noteStart } from "./composite.ts";
import { tidyUp } from "./ending.ts";
import { handOver } from "./hand-over.ts";
import { tryLock, withLock } from "./lock.ts";
import { claimPlace, placeJob } from "./placement.ts";
import { applySighting, hasNews, lookAt } from "./poll.ts";
import { isFinished, isHandedOver, type JobRecord, now, resourceOf } from "./record.ts";
import { stopJob } from "./stop.ts";
import { activeJobs, findJob, isActive, isCancelWanted, jobPath, saveJob } from "./store.ts";

export interface AdvanceOptions {
  /** Someone is waiting for the answer: look at the sites now, and wait for a job that another process is moving. */
  readonly atOnce?: boolean;
  /** Only learn how jobs are doing; start none. */
  readonly lookOnly?: boolean;
}

/** sshd allows ten sessions on a connection, and other drover processes share it. */
const CALLS_PER_SITE = 3;
const LONGEST_PAUSE_SECONDS = 900;

function noteTrouble(id: string, error: unknown): void {
  const job = findJob(id);
  if (!job || isFinished(job)) return;
  const isPlaced = job.attempts.length > 0, cause = causeOf(error);
  const trouble = error instanceof Unreachable && isPlaced
    ? `${resourceOf(job).name} cannot be reached: ${cause}`
    : cause;
  // Centres ban addresses that keep failing to log in, so a site in trouble is tried ever more rarely.
  const troubleSince = job.troubleSince ?? now(), least = isPlaced ? schedulerPeriod(resourceOf(job)) : 30;
  const pause = Math.max(least, Math.min((now() - troubleSince) / 4, LONGEST_PAUSE_SECONDS));
  saveJob({ ...job, trouble, troubleSince, notBefore: now() + pause });
}

/** Runs a step on the job as it now stands. A step that throws leaves the record as it was last saved. */
async function step(id: string, waits: boolean, action: (job: JobRecord) => Promise<void>): Promise<void> {
  const locked = async (): Promise<void> => {
    const job = findJob(id);
    try {
      if (job?.trouble) Object.assign(job, { trouble: undefined, troubleSince: undefined, notBefore: undefined });
      if (job) await action(job);
    } catch (error) {
      noteTrouble(id, error);
    }
  };
  if (waits) return await withLock(jobPath(id, "lock"), locked);
  const release = tryLock(jobPath(id, "lock"));
  if (release) await locked().finally(release);
}

/** Changes a job under its lock. What the action throws becomes the job's trouble. */
export function changeJob(id: string, action: (job: JobRecord) => Promise<void>): Promise<void> {
  return step(id, true, action);
}

/** `jobs` are all the active ones. A composite job is Cancelled only once its nodes are. */
async function followNodes(whole: JobRecord, jobs: readonly JobRecord[]): Promise<void> {
  const nodes = jobs.filter(({ spec }) => spec.parent === whole.id), start = firstStart(nodes);
  if (whole.state === "Waiting" && start < Infinity) {
    await changeJob(whole.id, (job) => Promise.resolve(noteStart(job, start)));
  }
  if (!isCancelWanted(whole.id)) ensureDriver(whole);
  else if (nodes.every((node) => isFinished(node) || node.attempts.length === 0)) await changeJob(whole.id, stopJob);
}

async function forEachOnSites(jobs: readonly JobRecord[], act: (site: JobRecord[]) => Promise<void>): Promise<void> {
  await Promise.all([...Map.groupBy(jobs, (job) => resourceKey(resourceOf(job))).values()].map(act));
}

async function fewAtATime<T>(items: readonly T[], act: (item: T) => Promise<void>): Promise<void> {
  const rest = items.values();
  await Promise.all(Array.from({ length: CALLS_PER_SITE }, async () => {
    for (const item of rest) await act(item);
  }));
}

async function pollSite(
  jobs: readonly JobRecord[],
  isWanted: (job: JobRecord) => boolean,
  atOnce: boolean,
): Promise<void> {
  const sightings = await lookAt(jobs, atOnce).catch(async (error) => {
    for (const { id } of jobs) await step(id, false, () => Promise.reject(error));
  });
  if (!sightings) return;
  const news = jobs.map((job, index) => ({ job, sighting: sightings[index]! }))
    .filter(({ job, sighting }) => hasNews(job, sighting))
    // Other jobs' outputs may be large. But the scheduler's word on a lost job would not come again for a while.
    .filter(({ job, sighting }) => isWanted(job) || !sighting.notes.ended);
  await fewAtATime(news, ({ job, sighting }) =>
    step(job.id, false, async (current) => {
      if (isHandedOver(current) && !isCancelWanted(job.id)) await applySighting(current, sighting);
    }));
}

async function startOnSite(jobs: readonly JobRecord[], waits: boolean): Promise<void> {
  let obstacle: string | undefined;
  // In order and one by one, so that jobs keep their turn and the scheduler is not flooded.
  for (const { id, reason } of jobs) {
    if (obstacle !== undefined && reason === obstacle) continue;
    await step(id, waits, async (job) => {
      if (job.state !== "Ready" || isCancelWanted(id) || (job.notBefore ?? 0) > now() && !waits) return;
      const own = obstacle && !job.attempts.at(-1)!.staged ? obstacle : await claimPlace(job);
      if (own === undefined) {
        await handOver(job).catch((error) => {
          obstacle = "waiting for its turn";
          throw error;
        });
      } else if (job.reason !== own) saveJob({ ...job, reason: own });
      obstacle ??= own ?? (job.state === "Ready" ? job.reason : undefined);
    });
  }
}

/** With no ids, all unfinished jobs. A site is asked about all its jobs in one call, however few are named. */
export async function advanceJobs(ids?: readonly string[], options: AdvanceOptions = {}): Promise<void> {
  const { atOnce = false, lookOnly = false } = options, named = ids && new Set(ids);
  const isWanted = (job: JobRecord): boolean => !named || named.has(job.id) || named.has(job.spec.parent ?? "");
  const isDue = (job: JobRecord): boolean =>
    isWanted(job) && ((job.notBefore ?? 0) <= now() || (atOnce && job.trouble !== undefined));
  let jobs = activeJobs();
  // The youngest first, or each would move up into the place that the one before it has left.
  const cancelled = jobs.filter((job) =>
    isWanted(job) && !job.spec.composite && (atOnce || !job.trouble || isDue(job)) && isCancelWanted(job.id)
  ).reverse();
  await fewAtATime(
    cancelled,
    ({ id }) => step(id, atOnce, (job) => isFinished(job) ? Promise.resolve() : stopJob(job)),
  );
  await forEachOnSites(jobs.filter((job) => isHandedOver(job) && !cancelled.includes(job)), async (onSite) => {
    if (onSite.some(isDue)) await pollSite(onSite, isWanted, atOnce);
  });
  jobs = activeJobs();
  for (const job of jobs) if (job.spec.composite && !isFinished(job)) await followNodes(job, jobs);
  if (!lookOnly) {
    for (const [index, listed] of jobs.entries()) {
      if (!isDue(listed) || listed.spec.composite || !["Submitted", "Waiting"].includes(listed.state)) continue;
      await step(listed.id, atOnce, async (job) => {
        if (job.state === listed.state || job.state === "Waiting" && job.attempts.length === listed.attempts.length) {
          if (!isCancelWanted(job.id)) await placeJob(job, jobs);
        }
        jobs[index] = job;
      });
    }
    await forEachOnSites(
      jobs.filter((job) => isDue(job) && job.state === "Ready"),
      (onSite) => startOnSite(onSite, atOnce),
    );
  }
  const finished = jobs.filter((job) => isWanted(job) && isFinished(job) && isActive(job.id));
  await fewAtATime(finished, ({ id }) => step(id, false, tidyUp));
}

/** How long a loop around `advanceJobs` should rest. */
export function restingTime(jobs: readonly JobRecord[]): number {
  const periods = jobs.flatMap((job) => job.attempts.length > 0 ? [resourceOf(job)] : job.spec.resources).map(
    pollPeriod,
  );
  // Reading the records costs time too.
  return Math.max(0.05, jobs.length * 0.005, periods.reduce((least, period) => Math.min(least, period), 1));
}
