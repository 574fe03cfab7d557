// From Scheduled onward: one call to a site learns about all the jobs there.
//
// The notes that jobs write tell when they start and end. The scheduler is needed only to notice a job that died
// before writing its last note, so it is asked rarely, and all drover processes share one clock for that.
import { statSync } from "node:fs";
import { shellQuote } from "../../base/shell.ts";
import type { Handle, Listing } from "../../system/batch/manager.ts";
import { isLocalShell, pollPeriod, schedulerPeriod } from "../resource.ts";
import { sections } from "../session.ts";
import { type Notes, parseNotes } from "./attempt-script.ts";
import { siteFile } from "./candidates.ts";
import { endAttempt, keepFromStarting, siteOf } from "./ending.ts";
import { type JobRecord, moveTo, resourceOf } from "./record.ts";
import { readText, saveJob, touch } from "./store.ts";

export interface PollResult {
  /** The attempt's folder and the scheduler's id at the time, so that a result for an earlier attempt is recognised. */
  readonly handle: Handle;
  readonly notes: Notes;
  /** Absent if the scheduler was not asked, or did not answer. */
  readonly listing?: Listing;
}

export function handleOf(job: JobRecord): Handle {
  const { batchId, folder, queue } = job.attempts.at(-1)!;
  return { id: batchId || "0", folder, dialect: queue.dialect };
}

function takeTurn(stamp: string, seconds: number): boolean {
  const last = statSync(stamp, { throwIfNoEntry: false })?.mtimeMs ?? 0;
  if (Math.abs(Date.now() - last) < seconds * 1000) return false;
  touch(stamp);
  return true;
}

/** For a job on this machine. Notes that cannot be read are left to the next proper look. */
export function localNotes(job: JobRecord): Notes {
  try {
    return parseNotes(readText(`${handleOf(job).folder}/status`) ?? "");
  } catch {
    return {};
  }
}

/** The jobs are all on one site. Gives nothing if it is too soon to look again, unless `atOnce`. */
export async function lookAt(jobs: readonly JobRecord[], atOnce: boolean): Promise<PollResult[] | undefined> {
  const resource = resourceOf(jobs[0]!);
  if (!takeTurn(siteFile(resource, "polled"), pollPeriod(resource) * 0.9) && !atOnce) {
    return isLocalShell(resource) ? jobs.map((job) => ({ handle: handleOf(job), notes: localNotes(job) })) : undefined;
  }
  const { session, manager } = siteOf(jobs[0]!), handles = jobs.map(handleOf);
  const asks = manager.kind === "fork" || takeTurn(siteFile(resource, "queried"), schedulerPeriod(resource));
  // The queue is read first: a job that it no longer lists has written all the notes that it ever will.
  const { stdout } = await session.run([
    ...asks ? [`echo @@queue; (\n${manager.query(handles)}\n) && echo && echo @@answered`] : [],
    ...handles.map(({ folder }, index) => `echo; echo @@${index}; cat ${shellQuote(`${folder}/status`)}`),
  ].join("\n"));
  const found = sections(stdout);
  const listings = found.has("answered") ? manager.parseListings(found.get("queue")!, handles) : undefined;
  return handles.map((handle, index) => ({
    handle,
    notes: parseNotes(found.get(String(index)) ?? ""),
    listing: listings && (listings.get(handle.id) ?? { ended: true }),
  }));
}

export function hasNews(job: JobRecord, { notes, listing }: PollResult): boolean {
  if (notes.ended || listing?.ended || (notes.started && job.state === "Scheduled")) return true;
  return job.trouble !== undefined || (listing !== undefined && listing.reason !== job.reason);
}

/** The caller holds the job's lock. */
export async function applyPoll(job: JobRecord, { handle, notes, listing }: PollResult): Promise<void> {
  const attempt = job.attempts.at(-1)!;
  if (attempt.folder !== handle.folder) return;
  if (notes.started && job.state === "Scheduled") {
    // If the attempt was handed over twice, the copy that started is the one to follow.
    Object.assign(attempt, { host: notes.started.host, batchId: notes.started.batchId || attempt.batchId });
    moveTo(job, "Running", undefined, notes.started.time);
  }
  const isGone = listing?.ended && handleOf(job).id === handle.id;
  if (isGone && !notes.started && !await keepFromStarting(job)) return;
  if (notes.ended || isGone) await endAttempt(job, listing?.ended ? listing.reason : undefined);
  else if (listing) job.reason = notes.started && listing.reason !== "suspended" ? undefined : listing.reason;
  saveJob(job);
}
