// MPI libraries come in two families, and a launcher can start programs of only one, or of both if it uses PMIx.

export type MpiFamily = "MPICH" | "Open MPI";

/** PMIx is Open MPI's own way to start, but sites also build MPICH for it. */
export const PMIX_FAMILIES: MpiFamily[] = ["Open MPI", "MPICH"];

/** The program that started this rank. */
export interface Launcher {
  name: string;
  /** "batch" is the batch system's own launcher, such as srun. */
  kind: "hydra" | "openmpi" | "batch" | "pals" | "aprun" | "jsrun" | "pmi" | "pmix";
  rank: number;
  /** Cray's launchers and plain PMIx do not say. */
  size: number | undefined;
  /** The libraries that can talk to it, likeliest first. None can under `srun --mpi=none`. */
  families: MpiFamily[];
  /** For a launcher with a mode for each family: lines that show the user how to choose one. */
  otherModes?: string;
}
