// A manager submits, lists and cancels the jobs of one kind of scheduler. It only writes shell text and parses the
// replies, so the same code serves this machine and one reached over SSH.
import { Refusal } from "../../base/errors.ts";
import { shellQuote } from "../../base/shell.ts";

/** The settings of a `<job_manager>` in resources.xml, in camel case. Times are in seconds. */
export interface ManagerSettings {
  /** The name of a batch system, or `bsh` for a shell. */
  type: string;
  /** 0 is unlimited. When absent, a shell site runs as many jobs as it has CPUs for. */
  jobsLimit?: number;
  /** How many tasks of one run may be jobs at a time, waiting ones included. 0 is unlimited. */
  openJobsLimit?: number;
  waitDelay?: number;
  waitTimeout?: number;
  saveJobInfo?: boolean;
  mpiEnabled?: boolean;
  jobNamePrefix?: string;
  pbsPath?: string;
  slurmPath?: string;
  /** The rest is shell text. */
  preSubmCmd?: string;
  initJobCmd?: string;
  endJobCmd?: string;
  qsubArgs?: string;
  mpiRunCmd?: string;
  mpiArgs?: string;
  sbatchArgs?: string;
  slurmCmdSerial?: string;
  slurmCmdMpi?: string;
}

/** What a job asks of a scheduler. */
export interface BatchRequest {
  readonly name: string;
  /** In all. When absent, whatever the hosts have. */
  readonly cpus?: number;
  readonly hosts?: number;
  /** Fill each host with this many; the last may get fewer. */
  readonly cpusPerHost?: number;
  readonly leastCpusPerHost?: number;
  /** In place of `cpus`: one rank on each host, with this many CPUs. */
  readonly cpusPerRank?: number;
  readonly wholeHosts: boolean;
  readonly gpusPerHost: number;
  readonly seconds?: number;
  /** Megabytes per host. */
  readonly memory?: number;
  readonly account?: string;
  /** Its processes need no MPI and outlive each other, so a lost host must not end the job. */
  readonly isElastic?: boolean;
  /** Further options in the scheduler's own words. */
  readonly schedulerOptions?: readonly string[];
}

/** A partition or queue. A shell site has one. */
export interface Queue {
  name: string;
  isDefault: boolean;
  /** Takes only the jobs that name it. */
  isHidden?: boolean;
  status: "Production" | "Draining" | "Closed";
  totalCpus: number;
  freeCpus: number;
  hosts: number;
  /** The least over the hosts, as is memory, in megabytes. */
  cpusPerHost: number;
  memory: number;
  /** The most over the hosts. */
  gpusPerHost: number;
  runningJobs: number;
  waitingJobs: number;
  maxRunningJobs?: number;
  wallMinutes?: number;
  cpuMinutes?: number;
  features: string[];
  /** The scheduler's own host, if it names one. */
  server?: string;
  /** Tells OpenPBS from Torque. */
  dialect?: string;
}

/** The queue of one host that has no scheduler, and nothing running. */
export function queueOfHost(cpus: number, memory: number, gpusPerHost: number): Queue {
  const size = { hosts: 1, totalCpus: cpus, freeCpus: cpus, cpusPerHost: cpus, memory, gpusPerHost };
  return { name: "", isDefault: true, status: "Production", ...size, runningJobs: 0, waitingJobs: 0, features: [] };
}

/** A job as its scheduler knows it. */
export interface Handle {
  readonly id: string;
  /** The attempt's folder on the site. */
  readonly folder: string;
  readonly dialect?: string;
}

/** A job that the scheduler does not list has no entry. */
export interface Listing {
  readonly ended: boolean;
  /** Why it waits or, if it ended abnormally, why that was. */
  readonly reason?: string;
}

/** An MPI program has a rank on each CPU, and `drover run` one unbound rank on each host. */
export type Ranks = "per-cpu" | "per-host";

export interface LaunchLine {
  /** Lines that must run first. */
  readonly prepare: string;
  /** Shell text to put before the program, which is named by `$drover_program`. */
  readonly command: string;
}

export interface SubmitDiagnosis {
  /** The queue is full or the scheduler is away, so the job should be submitted again later. */
  readonly isTemporary: boolean;
  /** What the user can do about it. */
  readonly hint?: string;
}

export interface Manager {
  /** What matchmaking sees as GlueCEInfoLRMSType: the batch system's name, or "fork" for a shell. */
  readonly kind: string;
  /** Prints `@@` sections for `parseQueues`, and fails if the scheduler does not answer. */
  readonly describe: string;
  parseQueues(found: Map<string, string>): Queue[];
  /** The comment lines that head a batch script. */
  directives(request: BatchRequest, queue: Queue): string[];
  /** Run in the attempt's folder, it hands over job.sh and prints the job's id last. Messages go to batch.log. */
  submit(request: BatchRequest, queue: Queue): string;
  /** Judges what a failed `submit` printed. */
  diagnose(complaint: string): SubmitDiagnosis;
  /** Asks about all the jobs in one call, and fails if the scheduler does not answer. */
  query(handles: readonly Handle[]): string;
  parseListings(text: string, handles: readonly Handle[]): Map<string, Listing>;
  /** Ends all the jobs in one call. */
  cancel(handles: readonly Handle[]): string;
  /** Inside a job: shell text for its id, and lines that print a host name for each CPU. */
  readonly ownId: string;
  listHosts(request: BatchRequest): string;
  /** Inside a job: starts the ranks. */
  launch(request: BatchRequest, ranks: Ranks, mpiType?: string): LaunchLine;
}

