// The end of an attempt: fetches what it left, then finishes the job, retries it or gives up.
import { existsSync, renameSync, rmSync } from "node:fs";
import { join, posix } from "node:path";
import { shellQuote } from "../../base/shell.ts";
import { formatCount } from "../../base/units.ts";
import { SAVED_FOLDER } from "./checkpoint-files.ts";
import { spendRetry } from "../../languages/jdl/retries.ts";
import { pollPeriod } from "../resource.ts";
import { lastLine } from "../session.ts";
import { openSite, removeOnSite, type Site } from "../site.ts";
import { download } from "../transfer.ts";
import { type Notes, parseNotes, wasSignalled } from "./attempt-script.ts";
import { type Diagnostic, folderInPlace, hasSucceeded, type JobRecord, moveTo, now, resourceOf } from "./record.ts";
import { copyToDestinations, findOutputs } from "./sandbox.ts";
import { environmentOf, fetchedFolder, jobPath, readText, saveJob, storePath } from "./store.ts";
import { removeTree } from "../../system/copy.ts";
import { causeOf } from "../../base/errors.ts";

export const TIME_LIMIT = /time limit|walltime .*exceeded/i;

/** What `drover run --summary` wrote. */
interface RunSummary {
  done: number;
  total: number;
  stopReason: string | null;
  progressed: boolean;
}

export function siteOf(job: JobRecord): Site {
  return openSite(resourceOf(job), environmentOf(job.id));
}

/** Makes sure that the attempt never starts. False if it has started already. */
export async function keepFromStarting(job: JobRecord): Promise<boolean> {
  const script = `cd ${shellQuote(job.attempts.at(-1)!.folder)} || exit 0; mkdir started || [ ! -s status ]`;
  return (await siteOf(job).session.run(script)).code === 0;
}

/** Copies the attempt's streams and outputs, as they are now, into an empty folder. */
export function fetchAttempt(job: JobRecord, to: string): Promise<string[]> {
  const wanted = folderInPlace(job) ? [] : job.spec.description.outputs;
  const outputs = wanted.map(({ pattern }) => posix.join("work", pattern));
  const files = ["status", "stdout", "stderr", "batch.log", "summary.json", SAVED_FOLDER, ...outputs];
  return download(siteOf(job).session, job.attempts.at(-1)!.folder, files, to);
}

/** Moves what the attempt left into the store. */
export async function collect(job: JobRecord): Promise<{ notes: Notes; complaints: string[] }> {
  const folder = fetchedFolder(job), draft = `${folder}.part`;
  await removeTree(draft);
  const complaints = await fetchAttempt(job, draft);
  await removeTree(folder);
  renameSync(draft, folder);
  return { notes: parseNotes(readText(join(folder, "status")) ?? ""), complaints };
}

export async function deliverOutputs(job: JobRecord, complaints: readonly string[]): Promise<void> {
  const { description } = job.spec, attempt = job.attempts.at(-1)!;
  const { found, warnings } = findOutputs(folderInPlace(job) ?? join(fetchedFolder(job), "work"), description.outputs);
  warnings.unshift(...complaints);
  attempt.complete = warnings.every((warning) => /brokerinfo/i.test(warning));
  if (!attempt.complete) warnings.push(`the working folder is kept on ${attempt.site}: ${attempt.workFolder}`);
  for (const cause of await copyToDestinations(description, found)) {
    warnings.push(`${cause}; it is kept for \`drover output\``);
  }
  job.diagnostics.push(...warnings.map((text) => ({ stage: "output" as const, text: `warning: ${text}` })));
}

export function failAttempt(
  job: JobRecord,
  reason: string,
  { stage, deep, time }: { stage: Diagnostic["stage"]; deep: boolean; time?: number },
): void {
  job.diagnostics.push({ stage, text: `attempt ${job.attempts.length} failed: ${reason}` });
  if (job.state !== "Ready") moveTo(job, "Done (Failed)", reason, time);
  if (!spendRetry(job.spec.description, job.retries, deep)) {
    return moveTo(job, "Aborted", job.attempts.length > 1 ? `${reason} (${job.attempts.length} attempts)` : reason);
  }
  job.notBefore = now() + pollPeriod(resourceOf(job));
  moveTo(job, "Waiting", `retrying: ${reason}`);
}

