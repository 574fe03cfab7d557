// The detached process that looks after unfinished jobs when no command is running. There is one for each store,
// it ends with the last job, and any command starts another if it was killed.
import { appendFileSync } from "node:fs";
import { setTimeout as delay } from "node:timers/promises";
import { causeOf } from "../../base/errors.ts";
import { advanceJobs } from "./advance.ts";
import { startInBackground } from "./background.ts";
import { isLocked, tryLock } from "../../system/lock/lock.ts";
import { pause, pauseSeconds } from "./pause.ts";
import { activeJobs, storePath } from "./store.ts";

/** Passes overlap, so that a slow copy or a silent site does not hold up the other jobs. */
const PASSES_AT_ONCE = 3;

export function isWatched(): boolean {
  return isLocked(storePath("watcher"));
}

export function ensureWatcher(): void {
  if (!isWatched() && activeJobs().length > 0) startInBackground("watch-jobs");
}

function log(error: unknown): void {
  try {
    appendFileSync(storePath("watcher.log"), `${new Date().toISOString()} ${causeOf(error)}\n`, { mode: 0o600 });
  } catch {
    // The store is full or gone, which the next command will report.
  }
}

export async function watchJobs(): Promise<void> {
  // A job that arrives just as the lock is given up starts no watcher, hence the second look.
  while (activeJobs().length > 0) {
    const release = tryLock(storePath("watcher")), passes = new Set<Promise<unknown>>();
    if (!release) return;
    for (let jobs = activeJobs(); jobs.length > 0 || passes.size > 0; jobs = activeJobs()) {
      if (passes.size < PASSES_AT_ONCE && jobs.length > 0) {
        const pass = advanceJobs().catch((error) => (log(error), delay(10_000))).finally(() => passes.delete(pass));
        passes.add(pass);
      }
      // The run that a job belongs to looks at it often, so only other jobs can end this pause early.
      await pause(jobs.filter(({ spec }) => spec.parent === undefined), pauseSeconds(jobs));
    }
    release();
  }
}