export function toolIn(folder: string | undefined, name: string): string {
  return folder ? shellQuote(`${folder.replace(/\/$/, "")}/${name}`).replace(/^'~\//, "~/'") : name;
}

/** Printed by `submitOnce` when it cannot learn the fate of an earlier try. Waiting cures that. */
export const FATE_UNKNOWN = "cannot tell yet whether the scheduler got the job";

/**
 * Shell text that submits a job unless an earlier try did. A scheduler may queue a job and then fail to answer.
 *
 * `lostAnswer` matches the complaints after which that is possible; it must also be a valid pattern for `grep -E`.
 * `find` prints the id of the job that was submitted from the current folder, if there is one, and fails if the
 * scheduler does not answer. The file `maybe-queued` exists from before a try until the try is known to have failed.
 */
export function submitOnce(submit: string, find: string, lostAnswer: RegExp): string {
  return `exit_if_queued() {
  queued=$(${find}) || { echo ${shellQuote(FATE_UNKNOWN)} >&2; exit 1; }
  [ -z "$queued" ] || { echo "$queued"; exit 0; }
}
[ ! -e maybe-queued ] || exit_if_queued
touch maybe-queued || exit
( ${submit}
) 2>submit.err && exit
cat submit.err >&2
if grep -Eqi ${shellQuote(lostAnswer.source)} submit.err; then exit_if_queued; else rm maybe-queued; fi
exit 1`;
}

/** Schedulers are strict about names, and some pass them to a shell. */
export function batchName(prefix: string | undefined, name: string): string {
  return `${prefix ?? ""}${name}`.replace(/[^\w.-]/g, "_").replace(/^(?![a-z])/i, "j").slice(0, 64);
}

/** A word of a directive, which the scheduler reads and no shell does. */
export function directiveWord(word: string): string {
  if (/[\p{Cc}"\\]/u.test(word)) {
    throw new Refusal(`the scheduler option ${JSON.stringify(word)} holds a quote, backslash or line break`);
  }
  return /[\s#']/.test(word) ? word.replace(/^(--[\w-]+=)?(.*)$/, '$1"$2"') : word;
}

export function clockTime(seconds: number): string {
  const whole = Math.ceil(seconds), padded = (part: number): string => String(Math.floor(part)).padStart(2, "0");
  return `${padded(whole / 3600)}:${padded(whole % 3600 / 60)}:${padded(whole % 60)}`;
}

/** The number of hosts that a request fixes, if it does. */
export function hostCount({ cpus, hosts, cpusPerHost, leastCpusPerHost }: BatchRequest): number | undefined {
  if (hosts || !cpus) return hosts;
  if (cpusPerHost) return Math.ceil(cpus / cpusPerHost);
  return leastCpusPerHost ? Math.max(1, Math.floor(cpus / leastCpusPerHost)) : undefined;
}

export function thisHostTimes(count: number): string {
  return `awk -v host="$(uname -n)" 'BEGIN { for (i = 0; i < ${count}; i++) print host }'`;
}

/**
 * Sets `drover_mpi` to openmpi or mpich. A launcher of the wrong family starts N worlds of one rank and reports no
 * error. The program's libraries tell; for a script or drover itself, the mpiexec that is on PATH does.
 */
export function findMpiFamily(ranks: Ranks): string {
  const [libraries, pattern] = ranks === "per-cpu"
    ? ['ldd "$drover_program" 2>/dev/null | grep libmpi || ', "*libmpi.so.[24]0* | "]
    : ["", ""];
  return `case $(${libraries}mpiexec --version 2>&1) in
  ${pattern}*"Open MPI"* | *OpenRTE*) drover_mpi=openmpi ;;
  *) drover_mpi=mpich ;;
esac`;
}

/** The launcher where no scheduler brings its own. Debian installs each family's under a suffix. */
export function mpiexecLaunch(runCommand: string | undefined, args: string, ranks: Ranks = "per-cpu"): LaunchLine {
  if (runCommand) return { prepare: "", command: `${runCommand} ${args}` };
  return {
    prepare: `${findMpiFamily(ranks)}
drover_mpiexec=$(command -v mpiexec)
if [ -L "$drover_mpiexec" ] && [ -x "$drover_mpiexec.$drover_mpi" ]; then drover_mpiexec=$drover_mpiexec.$drover_mpi; fi
export drover_mpiexec="\${drover_mpiexec:-mpiexec}"`,
    command: `"$drover_mpiexec" ${args}`,
  };
}
