// The library's job API. Its jobs are in the same store as those of `drover submit`, and every command works on them.
import { writeFileSync } from "node:fs";
import { DroverError, Refusal, trying } from "../../base/errors.ts";
import { printError } from "../../base/print.ts";
import { shellQuote } from "../../base/shell.ts";
import { loadJdl, planCommand } from "../../languages/jdl/load.ts";
import { findResource, loadResources } from "../catalog.ts";
import { type Resource, supportsMpi } from "../resource.ts";
import { homeOf, openSite, type Site } from "../site.ts";
import { refreshJobs, startJobs, waitForJobs } from "./control.ts";
import { createJob } from "./create.ts";
import { newJobId } from "./ids.ts";
import { attachedJobs, attachJob, type FetchOptions, type Job, type JobWaitOptions, stopAll } from "./job-handle.ts";
import { type JobRecord, type JobSpec, outcomeOf, type Transfer } from "./record.ts";
import { matchNodes } from "./candidates.ts";
import {
  asTransfers,
  finishMoves,
  gatherInputs,
  getFiles,
  putFiles,
  remoteInputScript,
  withinFolder,
} from "./transfers.ts";
import { type JobStatus, statusOf } from "./status.ts";
import { findJob, findJobOrNode, readJob, readJobs, storedIds } from "./store.ts";
import { planJdlJob } from "./submit.ts";
import type { SubmitOptions } from "./submit-options.ts";

export type { FetchOptions, Job, JobStatus, JobWaitOptions, Transfer };
export type { JobState } from "./record.ts";

/** A site defined in code, with the settings of resources.xml in camel case and times in seconds. */
export type ResourceDescription = Omit<Resource, "active"> & { active?: boolean };

export interface JobOptions {
  /** A string goes to /bin/sh, and a list is run word for word. Without one, the job only stages its inputs. */
  readonly command?: string | readonly string[];
  readonly inputs?: readonly (string | Transfer)[];
  /** What `fetch` copies. STDOUT and STDERR name the streams. */
  readonly outputs?: readonly (string | Transfer)[];
  readonly env?: Readonly<Record<string, string>>;
  readonly cpus?: number;
  readonly cpusPerHost?: number;
  readonly gpusPerHost?: number;
  /** Megabytes per host. */
  readonly memory?: number;
  /** The time limit in seconds. */
  readonly time?: number;
  /** Start the command on every CPU through the site's MPI launcher. */
  readonly mpi?: boolean;
  readonly partition?: string;
  readonly account?: string;
  readonly note?: string;
  /** An ended job on the same site, whose working folder this one takes over. */
  readonly forerunner?: Job;
  /** The whole id, or what comes before a unique ending (default: `job-`). */
  readonly id?: string;
  readonly idPrefix?: string;
}

/** A `prefix` narrows an operation to the jobs whose ids begin with it. */
export interface JobResource {
  readonly name: string;
  /** Resolves once the job is handed over, or is waiting for a place. */
  submit(options: JobOptions): Promise<Job>;
  /** A job on this site, from any process. Undefined if there is none. */
  restore(id: string): Promise<Job | undefined>;
  restoreAll(prefix?: string): Promise<Job[]>;
  /** The jobs here that this process submitted or restored, and has not detached. The rest work on these. */
  list(prefix?: string): Job[];
  /** These two reject, after dealing with all the jobs, if one has not succeeded. */
  waitAll(prefix?: string, options?: JobWaitOptions): Promise<JobStatus[]>;
  fetchAll(prefix?: string, options?: FetchOptions): Promise<JobStatus[]>;
  stopAll(prefix?: string): Promise<void>;
  clearAll(prefix?: string): Promise<void>;
  detachAll(prefix?: string): void;
  /** Shell text, or copies, in the home folder on the site and outside any job. */
  run(command: string): Promise<{ exitCode: number; stdout: string; stderr: string }>;
  put(...files: (string | Transfer)[]): Promise<void>;
  get(...files: (string | Transfer)[]): Promise<void>;
}

function folderToTakeOver({ id }: Job, { name }: Resource): string {
  const job = readJob(id), attempt = job.attempts.at(-1);
  if (!outcomeOf(job)) throw new Refusal(`the forerunner ${id} has not ended; wait for it first`);
  if (attempt?.site !== name || !statusOf(job).workFolder) {
    throw new Refusal(`the forerunner ${id} has no folder on ${name}`);
  }
  return attempt.workFolder;
}

function specOf(resource: Resource, options: JobOptions): JobSpec {
  const { command = "true", env = {}, cpusPerHost, memory, account, forerunner } = options;
  if (options.mpi && !supportsMpi(resource)) throw new Refusal(`${resource.name} takes no MPI jobs: see mpi_enabled`);
  const description = planCommand(typeof command === "string" ? ["/bin/sh", "-c", command] : command, {
    CpuNumber: options.cpus ?? 1,
    GPUNumber: options.gpusPerHost,
    CPUTime: options.time && Math.ceil(options.time),
    QueueName: options.partition,
    JobType: options.mpi ? "MPICH" : undefined,
    Environment: Object.entries(env).map(([name, value]) => `${name}='${value}'`),
  }).node(0);
  const transfers = asTransfers(options.outputs);
  transfers.forEach(({ from }) => withinFolder(from));
  return {
    // A second try would find the forerunner's folder and any moved files gone.
    description: { ...description, shallowRetryCount: 0 },
    resources: [resource],
    site: resource.name,
    batch: { cpusPerHost, memory, account },
    takeOver: forerunner && folderToTakeOver(forerunner, resource),
    stageOnly: options.command === undefined,
    keepFolder: true,
    note: options.note,
    transfers,
  };
}

