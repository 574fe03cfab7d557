// What the commands and the library do with jobs that exist.
import { renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import { advanceJobs } from "./advance.ts";
import { createEndedNode } from "./create.ts";
import { removeFromSite } from "./ending.ts";
import { readAllocations } from "./fleet-state.ts";
import { randomName } from "./ids.ts";
import { withLock } from "../../system/lock/lock.ts";
import { isFinished, isStagedFleet, type JobRecord, moveTo, now } from "./record.ts";
import { pause, pauseSeconds } from "./pause.ts";
import { CANCELLED } from "./stop.ts";
import { findJob, jobPath, makePrivateFolder, readJob, readNodes, saveJob, storePath, touch } from "./store.ts";
import { ensureWatcher } from "./watcher.ts";
import { removeTree } from "../../system/copy.ts";
import { causeOf } from "../../base/errors.ts";
import { printWarning } from "../../base/print.ts";

/** Takes new jobs as far as their sites, and leaves the rest to the watcher. */
export async function startJobs(ids: readonly string[]): Promise<JobRecord[]> {
  ensureWatcher();
  await advanceJobs(ids, { atOnce: true });
  // The first pass only prepares a fleet's folder.
  if (ids.map(readJob).some(isStagedFleet)) await advanceJobs(ids, { atOnce: true });
  return ids.map(readJob);
}

/** The jobs as their sites now see them. */
export async function refreshJobs(ids: readonly string[]): Promise<JobRecord[]> {
  if (!ids.map(readJob).every(isFinished)) await advanceJobs(ids, { atOnce: true, lookOnly: true });
  ensureWatcher();
  return ids.map(readJob);
}

export interface WaitOptions {
  /** Seconds. When they have passed, the jobs are returned as they are. */
  readonly timeout?: number;
  readonly signal?: AbortSignal;
  readonly onLook?: (jobs: readonly JobRecord[]) => void;
}

export async function waitForJobs(ids: readonly string[], options: WaitOptions = {}): Promise<JobRecord[]> {
  const end = now() + (options.timeout ?? Infinity);
  for (let jobs = await refreshJobs(ids);; jobs = jobs.map((job) => isFinished(job) ? job : readJob(job.id))) {
    options.onLook?.(jobs);
    const open = jobs.filter((job) => !isFinished(job));
    if (open.length === 0 || now() >= end) return jobs;
    await pause(open, Math.min(pauseSeconds(open) / 2, end - now()), options.signal);
    options.signal?.throwIfAborted();
    await advanceJobs(open.map(({ id }) => id));
    ensureWatcher();
  }
}

/** Whichever process next looks at the job carries it out. */
export function requestCancel(id: string): void {
  const job = findJob(id);
  if (job && !isFinished(job)) touch(jobPath(id, "cancel"));
}

/** If a site cannot be reached, its jobs come back unfinished. The request stands, and the watcher keeps trying. */
export async function cancelJobs(ids: readonly string[]): Promise<JobRecord[]> {
  for (const job of ids.map(readJob)) {
    if (job.state === "Submitted" && job.spec.node !== undefined) await createEndedNode(job.id, CANCELLED);
    requestCancel(job.id);
  }
  return await refreshJobs(ids);
}

export async function markCleared(id: string): Promise<void> {
  if (!findJob(id)) return;
  await withLock(jobPath(id, "lock"), () => {
    const job = readJob(id);
    if (!job.state.startsWith("Done")) return;
    const { reason } = job;
    moveTo(job, "Cleared");
    saveJob({ ...job, reason });
  });
}

/** Deletes a finished job, so that its id is free again. With `force`, a site out of reach keeps its folder. */
export async function removeJob(id: string, { force = false }: { force?: boolean } = {}): Promise<void> {
  const whole = readJob(id);
  for (const node of [...readNodes(whole), ...readAllocations(whole)]) {
    if (findJob(node.id)) await removeJob(node.id, { force });
  }
  const trash = join(makePrivateFolder(storePath("drafts")), randomName(12));
  await withLock(jobPath(id, "lock"), async () => {
    const job = readJob(id);
    try {
      const warning = job.attempts.length > 0 && await removeFromSite(job);
      if (warning) printWarning(warning);
    } catch (error) {
      if (!force) throw error;
      printWarning(`the folder of ${id} is left on its site: ${causeOf(error)}`);
    }
    rmSync(storePath("active", id), { force: true });
    renameSync(jobPath(id), trash);
  });
  await removeTree(trash);
}
