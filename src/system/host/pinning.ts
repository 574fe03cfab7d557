// Launchers pin a rank to one core, and its tasks would all inherit that.
import { clearAffinity, clearMemoryPolicy, getAffinity, setAffinity } from "../../../ffi/affinity.ts";
import { findLauncherDaemon } from "../mpi/daemon.ts";
import { type Environment, listSystemFolder, range, wholeNumber } from "../system.ts";

/** The CPUs to which srun bound any of this host's ranks. */
function cpusBoundBySlurm(env: Environment): number[] {
  if (!env.SLURM_CPU_BIND_TYPE?.includes("mask_cpu")) return [];
  const masks = env.SLURM_CPU_BIND_LIST?.match(/0x[\da-f]+/gi) ?? [];
  const bits = masks.reduce((all, mask) => all | BigInt(mask), 0n).toString(2);
  return range(bits.length).filter((cpu) => bits.at(-1 - cpu) === "1");
}

/** The runtime's compiler and collector have threads too. Setting one fails only if it has just ended. */
function setAffinityOfProcess(cpus: number[]): void {
  for (const thread of listSystemFolder("/proc/self/task")) setAffinity(cpus, Number(thread));
}

/** If the kernel refuses, the rank stays pinned. Its CPUs are counted afterwards, so the capacity is right either way. */
export function undoPinning(env: Environment): void {
  clearMemoryPolicy();
  const pinned = getAffinity();
  if (!clearAffinity()) return;
  // With no cgroup around a job that shares its node, only the masks that Slurm handed out tell which CPUs are ours.
  if (getAffinity().length > (wholeNumber(env.SLURM_CPUS_ON_NODE) ?? Infinity)) {
    const daemon = findLauncherDaemon();
    setAffinity([...pinned, ...cpusBoundBySlurm(env), ...daemon ? getAffinity(daemon.pid) : []]);
  }
  const widened = getAffinity();
  if (widened.length !== pinned.length) setAffinityOfProcess(widened);
}

/** Undoes any pinning that `action` does, as MVAPICH2 does in MPI_Init. */
export function preservingAffinity<T>(action: () => T): T {
  const before = getAffinity();
  const result = action();
  if (String(getAffinity()) !== String(before)) setAffinityOfProcess(before);
  return result;
}
