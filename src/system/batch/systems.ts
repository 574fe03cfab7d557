import type { BatchSystem } from "./batch-system.ts";
import { pbs } from "./pbs/pbs.ts";
import { slurm } from "./slurm/slurm.ts";

/** The first that fits is taken. Slurm comes before PBS, whose commands and variables it can imitate. */
export const BATCH_SYSTEMS: readonly BatchSystem[] = [slurm, pbs];
