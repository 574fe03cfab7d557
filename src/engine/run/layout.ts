// Groups the ranks into hosts and gives each its slots.
import process from "node:process";
import { LARGEST_COUNT } from "../../base/units.ts";
import type { Layout, WorkerInfo } from "../coordinator/events.ts";
import type { Host, PrivateHost } from "../graph/workflow.ts";
import { combineRanks, type HostCapacity, type RankFacts } from "../../system/host/capacity.ts";
import { slotsWithin } from "../../system/open-files.ts";
import type { RunOptions } from "./options.ts";

/** Below the core's mark for a host that is wholly taken. */
const UNLIMITED_CPUS = 2 ** 29;

/** In a smaller run the coordinator keeps up with a rank on each core, and a relay would only add delay. */
const FEWEST_RANKS_FOR_RELAYS = 1024;

/** Puts the remote ranks of a host behind the first of them, if each has one slot and all reach the same GPUs. */
function behindRelay(workers: readonly WorkerInfo[]): readonly WorkerInfo[] {
  const remote = workers.filter(({ isRemote }) => isRemote);
  const areAlike = remote.every(({ slots, gpuNames }) => slots === 1 && `${gpuNames}` === `${remote[0]!.gpuNames}`);
  if (remote.length < 2 || !areAlike) return workers;
  const relay = { ...remote[0]!, slots: remote.length, ranks: remote.map(({ address }) => address) };
  return [...workers.filter(({ isRemote }) => !isRemote), relay];
}

/** `ranks` holds every rank's facts, in order. The capacities come back too, for warnings about unused grants. */
export function layOut(
  ranks: readonly RankFacts[],
  options: RunOptions,
  privateHosts: readonly PrivateHost[] = [],
): { layout: Layout; capacities: HostCapacity[] } {
  const slots = options.slots ?? (ranks.length === 1 ? "auto" : undefined);
  const usesRelays = ranks.length >= Number(process.env.DROVER_RELAY_FROM || FEWEST_RANKS_FOR_RELAYS);
  const overrides = {
    cpus: options.hostCpus || undefined,
    memory: options.hostMemory || undefined,
    gpus: options.hostGpus,
  };
  const [hosts, workers, capacities] = [new Array<Host>(), new Array<WorkerInfo>(), new Array<HostCapacity>()];
  for (const members of Map.groupBy(ranks.keys(), (rank) => ranks[rank]!.hostname).values()) {
    const capacity = combineRanks(members.map((rank) => ranks[rank]!), overrides);
    // With one slot a rank, rank 0 only coordinates. With more ranks than CPUs, each still gets a slot.
    const working = members.filter((rank) => rank > 0 || slots !== undefined);
    const shares = working.map((rank, at) => {
      if (slots !== "auto") return slots ?? 1;
      const share = Math.max(1, Math.floor((capacity.cpus + at) / working.length));
      const most = slotsWithin(ranks[rank]!.openFileLimit);
      capacity.isShortOfFiles ||= most < share;
      return Math.min(share, most);
    });
    if (working.length === 0) continue;
    const { name, cpus, memory, gpuCount, cpuIds, threadsPerCore, threadsPerSocket } = capacity;
    const total = shares.reduce((sum, share) => sum + share);
    const host = {
      index: hosts.length,
      name,
      cpus,
      memory,
      gpuCount,
      cpuIds,
      threadsPerCore,
      threadsPerSocket,
      slots: total,
    };
    hosts.push(host);
    capacities.push(capacity);
    const own = working.map((address, hostRank) => {
      const gpuNames = capacity.gpuNames[members.indexOf(address)] ?? [];
      return { address, host, hostRank, slots: shares[hostRank]!, gpuNames, isRemote: address > 0 };
    });
    workers.push(...usesRelays ? behindRelay(own) : own);
  }
  privateHosts.forEach(({ name, slots }, at) => {
    const size = { cpus: UNLIMITED_CPUS, memory: LARGEST_COUNT, gpuCount: 0, threadsPerCore: 1, threadsPerSocket: 1 };
    const host = { index: hosts.length, name, slots, ...size, cpuIds: [], isPrivate: true };
    hosts.push(host);
    workers.push({ address: -1 - at, host, hostRank: 0, slots, gpuNames: [], isRemote: false });
  });
  return { layout: { hosts, workers }, capacities };
}
