// How many tasks a second the coordinator and the transport can carry.
import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { formatCount, parseInteger } from "../../src/base/units.ts";
import { compile, THREAD_ENTRIES } from "../toolchain.ts";
import { compare, freshRun, mpich, openMpi } from "./measure.ts";
import { printResults } from "./results.ts";
import { independent, writeDag, writeMakefile } from "./workloads.ts";

const PEER_TASKS = 10_000;

/** Builds one of the changed drovers in this folder, in the working folder. */
export function buildVariant(name: string): string {
  const path = resolve(name);
  // Threads are looked up by their path below src.
  if (!existsSync(path)) compile(`scripts/bench/${name}.ts`, path, [...THREAD_ENTRIES, "--root=src"]);
  return path;
}

export function noOpDrover(): string {
  return buildVariant("no-op-drover");
}

export function dispatch([count = "2000000"]: string[]): void {
  const tasks = parseInteger(count, 1);
  writeDag("many.dag", independent(tasks));
  writeMakefile(independent(PEER_TASKS));
  const command = [noOpDrover(), "--host-cpus", "2"];
  const { make, ...costs } = compare({
    make: { argv: ["make", "-rs", "-j2"] },
    "drover, MPICH": freshRun([...mpich(3), ...command], "many.dag"),
    "drover, Open MPI": freshRun([...openMpi(3), ...command], "many.dag"),
  });
  const peerRate = PEER_TASKS / make.seconds;
  const row = (name: string, rate: number, target: string): string[] => {
    return [name, formatCount(Math.round(rate)), (rate / peerRate).toFixed(0), target];
  };
  printResults(`${formatCount(tasks)} tasks that start no process under mpiexec -n 3, start-up and loading included`, [
    ["", "tasks a second", "x make -j2", "target"],
    row("make -j2, /bin/true", peerRate, ""),
    ...Object.entries(costs).map(([name, { seconds }]) => row(name, tasks / seconds, "200")),
  ]);
}
