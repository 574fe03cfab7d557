// Where one launcher starts several processes of an elastic run on a host, each sees the whole host and takes a part.
import { type Environment, wholeNumber } from "../system.ts";

/** The variables with a process's place among those on its host, and with their number. */
const LOCAL_RANK_VARIABLES = [
  ["OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_SIZE"],
  ["MPI_LOCALRANKID", "MPI_LOCALNRANKS"],
  ["PALS_LOCAL_RANKID", "PALS_LOCAL_SIZE"],
  ["PMI_LOCAL_RANK", "PMI_LOCAL_SIZE"],
] as const;

interface SharedResources {
  readonly cpus: number;
  readonly cpuIds: readonly number[];
  readonly memory: number;
  readonly slots: number;
  readonly gpuCount: number;
  readonly gpuNames: readonly (string | undefined)[];
}

/** What the user has stated is each process's own, and is not divided. */
interface StatedResources {
  readonly slots?: number | "auto";
  readonly hostCpus?: number;
  readonly hostMemory?: number;
  readonly hostGpus?: string;
}

function placeOnHost(env: Environment): [rank: number, count: number] {
  for (const names of LOCAL_RANK_VARIABLES) {
    const [rank, count] = names.map((name) => wholeNumber(env[name]));
    if (rank !== undefined && count !== undefined) return [rank, count];
  }
  // Slurm lists the ranks of the step's tasks on this node.
  const count = env.SLURM_STEP_ID === undefined ? 1 : env.SLURM_GTIDS?.split(",").length ?? 1;
  return [wholeNumber(env.SLURM_LOCALID) ?? 0, count];
}

/** Returns `whole` itself for a process that is alone. With more processes than CPUs, each still gets one. */
export function shareOfHost<Whole extends SharedResources>(
  whole: Whole,
  stated: StatedResources,
  env: Environment,
): Whole {
  const [rank, count] = placeOnHost(env);
  if (count <= 1) return whole;
  const partOf = <T>(items: readonly T[]): T[] =>
    items.slice(Math.floor(rank * items.length / count), Math.floor((rank + 1) * items.length / count));
  const ownCpuIds = stated.hostCpus ? whole.cpuIds : partOf(whole.cpuIds);
  const cpuIds = ownCpuIds.length > 0 ? ownCpuIds : [whole.cpuIds[rank % whole.cpus]!];
  // Slurm can bind GPUs to each task, and then a process sees only its own.
  const areGpusOwn = stated.hostGpus !== undefined || env.SLURM_GPUS_PER_TASK !== undefined;
  const gpuNames = areGpusOwn ? whole.gpuNames : partOf(whole.gpuNames);
  return {
    ...whole,
    cpus: cpuIds.length,
    cpuIds,
    memory: stated.hostMemory ? whole.memory : Math.floor(whole.memory / count),
    slots: typeof stated.slots === "number" ? whole.slots : Math.min(whole.slots, cpuIds.length),
    gpuCount: gpuNames.length,
    gpuNames,
  };
}
