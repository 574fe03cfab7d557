// The lines that start a task which is an MPI program. drover binds the ranks itself, so each line turns binding off.
import { closeSync, openSync, readSync } from "node:fs";
import { Buffer } from "node:buffer";
import { dirname } from "node:path";
import { DroverError } from "../../base/errors.ts";
import { shellQuote } from "../../base/shell.ts";
import { currentBatchSystem } from "../batch/allocation.ts";
import { askProgram } from "../ask.ts";
import { findLauncherDaemon } from "./daemon.ts";
import type { Launcher, MpiFamily } from "./launcher.ts";
import type { Environment } from "../system.ts";

export interface LaunchNeeds {
  /** Of the library that the program is linked with, if that can be told. */
  readonly family: MpiFamily | undefined;
  readonly isOneHost: boolean;
  /** Variables that the ranks on other hosts must get too. */
  readonly variables: readonly string[];
}

/** A program names its libraries near its start. */
const LINKED_NAMES_BYTES = 1 << 20;
/** Open MPI's mpiexec passes its options on in these, and `-npernode 1` was meant for drover alone. */
const OPEN_MPI_MAPPING = [
  "base_mapping_policy",
  "base_ranking_policy",
  "ppr_n_pernode",
  "ppr_pernode",
  "ppr_n_persocket",
]
  .map((name) => `OMPI_MCA_rmaps_${name}`).join(" ");
const MPICH_LIBRARIES = ["libmpi.so.12", "libmpich.so.12", "libmpi.so.0"];
const MPIEXEC_NAMES: Record<MpiFamily, string[]> = {
  "MPICH": ["mpiexec.hydra", "mpiexec.mpich"],
  "Open MPI": ["mpiexec.openmpi", "mpirun"],
};

/** Started by the other family's launcher, a program runs as so many worlds of one rank, with no error. */
export function linkedFamily(path: string): MpiFamily | undefined {
  const head = Buffer.alloc(LINKED_NAMES_BYTES);
  try {
    const fd = openSync(path, "r");
    try {
      readSync(fd, head);
    } finally {
      closeSync(fd);
    }
  } catch {
    return undefined;
  }
  if (head.includes("\0libmpi.so.40\0")) return "Open MPI";
  return MPICH_LIBRARIES.some((name) => head.includes(`\0${name}\0`)) ? "MPICH" : undefined;
}

/** By what the program says of itself. Its path does not tell: sites keep Open MPI in folders such as openmpi4-intel. */
function familyOfMpiexec(path: string, env: Environment): MpiFamily | undefined {
  const { output } = askProgram(path, ["--version"], env);
  if (/Open MPI|OpenRTE|Spectrum MPI/.test(output)) return "Open MPI";
  return /HYDRA|Intel\(R\) MPI/.test(output) ? "MPICH" : undefined;
}

export class TaskLaunchers {
  /** The installation that started drover comes first. */
  private readonly searchPath: string;
  /** By path, for each mpiexec that has been asked. */
  private readonly families = new Map<string, MpiFamily | undefined>();

  /** `find` gives the path of a program in a list of folders. */
  constructor(
    private readonly launcher: Launcher | undefined,
    private readonly env: Environment,
    private readonly find: (name: string, searchPath: string) => string | undefined,
  ) {
    const daemon = findLauncherDaemon();
    this.searchPath = `${daemon ? dirname(daemon.executable) : ""}:${env.PATH ?? ""}`;
  }

  /** Shell text with placeholders, to which the program is appended. */
  lineFor(needs: LaunchNeeds): string {
    const { launcher } = this;
    const batchLine = currentBatchSystem(this.env)?.launcher?.taskLine(needs.family, launcher, this.env);
    if (launcher?.kind === "batch" && batchLine) return batchLine;
    if (launcher?.kind === "pals") return "mpiexec -n {ranks} --hosts {hosts} --cpu-bind none";
    if (launcher?.kind === "aprun" || launcher?.kind === "jsrun") {
      throw new DroverError(`drover has no line for starting MPI tasks under ${launcher.name}; give --task-launcher`);
    }
    const line = this.mpiexecLine(needs.family ?? launcher?.families[0], needs) ?? batchLine;
    if (line) return line;
    throw new DroverError(
      `found no mpiexec${needs.family ? ` for ${needs.family}` : ""} on PATH; give --task-launcher`,
    );
  }

  private familyOf(path: string): MpiFamily | undefined {
    if (!this.families.has(path)) this.families.set(path, familyOfMpiexec(path, this.env));
    return this.families.get(path);
  }

  private mpiexecLine(wanted: MpiFamily | undefined, { isOneHost, variables }: LaunchNeeds): string | undefined {
    const path = [...wanted ? MPIEXEC_NAMES[wanted] : [], "mpiexec"]
      .flatMap((name) => this.searchPath.split(":").flatMap((folder) => this.find(name, folder) ?? []))
      .find((each) => wanted ? this.familyOf(each) === wanted : this.familyOf(each) !== undefined);
    if (!path) return undefined;
    const start = `${shellQuote(path)} -n {ranks}`;
    if (this.familyOf(path) === "MPICH") {
      if (isOneHost) return `${start} -launcher fork -localhost 127.0.0.1 -hosts 127.0.0.1`;
      // Given a node file, it would use ssh even inside a Slurm job.
      return `${start} -f {nodefile}${this.env.SLURM_JOB_ID ? " -launcher slurm" : ""}`;
    }
    const exported = isOneHost ? [] : variables.map((name) => ` -x ${shellQuote(name)}`);
    return `unset ${OPEN_MPI_MAPPING}; ${start} --hostfile {nodefile} --map-by slot --oversubscribe --bind-to none` +
      exported.join("");
  }
}
