// A Checkpointable job's saved states travel with it: back to the store after each attempt, and out to the next.
import { rmSync } from "node:fs";
import { join } from "node:path";
import { DroverError, Refusal } from "../../base/errors.ts";
import { shellQuote } from "../../base/shell.ts";
import { checkpointFiles, COMMAND_FILE, SAVED_FOLDER } from "./checkpoint-files.ts";
import { savedState } from "./saved-states.ts";
import type { CheckpointState } from "../../languages/jdl/job.ts";
import { runOrThrow, type SiteSession } from "../session.ts";
import { download, upload } from "../transfer.ts";
import { siteOf } from "./ending.ts";
import { randomName } from "./ids.ts";
import { isHandedOver, type JobRecord } from "./record.ts";
import { jobPath, namesIn } from "./store.ts";

/** The folder in the store with the newest states. An attempt that broke early brings none back. */
function storedStates(job: JobRecord): string | undefined {
  return job.attempts.map((_, index) => jobPath(job.id, `attempt-${index + 1}`, SAVED_FOLDER))
    .findLast((folder) => namesIn(folder).length > 0);
}

/** The state that the job's next attempt starts from, which is also what a finished job hands on. */
export function latestState(job: JobRecord): CheckpointState {
  const folder = storedStates(job);
  return (folder && savedState(folder)) || job.spec.description.checkpoint!;
}

export async function stageCheckpoint(job: JobRecord, session: SiteSession, drover: readonly string[]): Promise<void> {
  const { folder } = job.attempts.at(-1)!, stored = storedStates(job);
  if (stored) await upload(session, stored, `${folder}/${SAVED_FOLDER}`);
  const files = checkpointFiles(folder, latestState(job), drover);
  const steps = [
    `umask 077 && cd ${shellQuote(folder)}`,
    ...files.map(([name, text]) => `printf %s ${shellQuote(text)} >${name}`),
    `chmod u+x ${COMMAND_FILE}`,
  ];
  await runOrThrow(session, `prepare ${folder}`, steps.join(" &&\n"));
}

/** The latest state, or the one `back` saves before it. A running job's is read from its site. */
export async function fetchState(job: JobRecord, back = 0): Promise<CheckpointState> {
  if (!job.spec.description.checkpoint) throw new Refusal(`${job.id} is not a Checkpointable job`);
  const copy = jobPath(job.id, `partial-${randomName(6)}`);
  try {
    if (isHandedOver(job)) await download(siteOf(job).session, job.attempts.at(-1)!.folder, [SAVED_FOLDER], copy);
    const folder = isHandedOver(job) ? join(copy, SAVED_FOLDER) : storedStates(job);
    const state = folder && savedState(folder, back);
    if (state) return state;
    throw new DroverError(`${job.id} has ${back === 0 ? "saved no state" : `no state ${back} before its latest`}`);
  } finally {
    rmSync(copy, { recursive: true, force: true });
  }
}
