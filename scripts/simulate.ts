// Runs many seeds of the fault simulator, or tells the story of one.
import { Command } from "commander";
import process from "node:process";
import { printLine } from "../src/base/print.ts";
import { counted, formatDuration } from "../src/base/units.ts";
import { integer } from "../src/cli/arguments.ts";
import { simulateElastic } from "../test/engine/simulation/elastic/simulate.ts";
import { SeedFailure, simulate as simulateFixed } from "../test/engine/simulation/simulate.ts";

const SEEDS_PER_NOTE = 10_000;

const { seeds, from, seed, maxFailures, elastic } = new Command("bun scripts/simulate.ts")
  .description("Runs the coordinator, workers and state code through random workflows, delays, failures and kills.")
  .option("--seeds <n>", "how many seeds to run", integer(1), 100_000)
  .option("--from <seed>", "the first of them", integer(0), 0)
  .option("--max-failures <n>", "stop after this many have failed", integer(1), 10)
  .option("--seed <seed>", "run just this one, and print everything that happens", integer(0))
  .option("--elastic", "simulate elastic runs: joins, leaves, takeovers, partitions and frozen processes")
  .parse().opts<{ seeds: number; from: number; seed?: number; maxFailures: number; elastic?: boolean }>();
const simulate = elastic ? simulateElastic : simulateFixed;

if (seed !== undefined) simulate(seed, printLine);
else if (process.env.BUN_JSC_useWasmFastMemory === undefined) {
  // Every run makes a core, and Bun has so few guarded Wasm memories that it would mostly be collecting garbage.
  const env = { ...process.env, BUN_JSC_useWasmFastMemory: "0" };
  process.execve!(process.execPath, process.argv, env);
} else {
  let [count, attempts, failures] = [0, 0, 0];
  while (count < seeds && failures < maxFailures) {
    try {
      attempts += simulate(from + count);
    } catch (error) {
      if (!(error instanceof SeedFailure)) throw error;
      printLine(error.message);
      failures++;
    }
    if (++count % SEEDS_PER_NOTE !== 0 && count < seeds && failures < maxFailures) continue;
    const time = formatDuration(process.uptime());
    printLine(`${counted(count, "seed")}, ${counted(attempts, "attempt")}, ${counted(failures, "failure")}, ${time}`);
  }
  process.exitCode = failures > 0 ? 1 : 0;
}
