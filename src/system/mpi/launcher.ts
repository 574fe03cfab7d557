// Recognises the launcher from the variables that it sets, and keeps those from tasks.
import process from "node:process";
import { type Environment, wholeNumber } from "../system.ts";

export type MpiFamily = "MPICH" | "Open MPI";

export interface Launcher {
  name: string;
  kind: "hydra" | "openmpi" | "srun" | "pals" | "aprun" | "jsrun" | "pmi" | "pmix";
  rank: number;
  /** Cray's launchers and plain PMIx do not say. */
  size: number | undefined;
  /** The libraries that can talk to it, likeliest first. None can under `srun --mpi=none`. */
  families: MpiFamily[];
}

/** Slurm numbers its batch, extern and interactive steps from here up. */
const FIRST_SPECIAL_STEP = 0xfffffff0;

// PMIx is Open MPI's own way to start, but sites also build MPICH for it.
const PMIX_FAMILIES: MpiFamily[] = ["Open MPI", "MPICH"];

function srunMode(env: Environment): [string, MpiFamily[]] {
  if (env.PALS_APID !== undefined) return ["cray_shasta", ["MPICH"]];
  if (env.PMI_FD !== undefined) return ["pmi2", ["MPICH"]];
  if (env.PMIX_RANK !== undefined) return ["pmix", PMIX_FAMILIES];
  // Intel MPI can load Slurm's PMI-1 library, which needs no plug-in.
  return ["none", env.I_MPI_PMI_LIBRARY ? ["MPICH"] : []];
}

export function detectLauncher(env: Environment = process.env): Launcher | undefined {
  const found = (
    kind: Launcher["kind"],
    name: string,
    families: MpiFamily[],
    rankText: string | undefined,
    sizeText?: string,
  ): Launcher | undefined => {
    const rank = wholeNumber(rankText);
    return rank === undefined ? undefined : { name, kind, rank, size: wholeNumber(sizeText), families };
  };
  const isHydra = env.MPI_LOCALRANKID !== undefined || env.HYDI_CONTROL_FD !== undefined;
  // A plain batch script has SLURM_PROCID too, but no step.
  const isStep = (wholeNumber(env.SLURM_STEP_ID) ?? Infinity) < FIRST_SPECIAL_STEP;
  const [mode, stepFamilies] = srunMode(env);
  const pmiRank = env.PMI_RANK ?? env.PMI_ID;

  // The order matters: mpiexec starts its daemons through srun, and jsrun sets Open MPI's variables too.
  return found("jsrun", "jsrun", ["Open MPI"], env.JSM_NAMESPACE_RANK, env.JSM_NAMESPACE_SIZE) ??
    found("openmpi", "Open MPI's mpiexec", ["Open MPI"], env.OMPI_COMM_WORLD_RANK, env.OMPI_COMM_WORLD_SIZE) ??
    found("hydra", "MPICH's mpiexec (Hydra)", ["MPICH"], isHydra ? pmiRank : undefined, env.PMI_SIZE) ??
    found("aprun", "aprun", ["MPICH"], env.ALPS_APP_PE, env.PMI_SIZE) ??
    found(
      "srun",
      `srun --mpi=${mode}`,
      stepFamilies,
      isStep ? env.SLURM_PROCID : undefined,
      env.SLURM_STEP_NUM_TASKS,
    ) ??
    found("pals", "Cray's mpiexec (PALS)", ["MPICH"], env.PALS_RANKID, env.PMI_SIZE) ??
    found("pmi", "a PMI launcher", ["MPICH"], pmiRank, env.PMI_SIZE ?? env.MV2_COMM_WORLD_SIZE) ??
    found("pmix", "a PMIx launcher", PMIX_FAMILIES, env.PMIX_RANK);
}

// Users' settings share these prefixes (PMIX_MCA_*, OMPI_MCA_btl, PMI_NO_FORK), so whole prefixes cannot go.
const LAUNCHER_VARIABLES = [
  "PMI_(RANK|SIZE|FD|ID|PORT|JOBID|HOSTNAME|SPAWNED|KVSNAME|LOCAL_RANK|LOCAL_SIZE|UNIVERSE_SIZE)",
  "PMI_(CONTROL_PORT|CONTROL_FD|SHARED_SECRET|PROCESS_MAPPING)",
  "PMIX_(?!MCA_|INSTALL_PREFIX$|PREFIX$|ROOT$|HOME$|DIR$).*",
  "HYDI_.*|MPI_LOCAL(RANKID|NRANKS)|MPIR_CVAR_CH3_INTERFACE_HOSTNAME",
  "I_MPI_(INFO_.*|PIN_INFO|PIN_MAPPING|HYDRA_UUID)|MV2_COMM_WORLD_.*|MPIRUN_(RANK|NPROCS|ID|HOST|PORT)|MPISPAWN_.*",
  "OMPI_(COMM_WORLD_.*|WORLD_.*|UNIVERSE_SIZE|APP_CTX_NUM_PROCS|NUM_APP_CTX|FIRST_RANKS|FILE_LOCATION|COMMAND|ARGV)",
  "OMPI_(TOOL_NAME|LIBDIR_LOC)|OPAL_USER_PARAMS_GIVEN|PRTE_(LAUNCHED|SHARED_FS)|ORTE_SCHIZO_DETECTION",
  "OMPI_MCA_(ess|ess_base_.*|pmix|initial_wdir|num_procs|cpu_type|mpi_oversubscribe|shmem_RUNTIME_QUERY_hint|PREFIXES)",
  "OMPI_MCA_orte_(.*_uri|.*_session_dir|ess_.*|app_num|num_nodes|node_regex|launch|precondition_transports)",
  "OMPI_MCA_orte_(bound_at_launch|externally_bound|base_applied_binding|num_restarts|daemonize)",
  "PALS_(APID|APINFO|RANKID|LOCAL_RANKID|LOCAL_SIZE|NODEID|SPOOL_DIR|FD)|ALPS_APP_.*|JSM_(NAMESPACE|JSRUN)_.*",
  "SLURM_(STEP_.*|STEPID|PROCID|LOCALID|GTIDS|TASK_PID|LAUNCH_NODE_IPADDR|SRUN_COMM_.*|(CPU|MEM)_BIND.*)",
  "SLURM_(PMI2_.*|PMIX_MAPPING_SERV|PMIXP_.*)",
];

/** The environment for a task, which may itself be an MPI program or start one. */
export function withoutLauncherVariables(env: Environment): Record<string, string> {
  const pattern = new RegExp(`^(?:${LAUNCHER_VARIABLES.join("|")})$`);
  const kept = Object.entries(env).filter(([name, value]) => value !== undefined && !pattern.test(name));
  return Object.fromEntries(kept) as Record<string, string>;
}
