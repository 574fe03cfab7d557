// Runs tasks as jobs on sites, for every kind of input. Such a task names `SITES` as its runner and its pool, and the
// workflow has `sitesHost` among its private hosts.
//
// A task's job has the same id in every run, so a run that follows a killed one finds the job and submits nothing.
// Jobs outlive a stop of the run; only a timeout or a cancellation ends them.
import { closeSync, openSync, readFileSync } from "node:fs";
import { availableParallelism } from "node:os";
import { statIfThere } from "../base/file-names.ts";
import type { PrivateHost } from "../engine/graph/workflow.ts";
import { causeOf } from "../base/errors.ts";
import { statusOfExit } from "../base/status.ts";
import { SITES } from "./start-limiter.ts";
import type { RunnerFactory } from "./process/context.ts";
import type { Reactor } from "../system/reactor.ts";
import { type Assignment, INLINE_BYTES, type Outcome } from "../engine/protocol/messages.ts";
import { type Completion, type Execution, type Runner, type Stream, streamOf } from "../engine/worker/runner.ts";
import { advanceJobs } from "../sites/jobs/advance.ts";
import { removeJob, requestCancel } from "../sites/jobs/control.ts";
import { createJob, type CreateOptions } from "../sites/jobs/create.ts";
import { wholeJobId } from "../sites/jobs/ids.ts";
import { isFinished, type JobRecord, type JobSpec, outcomeOf } from "../sites/jobs/record.ts";
import { pause, pauseSeconds } from "../sites/jobs/pause.ts";
import { fetchedFolder, findJob, isCancelWanted, readJob } from "../sites/jobs/store.ts";
import { ensureWatcher } from "../sites/jobs/watcher.ts";
import { isLocalShell, type Resource } from "../sites/resource.ts";
import { failedWith } from "./async-attempt.ts";
import { onceEach } from "../base/print.ts";
import { readAt } from "./process/spool.ts";

/** Every open job is read on each look at the sites, and centres limit what one user may have queued. */
const DEFAULT_OPEN_JOBS = { least: 50, most: 500 } as const;
/** Memory for a slot is taken at the start, so "no limit" needs a number. */
const MOST_OPEN_JOBS = 100_000;

/** How an input's tasks become jobs, and its jobs' ends become results. */
export interface JobTasks {
  /** The id of the task's job, as from `nodeJobId`. It must be the same in every run. */
  idOf(assignment: Assignment): string;
  /** Called only if there is no such job. A throw fails the task. */
  describe(assignment: Assignment, id: string): NewJob | Promise<NewJob>;
  /** Whether a job that had ended before the task started is replaced by a new one. Otherwise it is the result. */
  needsNewJob?(job: JobRecord, assignment: Assignment): boolean;
  /** Makes the task's result from the ended job, whose files are under `fetchedFolder`. Default: `completionOf`. */
  finish?(job: JobRecord, assignment: Assignment): Completion | Promise<Completion>;
  /** The task has its job, be that new or from an earlier run. */
  began?(job: JobRecord, assignment: Assignment): void;
  /** Hears, once each, of obstacles such as a site out of reach. */
  warn?(text: string): void;
}

export interface NewJob extends Omit<CreateOptions, "id"> {
  readonly spec: JobSpec;
}

interface Watched {
  readonly assignment: Assignment;
  /** Does nothing the second time. */
  readonly complete: (completion: Completion) => void;
}

/** The default is twice what the site takes at once, so that its next job is always at hand. */
function openJobsOn(resource: Resource): number {
  const { openJobsLimit, jobsLimit } = resource.manager, { least, most } = DEFAULT_OPEN_JOBS;
  if (openJobsLimit !== undefined) return openJobsLimit || Infinity;
  const taken = jobsLimit ?? (isLocalShell(resource) ? availableParallelism() : 0);
  return Math.max(least, Math.min(2 * taken || most, most));
}

/** It has a slot for each job that may be open at a time, and at most `taskCount`. */
export function sitesHost(resources: readonly Resource[], taskCount: number = MOST_OPEN_JOBS): PrivateHost {
  const slots = resources.reduce((sum, resource) => sum + openJobsOn(resource), 0);
  return { name: SITES, slots: Math.max(1, Math.min(slots, taskCount, MOST_OPEN_JOBS)) };
}

