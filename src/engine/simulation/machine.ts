// An allocation of equal nodes with one rank on each, as under `srun --ntasks-per-node=1 drover -j auto`.
import type { Layout, WorkerInfo } from "../coordinator/events.ts";
import type { RankFacts } from "../../system/host/capacity.ts";
import type { PrivateHost } from "../graph/workflow.ts";
import { layOut } from "../run/layout.ts";
import { DEFAULT_OPTIONS } from "../run/options.ts";

export interface NodeSize {
  readonly cpus: number;
  readonly memory: number;
  readonly gpus: number;
}

export function equalNodes(nodes: number, size: NodeSize, privateHosts?: readonly PrivateHost[]): Layout {
  const ranks = Array.from({ length: nodes }, (_, rank): RankFacts => ({
    hostname: `node${rank}`,
    cpuIds: [],
    cpuLimit: undefined,
    grantedCpus: undefined,
    memory: size.memory,
    topology: { cores: [], sockets: [] },
    gpus: { vendor: "nvidia", devices: [], variables: [], granted: undefined },
  }));
  const options = { ...DEFAULT_OPTIONS, slots: "auto", hostCpus: size.cpus, hostGpus: String(size.gpus) } as const;
  return layOut(ranks, options, privateHosts).layout;
}

/** The same with a coordinator that runs no tasks, so that every worker is a message away. */
export function withRankZeroIdle({ hosts, workers }: Layout): Layout {
  const shifted = workers.map((worker) => {
    return { ...worker, address: worker.address + 1, ranks: worker.ranks?.map((rank) => rank + 1), isRemote: true };
  });
  return { hosts, workers: shifted };
}

/** One rank on each core, where the layout has one on each host. */
export function withRankPerCore({ hosts, workers }: Layout, usesRelays: boolean): Layout {
  let last = 0;
  const perCore = workers.flatMap((worker): WorkerInfo[] => {
    const ranks = Array.from({ length: worker.slots }, () => ++last);
    if (usesRelays) return [{ ...worker, address: ranks[0]!, ranks, isRemote: true }];
    return ranks.map((address, hostRank) => ({ ...worker, address, hostRank, slots: 1, isRemote: true }));
  });
  return { hosts, workers: perCore };
}
