// What the store knows of a job. It is kept as JSON, so a change here is a change of format.
import type { JobDescription, PlanKind } from "../../languages/jdl/job.ts";
import type { BatchRequest, Queue } from "../../system/batch/manager.ts";
import { isRemote, type Resource, resourceKey } from "../resource.ts";

export const STORE_VERSION = 1;

export type JobState =
  | "Submitted"
  | "Waiting"
  | "Ready"
  | "Scheduled"
  | "Running"
  | "Done (Success)"
  | "Done (Exit Code !=0)"
  | "Done (Failed)"
  | "Aborted"
  | "Cancelled"
  | "Cleared";

export interface Transition {
  readonly state: JobState;
  /** Unix seconds, as are all times here. */
  readonly time: number;
  readonly reason?: string;
}

/** A job that is an allocation for `drover run`. */
export interface WorkflowJob {
  /** What follows `drover run`. */
  readonly arguments: readonly string[];
  readonly untilDone: boolean;
  readonly mpiType?: string;
  /** Where the user wants the run's summary. */
  readonly summary?: string;
  /** For an allocation of a fleet: it does nothing if the run has ended since this time. */
  readonly skipsIfEndedAfter?: number;
}

/** A JDL job with nodes. */
export interface Composite {
  readonly kind: PlanKind;
  /** The options of `submit` that win over each node's description. */
  readonly overrides: { nodes?: number; cpus?: number; time?: number; gpusPerNode?: number; partition?: string };
}

/** A copy that the library makes into or out of a working folder. */
export interface Transfer {
  /** A file, a folder or a glob. */
  readonly from: string;
  /** Default: the same base name. It names a folder if it ends in `/`, or if `from` is a glob. */
  readonly to?: string;
  readonly optional?: boolean;
  /** Delete the source. On this machine that needs the session's local_remove. */
  readonly move?: boolean;
  /** Turn CRLF into LF. */
  readonly text?: boolean;
  /** The other end is on the site too, so nothing crosses the network. */
  readonly remote?: boolean;
}

/** What was asked for. It never changes. */
export interface JobSpec {
  readonly description: JobDescription;
  /** The absolute path of the JDL file or workflow that was submitted. */
  readonly file?: string;
  /** As they were at submission, so that an edit of the resources file cannot strand the job. */
  readonly resources: readonly Resource[];
  /** A site's name or GlueCEUniqueID, in place of matchmaking. */
  readonly site?: string;
  /** Choose a scheduler's default queue when it fits, as sbatch would, whatever the load. */
  readonly preferDefaultQueue?: boolean;
  /** What JDL has no words for. */
  readonly batch?: Pick<BatchRequest, "account" | "memory" | "schedulerOptions" | "cpusPerHost" | "isElastic">;
  /** Shell lines that run before the program. */
  readonly setup?: readonly string[];
  readonly workflow?: WorkflowJob;
  /** Makes a workflow's job a fleet, which keeps up to this many allocations in one elastic run. */
  readonly maxJobs?: number;
  /** Of `description`, only the name and the labels then count. */
  readonly composite?: Composite;
  /** A folder on the site to work in, in place of a new one. */
  readonly workFolder?: string;
  /** Another job's working folder, which becomes this job's. */
  readonly takeOver?: string;
  /** Shell text run on the site, in the working folder, once the inputs are there. */
  readonly siteStaging?: string;
  readonly stageOnly?: boolean;
  /** `output` also delivers the streams, as the files stdout and stderr. */
  readonly deliversStreams?: boolean;
  /** Keep the job's folder on the site after a success too. */
  readonly keepFolder?: boolean;
  /** The composite job, fleet or workflow that this is a node of. The list of jobs leaves nodes out. */
  readonly parent?: string;
  /** Its name among the nodes of a composite job. */
  readonly node?: string;
  readonly note?: string;
  /** The outputs of a job from the library, which stay on the site until they are fetched. */
  readonly transfers?: readonly Transfer[];
}