/** A large file is read a chunk at a time, and stays open in case its job is removed first. */
function fileStream(path: string): Stream | undefined {
  const size = statIfThere(path)?.size;
  if (!size) return undefined;
  if (size <= INLINE_BYTES) return streamOf(readFileSync(path));
  const fd = openSync(path, "r");
  return {
    size,
    crc: 0,
    read: (offset, length) => readAt(fd, offset, length),
    release: () => closeSync(fd),
  };
}

/** The job's exit code, its reason for failing, and whatever it printed that went to no file. */
export function completionOf(job: JobRecord): Completion {
  const [stdout, stderr] = ["stdout", "stderr"].map((name) => fileStream(`${fetchedFolder(job)}/${name}`));
  const reason = job.exitCode === undefined ? `${outcomeOf(job)}: ${job.reason}` : undefined;
  return { status: statusOfExit(job.exitCode ?? 1), reason, stdout, stderr, site: job.attempts.at(-1)?.site };
}

function isWholeCancelled(id: string): boolean {
  const whole = wholeJobId(id);
  return whole !== undefined && isCancelWanted(whole);
}

class SiteRunner implements Runner {
  private readonly watched = new Map<string, Watched>();
  private readonly warn = onceEach((text) => this.tasks.warn?.(text));
  private isLooping = false;
  private newWork = new AbortController();

  constructor(private readonly tasks: JobTasks, private readonly reactor: Reactor) {}

  start(assignment: Assignment, complete: (completion: Completion) => void): Execution {
    const id = this.tasks.idOf(assignment);
    let isOpen = true, isCancelled = false;
    const task: Watched = {
      assignment,
      complete: (completion) => {
        if (!isOpen) return;
        isOpen = false;
        if (this.watched.get(id) === task) this.watched.delete(id);
        this.reactor.asyncWork--;
        complete(completion);
        this.reactor.wake();
      },
    };
    this.reactor.asyncWork++;
    this.findOrCreate(id, assignment, () => isOpen).then(() => {
      // The task ended while its inputs were being copied, before there was a job to cancel.
      if (isCancelled) requestCancel(id);
      if (!isOpen) return ensureWatcher();
      this.tasks.began?.(readJob(id), assignment);
      this.watched.set(id, task);
      this.lookSoon();
    }).catch((error) => task.complete(failedWith(error)));
    return {
      signal: (_signal: number, verdict?: Outcome) => {
        isCancelled ||= verdict === "cancelled" || verdict === "timeout";
        if (isCancelled) requestCancel(id);
        ensureWatcher();
        task.complete({ status: statusOfExit(1) });
      },
    };
  }

  private async findOrCreate(id: string, assignment: Assignment, isOpen: () => boolean): Promise<void> {
    // An earlier try that timed out may still be on its way out.
    if (isCancelWanted(id)) await advanceJobs([id], { atOnce: true, lookOnly: true });
    const found = findJob(id);
    if (found && !(isFinished(found) && this.tasks.needsNewJob?.(found, assignment))) return;
    if (found) await removeJob(id, { force: true });
    const { spec, ...options } = await this.tasks.describe(assignment, id);
    if (isOpen()) await createJob(spec, { ...options, id });
  }

  private lookSoon(): void {
    this.newWork.abort();
    if (!this.isLooping) void this.loop();
  }

  private async loop(): Promise<void> {
    this.isLooping = true;
    while (this.watched.size > 0) {
      const { signal } = this.newWork = new AbortController();
      const open = await this.look().catch((error) => (this.warn(causeOf(error)), []));
      if (this.watched.size > 0) await pause(open, pauseSeconds(open) / 2, signal);
    }
    this.isLooping = false;
  }

  /** Moves all the jobs on, with one call to each site. Gives those that are still open. */
  private async look(): Promise<JobRecord[]> {
    ensureWatcher();
    // This run stops when its whole job is cancelled. If it began to cancel the nodes, it would be cut short.
    await advanceJobs([...this.watched.keys()].filter((id) => !isWholeCancelled(id)));
    const open: JobRecord[] = [];
    for (const [id, { assignment, complete }] of [...this.watched]) {
      try {
        const job = readJob(id);
        if (job.trouble) this.warn(job.trouble);
        if (!isFinished(job)) open.push(job);
        else complete(this.tasks.finish ? await this.tasks.finish(job, assignment) : completionOf(job));
      } catch (error) {
        complete(failedWith(error));
      }
    }
    return open;
  }
}

export function siteRunner(tasks: JobTasks): RunnerFactory {
  return ({ reactor }) => new SiteRunner(tasks, reactor);
}
