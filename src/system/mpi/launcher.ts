// Recognises the launcher from the variables that it sets, and keeps those from tasks.
import process from "node:process";
import { BATCH_SYSTEMS } from "../batch/systems.ts";
import { type Environment, wholeNumber } from "../system.ts";
import { type Launcher, type MpiFamily, PMIX_FAMILIES } from "./families.ts";

export type { Launcher, MpiFamily };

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
  const pmiRank = env.PMI_RANK ?? env.PMI_ID;

  // The order matters: mpiexec starts its daemons through srun, and jsrun sets Open MPI's variables too.
  return found("jsrun", "jsrun", ["Open MPI"], env.JSM_NAMESPACE_RANK, env.JSM_NAMESPACE_SIZE) ??
    found("openmpi", "Open MPI's mpiexec", ["Open MPI"], env.OMPI_COMM_WORLD_RANK, env.OMPI_COMM_WORLD_SIZE) ??
    found("hydra", "MPICH's mpiexec (Hydra)", ["MPICH"], isHydra ? pmiRank : undefined, env.PMI_SIZE) ??
    found("aprun", "aprun", ["MPICH"], env.ALPS_APP_PE, env.PMI_SIZE) ??
    BATCH_SYSTEMS.map((system) => system.launcher?.detect(env)).find(Boolean) ??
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
  ...BATCH_SYSTEMS.flatMap((system) => system.launcher?.variables ?? []),
];

/** The environment for a task, which may itself be an MPI program or start one. */
export function withoutLauncherVariables(env: Environment): Record<string, string> {
  const pattern = new RegExp(`^(?:${LAUNCHER_VARIABLES.join("|")})$`);
  const kept = Object.entries(env).filter(([name, value]) => value !== undefined && !pattern.test(name));
  return Object.fromEntries(kept) as Record<string, string>;
}
