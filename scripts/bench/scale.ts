// The shortest task that keeps 90% of a large simulated machine busy. Each argument is a number of hosts. After it,
// `:core` puts a rank on each core, `:core-direct` does so without relays, and `@SECONDS` tries just that mean time.
import process from "node:process";
import { formatCount, formatDuration, parseInteger, parseNumber } from "../../src/base/units.ts";
import { mpich, outputOf } from "./measure.ts";
import { printResults } from "./results.ts";
import { HOST_CPUS, type SimulatedMachine } from "./scale-hosts.ts";
import { phasesFor, tasksNeeded, Trial, type TrialFigures } from "./scale-trial.ts";
import { independent, writeDag } from "./workloads.ts";

const USUAL_MACHINES = ["100", "1000", "1000:core", "10000"];
const WANTED_UTILIZATION = 0.9;
/** Each trial's tasks are at least this much longer than the last one's. */
const LEAST_STEP = 1.15;
/** More than a coordinator starts in a second. */
const UNREACHABLE_RATE = 500_000;
const DAG = "scale.dag";
const RANKS = { "host": "1", "core": `${HOST_CPUS}`, "core-direct": `${HOST_CPUS}, no relay` } as const;

/** The CPU seconds that it takes to send or receive one message through MPI on this machine. */
export function measureMessageCost(): number {
  return Number(outputOf([...mpich(2), process.execPath, `${import.meta.dirname}/message-cost.ts`]));
}

export function microseconds(seconds: number): string {
  return `${(1e6 * seconds).toFixed(1)} µs`;
}

export function percent(share: number): string {
  return `${(100 * share).toFixed(1)}%`;
}

function parseMachine(text: string): SimulatedMachine & { onlySeconds: number | undefined } {
  const [, hosts, ranks = "host", seconds] = /^(\d+)(?::(core|core-direct))?(?:@(.+))?$/.exec(text) ?? [];
  if (!hosts) throw new Error(`'${text}' is not like 1000, 1000:core or 1000@0.5`);
  const onlySeconds = seconds === undefined ? undefined : parseNumber(seconds);
  return { hosts: parseInteger(hosts, 1), ranks: ranks as SimulatedMachine["ranks"], onlySeconds };
}

/** Lengthens the tasks until they are long enough, from the length that `highestRate` would just keep up with. */
async function search(text: string, highestRate: number, messageCost: number): Promise<[string[], TrialFigures]> {
  const { hosts, ranks, onlySeconds } = parseMachine(text);
  const size = { hosts, ranks, ...phasesFor(hosts) };
  writeDag(DAG, independent(tasksNeeded(size)), (task) => `./simulate --case ${task}`);
  for (let meanSeconds = onlySeconds ?? WANTED_UTILIZATION * hosts * HOST_CPUS / highestRate;;) {
    const trial = new Trial(DAG, { ...size, meanSeconds }, messageCost);
    const figures = await trial.measure();
    const { utilization, rate, cpuSeconds, messages } = figures;
    console.error(`${text}: tasks of ${formatDuration(meanSeconds)} keep ${percent(utilization)} busy`);
    const isLast = utilization >= WANTED_UTILIZATION || onlySeconds !== undefined;
    const stopSeconds = isLast ? await trial.stop() : 0;
    await trial.close();
    if (isLast) {
      const row = [formatCount(hosts), formatDuration(meanSeconds), RANKS[ranks], percent(utilization)];
      row.push(formatCount(Math.round(rate)), microseconds(cpuSeconds), messages.toFixed(2));
      return [[...row, ...[trial.startUpSeconds, stopSeconds, trial.longestStep].map(formatDuration)], figures];
    }
    meanSeconds *= Math.max(LEAST_STEP, WANTED_UTILIZATION / utilization);
  }
}

export async function run(args: string[]): Promise<void> {
  const messageCost = measureMessageCost();
  const rows: string[][] = [];
  let highestRate = UNREACHABLE_RATE;
  for (const text of args.length > 0 ? args : USUAL_MACHINES) {
    const [row, { cpuSeconds }] = await search(text, highestRate, messageCost);
    rows.push(row);
    // Trials on a large machine take long, so its search starts just beyond what the coordinator did on the last one.
    if (parseMachine(text).ranks === "host") highestRate = 1.1 / cpuSeconds;
  }
  const costs = ["CPU a task", "messages a task", "start-up CPU", "stop CPU", "longest step"];
  printResults(
    `Simulated hosts of ${HOST_CPUS} cores, whose tasks print a line; the coordinator's CPU time and ` +
      `${microseconds(messageCost)} for each MPI message are measured here. Targets: 1s at 1,000 hosts; 8s at 10,000`,
    [["hosts", "shortest task", "ranks a host", "utilisation", "tasks a second", ...costs], ...rows],
  );
}
