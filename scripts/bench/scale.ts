// The shortest task that keeps 90% of a large simulated machine busy. The arguments are numbers of hosts.
import process from "node:process";
import { formatCount, formatDuration, parseInteger } from "../../src/base/units.ts";
import { mpich, outputOf } from "./measure.ts";
import { printResults } from "./results.ts";
import { HOST_CPUS, tasksNeeded, Trial } from "./scale-trial.ts";
import { independent, writeDag } from "./workloads.ts";

const USUAL_HOSTS = [100, 1000, 10_000];
const WANTED_UTILIZATION = 0.9;
/** Each trial's tasks are at least this much longer than the last one's. */
const LEAST_STEP = 1.15;
/** More than a coordinator starts in a second. */
const UNREACHABLE_RATE = 1_000_000;
const DAG = "scale.dag";

function perSlot(seconds: number, hosts: number): string {
  return `${formatDuration(seconds)} (${(1e6 * seconds / (hosts * HOST_CPUS)).toFixed(1)} µs a core)`;
}

/** Lengthens the tasks until they are long enough, from the length that `highestRate` would just keep up with. */
function search(hosts: number, highestRate: number, messageCost: number): { row: string[]; rate: number } {
  writeDag(DAG, independent(tasksNeeded(hosts)), (task) => `./simulate --case ${task}`);
  for (let seconds = WANTED_UTILIZATION * hosts * HOST_CPUS / highestRate, fastest = 0;;) {
    const trial = new Trial(DAG, hosts, seconds, messageCost);
    const { utilization, rate } = trial.measure();
    const share = `${(100 * utilization).toFixed(1)}%`;
    console.error(`${formatCount(hosts)} hosts, tasks of ${formatDuration(seconds)}: ${share}`);
    fastest = Math.max(fastest, rate);
    if (utilization >= WANTED_UTILIZATION) {
      const row = [formatCount(hosts), formatDuration(seconds), share, formatCount(Math.round(rate))];
      row.push(perSlot(trial.startUpSeconds, hosts), perSlot(trial.stop(), hosts), formatDuration(trial.longestStep));
      return { row, rate: fastest };
    }
    seconds *= Math.max(LEAST_STEP, WANTED_UTILIZATION / utilization);
  }
}

export function run(args: string[]): void {
  const messageCost = Number(outputOf([...mpich(2), process.execPath, `${import.meta.dirname}/message-cost.ts`]));
  let highestRate = UNREACHABLE_RATE;
  const rows = (args.length > 0 ? args.map((text) => parseInteger(text, 1)) : USUAL_HOSTS).map((hosts) => {
    const { row, rate } = search(hosts, highestRate, messageCost);
    // Below this size the workers' own delays set the limit, and say nothing of the coordinator's.
    if (hosts >= 1000) highestRate = rate;
    return row;
  });
  printResults(
    `Simulated hosts of ${HOST_CPUS} cores; the coordinator's CPU time and ${(1e6 * messageCost).toFixed(1)} µs ` +
      "for each MPI message are measured here. Aim: 1s at 1,000 hosts",
    [["hosts", "shortest task", "utilisation", "tasks a second", "start-up CPU", "stop CPU", "longest step"], ...rows],
  );
}
