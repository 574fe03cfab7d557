import manifest from "../../../package.json" with { type: "json" };
import { runtime } from "../../../ffi/runtime.ts";

/** The version, in the lines that pegasus-mpi-cluster prints. */
export function versionBanner(): string {
  return [
    `Version: ${manifest.version} (drover)`,
    "Compiled: as one file for every MPI",
    `Compiler: ${runtime.name}`,
    "MPI: loaded at run time; see drover doctor",
  ].join("\n");
}
