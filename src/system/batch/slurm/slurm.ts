// Slurm. manager.ts submits its jobs and srun.ts knows its launcher; the rest is for a run inside a job.
import { askProgram } from "../../ask.ts";
import { parseCpuList } from "../../host/topology.ts";
import { type Environment, readSystemFile, tightest, wholeNumber } from "../../system.ts";
import { type BatchSystem, clockSeconds, type Grant, type TimeLimit } from "../batch-system.ts";
import { slurmManager, SQUEUE_FILTERS } from "./manager.ts";
import { srun } from "./srun.ts";

/** Any one of these shows a job. A wrapper that cleans the environment may leave only some. */
const SIGNS_OF_A_JOB = ["SLURM_JOB_ID", "SLURM_JOB_END_TIME", "SLURM_CPUS_ON_NODE", "SLURM_MEM_PER_NODE"];

function timeLimit(env: Environment, now: number): TimeLimit {
  const endTime = wholeNumber(env.SLURM_JOB_END_TIME), job = env.SLURM_JOB_ID;
  if (endTime) return { endTime };
  if (!job) return {};
  const unfiltered = Object.fromEntries(Object.entries(env).filter(([name]) => !SQUEUE_FILTERS.includes(name)));
  const { output, problem } = askProgram("squeue", ["-h", "-a", "-j", job, "-o", "%A %L"], unfiltered);
  if (problem) return { problem };
  // The id of an array's last job lists the whole array.
  const row = output.split("\n").map((line) => line.trim().split(" ")).find(([id]) => id === job);
  if (!row) return { problem: `squeue does not list job ${job}` };
  const left = clockSeconds(row[1]);
  return left === undefined ? {} : { endTime: now + left };
}

/** The list has the form `72(x2),36`. A rank cannot tell which entry is its host's, so it takes the least. */
function cpusOfJob(env: Environment): number | undefined {
  if (!env.SLURM_JOB_CPUS_PER_NODE) return undefined;
  const online = parseCpuList(readSystemFile("/sys/devices/system/cpu/online")).length;
  return tightest(online, ...env.SLURM_JOB_CPUS_PER_NODE.split(",").map((entry) => parseInt(entry)));
}

function grantOfRank(env: Environment): Grant {
  const cpus = wholeNumber(env.SLURM_CPUS_ON_NODE);
  const memory = wholeNumber(env.SLURM_MEM_PER_NODE) ?? (wholeNumber(env.SLURM_MEM_PER_CPU) ?? 0) * (cpus ?? 0);
  return { cpus, memory: memory || undefined, cpusOfJob: cpusOfJob(env) };
}

export const slurm: BatchSystem = {
  name: "slurm",
  // Asking for the version reaches no server, yet fails where the tools are installed without a cluster.
  isInstalled: "sbatch --version",
  clusterVariables: ["SLURM_CONF", "SLURM_CLUSTERS"],
  settings: ["slurm_path", "sbatch_args", "slurm_cmd_serial", "slurm_cmd_mpi"],
  manager: slurmManager,
  jobVariables: "SLURM_(?!CONF|CLUSTERS|MPI_TYPE).*|SLURMD_.*",
  isInJob: (env) => SIGNS_OF_A_JOB.some((name) => env[name]),
  jobId: (env) => env.SLURM_JOB_ID || undefined,
  timeLimit,
  hostCount: (env) => wholeNumber(env.SLURM_JOB_NUM_NODES) ?? 0,
  grantOfRank,
  launchOnEachHost: "srun --ntasks-per-node=1",
  launcher: srun,
};
