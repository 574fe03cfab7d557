// Joins the other ranks, or says why that cannot work.
import process from "node:process";
import { loadMpiLibrary, type MpiLibrary, withNativeVariables } from "../../../ffi/mpi-library.ts";
import { initializeMpi, type MpiErrors, type MpiWorld } from "../../../ffi/mpi.ts";
import { DroverError, Refusal, trying } from "../../base/errors.ts";
import { printWarning } from "../../base/print.ts";
import { counted } from "../../base/units.ts";
import { preservingAffinity } from "../host/pinning.ts";
import type { Launcher } from "./launcher.ts";
import { findMpiLibrary, LIBRARY_NAMES } from "./search.ts";
import type { Environment } from "../system.ts";

const ELASTIC_ADVICE = "With --elastic a run needs no MPI, and talks over TCP.";
const NAME_IT = "name its library with --mpi-lib or DROVER_MPI_LIB";

const ERRORS: MpiErrors = {
  warn: printWarning,
  fail(text) {
    throw new DroverError(text);
  },
};

/** Settings for drover's own use of the library. Tasks see none of these. */
function libraryVariables(env: Environment): Record<string, string> {
  const isOneHost = env.OMPI_COMM_WORLD_SIZE !== undefined &&
    env.OMPI_COMM_WORLD_SIZE === env.OMPI_COMM_WORLD_LOCAL_SIZE;
  const defaults = {
    // drover sleeps between polls. Yielding inside one would cost a whole time slice on a busy host.
    OMPI_MCA_mpi_yield_when_idle: "0",
    // Network libraries would otherwise take over SIGHUP, SIGINT, SIGTERM and the faults that Wasm relies on.
    UCX_DEBUG_SIGNO: "0",
    UCX_ERROR_SIGNALS: "",
    IPATH_NO_BACKTRACE: "1",
    HFI_NO_BACKTRACE: "1",
    // MVAPICH2 would pin the process, and refuse to start more ranks than there are cores.
    MV2_ENABLE_AFFINITY: "0",
    // Looking for fast networks takes most of Open MPI's start, and one host needs none.
    ...isOneHost && !env.OMPI_MCA_mtl && { OMPI_MCA_pml: "ob1", OMPI_MCA_btl: "^ofi,uct,openib,usnic" },
  };
  return {
    ...Object.fromEntries(Object.entries(defaults).filter(([name]) => env[name] === undefined)),
    // Sites turn this on for everyone, and Cray MPICH then aborts any program that lacks its GPU transport library.
    MPICH_GPU_SUPPORT_ENABLED: "0",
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
    ELASTIC_ADVICE,
  ].join("\n"));
}

function mismatch(launcher: Launcher, world: MpiWorld): Refusal {
  const started = launcher.size === undefined ? `this as rank ${launcher.rank}` : counted(launcher.size, "rank");
  return new Refusal(
    `${launcher.name} started ${started}, but ${world.description} sees ${counted(world.size, "rank")}: ` +
      "the library does not match the launcher.\n" +
      (launcher.otherModes
        ? `Load another MPI and ${NAME_IT}, or choose the mode that suits this one:\n${launcher.otherModes}`
        : `Use this library's own mpiexec, or load the MPI that the launcher belongs to and ${NAME_IT}.`),
  );
}

export function joinWorld(launcher: Launcher, library?: string): MpiWorld {
  if (launcher.families.length === 0) {
    throw new Refusal(
      `${launcher.name} gives the ranks no way to reach each other. Use instead:\n${launcher.otherModes}\n${ELASTIC_ADVICE}`,
    );
  }
  const start = (): MpiWorld => initializeMpi(chooseLibrary(launcher, library), ERRORS);
  const world = trying(
    "start MPI",
    () => withNativeVariables(libraryVariables(process.env), () => preservingAffinity(start)),
    Refusal,
  );
  // The wrong library makes each rank a world of its own, with no error, and each would run the whole workflow.
  if (world.size < (launcher.size ?? launcher.rank + 1)) {
    world.finalize();
    throw mismatch(launcher, world);
  }
  return world;
}
