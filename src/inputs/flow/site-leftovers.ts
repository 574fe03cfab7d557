// What a workflow leaves on sites: jobs that failed or are still under way, and shared folders.
import { posix } from "node:path";
import { siteOf } from "../../sites/jobs/ending.ts";
import { attachJob } from "../../sites/jobs/job-handle.ts";
import type { JobRecord } from "../../sites/jobs/record.ts";
import { readJobs, storedIds } from "../../sites/jobs/store.ts";
import { runOrThrow } from "../../sites/session.ts";
import { removeOnSite } from "../../sites/site.ts";
import { shortForm } from "../../base/fingerprint.ts";

export const JOB_PREFIX = "flow-";

/** Names the parent of a workflow's jobs, and the folder that holds its shared folders. `key` is its store's. */
export function familyName(key: number): string {
  return JOB_PREFIX + shortForm(key);
}

export function leftoverJobs(key: number): JobRecord[] {
  return readJobs(storedIds().filter((id) => id.startsWith(JOB_PREFIX))).filter(({ spec }) =>
    spec.parent === familyName(key)
  );
}

export async function clearLeftovers(key: number | undefined): Promise<void> {
  if (key === undefined) return;
  const jobs = leftoverJobs(key);
  await Promise.all(jobs.map(({ id }) => attachJob(id).stop()));
  for (const job of jobs) {
    const shared = posix.dirname(job.attempts.at(-1)?.workFolder ?? "");
    if (posix.basename(shared) === familyName(key)) {
      await runOrThrow(siteOf(job).session, `remove ${shared}`, removeOnSite(shared));
    }
    await attachJob(job.id).clear();
  }
}
