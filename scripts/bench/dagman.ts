// What a DAGMan file with VARS costs to load and to run. The arguments are the numbers of nodes for the two.
import { writeFileSync } from "node:fs";
import { formatCount } from "../../src/base/units.ts";
import { condaEnvironment } from "../conda.ts";
import { compare, DROVER, freshRun, ROUNDS } from "./measure.ts";
import { printRatios } from "./results.ts";

/** Each node follows the one so far before it. */
const WIDTH = 1000;

function writeBoth(nodes: number): void {
  const [dagman, own]: [string[], string[]] = [[], []];
  for (let at = 0; at < nodes; at++) {
    dagman.push(`JOB n${at} node.sub\nVARS n${at} seed="${at}" sample="s${at % WIDTH}"\n`);
    own.push(`TASK n${at} /bin/true --seed ${at} s${at % WIDTH}\n`);
  }
  for (let at = WIDTH; at < nodes; at++) {
    dagman.push(`PARENT n${at - WIDTH} CHILD n${at}\n`);
    own.push(`EDGE n${at - WIDTH} n${at}\n`);
  }
  writeFileSync("node.sub", "executable = /bin/true\narguments = --seed $(seed) $(sample)\nqueue\n");
  writeFileSync("dagman.dag", dagman.join(""));
  writeFileSync("own.dag", own.join(""));
}

export async function dagman(args: string[]): Promise<void> {
  const [loaded, run] = [Number(args[0] ?? 100_000), Number(args[1] ?? args[0] ?? 100_000)];
  const checker = `${await condaEnvironment("htcondor")}/bin/condor_dag_checker`;
  writeBoth(loaded);
  const loads = compare({
    condor_dag_checker: { argv: ["env", "CONDOR_CONFIG=ONLY_ENV", checker, "dagman.dag"] },
    drover: { argv: [DROVER, "check", "dagman.dag"] },
  }, { withMemory: true });
  printRatios(`Loading ${formatCount(loaded)} DAGMan nodes`, loads, { drover: "1" });
  writeBoth(run);
  const runs = compare({
    DAG: freshRun([DROVER, "run"], "own.dag"),
    DAGMan: freshRun([DROVER, "run"], "dagman.dag"),
  }, { rounds: Math.min(ROUNDS, 3) });
  printRatios(`Running ${formatCount(run)} nodes of /bin/true`, runs, { DAGMan: "1.5" });
}
