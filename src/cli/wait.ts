// The work of `drover wait` and `drover cancel`, on jobs and on runs that were started by hand.
import process from "node:process";
import { currentTime } from "../base/clock.ts";
import { DroverError, ExitCode } from "../base/errors.ts";
import { onceEach, printLine, printMessage } from "../base/print.ts";
import { until } from "../base/until.ts";
import { liveOwner } from "../engine/state/owner.ts";
import { awaitCoordinator } from "../engine/state/succession.ts";
import { cancelJobs, waitForJobs } from "../sites/jobs/control.ts";
import { hasSucceeded, isFinished, type JobRecord, outcomeOf, resourceOf } from "../sites/jobs/record.ts";
import { statusOf } from "../sites/jobs/status.ts";
import { whyStalled } from "../sites/jobs/store.ts";
import { History, type Subject } from "../views/history/history.ts";
import { readRuns } from "../views/history/runs.ts";
import { Overview } from "../views/status/overview.ts";
import { type IdOptions, oneLine, printResults, targetsOf } from "./jobs/commands.ts";
import { START_SECONDS } from "../views/status/polling.ts";
import { nothingToWaitFor, stopRun } from "./live/steer.ts";
import { isFile } from "./subject.ts";
import { findSubject, isRunBy, type Target } from "./target.ts";

function isJobItself({ name, job }: Target): boolean {
  return job?.id === name;
}

function uniqueIds(jobs: readonly JobRecord[]): string[] {
  return [...new Set(jobs.map(({ id }) => id))];
}

/** The run of this target that no job of ours holds. */
function runByHand({ local, job }: Target): Subject | undefined {
  if (!local || !job) return local;
  const isJobsRun = job.state === "Running" && isRunBy(job, local);
  return !isJobsRun && liveOwner(local.paths.owner) ? local : undefined;
}

async function waitForRun({ name, paths }: Subject, deadline: number): Promise<boolean> {
  const hasBegun = (): boolean =>
    isFile(paths.rescue) || readRuns(paths.journal).runs.length > 0 || liveOwner(paths.owner) !== undefined;
  if (!await until(hasBegun, Math.min(deadline, currentTime() + START_SECONDS)) && currentTime() < deadline) {
    throw nothingToWaitFor(name);
  }
  return hasBegun() && await until(async () => !await awaitCoordinator(paths), deadline);
}

async function overviewOf({ name }: Target, options: IdOptions): Promise<Overview> {
  return new Overview(await History.read(await findSubject(name, { ...options, skipsSites: true })));
}

/** The sites' `wait_timeout`, if every job's site has one. */
function defaultTimeout(jobs: readonly JobRecord[]): number {
  return jobs.reduce(
    (longest, job) => Math.max(longest, job.attempts.length > 0 && resourceOf(job).manager.waitTimeout || Infinity),
    0,
  );
}

async function waitAndTell(jobs: readonly JobRecord[], deadline: number): Promise<JobRecord[]> {
  const tell = onceEach((cause) => printMessage(`${cause}; still waiting`));
  return jobs.length === 0 ? [] : await waitForJobs(uniqueIds(jobs), {
    timeout: deadline - currentTime(),
    onLook: (jobs) => jobs.flatMap((job) => whyStalled(job) ?? []).forEach(tell),
  });
}

export async function waitCommand(words: string[], options: IdOptions & { timeout?: number }): Promise<void> {
  const targets = await targetsOf(words, options), runs = targets.map(runByHand);
  const awaited = targets.flatMap(({ job, openJobs }) => openJobs.length > 0 ? openJobs : job ?? []);
  const deadline = currentTime() + (options.timeout ?? (runs.some(Boolean) ? Infinity : defaultTimeout(awaited)));
  const jobs = new Map((await waitAndTell(awaited, deadline)).map((job) => [job.id, job]));
  let haveEnded = jobs.values().every(isFinished);
  let haveSucceeded = jobs.values().every(hasSucceeded);
  for (const run of runs) if (run && !await waitForRun(run, deadline)) haveEnded = false;

  const results = [];
  for (const [index, target] of targets.entries()) {
    const view = isJobItself(target) ? undefined : await overviewOf(target, options), job = jobs.get(target.name)!;
    if (runs[index]) haveSucceeded &&= view!.snapshot.runState === "finished" && view!.snapshot.counts.failed === 0;
    if (options.json) results.push(view?.json() ?? statusOf(job));
    else printLine(view?.text() ?? oneLine(job));
  }
  if (options.json) printResults(results, words, options);
  if (!haveEnded) {
    printMessage(`the time to wait is over; ${jobs.size > 0 ? "the jobs go on" : "the run goes on"}`);
    process.exitCode = ExitCode.stopped;
  } else if (!haveSucceeded) process.exitCode = ExitCode.failed;
}

export async function cancelCommand(words: string[], options: IdOptions): Promise<void> {
  const targets = await targetsOf(words, options), runs = targets.map(runByHand);
  const wereOpen = new Set(uniqueIds(targets.flatMap(({ openJobs }) => openJobs)));
  const wanted = uniqueIds(targets.flatMap(({ job, openJobs }) => openJobs.length > 0 ? openJobs : job ?? []));
  const jobs = new Map((wanted.length > 0 ? await cancelJobs(wanted) : []).map((job) => [job.id, job]));
  for (const job of jobs.values()) {
    if (!isFinished(job)) {
      printMessage(`${job.id} is not cancelled yet, and drover keeps trying: ${whyStalled(job)}`);
      process.exitCode = ExitCode.failed;
    } else if (!wereOpen.has(job.id) || job.state !== "Cancelled") {
      printMessage(`${job.id} has already finished: ${outcomeOf(job)}`);
    } else if (!options.json) printLine(`${job.id}: Cancelled`);
  }
  for (const run of runs.filter((run) => run !== undefined)) {
    try {
      if (!await stopRun(run)) printMessage(`${run.name} is not running`);
      else if (!options.json) printLine(`${run.name}: stopped; run the same command again to resume`);
    } catch (error) {
      if (!(error instanceof DroverError)) throw error;
      printMessage(error.message);
      process.exitCode = ExitCode.failed;
    }
  }
  if (!options.json) return;
  const results = [];
  for (const target of targets) {
    results.push(isJobItself(target) ? statusOf(jobs.get(target.name)!) : (await overviewOf(target, options)).json());
  }
  printResults(results, words, options);
}
