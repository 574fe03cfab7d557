// The ways of launching a run, and small pieces that its tests share.
import { test } from "bun:test";
import { DROVER } from "../../support/drover.ts";
import { mpich, openMpi } from "../../support/mpi.ts";
import { needs } from "../../support/needs.ts";

const TWO_CPUS = ["--host-cpus", "2"];

/** Each has two slots on one host. */
export const LOCAL = { name: "locally", test, command: [DROVER, ...TWO_CPUS] };
export const MPICH = { name: "under MPICH", test: needs("mpiexec.mpich"), command: [...mpich(3), DROVER, ...TWO_CPUS] };
export const OPEN_MPI = {
  name: "under Open MPI",
  test: needs("mpiexec.openmpi"),
  command: [...openMpi(3), DROVER, ...TWO_CPUS],
};

/** Declares a test for each mode. Its body gets the command line that the DAG and further options follow. */
export function inModes(name, modes, body) {
  for (const mode of modes) mode.test(`${name}, ${mode.name}`, () => body(mode.command));
}

export const numbered = (count, line) => Array.from({ length: count }, (_, at) => `${line(at)}\n`).join("");

/** Shell text that waits for a file, and fails after about a minute. */
export const awaitFile = (name) =>
  `n=0; until test -e ${name}; do test $((n += 1)) -lt 3000 || exit 9; sleep 0.02; done`;

/** A DAG whose tasks succeed only if they all run at the same time. Each first runs the shell text `action`. */
export function meeting(count, action, options = "") {
  const waits = Array.from({ length: count }, (_, at) => awaitFile(`here${at}`)).join("; ");
  return numbered(count, (at) => `TASK t${at} ${options} sh -c '${action}; touch here${at}; ${waits}'`);
}