async function submit(site: Site, options: JobOptions): Promise<Job> {
  const id = options.id ?? newJobId(options.idPrefix), inputs = asTransfers(options.inputs);
  if (findJob(id)) throw new Refusal(`there is a job '${id}' already; restore it, or clear it first`);
  const home = inputs.some(({ remote }) => remote) ? await homeOf(site) : "";
  const spec = { ...specOf(site.resource, options), siteStaging: remoteInputScript(inputs, { site, home }) };
  let moved: string[] = [];
  await createJob(spec, { id, prepareInputs: async (folder) => void (moved = await gatherInputs(inputs, folder)) });
  const [job] = await startJobs([id]);
  if (job!.attempts.at(-1)?.staged) finishMoves(site, moved);
  return attachJob(id);
}

function requireSuccess(statuses: JobStatus[]): JobStatus[] {
  const others = statuses.filter(({ outcome }) => outcome !== "Done (Success)");
  if (others.length === 0) return statuses;
  throw new DroverError(others.map(({ id, outcome, state }) => `${id} is ${outcome ?? state}`).join("; "));
}

async function fetchAll(jobs: readonly Job[], options: FetchOptions = {}): Promise<JobStatus[]> {
  const statuses: JobStatus[] = [], errors: unknown[] = [];
  for (const job of jobs) {
    await job.fetch(options).then((status) => statuses.push(status), (error) => errors.push(error));
  }
  if (errors.length > 0) throw errors[0];
  return options.partial ? statuses : requireSuccess(statuses);
}

/** A site by its name in the resources file, where `local` is always known, or one described here. */
export async function openResource(
  which: string | ResourceDescription = "local",
  options: { resources?: string } = {},
): Promise<JobResource> {
  const resource = typeof which === "string"
    ? findResource(await loadResources(options.resources), which)
    : { active: true, ...which };
  const site = openSite(resource), { name } = resource;
  const isHere = (job: JobRecord | undefined): boolean => (job?.attempts.at(-1)?.site ?? job?.spec.site) === name;
  const list = (prefix = ""): Job[] => attachedJobs().filter(({ id }) => id.startsWith(prefix) && isHere(findJob(id)));
  const idsOf = (prefix?: string): string[] => list(prefix).map(({ id }) => id);
  const attachAll = async (jobs: JobRecord[]): Promise<Job[]> =>
    (await refreshJobs(jobs.filter(isHere).map(({ id }) => id))).map(({ id }) => attachJob(id));
  const atHome = async (): Promise<{ site: Site; home: string; folder: string }> => {
    const home = await homeOf(site);
    return { site, home, folder: home };
  };
  return {
    name,
    submit: (options) => submit(site, options),
    restore: async (id) => (await attachAll(readJobs([id])))[0],
    restoreAll: (prefix = "") => attachAll(readJobs(storedIds().filter((id) => id.startsWith(prefix)))),
    list,
    waitAll: async (prefix, options) => requireSuccess((await waitForJobs(idsOf(prefix), options)).map(statusOf)),
    fetchAll: (prefix, options) => fetchAll(list(prefix), options),
    stopAll: (prefix) => stopAll(idsOf(prefix)),
    async clearAll(prefix) {
      await stopAll(idsOf(prefix));
      for (const job of list(prefix)) await job.clear();
    },
    detachAll: (prefix) => list(prefix).forEach((job) => job.detach()),
    async run(command) {
      const { homeDir } = resource.session;
      const { code, stdout, stderr } = await site.session.run(
        `cd ${homeDir ? shellQuote(homeDir) : ""} && eval ${shellQuote(command)}`,
      );
      return { exitCode: code, stdout, stderr };
    },
    put: async (...files) => await putFiles(asTransfers(files), await atHome()),
    get: async (...files) => await getFiles(asTransfers(files), await atHome(), "."),
  };
}

/** As `drover submit FILE.jdl`. Warnings go to stderr. */
export async function submitJdl(
  file: string,
  options: Pick<SubmitOptions, "site" | "resources" | "ignoreRequirements" | "chkpt" | "collection"> = {},
): Promise<Job> {
  const planned = await planJdlJob(file, options);
  for (const line of planned.warnings) printError(`${line}\n`);
  const { id } = await createJob(planned.spec, planned);
  await startJobs([id]);
  return attachJob(id);
}

/** As `drover list-match`: the sites that could run a JDL job, best first, and node by node if it has nodes. */
export async function listMatch(
  file: string,
  options: Pick<SubmitOptions, "resources" | "ignoreRequirements"> = {},
): Promise<{ site: string; id: string; rank: number | null; node?: string }[]> {
  const plan = loadJdl(file, { requireFiles: false, ignoreRequirements: options.ignoreRequirements }), found = [];
  for await (const { name, match } of matchNodes(plan, await loadResources(options.resources))) {
    for (const { candidate, rank } of match.matches) {
      found.push({ site: candidate.name, id: candidate.id, rank, ...plan.kind !== "job" && { node: name } });
    }
  }
  return found;
}

/** Any job in the store, whatever its site. Undefined if there is none. */
export async function restoreJob(id: string): Promise<Job | undefined> {
  return findJobOrNode(id) && attachJob((await refreshJobs([id]))[0]!.id);
}

/** Writes sites as a resources.xml. */
export async function saveResources(file: string, resources: readonly ResourceDescription[]): Promise<void> {
  const { formatResources } = await import("../resources-file.ts");
  const text = formatResources(resources.map((resource) => ({ active: true, ...resource })));
  trying(`write ${file}`, () => writeFileSync(file, text));
}
