// A scratch folder in which drover goes by the name pegasus-mpi-cluster.
import { symlinkSync } from "node:fs";
import { DROVER, scratch } from "../../support/drover.ts";
import { mpich } from "../../support/mpi.ts";
import { needs } from "../../support/needs.ts";

export const NAME = "./pegasus-mpi-cluster";
export const mpiTest = needs("mpiexec.mpich");

export function site(files) {
  const folder = scratch(files);
  symlinkSync(DROVER, folder.path(NAME));
  return {
    ...folder,
    alone: (args, options) => folder.run([NAME, ...args], options),
    withWorkers: (workers, args, options) => folder.run([...mpich(workers + 1), NAME, ...args], options),
  };
}

/** Matches text that has these lines, in this order, among any others. */
export function inOrder(...lines) {
  return new RegExp(lines.map((line) => `^${line.replace(/[[\]().]/g, "\\$&")}$`).join("[^]*"), "m");
}
