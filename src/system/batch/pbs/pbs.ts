// OpenPBS, PBS Professional and Torque. manager.ts submits their jobs; the rest is for a run inside a job.
import { hostname } from "node:os";
import { askProgram } from "../../ask.ts";
import { parseCpuList } from "../../host/topology.ts";
import { type Environment, readSystemFile, tightest, wholeNumber } from "../../system.ts";
import { type BatchSystem, clockSeconds, type Grant, type TimeLimit } from "../batch-system.ts";
import { pbsManager } from "./manager.ts";
import { megabytesOf, parseBlocks, type PbsBlock } from "./replies.ts";

interface OwnJob {
  /** Empty if there is a problem. */
  readonly attributes: PbsBlock;
  readonly problem?: string;
  /** The lines of the node file: a host's name for each CPU under Torque, and for each MPI process under OpenPBS. */
  readonly nodes: string[];
  /** By short host name. */
  readonly grants: Map<string, Grant>;
}

const ownJobs = new WeakMap<Environment, OwnJob>();

/** PBS may spell a host with its domain, and a part of one (a vnode) as `host[0]`. */
function shortName(host: string): string {
  return host.split(/[.[]/, 1)[0]!.toLowerCase();
}

function readNodeFile(env: Environment): string[] {
  const text = env.PBS_NODEFILE ? readSystemFile(env.PBS_NODEFILE) : undefined;
  return text ? text.split(/\s+/) : [];
}

/** OpenPBS lists `(a[0]:ncpus=2:mem=1gb+a[1]:ncpus=2)+(b:ncpus=4)` in exec_vnode. */
function vnodeParts(list: string): [string, Grant][] {
  return list.replace(/[()]/g, "").split("+").map((part) => {
    const amount = (name: string): string | undefined => new RegExp(`:${name}=(\\w+)`).exec(part)?.[1];
    const [cpus, memory, gpus] = [
      wholeNumber(amount("ncpus")),
      megabytesOf(amount("mem")),
      wholeNumber(amount("ngpus")),
    ];
    return [part.split(":")[0]!, { cpus, memory, gpus }];
  });
}

/** Torque lists `a/0-3,6+b/0` in exec_host, and OpenPBS `a/0*4`. */
function hostParts(list: string): [string, Grant][] {
  return list.split("+").map((part) => {
    const [host = "", cpus, count] = part.split(/[/*]/);
    return [host, { cpus: wholeNumber(count) ?? parseCpuList(cpus).length }];
  });
}

function grantsByHost(job: PbsBlock): Map<string, Grant> {
  const [vnodes, hosts] = [job.get("exec_vnode"), job.get("exec_host")];
  const parts = vnodes ? vnodeParts(vnodes) : hosts ? hostParts(hosts) : [];
  return new Map([...Map.groupBy(parts, ([host]) => shortName(host))].map(([host, own]) => {
    const total = (key: keyof Grant): number | undefined =>
      own.reduce((sum, [, grant]) => sum + (grant[key] ?? 0), 0) || undefined;
    return [host, { cpus: total("cpus"), memory: total("memory"), gpus: total("gpus") }];
  }));
}

/** One call of qstat serves the time limit and all the hosts. */
function ownJob(env: Environment): OwnJob {
  if (!ownJobs.has(env)) {
    const { output, problem } = askProgram("qstat", ["-f", env.PBS_JOBID!], env);
    const attributes = (problem ? undefined : parseBlocks(output)[0]) ?? new Map();
    ownJobs.set(env, { attributes, problem, nodes: readNodeFile(env), grants: grantsByHost(attributes) });
  }
  return ownJobs.get(env)!;
}

function timeLimit(env: Environment, now: number): TimeLimit {
  const { attributes, problem } = ownJob(env);
  const limit = clockSeconds(attributes.get("resource_list.walltime") ?? env.PBS_WALLTIME);
  if (limit === undefined) return { problem };
  // The time used can be minutes out of date, so the start is the better guide. Torque calls it start_time.
  const start = Date.parse(attributes.get("stime") ?? attributes.get("start_time") ?? "") / 1000;
  const used = clockSeconds(attributes.get("resources_used.walltime")) ?? 0;
  return { endTime: tightest(start + limit, now - used + limit) };
}

function hasWholeHosts(job: PbsBlock): boolean {
  return /\bexcl/.test(job.get("resource_list.place") ?? "") || /^true$/i.test(job.get("node_exclusive") ?? "") ||
    /singlejob/i.test(`${job.get("resource_list.naccesspolicy")} ${job.get("x")}`);
}

/** For a host that qstat does not list by name. The job's variables describe only its first host. */
function estimatedCpus(host: string, { attributes, nodes }: OwnJob, env: Environment): number | undefined {
  const lines = nodes.filter((node) => shortName(node) === host).length;
  if (lines === 0 && host !== shortName(hostname())) return undefined;
  const total = new Set(nodes).size <= 1 ? attributes.get("resource_list.ncpus") : undefined;
  return Math.max(lines, ...[total, env.NCPUS, env.PBS_NUM_PPN].map((text) => wholeNumber(text) ?? 0)) || undefined;
}

function grantOfHost(name: string, env: Environment): Grant {
  const job = ownJob(env), { attributes, grants } = job, host = shortName(name);
  // Such a job may have asked for one CPU of each host, and still owns them all.
  if (hasWholeHosts(attributes)) return {};
  const listed = grants.get(host), cpus = listed?.cpus ?? estimatedCpus(host, job, env);
  if (cpus === undefined) return {};
  // Torque states memory for each CPU (pmem) or for the whole job (mem).
  const hosts = Math.max(1, grants.size || new Set(job.nodes).size);
  const memory = listed?.memory ?? tightest(
    megabytesOf(attributes.get("resource_list.pmem")) * cpus,
    Math.floor(megabytesOf(attributes.get("resource_list.mem")) / hosts),
  );
  return { cpus, memory, gpus: listed?.gpus };
}

export const pbs: BatchSystem = {
  name: "pbs",
  isInstalled: "command -v pbsnodes && qstat --version",
  clusterVariables: ["PBS_CONF_FILE", "PBS_SERVER", "PBS_DEFAULT"],
  settings: ["pbs_path", "qsub_args"],
  manager: pbsManager,
  jobVariables: "PBS_(JOB|NODE|O_|NUM_).*|PBS_WALLTIME",
  isInJob: (env) => Boolean(env.PBS_JOBID),
  jobId: (env) => env.PBS_JOBID,
  timeLimit,
  hostCount: (env) => new Set(readNodeFile(env)).size,
  grantOfHost,
  launchOnEachHost: "mpiexec",
};
