// An allocation is paid for whether it is used or not.
import { counted, formatCount } from "../../base/units.ts";
import type { Environment } from "../system.ts";
import { currentBatchSystem } from "../batch/allocation.ts";

interface GrantedHost {
  name: string;
  cpus: number;
  gpuCount: number;
  grantedCpus?: number;
  grantedGpus?: number;
  isShortOfFiles?: boolean;
}

/** Warnings, mostly for a batch job. Where tasks take several CPUs, give as a host's slots the CPUs that they can fill. */
export function unusedGrants(
  hosts: GrantedHost[],
  slotsPerHost: number[],
  env: Environment,
  isPartOfJob = false,
): string[] {
  const warnings: string[] = [];
  const short = hosts.findIndex((host) => host.isShortOfFiles);
  if (short >= 0) {
    warnings.push(
      `the limit on open files leaves ${hosts[short]!.name} ${counted(slotsPerHost[short]!, "slot")} for ` +
        `${counted(hosts[short]!.cpus, "CPU")}; raise ulimit -n, or choose the slots with -j`,
    );
  }
  const system = currentBatchSystem(env);
  if (!system?.jobId(env)) return warnings;
  const total = (figure: (host: GrantedHost, slots: number) => number): number =>
    hosts.reduce((sum, host, index) => sum + (slotsPerHost[index] ? figure(host, slotsPerHost[index]) : 0), 0);

  const [nodes, usedNodes] = [system.hostCount(env), total(() => 1)];
  if (usedNodes < nodes && !isPartOfJob) {
    warnings.push(
      `the job has ${counted(nodes, "node")} but tasks run on only ${formatCount(usedNodes)}; ` +
        `start a rank on each node, as in: ${system.launchOnEachHost} drover -j auto`,
    );
  }
  const [cpus, grantedCpus] = [total((host) => host.cpus), total((host) => host.grantedCpus ?? host.cpus)];
  if (cpus < grantedCpus) {
    warnings.push(
      `the job has ${counted(grantedCpus, "CPU")} on these nodes but the ranks are confined to ${formatCount(cpus)}; ` +
        "give srun --cpu-bind=none, and no --exact or --cpus-per-task",
    );
  }
  // One CPU may be the coordinator's.
  const slots = total((host, slots) => Math.min(slots, host.cpus));
  if (slots + 1 < cpus && short < 0) {
    warnings.push(
      `tasks can fill only ${formatCount(slots)} of the job's ${counted(cpus, "CPU")}; -j auto uses them all`,
    );
  }
  const [gpus, grantedGpus] = [total((host) => host.gpuCount), total((host) => host.grantedGpus ?? 0)];
  if (gpus < grantedGpus) {
    warnings.push(
      `the job has ${counted(grantedGpus, "GPU")} on these nodes but the ranks see ${formatCount(gpus)}; ` +
        "give srun --gpu-bind=none",
    );
  }
  return warnings;
}
