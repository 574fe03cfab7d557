// A job as the library shows it. A handle holds nothing but an id, so the job does not depend on it.
import { resolve } from "node:path";
import { DroverError, Refusal } from "../../base/errors.ts";
import { attachStreams } from "./attach.ts";
import { cancelJobs, markCleared, refreshJobs, removeJob, waitForJobs } from "./control.ts";
import { siteOf } from "./ending.ts";
import { fetchOutput } from "./output.ts";
import { isFinished, type JobRecord, type JobState, type Transfer } from "./record.ts";
import { asTransfers, getFiles, type Place, putFiles } from "./transfers.ts";
import { type JobStatus, statusOf } from "./status.ts";
import { readJob, readNodes, whyStalled } from "./store.ts";

export interface JobWaitOptions {
  /** Seconds. When they have passed, the result tells how the job stands. */
  readonly timeout?: number;
  readonly signal?: AbortSignal;
}

export interface FetchOptions {
  /** Where relative destinations start. Default: the current folder. */
  readonly dir?: string;
  /** In place of those given at submission. */
  readonly outputs?: readonly (string | Transfer)[];
  /** Do not wait: take what is there so far, and pass over what is not. */
  readonly partial?: boolean;
}

export interface Job {
  readonly id: string;
  /** As last recorded; the site is not asked. */
  readonly lastState: JobState;
  state(): Promise<JobState>;
  /** What `drover status --json` prints. */
  status(): Promise<JobStatus>;
  /** Resolves when the job has ended, however it ended. */
  wait(options?: JobWaitOptions): Promise<JobStatus>;
  /** Waits, and copies the outputs. Rejects if one that is not optional is missing. */
  fetch(options?: FetchOptions): Promise<JobStatus>;
  /** Copies into the working folder, or out of it, at any time after staging. */
  put(...files: (string | Transfer)[]): Promise<void>;
  get(...files: (string | Transfer)[]): Promise<void>;
  /** Ties this process's streams to an Interactive job, until it ends, `signal` aborts or another takes over. */
  attach(options?: { signal?: AbortSignal }): Promise<JobStatus>;
  /** The nodes of a composite JDL job by name, in the order of the file. Each is a job. */
  nodes(): Map<string, Job>;
  /** Cancels the job. */
  stop(): Promise<void>;
  /** Stops it, and deletes its folder on the site and its record. */
  clear(): Promise<void>;
  /** Takes it out of this process's lists. It goes on, as it does when the process ends. */
  detach(): void;
}

const attached = new Map<string, Job>();

function placeOf(job: JobRecord): Place {
  const attempt = job.attempts.at(-1);
  if (!attempt?.staged) {
    throw new DroverError(`${job.id} has no folder on a site: ${job.reason ?? `it is ${job.state}`}`);
  }
  return { site: siteOf(job), home: attempt.home, folder: attempt.workFolder };
}

async function fetch(id: string, { dir = ".", outputs, partial = false }: FetchOptions): Promise<JobStatus> {
  const job = (await (partial ? refreshJobs([id]) : waitForJobs([id])))[0]!;
  const wanted = outputs ? asTransfers(outputs) : job.spec.transfers, attempt = job.attempts.at(-1);
  if (!wanted) await fetchOutput(job, dir);
  else if (attempt?.staged || !partial) {
    // A program that is still running needs its files, so nothing is moved from under it.
    const lenient = wanted.map((output) => ({ ...output, optional: true, move: output.move && isFinished(job) }));
    await getFiles(partial ? lenient : wanted, placeOf(job), resolve(dir), attempt!.folder);
    if (!partial) await markCleared(id);
  }
  return statusOf(readJob(id));
}

export async function stopAll(ids: readonly string[]): Promise<void> {
  const open = (await cancelJobs(ids)).find((job) => !isFinished(job));
  if (open) throw new DroverError(`${open.id} is not cancelled yet, and drover keeps trying: ${whyStalled(open)}`);
}

function newHandle(id: string): Job {
  const status = async (): Promise<JobStatus> => statusOf((await refreshJobs([id]))[0]!);
  return {
    id,
    get lastState() {
      return readJob(id).state;
    },
    state: async () => (await status()).state,
    status,
    wait: async (options) => statusOf((await waitForJobs([id], options))[0]!),
    fetch: (options = {}) => fetch(id, options),
    put: async (...files) => await putFiles(asTransfers(files), placeOf(readJob(id))),
    async get(...files) {
      const job = readJob(id);
      await getFiles(asTransfers(files), placeOf(job), resolve("."), job.attempts.at(-1)!.folder);
    },
    attach: async (options) => statusOf((await attachStreams(id, options)).job),
    nodes: () => new Map(readNodes(readJob(id)).map((node) => [node.spec.node!, newHandle(node.id)])),
    stop: () => stopAll([id]),
    async clear() {
      const { node, parent } = readJob(id).spec;
      // Without its record, it would be run again.
      if (node !== undefined) throw new Refusal(`${id} is a node, and can be cleared only with ${parent}`);
      await stopAll([id]);
      await removeJob(id);
      attached.delete(id);
    },
    detach: () => void attached.delete(id),
  };
}

/** One handle for each job, however often it is restored. */
export function attachJob(id: string): Job {
  if (!attached.has(id)) attached.set(id, newHandle(id));
  return attached.get(id)!;
}

export function attachedJobs(): Job[] {
  return [...attached.values()];
}
