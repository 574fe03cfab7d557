// What a file, a name or a job id on the command line stands for. `status`, `logs`, `report`, `graph`, `wait`,
// `cancel` and `output` all ask here, so the same word means the same run and jobs to each of them.
import { mkdtempSync, rmSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import process from "node:process";
import { causeOf, DroverError, Refusal, trying } from "../base/errors.ts";
import { printWarning } from "../base/print.ts";
import { liveOwner } from "../engine/state/owner.ts";
import { statePaths } from "../engine/state/paths.ts";
import { isJobId } from "../sites/jobs/ids.ts";
import { jobsOf, runOf, submittedFile, topLevelJobs } from "../sites/jobs/lookup.ts";
import { folderInPlace, isFinished, type JobRecord } from "../sites/jobs/record.ts";
import { readJob } from "../sites/jobs/store.ts";
import type { Subject } from "../views/history/history.ts";
import { endOf } from "../views/history/job-facts.ts";
import { isFile, localSubject, subjectAt, type SubjectOptions } from "./subject.ts";

export interface Target {
  readonly name: string;
  /** The workflow or run of that name in this file system. */
  readonly local: Subject | undefined;
  /** The job that tells how it is going. There is none if it was never submitted, or was run by hand since. */
  readonly job: JobRecord | undefined;
  /** Every job of that file or name that has not ended. */
  readonly openJobs: readonly JobRecord[];
}

export interface TargetOptions extends SubjectOptions {
  /** Go by the job store as it is. A command that asks again and again leaves the polling of sites to the watcher. */
  readonly skipsSites?: boolean;
}

/** Whether the job runs the workflow on these very state files. */
export function isRunBy(job: JobRecord, { paths }: Subject): boolean {
  const run = runOf(job);
  return run !== undefined && statePaths(run.name, run.rescue).journal === resolve(paths.journal);
}

function jobsNamed(name: string, local: Subject | undefined, options: SubjectOptions): JobRecord[] {
  const all = topLevelJobs(printWarning);
  if (local && (options.name ?? options.rescue) !== undefined) return all.filter((job) => isRunBy(job, local));
  // A job's name says nothing of its folder, so it counts only if nothing here has that name.
  if (local) return all.filter((job) => isRunBy(job, local) || submittedFile(job.spec) === resolve(name));
  const named = jobsOf(name, all);
  return named.length > 0 ? named : all.filter(({ spec }) => spec.description.name === name);
}

async function refreshed(jobs: JobRecord[], { skipsSites }: TargetOptions): Promise<JobRecord[]> {
  if (skipsSites || jobs.every(isFinished)) return jobs;
  return await (await import("../sites/jobs/control.ts")).refreshJobs(jobs.map(({ id }) => id));
}

function currentJob(jobs: readonly JobRecord[], local: Subject | undefined): JobRecord | undefined {
  const job = jobs.findLast(({ state }) => state === "Running") ?? jobs.findLast((job) => !isFinished(job)) ??
    jobs.at(-1);
  if (!job || !local) return job;
  if (liveOwner(local.paths.owner)) return !isFinished(job) && isRunBy(job, local) ? job : undefined;
  const written = statSync(local.paths.journal, { throwIfNoEntry: false })?.mtimeMs ?? 0;
  return written / 1000 > (endOf(job) ?? Infinity) ? undefined : job;
}

/** Undefined if the word names nothing. It may be left out if `--name` or `--rescue` says which run is meant. */
export async function findTarget(word: string | undefined, options: TargetOptions): Promise<Target | undefined> {
  const isId = word !== undefined && (options.name ?? options.rescue) === undefined && isJobId(word);
  const local = isId ? undefined : localSubject(word, options);
  const name = local?.name ?? options.name ?? word ?? options.rescue!;
  const jobs = await refreshed(isId ? [readJob(word)] : jobsNamed(name, local, options), options);
  if (!local && jobs.length === 0) return undefined;
  return { name, local, job: currentJob(jobs, local), openJobs: jobs.filter((job) => !isFinished(job)) };
}

export async function requireTarget(word: string | undefined, options: TargetOptions): Promise<Target> {
  const target = await findTarget(word, options), name = options.name ?? word ?? options.rescue;
  if (target) return target;
  const { journal } = statePaths(name!, options.rescue);
  throw new Refusal(`found no workflow or run named '${name}': there is no such file or job, and no ${journal}`);
}

let scratchFolder: string | undefined;

/** An empty folder that lasts until the next call, or until the command ends. */
function freshScratchFolder(): string {
  const remove = (): void => rmSync(scratchFolder!, { recursive: true, force: true });
  if (scratchFolder) remove();
  else {
    process.once("exit", remove);
    for (const signal of ["SIGHUP", "SIGINT", "SIGTERM"]) {
      process.once(signal, () => (remove(), process.kill(process.pid, signal)));
    }
  }
  return scratchFolder = trying(`write to ${tmpdir()}`, () => mkdtempSync(join(tmpdir(), "drover-view-")));
}

/** The state files of a job's run, on this machine. Those of a run on another machine are fetched. */
async function subjectOfWorkflow(name: string, job: JobRecord, options: SubjectOptions): Promise<Subject> {
  const run = runOf(job)!, paths = statePaths(run.name, run.rescue);
  const subject = { ...subjectAt(name, paths, submittedFile(job.spec), options), job };
  if (folderInPlace(job) || !job.attempts.at(-1)?.staged || (isFinished(job) && isFile(paths.journal))) return subject;
  try {
    const { fetchRunFiles } = await import("../sites/jobs/run-files.ts");
    return { ...subject, paths: await fetchRunFiles(job, freshScratchFolder()) };
  } catch (error) {
    if (!(error instanceof DroverError)) throw error;
    return { ...subject, notes: [`the run's files could not be fetched from its site: ${causeOf(error)}`] };
  }
}

/** What the views read. */
export async function subjectOf({ name, local, job }: Target, options: SubjectOptions): Promise<Subject> {
  if (!job) return local!;
  if (local && isRunBy(job, local)) return { ...local, job };
  if (job.spec.workflow) return await subjectOfWorkflow(name, job, options);
  const paths = statePaths(join(freshScratchFolder(), "run"));
  (await import("../views/history/job-journal.ts")).writeAsRun(job, paths);
  return { ...subjectAt(name, paths, undefined, options), job };
}

export async function findSubject(word: string | undefined, options: TargetOptions): Promise<Subject> {
  return await subjectOf(await requireTarget(word, options), options);
}
