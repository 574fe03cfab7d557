// What a job was granted on a host: each rank reports what it sees, and the reports of one host are combined.
import { hostname, totalmem } from "node:os";
import process from "node:process";
import { getAffinity } from "../../../ffi/affinity.ts";
import { descriptorLimit } from "../../../ffi/process.ts";
import { cgroupCpus, cgroupMemory } from "./cgroup.ts";
import { combineGpus, type GpuFacts, type HostGpus, probeGpus } from "./gpus.ts";
import { undoPinning } from "./pinning.ts";
import { type Environment, range, readSystemFile, tightest, wholeNumber } from "../system.ts";
import { type CpuLayout, layOut, parseCpuList, readTopology, type Topology } from "./topology.ts";

export { gpuEnvironment, parseHostGpus } from "./gpus.ts";
export { unusedGrants } from "./unused-grants.ts";

export interface RankFacts {
  hostname: string;
  /** The CPUs that the rank may run on. */
  cpuIds: number[];
  /** How many CPUs the host's ranks may keep busy, if a quota or Slurm says. */
  cpuLimit: number | undefined;
  /** How many CPUs the whole job has on this host, if Slurm says. */
  grantedCpus: number | undefined;
  /** In megabytes. */
  memory: number;
  topology: Topology;
  gpus: GpuFacts;
  openFileLimit?: number;
}

export interface HostOverrides {
  cpus?: number;
  memory?: number;
  gpus?: string;
}

export interface HostCapacity extends CpuLayout, HostGpus {
  name: string;
  cpus: number;
  /** In megabytes. */
  memory: number;
  /** What the job has here according to Slurm, unless the user chose a figure. */
  grantedCpus?: number;
  grantedGpus?: number;
  /** Set if the limit on open files left the host fewer slots than CPUs. */
  isShortOfFiles?: boolean;
}

function slurmMemory(env: Environment): number | undefined {
  const perCpu = (wholeNumber(env.SLURM_MEM_PER_CPU) ?? 0) * (wholeNumber(env.SLURM_CPUS_ON_NODE) ?? 0);
  return wholeNumber(env.SLURM_MEM_PER_NODE) ?? perCpu;
}

/** The list has the form `72(x2),36`. A rank cannot tell which entry is its host's, so it takes the least. */
function slurmJobCpus(env: Environment): number | undefined {
  if (!env.SLURM_JOB_CPUS_PER_NODE) return undefined;
  const online = parseCpuList(readSystemFile("/sys/devices/system/cpu/online")).length;
  return tightest(online, ...env.SLURM_JOB_CPUS_PER_NODE.split(",").map((entry) => parseInt(entry)));
}

export function probeRank({ keepAffinity }: { keepAffinity: boolean }, env: Environment = process.env): RankFacts {
  if (!keepAffinity) undoPinning(env);
  const allowed = getAffinity();
  const cpuIds = allowed.length > 0 ? allowed : [0];
  return {
    hostname: hostname(),
    cpuIds,
    cpuLimit: tightest(cgroupCpus(), wholeNumber(env.SLURM_CPUS_ON_NODE)),
    grantedCpus: slurmJobCpus(env),
    memory: tightest(Math.floor(totalmem() / 2 ** 20), cgroupMemory(), slurmMemory(env)) ?? 0,
    topology: readTopology(cpuIds),
    gpus: probeGpus(env),
    openFileLimit: descriptorLimit(),
  };
}

function cpuLayout(ranks: RankFacts[], override: number | undefined): CpuLayout {
  if (override !== undefined) return { cpuIds: range(override), threadsPerCore: 1, threadsPerSocket: override };
  const union = new Set<number>();
  for (const rank of ranks) for (const cpu of rank.cpuIds) union.add(cpu);
  const limit = Math.max(...ranks.map((rank) => rank.cpuLimit ?? Infinity));
  return layOut([...union], limit, ranks.map((rank) => rank.topology));
}

/** `ranks` are those of one host, at least one. */
export function combineRanks(ranks: RankFacts[], overrides: HostOverrides): HostCapacity {
  const first = ranks[0]!;
  const layout = cpuLayout(ranks, overrides.cpus);
  return {
    name: first.hostname,
    cpus: layout.cpuIds.length,
    memory: overrides.memory ?? Math.max(...ranks.map((rank) => rank.memory)),
    ...layout,
    ...combineGpus(ranks.map((rank) => rank.gpus), overrides.gpus),
    grantedCpus: overrides.cpus === undefined ? first.grantedCpus : undefined,
    grantedGpus: overrides.gpus === undefined ? first.gpus.granted : undefined,
  };
}
