// Slurm's launcher.
import { type Launcher, type MpiFamily, PMIX_FAMILIES } from "../../mpi/families.ts";
import { type Environment, wholeNumber } from "../../system.ts";
import type { BatchLauncher } from "../batch-system.ts";

/** Slurm numbers its batch, extern and interactive steps from here up. */
const FIRST_SPECIAL_STEP = 0xfffffff0;
const OTHER_MODES = "  srun --mpi=pmi2 ...   with MPICH, Intel MPI or MVAPICH\n" +
  "  srun --mpi=pmix ...   with Open MPI\n" +
  "`srun --mpi=list` shows what this site has.";

function modeOf(env: Environment): [string, MpiFamily[]] {
  if (env.PALS_APID !== undefined) return ["cray_shasta", ["MPICH"]];
  if (env.PMI_FD !== undefined) return ["pmi2", ["MPICH"]];
  if (env.PMIX_RANK !== undefined) return ["pmix", PMIX_FAMILIES];
  // Intel MPI can load Slurm's PMI-1 library, which needs no plug-in.
  return ["none", env.I_MPI_PMI_LIBRARY ? ["MPICH"] : []];
}

function detect(env: Environment): Launcher | undefined {
  // A plain batch script has SLURM_PROCID too, but no step.
  const isStep = (wholeNumber(env.SLURM_STEP_ID) ?? Infinity) < FIRST_SPECIAL_STEP;
  const rank = wholeNumber(env.SLURM_PROCID);
  if (!isStep || rank === undefined) return undefined;
  const [mode, families] = modeOf(env), size = wholeNumber(env.SLURM_STEP_NUM_TASKS);
  return { name: `srun --mpi=${mode}`, kind: "batch", rank, size, families, otherModes: OTHER_MODES };
}

/** drover's own step holds every CPU, so a step that did not overlap it would wait for ever. */
function taskLine(family: MpiFamily | undefined, own: Launcher | undefined, env: Environment): string {
  const suitsOwnMode = family === undefined || own?.families[0] === family;
  const ownMode = /--mpi=(?!none)\w+/.exec(own?.name ?? "")?.[0] ?? "";
  const mode = suitsOwnMode ? ownMode : `--mpi=${family === "MPICH" ? "pmi2" : "pmix"}`;
  // A step takes its amount of memory from these variables, and --mem=0 gives it all of the job's instead. Without them
  // it gets all anyway, which spares the option on the sites that refuse it.
  const memory = ["NODE", "CPU", "GPU"].some((unit) => env[`SLURM_MEM_PER_${unit}`]) ? " --mem=0" : "";
  return `srun ${mode} --overlap --whole${memory} --kill-on-bad-exit --export=ALL --cpu-bind=none ` +
    "--ntasks={ranks} --nodelist={nodefile} --distribution=arbitrary";
}

export const srun: BatchLauncher = {
  detect,
  variables: [
    "SLURM_(STEP_.*|STEPID|PROCID|LOCALID|GTIDS|TASK_PID|LAUNCH_NODE_IPADDR|SRUN_COMM_.*|(CPU|MEM)_BIND.*)",
    "SLURM_(PMI2_.*|PMIX_MAPPING_SERV|PMIXP_.*)",
  ],
  taskLine,
};
