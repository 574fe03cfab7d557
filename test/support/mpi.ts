// Launcher lines for the two MPI families. Put the program after them: `[...mpich(3), DROVER, "a.dag"]`.
import { join } from "node:path";

const AS_HOST = join(import.meta.dirname, "as-host.sh");

/** With `hosts`, ranks fill the host names node0, node1, ... in order, the same number on each. */
export function mpich(ranks, { hosts, flags = [] } = {}) {
  const launcher = ["mpiexec.mpich", "-n", String(ranks), ...flags];
  if (!hosts) return launcher;
  const perHost = Math.ceil(ranks / hosts);
  const list = Array.from({ length: hosts }, (_, host) => `node${host}:${perHost}`).join(",");
  return [...launcher, "-launcher", "fork", "-localhost", "127.0.0.1", "-hosts", list, AS_HOST, String(perHost)];
}

export function openMpi(ranks, { hosts, flags = [] } = {}) {
  const launcher = ["mpiexec.openmpi", "--allow-run-as-root", "--oversubscribe", "-n", String(ranks), ...flags];
  return hosts ? [...launcher, AS_HOST, String(Math.ceil(ranks / hosts))] : launcher;
}

/** `for (const { name, program, launch } of LAUNCHERS) needs(program)(...)` runs a test under both. */
export const LAUNCHERS = [
  { name: "MPICH", program: "mpiexec.mpich", compiler: "mpicc.mpich", launch: mpich },
  { name: "Open MPI", program: "mpiexec.openmpi", compiler: "mpicc.openmpi", launch: openMpi },
];
