// Carries out requests to cancel, with one call to each scheduler. A job is Cancelled only once its site has agreed.
import { setTimeout as delay } from "node:timers/promises";
import { DroverError } from "../../base/errors.ts";
import { shellQuote } from "../../base/shell.ts";
import { lastLine, sections } from "../session.ts";
import type { Site } from "../site.ts";
import { type Notes, parseNotes, wasSignalled } from "./attempt-script.ts";
import type { EarlyEnd } from "./create.ts";
import { collect, siteOf } from "./ending.ts";
import { AWAIT_HAND_OVER } from "./hand-over.ts";
import { applyPoll, handleOf } from "./poll.ts";
import { groupBySite, isFinished, isHandedOver, isStagedFleet, type JobRecord, moveTo } from "./record.ts";
import { fewAtATime, retryLater } from "./steps.ts";
import { saveJob } from "./store.ts";

export const CANCELLED: EarlyEnd = { state: "Cancelled", reason: "cancelled by the user" };

interface StoppingJob {
  readonly job: JobRecord;
  readonly notes: Notes;
}

function markCancelled(job: JobRecord): void {
  if (!isFinished(job)) moveTo(job, "Cancelled", CANCELLED.reason);
  saveJob(job);
}

/** Keeps from starting the jobs that have not, and learns the scheduler's id of each. */
async function preventStarts({ session }: Site, jobs: readonly JobRecord[]): Promise<StoppingJob[]> {
  // A script that has just begun needs a moment for its first note.
  const { stdout } = await session.run(`set -- ${jobs.map((job) => shellQuote(handleOf(job).folder)).join(" ")}
pause=0
for folder; do
  cd "$folder" || continue
  ${AWAIT_HAND_OVER}
  mkdir started 2>/dev/null || [ -s status ] || pause=1
done
sleep $pause; index=0
for folder; do
  echo; echo @@handle$index; cat "$folder/handle"; echo; echo @@status$index; cat "$folder/status"
  index=$((index + 1))
done`);
  const found = sections(stdout);
  return jobs.map((job, index) => {
    const attempt = job.attempts.at(-1)!, notes = parseNotes(found.get(`status${index}`) ?? "");
    attempt.batchId = notes.started?.batchId || attempt.batchId || found.get(`handle${index}`)?.trim() || undefined;
    if (job.state === "Ready" && notes.started) moveTo(job, "Scheduled");
    // The signal may be from a process that began this cancellation and ended before it could record that.
    return { job, notes: wasSignalled(notes) ? { ...notes, ended: undefined } : notes };
  });
}

/** Gives the scheduler's complaint for each job that goes on running. */
async function cancelInQueue(
  { session, manager }: Site,
  open: readonly StoppingJob[],
): Promise<Map<JobRecord, string>> {
  if (open.length === 0) return new Map();
  const reply = await session.run(manager.cancel(open.map(({ job }) => handleOf(job))));
  const running = open.filter(({ notes }) => notes.started).map(({ job }) => job);
  // A moment for the programs to write their last lines.
  if (running.length > 0 && manager.kind !== "fork") await delay(500);
  if (reply.code === 0 || running.length === 0) return new Map();
  // Cancelling a job that has just ended fails too, and only the queue can tell the two apart.
  const handles = running.map(handleOf), queue = await session.run(manager.query(handles));
  const listings = queue.code === 0 ? manager.parseListings(queue.stdout, handles) : undefined;
  const left = running.filter((job) => !listings || listings.get(handleOf(job).id)?.ended === false);
  return new Map(left.map((job) => [job, lastLine(reply.stderr) || lastLine(reply.stdout)]));
}

async function stopOnSite(jobs: readonly JobRecord[]): Promise<void> {
  const site = siteOf(jobs[0]!), stopping = await preventStarts(site, jobs);
  const open = stopping.filter(({ job, notes }) => !notes.ended && job.attempts.at(-1)!.batchId !== undefined);
  const complaints = await cancelInQueue(site, open);
  await fewAtATime(stopping, async ({ job, notes }) => {
    try {
      if (isHandedOver(job) && notes.started) await applyPoll(job, { handle: handleOf(job), notes });
      if (complaints.has(job)) throw new DroverError(`cannot cancel: ${complaints.get(job)}`);
      if (notes.started && !notes.ended) await collect(job);
      markCancelled(job);
    } catch (error) {
      retryLater(job.id, error);
    }
  });
}

/** The caller holds the jobs' locks. A job that turns out to have ended keeps its own outcome. */
export async function stopJobs(jobs: readonly JobRecord[]): Promise<void> {
  const isOnSite = (job: JobRecord): boolean =>
    isHandedOver(job) || (job.state === "Ready" && job.attempts.at(-1)!.staged === true);
  const bySite = groupBySite(jobs.filter(isOnSite));
  // A fleet may have got allocations since the caller looked at it, and then it ends after them.
  for (const job of jobs) if (!isFinished(job) && !isOnSite(job) && !isStagedFleet(job)) markCancelled(job);
  await Promise.all(
    bySite.map((onSite) => stopOnSite(onSite).catch((error) => onSite.forEach(({ id }) => retryLater(id, error)))),
  );
}