function readSummary(job: JobRecord): RunSummary | undefined {
  const text = readText(join(fetchedFolder(job), "summary.json"));
  try {
    return JSON.parse(text ?? "");
  } catch {
    // The run was killed before it had written all of it.
    return undefined;
  }
}

function isOutOfTime(job: JobRecord, { stopReason }: RunSummary, failure: string | undefined): boolean {
  if (stopReason !== "signal") return stopReason === "time-limit";
  // With sbatch's --signal, the run is warned of the end while the script around it goes on.
  const options = [resourceOf(job).manager.sbatchArgs, ...job.spec.batch?.schedulerOptions ?? []].join(" ");
  return failure === undefined ? options.includes("--signal") : TIME_LIMIT.test(failure);
}

/** Why the attempt broke. The scheduler's log may tell when its queue no longer lists the job. */
function causeOfFailure(job: JobRecord, notes: Notes, listed: string | undefined): string {
  const failure = notes.ended?.failure;
  const log = readText(join(fetchedFolder(job), "batch.log")) ?? "";
  if (TIME_LIMIT.test(log)) return "it reached its time limit";
  if (failure && !wasSignalled(notes)) return failure;
  const cause = listed ?? failure ?? "it ended without leaving a result";
  return log.trim() && !listed ? `${cause}: ${lastLine(log)}` : cause;
}

/** `listed` is the scheduler's reason for the end, if it gave one. */
export async function endAttempt(job: JobRecord, listed?: string): Promise<void> {
  const { notes, complaints } = await collect(job), { exitCode, time } = notes.ended ?? {};
  const failure = exitCode === undefined ? causeOfFailure(job, notes, listed) : undefined;
  const summary = job.spec.workflow && readSummary(job);
  const progress = summary && `${formatCount(summary.done)} of ${formatCount(summary.total)} tasks done`;
  const ranOutOfTime = summary && isOutOfTime(job, summary, failure);
  if (ranOutOfTime && summary!.progressed && job.spec.workflow!.untilDone) {
    moveTo(job, "Done (Failed)", `it reached its time limit with ${progress}`, time);
    return moveTo(job, "Waiting", "going on in another allocation");
  }
  if (failure === undefined) {
    const stop = ranOutOfTime
      ? `it reached its time limit${summary!.progressed ? "" : " without progress,"} with `
      : "";
    job.exitCode = exitCode;
    moveTo(job, exitCode === 0 ? "Done (Success)" : "Done (Exit Code !=0)", progress && stop + progress, time);
  } else {
    const reason = progress ? `${failure}, with ${progress}` : failure;
    failAttempt(job, reason, { stage: "execution", deep: notes.running === true, time });
  }
  if (job.state !== "Waiting" && notes.running) await deliverOutputs(job, complaints);
}

/** Gives a warning if the site could not remove the folder, and rejects if the site cannot be reached. */
export async function removeFromSite(job: JobRecord): Promise<string | undefined> {
  const { site, folder } = job.attempts.at(-1)!, top = posix.dirname(folder), remove = removeOnSite(top);
  // What is left of the job may still be writing there, hence the second try.
  const script = `[ ! -d ${shellQuote(top)} ] || { ${remove}; } || { sleep 1; ${remove}; }`;
  const { code, stderr } = await siteOf(job).session.run(script);
  return code === 0 ? undefined : `the folder ${top} is left on ${site}: ${lastLine(stderr)}`;
}

/** The last step for a finished job, after which no process looks at it unasked. */
export async function tidyUp(job: JobRecord): Promise<void> {
  const isSafeInStore = hasSucceeded(job) && job.attempts.at(-1)?.complete;
  if (isSafeInStore && !job.spec.keepFolder && existsSync(fetchedFolder(job))) {
    // A folder left behind harms nothing, so it is not worth waiting for a site that is away.
    const warning = await removeFromSite(job).catch((error) => `its folder is left on the site: ${causeOf(error)}`);
    if (warning) job.diagnostics.push({ stage: "output", text: `warning: ${warning}` });
    if (warning) saveJob(job);
  }
  await removeTree(jobPath(job.id, "input"));
  rmSync(jobPath(job.id, "environment.json"), { force: true });
  rmSync(storePath("active", job.id), { force: true });
}
