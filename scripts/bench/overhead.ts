// What drover adds to the cost of starting processes.
import { rmSync, writeFileSync } from "node:fs";
import process from "node:process";
import { formatCount, parseInteger } from "../../src/base/units.ts";
import { compile } from "../toolchain.ts";
import { compare, type Contender, DROVER, freshRun, mpich, openMpi } from "./measure.ts";
import { printRatios } from "./results.ts";
import { chain, independent, writeDag, writeMakefile, writeNinjaFile, writeSections } from "./workloads.ts";

const TWO_CPUS = [DROVER, "--host-cpus", "2"];

function make(slots: number): Contender {
  return { argv: ["make", "-rs", `-j${slots}`] };
}

export function flat([count = "10000"]: string[]): void {
  const shape = independent(parseInteger(count, 1));
  writeDag("flat.dag", shape);
  writeMakefile(shape);
  // Given exactly one argument, true loads the locale in case that is --help, and takes half as long again.
  writeSections("flat.txt", shape.tasks, "", (task) => `/bin/true task ${task}\n`);
  const { list, ...costs } = compare({
    "make -j2": make(2),
    "drover": freshRun(TWO_CPUS, "flat.dag"),
    list: freshRun([DROVER, "run", ...TWO_CPUS.slice(1)], "flat.txt"),
    "drover, MPICH": freshRun([...mpich(3), ...TWO_CPUS], "flat.dag"),
    "drover, Open MPI": freshRun([...openMpi(3), ...TWO_CPUS], "flat.dag"),
  });
  const targets = { "drover": "1.1", "drover, MPICH": "1.1", "drover, Open MPI": "1.1" };
  printRatios(`${formatCount(shape.tasks)} independent /bin/true on 2 slots`, costs, targets);
  printRatios("The same as a list of plain commands", { DAG: costs.drover, list }, { list: "1.1" });
}

export function peers(): void {
  const shape = independent(10_000);
  writeDag("flat.dag", shape);
  writeNinjaFile(shape);
  writeSections("numbers.txt", shape.tasks, "", (task) => `${task}\n`);
  printRatios(
    "10,000 independent /bin/true on 2 slots, other peers",
    compare({
      "drover": freshRun(TWO_CPUS, "flat.dag"),
      "xargs -P2": { argv: ["xargs", "-a", "numbers.txt", "-n1", "-P2", "/bin/true"] },
      "ninja -j2": { argv: ["ninja", "-j2", "--quiet"], prepare: () => rmSync(".ninja_log", { force: true }) },
      "parallel -j2": { argv: ["parallel", "-a", "numbers.txt", "-j2", "/bin/true"] },
    }, { rounds: 3 }),
  );
}

export function chained(): void {
  writeDag("chain.dag", chain(2000));
  writeDag("one.dag", chain(1));
  writeMakefile(chain(2000));
  const { mpichStart, openMpiStart, ...costs } = compare({
    "make": make(2),
    "drover": freshRun(TWO_CPUS, "chain.dag"),
    "drover, MPICH": freshRun([...mpich(3), ...TWO_CPUS], "chain.dag"),
    "drover, Open MPI": freshRun([...openMpi(3), ...TWO_CPUS], "chain.dag"),
    mpichStart: freshRun([...mpich(3), ...TWO_CPUS], "one.dag"),
    openMpiStart: freshRun([...openMpi(3), ...TWO_CPUS], "one.dag"),
  });
  for (const [name, start] of [["drover, MPICH", mpichStart], ["drover, Open MPI", openMpiStart]] as const) {
    costs[name] = { ...start, seconds: costs[name].seconds - start.seconds };
  }
  const startUps = `${mpichStart.seconds.toFixed(2)} s and ${openMpiStart.seconds.toFixed(2)} s`;
  printRatios(`A chain of 2,000, less MPI's start-up (${startUps})`, costs, {
    "drover": "1.2",
    "drover, MPICH": "1.2",
    "drover, Open MPI": "1.2",
  });
}

export function memoryBound(): void {
  const shape = independent(20_000);
  writeDag("bound.dag", shape, () => "-m 600 /bin/true");
  writeMakefile(shape);
  const command = [...TWO_CPUS, "--host-memory", "1000"];
  printRatios(
    "20,000 tasks with memory for one at a time, 2 slots",
    compare({
      "make -j1": make(1),
      "drover": freshRun(command, "bound.dag"),
      "drover, MPICH": freshRun([...mpich(3), ...command], "bound.dag"),
    }, { rounds: 3 }),
    { "drover": "1.2", "drover, MPICH": "1.2" },
  );
}

export function mixed(): void {
  const places = {
    first: [0, 1, 2, 3],
    middle: [100, 101, 102, 103],
    spread: [0, 67, 135, 203],
    last: [200, 201, 202, 203],
  };
  const contenders: Record<string, Contender> = { "sleep 2": { argv: ["sleep", "2"] } };
  const command = [DROVER, "--host-cpus", "4"];
  for (const [name, long] of Object.entries(places)) {
    writeDag(`${name}.dag`, independent(204), (task) => long.includes(task) ? "/bin/sleep 2" : "/bin/true");
    contenders[`long ones ${name}`] = freshRun(command, `${name}.dag`);
    contenders[`long ones ${name}, MPICH`] = freshRun([...mpich(5), ...command], `${name}.dag`);
  }
  printRatios("200 instant tasks and four of 2 s on 4 slots", compare(contenders, { rounds: 3 }));
}

export function start(): void {
  writeDag("one.dag", chain(1));
  writeFileSync("empty.ts", "");
  compile(`${process.cwd()}/empty.ts`, `${process.cwd()}/empty`);
  printRatios(
    "A one-task DAG",
    compare({ "empty program": { argv: ["./empty"] }, "drover": freshRun([DROVER], "one.dag") }, { rounds: 101 }),
    { "drover": "0.030 s, or 10" },
  );
}
