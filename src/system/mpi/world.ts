// Joins the other ranks, or says why that cannot work.
import process from "node:process";
import { loadMpiLibrary, type MpiLibrary, withNativeDefaults } from "../../../ffi/mpi-library.ts";
import { initializeMpi, type MpiWorld } from "../../../ffi/mpi.ts";
import { Refusal, trying } from "../../base/errors.ts";
import { counted } from "../../base/units.ts";
import type { Launcher } from "./launcher.ts";
import { findMpiLibrary, LIBRARY_NAMES } from "./search.ts";
import type { Environment } from "../system.ts";

const NAME_IT = "name its library with --mpi-lib or DROVER_MPI_LIB";
const SRUN_LINES = "  srun --mpi=pmi2 ...   with MPICH, Intel MPI or MVAPICH\n" +
  "  srun --mpi=pmix ...   with Open MPI\n" +
  "`srun --mpi=list` shows what this site has.";

/** Settings for drover's own use of the library. The user's variables win, and tasks see none of these. */
function libraryDefaults(env: Environment): Record<string, string> {
  const isOneHost = env.OMPI_COMM_WORLD_SIZE !== undefined &&
    env.OMPI_COMM_WORLD_SIZE === env.OMPI_COMM_WORLD_LOCAL_SIZE;
  return {
    // drover sleeps between polls. Yielding inside one would cost a whole time slice on a busy host.
    OMPI_MCA_mpi_yield_when_idle: "0",
    // Network libraries would otherwise take over SIGHUP, SIGINT, SIGTERM and the faults that Wasm relies on.
    UCX_DEBUG_SIGNO: "0",
    UCX_ERROR_SIGNALS: "",
    IPATH_NO_BACKTRACE: "1",
    HFI_NO_BACKTRACE: "1",
    // Looking for fast networks takes most of Open MPI's start, and one host needs none.
    ...isOneHost && !env.OMPI_MCA_mtl && { OMPI_MCA_pml: "ob1", OMPI_MCA_btl: "^ofi,uct,openib,usnic" },
  };
}

/** Loads the library that the user named, or else the one that suits the launcher. */
export function chooseLibrary(launcher: Pick<Launcher, "name" | "families">, named?: string): MpiLibrary {
  const path = named || process.env.DROVER_MPI_LIB;
  if (path) return trying("load the MPI library", () => loadMpiLibrary(path), Refusal);
  const { library, failures } = findMpiLibrary(launcher.families, process.env);
  if (library) return library;
  const wanted = launcher.families.map((family) => `${family} (${LIBRARY_NAMES[family][0]})`).join(" or ");
  throw new Refusal([
    `found no MPI library for ${launcher.name}, which needs one like ${wanted}.`,
    ...failures.map((failure) => `  ${failure}`),
    `Load your site's MPI module, add its folder to LD_LIBRARY_PATH, or ${NAME_IT}.`,
  ].join("\n"));
}

function mismatch(launcher: Launcher, world: MpiWorld): Refusal {
  const started = launcher.size === undefined ? `this as rank ${launcher.rank}` : counted(launcher.size, "rank");
  return new Refusal(
    `${launcher.name} started ${started}, but ${world.description} sees ${counted(world.size, "rank")}: ` +
      "the library does not match the launcher.\n" +
      (launcher.kind === "srun"
        ? `Load another MPI and ${NAME_IT}, or choose the mode that suits this one:\n${SRUN_LINES}`
        : `Use this library's own mpiexec, or load the MPI that the launcher belongs to and ${NAME_IT}.`),
  );
}

export function joinWorld(launcher: Launcher, library?: string): MpiWorld {
  if (launcher.families.length === 0) {
    throw new Refusal(`${launcher.name} gives the ranks no way to reach each other. Use instead:\n${SRUN_LINES}`);
  }
  const world = withNativeDefaults(
    libraryDefaults(process.env),
    () => trying("start MPI", () => initializeMpi(chooseLibrary(launcher, library)), Refusal),
  );
  // The wrong library makes each rank a world of its own, with no error, and each would run the whole workflow.
  if (world.size < (launcher.size ?? launcher.rank + 1)) {
    world.finalize();
    throw mismatch(launcher, world);
  }
  return world;
}
