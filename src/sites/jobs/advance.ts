// Moves jobs on by as much as is possible now. Any process may do this at any time, and be killed at any point:
// each step is taken under the job's lock, from the record on disk, and can be taken again.
import { ensureDriver, firstStart, noteStart } from "./composite.ts";
import { tidyUp } from "./ending.ts";
import { tendFleet } from "./fleet.ts";
import { handOver } from "./hand-over.ts";
import { claimPlace, placeJob } from "./placement.ts";
import { applyPoll, hasNews, lookAt } from "./poll.ts";
import { groupBySite, isFinished, isHandedOver, isStagedFleet, type JobRecord, now } from "./record.ts";
import { changeJob, fewAtATime, step, stepTogether } from "./steps.ts";
import { stopJobs } from "./stop.ts";
import { activeJobs, isActive, isCancelWanted, saveJob } from "./store.ts";

export interface AdvanceOptions {
  /** Someone is waiting for the answer: look at the sites now, and wait for a job that another process is moving. */
  readonly atOnce?: boolean;
  /** Only learn how jobs are doing; start none. */
  readonly lookOnly?: boolean;
}

/** `jobs` are all the active ones. A composite job is Cancelled only once its nodes are. */
async function followNodes(whole: JobRecord, jobs: readonly JobRecord[]): Promise<void> {
  const nodes = jobs.filter(({ spec }) => spec.parent === whole.id), start = firstStart(nodes);
  if (whole.state === "Waiting" && start < Infinity) {
    await changeJob(whole.id, (job) => Promise.resolve(noteStart(job, start)));
  }
  if (!isCancelWanted(whole.id)) ensureDriver(whole);
  else if (nodes.every((node) => isFinished(node) || node.attempts.length === 0)) {
    await stepTogether([whole.id], true, stopJobs);
  }
}

async function pollSite(
  jobs: readonly JobRecord[],
  isWanted: (job: JobRecord) => boolean,
  atOnce: boolean,
): Promise<void> {
  const results = await lookAt(jobs, atOnce).catch(async (error) => {
    for (const { id } of jobs) await step(id, false, () => Promise.reject(error));
  });
  if (!results) return;
  const news = jobs.map((job, index) => ({ job, result: results[index]! }))
    .filter(({ job, result }) => hasNews(job, result))
    // Jobs that nobody asked about are not fetched, since their outputs may be large. Their other news is stored,
    // since the scheduler will not be asked again for a while.
    .filter(({ job, result }) => isWanted(job) || !result.notes.ended);
  await fewAtATime(news, ({ job, result }) =>
    step(job.id, false, async (current) => {
      if (isHandedOver(current) && !isCancelWanted(job.id)) await applyPoll(current, result);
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
  const cancelled = jobs.filter((job) =>
    isWanted(job) && !job.spec.composite && !isStagedFleet(job) && (atOnce || !job.trouble || isDue(job)) &&
    isCancelWanted(job.id)
  );
  await stepTogether(cancelled.map(({ id }) => id), atOnce, stopJobs);
  const handedOver = groupBySite(jobs.filter((job) => isHandedOver(job) && !cancelled.includes(job)));
  await Promise.all(handedOver.filter((onSite) => onSite.some(isDue)).map((due) => pollSite(due, isWanted, atOnce)));
  for (const { id } of jobs.filter((job) => isStagedFleet(job) && isDue(job))) await step(id, atOnce, tendFleet);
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
    const ready = groupBySite(jobs.filter((job) => isDue(job) && job.state === "Ready"));
    await Promise.all(ready.map((onSite) => startOnSite(onSite, atOnce)));
  }
  const finished = jobs.filter((job) => isWanted(job) && isFinished(job) && isActive(job.id));
  await fewAtATime(finished, ({ id }) => step(id, false, tidyUp));
}
