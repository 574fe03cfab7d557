// The lines that start a task which is an MPI program. drover binds the ranks itself, so each line turns binding off.
import { closeSync, openSync, readSync, realpathSync } from "node:fs";
import { Buffer } from "node:buffer";
import { dirname } from "node:path";
import { DroverError } from "../../base/errors.ts";
import { shellQuote } from "../../base/shell.ts";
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
  return head.includes("\0libmpi.so.12\0") || head.includes("\0libmpich.so.12\0") ? "MPICH" : undefined;
}

export class TaskLaunchers {
  /** The installation that started drover comes first. */
  private readonly searchPath: string;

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
    if (launcher?.kind === "srun") return this.srunLine(needs.family);
    if (launcher?.kind === "pals") return "mpiexec -n {ranks} --hosts {hosts} --cpu-bind none";
    if (launcher?.kind === "aprun" || launcher?.kind === "jsrun") {
      throw new DroverError(`drover has no line for starting MPI tasks under ${launcher.name}; give --task-launcher`);
    }
    const line = this.mpiexecLine(needs.family ?? launcher?.families[0], needs);
    if (line) return line;
    if (this.env.SLURM_JOB_ID) return this.srunLine(needs.family);
    throw new DroverError(
      `found no mpiexec${needs.family ? ` for ${needs.family}` : ""} on PATH; give --task-launcher`,
    );
  }

  /** drover's own step holds every CPU, so a step that did not overlap it would wait for ever. */
  private srunLine(family: MpiFamily | undefined): string {
    const suitsOwnMode = family === undefined || this.launcher?.families[0] === family;
    const own = /--mpi=(?!none)\w+/.exec(this.launcher?.name ?? "")?.[0] ?? "";
    const mode = suitsOwnMode ? own : `--mpi=${family === "MPICH" ? "pmi2" : "pmix"}`;
    return `srun ${mode} --overlap --whole --mem=0 --kill-on-bad-exit --export=ALL --cpu-bind=none ` +
      "--ntasks={ranks} --nodelist={nodefile} --distribution=arbitrary";
  }

  private mpiexecLine(wanted: MpiFamily | undefined, { isOneHost, variables }: LaunchNeeds): string | undefined {
    const familyOf = (path: string): MpiFamily => /hydra|mpich|intel/.test(realpathSync(path)) ? "MPICH" : "Open MPI";
    const path = [...wanted ? MPIEXEC_NAMES[wanted] : [], "mpiexec"]
      .flatMap((name) => this.searchPath.split(":").flatMap((folder) => this.find(name, folder) ?? []))
      .find((each) => wanted === undefined || familyOf(each) === wanted);
    if (!path) return undefined;
    const start = `${shellQuote(path)} -n {ranks}`;
    if (familyOf(path) === "MPICH") {
      if (isOneHost) return `${start} -launcher fork -localhost 127.0.0.1 -hosts 127.0.0.1`;
      // Given a node file, it would use ssh even inside a Slurm job.
      return `${start} -f {nodefile}${this.env.SLURM_JOB_ID ? " -launcher slurm" : ""}`;
    }
    const exported = isOneHost ? [] : variables.map((name) => ` -x ${shellQuote(name)}`);
    return `unset ${OPEN_MPI_MAPPING}; ${start} --hostfile {nodefile} --map-by slot --oversubscribe --bind-to none` +
      exported.join("");
  }
}
