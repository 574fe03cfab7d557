// Looking at a large run.
import { noOpDrover } from "./dispatch.ts";
import { compare, DROVER, outputOf } from "./measure.ts";
import { printRatios } from "./results.ts";
import { layered, writeDag } from "./workloads.ts";

export function views(): void {
  writeDag("big.dag", layered(1_000_000));
  outputOf([noOpDrover(), "big.dag"]);
  printRatios(
    "Looking at a run of 1M tasks and 2M edges",
    compare({
      "drover check": { argv: [DROVER, "check", "big.dag"] },
      "drover status": { argv: [DROVER, "status", "big.dag"] },
      "drover report": { argv: [DROVER, "report", "big.dag"] },
      "drover graph": { argv: [DROVER, "graph", "big.dag"] },
    }, { rounds: 3, withMemory: true }),
  );
}
