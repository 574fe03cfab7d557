// An allocation of equal nodes with one rank on each, as under `srun --ntasks-per-node=1 drover -j auto`.
import type { Layout } from "../coordinator/events.ts";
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
  return { hosts, workers: workers.map((worker) => ({ ...worker, address: worker.address + 1, isRemote: true })) };
}
