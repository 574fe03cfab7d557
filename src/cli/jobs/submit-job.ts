// Stores and starts a planned job for `drover submit`, or prints its script for a dry run.
import { appendFileSync } from "node:fs";
import { relative } from "node:path";
import { DroverError, Refusal, trying } from "../../base/errors.ts";
import { printError, printLine, printMessage, printWarning } from "../../base/print.ts";
import { printable } from "../../base/table.ts";
import { droverCommand } from "../../sites/install.ts";
import { attemptScript } from "../../sites/jobs/attempt-script.ts";
import { refreshJobs, startJobs } from "../../sites/jobs/control.ts";
import { createJob, newRecord } from "../../sites/jobs/create.ts";
import { readAllocations } from "../../sites/jobs/fleet-state.ts";
import { newJobId } from "../../sites/jobs/ids.ts";
import { newAttempt } from "../../sites/jobs/placement.ts";
import { isFinished, needsDrover } from "../../sites/jobs/record.ts";
import type { PlannedJob } from "../../sites/jobs/planned-job.ts";
import type { SubmitOptions } from "../../sites/jobs/submit-options.ts";
import { counted } from "../../base/units.ts";
import { jobsOf } from "../../sites/jobs/lookup.ts";
import { activeJobs } from "../../sites/jobs/store.ts";
import { isWatched } from "../../sites/jobs/watcher.ts";

async function printScript({ spec, choice: { best, reason } }: PlannedJob["sample"]): Promise<void> {
  if (!best) throw new Refusal(reason);
  if (spec.node !== undefined) printMessage(printable(`each node is a job; this is the script of ${spec.node}`));
  const job = newRecord(newJobId(), spec);
  job.attempts.push(newAttempt(job, best));
  printLine(
    attemptScript(job, needsDrover(spec) ? await droverCommand(best.resource, best.survey.home) : []).trimEnd(),
  );
}

async function warnOfOpenJobs(file: string): Promise<void> {
  let jobs = jobsOf(file, activeJobs());
  // With no watcher, the records may be out of date.
  if (jobs.length > 0 && !isWatched()) jobs = await refreshJobs(jobs.map(({ id }) => id));
  const open = jobs.filter((job) => !isFinished(job)), latest = open.at(-1);
  if (!latest) return;
  const others = open.length > 1 ? ` (and ${counted(open.length - 1, "more job")})` : "";
  const state = latest.state === "Running" ? "running" : "queued";
  printWarning(printable(
    `${relative(".", file)} is already ${state} as ${latest.id}${others}, so this makes another job; ` +
      "`drover cancel ID` ends one",
  ));
}

/** The id is printed as soon as the job is stored: from then on it runs, whatever becomes of this process. */
export async function submitJob(planned: PlannedJob, { idFile, dryRun }: SubmitOptions): Promise<string | undefined> {
  const { spec, warnings } = planned;
  for (const line of warnings) printError(`${line}\n`);
  if (dryRun) return void await printScript(planned.sample);
  if (spec.file !== undefined) await warnOfOpenJobs(spec.file);
  const record = (text: string): void => {
    if (idFile !== undefined) trying(`write ${idFile}`, () => appendFileSync(idFile, text), Refusal);
  };
  record("");
  const { id } = await createJob(spec, planned);
  printLine(id);
  record(`${id}\n`);
  const job = (await startJobs([id]))[0]!, { state, reason, trouble, history } = job;
  const refused = readAllocations(job).find((allocation) => allocation.state === "Aborted");
  if (refused) printWarning(printable(`${refused.id} is Aborted: ${refused.reason}`));
  if (state === "Aborted" && history.at(-2)!.state === "Ready") throw new DroverError(printable(reason!));
  const { best, reason: mismatch } = planned.sample.choice;
  if (trouble) printWarning(printable(`${trouble}; drover keeps trying`));
  else if (state === "Aborted") {
    printWarning(printable(`${id} is Aborted: ${best || spec.composite ? reason : mismatch}`));
  } else if (reason && (state === "Waiting" || state === "Ready")) {
    printMessage(printable(`${id} is ${state}: ${reason}`));
  }
  return id;
}