export interface JobAttempt {
  readonly site: string;
  /** GlueCEUniqueID. */
  readonly candidate: string;
  readonly queue: Queue;
  readonly placedAt: number;
  /** Absolute paths on the site. */
  readonly home: string;
  readonly folder: string;
  readonly workFolder: string;
  /** Set once the inputs are on the site. From then on the scheduler may have the job, even with no `batchId`. */
  staged?: boolean;
  batchId?: string;
  host?: string;
  /** Whether all that the job declares was fetched, so that its folder on the site may go. */
  complete?: boolean;
}

export interface Diagnostic {
  readonly stage: "submission" | "matchmaking" | "staging" | "execution" | "output";
  readonly text: string;
}

export interface JobRecord {
  readonly version: number;
  readonly id: string;
  /** Keeps apart, on a shared site, the jobs of one id from different stores. */
  readonly token: string;
  readonly spec: JobSpec;
  state: JobState;
  reason?: string;
  exitCode?: number;
  readonly history: Transition[];
  readonly attempts: JobAttempt[];
  readonly diagnostics: Diagnostic[];
  /** The retries used so far. */
  readonly retries: { deep: number; shallow: number };
  /** With NodesCollocation: the GlueCEUniqueID that all nodes go to. */
  commonSite?: string;
  /** The error that stalls the job, such as a site out of reach. The job itself may be running well. */
  trouble?: string;
  troubleSince?: number;
  /** Nothing is tried before this time. */
  notBefore?: number;
}

export function now(): number {
  return Date.now() / 1000;
}

/** "Done (Failed)" is never stored as the present state: a retry or the abort follows in the same write. */
export function isFinished({ state }: JobRecord): boolean {
  return !["Submitted", "Waiting", "Ready", "Scheduled", "Running"].includes(state);
}

export function isFleet({ maxJobs }: JobSpec): boolean {
  return maxJobs !== undefined;
}

/** Before its folder is ready on the site, a fleet is like any other job. */
export function isStagedFleet({ spec, attempts }: JobRecord): boolean {
  return isFleet(spec) && attempts.at(-1)?.staged === true;
}

export function isHandedOver({ state, spec }: JobRecord): boolean {
  return !spec.composite && !isFleet(spec) && (state === "Scheduled" || state === "Running");
}

/** How the job ended, which Cleared does not hide. */
export function outcomeOf(job: JobRecord): JobState | undefined {
  return isFinished(job) ? job.history.findLast(({ state }) => state !== "Cleared")!.state : undefined;
}

export function hasSucceeded(job: JobRecord): boolean {
  return outcomeOf(job) === "Done (Success)";
}

/** A time from a site's clock is moved into order. */
export function moveTo(job: JobRecord, state: JobState, reason?: string, time: number = now()): void {
  job.history.push({ state, time: Math.max(Math.min(time, now()), job.history.at(-1)?.time ?? 0), reason });
  job.state = state;
  job.reason = reason;
}

export function resourceOf({ spec, attempts }: JobRecord): Resource {
  return spec.resources.find(({ name }) => name === attempts.at(-1)!.site)!;
}

export function groupBySite(jobs: readonly JobRecord[]): JobRecord[][] {
  return [...Map.groupBy(jobs, (job) => resourceKey(resourceOf(job))).values()];
}

/** A workflow on this machine leaves its files, which may be large, where the user started it. */
export function folderInPlace(job: JobRecord): string | undefined {
  const attempt = job.attempts.at(-1);
  return attempt && job.spec.workflow && !isRemote(resourceOf(job)) ? attempt.workFolder : undefined;
}

export function requestOf(id: string, { description, batch, workflow }: JobSpec): BatchRequest {
  const { cpus, ...rest } = description.resources;
  const name = description.labels.jobName ?? (workflow ? description.name : id);
  if (!workflow) return { ...rest, ...batch, name, cpus };
  // A run has one rank on each host, which uses all the CPUs that it gets there.
  return { ...rest, ...batch, name, cpusPerRank: rest.wholeHosts ? undefined : Math.ceil(cpus / rest.hosts!) };
}

/** Whether the site needs its own copy of drover. */
export function needsDrover({ workflow, description }: JobSpec): boolean {
  return workflow !== undefined || description.checkpoint !== undefined;
}
