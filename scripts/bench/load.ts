// Large graphs: reading, resuming and walking them.
import { compare, type Contender, DROVER, freshRun, outputOf } from "./measure.ts";
import { noOpDrover } from "./dispatch.ts";
import { printRatios } from "./results.ts";
import { chain, fanIn, fanOut, layered, writeDag, writeNinjaFile } from "./workloads.ts";

const MILLION = 1_000_000;

function check(file: string): Contender {
  return { argv: [DROVER, "check", file] };
}

export function load(): void {
  writeDag("big.dag", layered(MILLION));
  writeNinjaFile(layered(MILLION));
  // The state to resume from is that of a real run, with a journal of a million attempts.
  outputOf([noOpDrover(), "big.dag"]);
  printRatios(
    "Loading 1M tasks and 2M edges",
    compare({
      "ninja -n": { argv: ["ninja", "-n", "nothing"] },
      "drover check": check("big.dag"),
      "resuming, all done": { argv: [DROVER, "big.dag"] },
    }, { withMemory: true }),
    { "drover check": "0.5 and 0.5", "resuming, all done": "0.5 and 0.5" },
  );
}

export function huge(): void {
  writeDag("big.dag", layered(MILLION));
  writeDag("huge.dag", layered(10 * MILLION));
  const options = { rounds: 3, withMemory: true };
  const targets = { "10M": "12, and 2,200 MB" };
  printRatios(
    "drover check, two edges a task",
    compare({ "1M": check("big.dag"), "10M": check("huge.dag") }, options),
    targets,
  );
  const command = [noOpDrover()];
  printRatios(
    "A whole run that starts no process, two edges a task",
    compare({ "1M": freshRun(command, "big.dag"), "10M": freshRun(command, "huge.dag") }, { ...options, rounds: 1 }),
    targets,
  );
}

export function shapes(): void {
  const command = [noOpDrover()];
  for (
    const [name, shape] of Object.entries({ "A chain": chain, "One parent of all": fanOut, "One child of all": fanIn })
  ) {
    writeDag("small.dag", shape(MILLION / 4));
    writeDag("big.dag", shape(MILLION));
    printRatios(
      `${name}, a whole run that starts no process`,
      compare({ "250,000": freshRun(command, "small.dag"), "1M": freshRun(command, "big.dag") }, { rounds: 3 }),
      { "1M": "4 is linear" },
    );
  }
}
