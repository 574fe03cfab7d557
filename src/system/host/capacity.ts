// What a job was granted on a host: each rank reports what it sees, and the reports of one host are combined.
import { hostname, totalmem } from "node:os";
import process from "node:process";
import { getAffinity } from "../../../ffi/affinity.ts";
import { descriptorLimit } from "../../../ffi/limits.ts";
import { currentBatchSystem } from "../batch/allocation.ts";
import { cgroupCpus, cgroupMemory } from "./cgroup.ts";
import { combineGpus, type GpuFacts, type HostGpus, probeGpus } from "./gpus.ts";
import { undoPinning } from "./pinning.ts";
import { type Environment, range, tightest } from "../system.ts";
import { type CpuLayout, layOut, readTopology, type Topology } from "./topology.ts";

export { gpuEnvironment, parseHostGpus } from "./gpus.ts";
export { unusedGrants } from "./unused-grants.ts";

export interface RankFacts {
  hostname: string;
  /** The CPUs that the rank may run on. */
  cpuIds: number[];
  /** How many CPUs the host's ranks may keep busy, if a quota or the batch system says. */
  cpuLimit: number | undefined;
  /** How many CPUs the whole job has on this host, if the batch system says. */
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
  /** What the job has here according to the batch system, unless the user chose a figure. */
  grantedCpus?: number;
  grantedGpus?: number;
  /** Set if the limit on open files left the host fewer slots than CPUs. */
  isShortOfFiles?: boolean;
}

export function probeRank({ keepAffinity }: { keepAffinity: boolean }, env: Environment = process.env): RankFacts {
  if (!keepAffinity) undoPinning(env);
  const allowed = getAffinity();
  const cpuIds = allowed.length > 0 ? allowed : [0];
  const grant = currentBatchSystem(env)?.grantOfRank?.(env) ?? {};
  return {
    hostname: hostname(),
    cpuIds,
    cpuLimit: tightest(cgroupCpus(), grant.cpus),
    grantedCpus: grant.cpusOfJob,
    memory: tightest(Math.floor(totalmem() / 2 ** 20), cgroupMemory(), grant.memory) ?? 0,
    topology: readTopology(cpuIds),
    gpus: probeGpus(env),
    openFileLimit: descriptorLimit(),
  };
}

function cpuLayout(ranks: RankFacts[], override: number | undefined, granted = Infinity): CpuLayout {
  if (override !== undefined) return { cpuIds: range(override), threadsPerCore: 1, threadsPerSocket: override };
  const union = new Set<number>();
  for (const rank of ranks) for (const cpu of rank.cpuIds) union.add(cpu);
  const limit = Math.min(granted, Math.max(...ranks.map((rank) => rank.cpuLimit ?? Infinity)));
  return layOut([...union], limit, ranks.map((rank) => rank.topology));
}

/** `ranks` are those of one host, at least one. */
export function combineRanks(
  ranks: RankFacts[],
  overrides: HostOverrides,
  env: Environment = process.env,
): HostCapacity {
  const first = ranks[0]!;
  const grant = currentBatchSystem(env)?.grantOfHost?.(first.hostname, env) ?? {};
  const layout = cpuLayout(ranks, overrides.cpus, grant.cpus);
  return {
    name: first.hostname,
    cpus: layout.cpuIds.length,
    memory: overrides.memory ?? Math.min(grant.memory ?? Infinity, Math.max(...ranks.map((rank) => rank.memory))),
    ...layout,
    ...combineGpus(ranks.map((rank) => rank.gpus), overrides.gpus, grant.gpus),
    grantedCpus: overrides.cpus === undefined ? first.grantedCpus : undefined,
    grantedGpus: overrides.gpus === undefined ? first.gpus.granted : undefined,
  };
}
