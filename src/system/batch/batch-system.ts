// All that drover must know of a batch system. Each has a folder beside this file, and is listed in systems.ts.
import type { Launcher, MpiFamily } from "../mpi/families.ts";
import type { Environment } from "../system.ts";
import type { Manager, ManagerSettings } from "./manager.ts";

/** What a job may use on one host. An absent figure is no limit. */
export interface Grant {
  readonly cpus?: number;
  /** In megabytes. */
  readonly memory?: number;
  readonly gpus?: number;
  /** More than `cpus` if the launcher gave the ranks only a part of the job. */
  readonly cpusOfJob?: number;
}

export interface TimeLimit {
  /** In seconds since the epoch. Absent if the job has no limit, or if there is a problem. */
  readonly endTime?: number;
  /** Why the limit could not be learnt. */
  readonly problem?: string;
}

/** A launcher that comes with the batch system, such as srun. */
export interface BatchLauncher {
  /** Undefined unless it started this process. */
  detect(env: Environment): Launcher | undefined;
  /** Patterns for the variables that describe one launch, which tasks must not inherit. */
  readonly variables: readonly string[];
  /** The line that starts a task which is an MPI program. `own` is what started drover. */
  taskLine(family: MpiFamily | undefined, own: Launcher | undefined, env: Environment): string;
}

export interface BatchSystem {
  /** The `type` of its `<job_manager>` in resources.xml, and the name of the site that is found without a file. */
  readonly name: string;

  // For submitting jobs.
  /** A shell command that succeeds where the system is set up. It must not wait for a server. */
  readonly isInstalled: string;
  /** The variables that choose which cluster its tools talk to. */
  readonly clusterVariables: readonly string[];
  /** Its own settings in resources.xml. `manager` gets them as text, with their names in camel case. */
  readonly settings: readonly string[];
  manager(settings: ManagerSettings): Manager;

  // For a run inside one of its jobs.
  /** A pattern for the variables that describe a job. A job that is submitted from inside it must not inherit them. */
  readonly jobVariables: string;
  isInJob(env: Environment): boolean;
  jobId(env: Environment): string | undefined;
  timeLimit(env: Environment, now: number): TimeLimit;
  hostCount(env: Environment): number;
  /** Called on every rank, so it must not ask a server. */
  grantOfRank?(env: Environment): Grant;
  /** Called for each host, but only on rank 0, so it may ask a server. */
  grantOfHost?(host: string, env: Environment): Grant;
  /** The command that warnings suggest for starting one rank on each host. */
  readonly launchOnEachHost: string;
  readonly launcher?: BatchLauncher;
}

/** Batch systems print a duration as `[[[D-]H:]M:]S`, or as a word such as UNLIMITED. */
export function clockSeconds(text = ""): number | undefined {
  const match = /^(?:(\d+)-)?(\d+(?::\d+){0,2})$/.exec(text);
  if (!match) return undefined;
  return Number(match[1] ?? 0) * 86400 + match[2]!.split(":").reduce((sum, part) => sum * 60 + Number(part), 0);
}

export function clockMinutes(text: string | undefined): number | undefined {
  const seconds = clockSeconds(text);
  return seconds === undefined ? undefined : Math.floor(seconds / 60);
}
