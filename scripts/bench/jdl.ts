// What a parametric JDL job costs beside the same commands in a DAG. The one argument is the number of points.
import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { formatCount } from "../../src/base/units.ts";
import { compare, type Contender, DROVER, freshRun, ROUNDS } from "./measure.ts";
import { printRatios } from "./results.ts";

const CASES = [
  { title: "/bin/true N", command: (point: number) => `/bin/true ${point}`, jdl: `Executable = "/bin/true";` },
  {
    title: "/bin/echo N, each into a file",
    command: (point: number) => `/bin/sh -c "/bin/echo ${point} >out/${point}.txt"`,
    jdl: `Executable = "/bin/echo"; StdOutput = "_PARAM_.txt"; OutputSandbox = "_PARAM_.txt";`,
  },
];

function withEmptyFolder({ argv, prepare }: Contender): Contender {
  return {
    argv,
    prepare(): void {
      prepare?.();
      rmSync("out", { recursive: true, force: true });
      mkdirSync("out");
    },
  };
}

export function run(args: string[]): void {
  const points = Number(args[0] ?? 100_000);
  for (const { title, command, jdl } of CASES) {
    writeFileSync("points.dag", Array.from({ length: points }, (_, at) => `TASK t${at} ${command(at)}\n`).join(""));
    writeFileSync("points.jdl", `JobType = "Parametric"; Parameters = ${points}; Arguments = "_PARAM_"; ${jdl}\n`);
    const costs = compare({
      DAG: withEmptyFolder(freshRun([DROVER, "run"], "points.dag")),
      JDL: withEmptyFolder(freshRun([DROVER, "run", "--dir", "out"], "points.jdl")),
    }, { rounds: Math.min(ROUNDS, 3) });
    printRatios(`${formatCount(points)} points of ${title}`, costs, { JDL: "3" });
  }
}
