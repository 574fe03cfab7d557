// Finds an MPI library where sites put one.
import { existsSync, realpathSync } from "node:fs";
import { dirname, join } from "node:path";
import { loadMpiLibrary, type MpiLibrary } from "../../../ffi/mpi-library.ts";
import { causeOf } from "../../base/errors.ts";
import { findLauncherDaemon } from "./daemon.ts";
import type { MpiFamily } from "./launcher.ts";
import type { Environment } from "../system.ts";

/** Never the bare libmpi.so, which may be of either family. */
export const LIBRARY_NAMES: Record<MpiFamily, string[]> = {
  "MPICH": [
    "libmpi.so.12",
    "libmpich.so.12",
    ...["cray", "gnu", "intel", "nvidia", "amd", "aocc"].map((compiler) => `libmpi_${compiler}.so.12`),
    // MVAPICH 4.
    "libmpi.so.0",
    "libmpich.so",
  ],
  "Open MPI": ["libmpi.so.40", "libmpi_ibm.so.3", "libmpi_ibm.so", "libmpi.so.20"],
};

/** Its name does not tell which launcher it suits, so it is the last resort. */
const STANDARD_NAME = "libmpi_abi.so.1";

/** Variables in which environment modules give the root of an installation. */
const ROOT_VARIABLES = [
  "CRAY_MPICH_DIR",
  "MPICH_DIR",
  "I_MPI_ROOT",
  "MPI_ROOT",
  "MPI_HOME",
  "MPI_DIR",
  "OPAL_PREFIX",
  "EBROOTOPENMPI",
  "EBROOTMPICH",
  "EBROOTMVAPICH",
  "EBROOTMVAPICH2",
  "OPENMPI_ROOT",
  "MPICH_ROOT",
];

/** In place of a folder: wherever the system's loader looks. */
const SYSTEM = "";

function foldersUnder(root: string | undefined): string[] {
  if (!root) return [];
  if (root === "/usr") return [SYSTEM];
  return ["lib", "lib64", "lib/release"].map((folder) => join(root, folder));
}

function pathList(text: string | undefined): string[] {
  return text?.split(":").filter(Boolean) ?? [];
}

/** A generator, since each look at a shared file system costs, and the first few folders usually do. */
function* searchFolders(env: Environment): Generator<string> {
  yield* pathList(env.LD_LIBRARY_PATH);
  const daemon = findLauncherDaemon();
  if (daemon) yield* foldersUnder(dirname(dirname(daemon.executable)));
  for (const name of ROOT_VARIABLES) yield* foldersUnder(env[name]);
  yield* pathList(env.MPI_LIB);
  yield* pathList(env.CRAY_LD_LIBRARY_PATH);
  for (const folder of pathList(env.PATH)) {
    const launcher = join(folder, "mpiexec");
    if (existsSync(launcher)) yield* foldersUnder(dirname(dirname(realpathSync(launcher))));
  }
  yield SYSTEM;
}

function* candidates(families: MpiFamily[], env: Environment): Generator<string> {
  for (const names of [...families.map((family) => LIBRARY_NAMES[family]), [STANDARD_NAME]]) {
    for (const folder of searchFolders(env)) {
      yield* folder === SYSTEM ? names : names.map((name) => join(folder, name)).filter((path) => existsSync(path));
    }
  }
}

/** The first library that loads, and why those before it did not. */
export function findMpiLibrary(families: MpiFamily[], env: Environment): { library?: MpiLibrary; failures: string[] } {
  const failures = new Set<string>();
  for (const path of candidates(families, env)) {
    try {
      return { library: loadMpiLibrary(path), failures: [...failures] };
    } catch (error) {
      const cause = causeOf(error);
      const isAbsent = cause.startsWith(`${path}: cannot open shared object file`);
      if (!isAbsent) failures.add(cause.startsWith(path) ? cause : `${path}: ${cause}`);
    }
  }
  return { failures: [...failures] };
}
