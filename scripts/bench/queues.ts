// Real MPI runs that show what the workers' queues cost and gain, and whether the simulation of `scale` can be trusted.
import { formatCount, formatDuration, parseInteger } from "../../src/base/units.ts";
import { realDisk } from "../../src/engine/state/disk.ts";
import { scanJournal } from "../../src/engine/state/journal-frames.ts";
import { attemptRecord, Frame } from "../../src/engine/state/journal-records.ts";
import { buildVariant } from "./dispatch.ts";
import { DROVER, freshRun, mpich, outputOf } from "./measure.ts";
import { printResults } from "./results.ts";
import { measureMessageCost, microseconds, percent } from "./scale.ts";
import { durationOf, HOST_CPUS, utilizationOf } from "./scale-hosts.ts";
import { tasksNeeded, Trial, type TrialFigures } from "./scale-trial.ts";
import { independent, writeDag } from "./workloads.ts";

const DAG = "queues.dag";
/** Idle ranks poll, so more than this would fill two cores with polling alone. */
const USUAL_RANKS = 24;

function runAfresh(command: string[]): string {
  const { argv, prepare } = freshRun(command, DAG);
  prepare!();
  return outputOf(argv);
}

/** When each attempt started and how long it took, by the workers' clocks, in the order of the starts. */
function attemptTimes(): { start: number; seconds: number }[] {
  const attempts: { start: number; seconds: number }[] = [];
  scanJournal(realDisk, `${DAG}.journal`, { [Frame.attempts]: (rows) => attempts.push(...rows.map(attemptRecord)) });
  return attempts.sort((left, right) => left.start - right.start);
}

/** Runs the DAG on `workers` ranks of 128 slots each, and measures between the starts of two of its tasks. */
function measureRealRun(workers: number, from: number, to: number, usesTimers: boolean): TrialFigures {
  const program = buildVariant("metered-drover");
  const variables = [`BENCH_FROM=${from}`, `BENCH_TO=${to}`, `BENCH_TIMERS=${usesTimers ? 1 : ""}`];
  const slots = workers * HOST_CPUS;
  const options = ["-j", `${HOST_CPUS}`, "--host-cpus", `${slots}`, "-q", "-o", "tasks.out"];
  const costs = JSON.parse(runAfresh(["env", ...variables, ...mpich(workers + 1), program, ...options]));
  const attempts = attemptTimes().slice(0, to);
  const starts = Float64Array.from(attempts, ({ start }) => start);
  const utilization = utilizationOf(starts, (turn) => attempts[turn]!.seconds, slots, from);
  return { ...costs, utilization, rate: (to - from) / (starts.at(-1)! - starts[from]!) };
}

export function messages(): void {
  const [from, to] = [3 * HOST_CPUS, 15 * HOST_CPUS];
  writeDag(DAG, independent(to + 2 * HOST_CPUS), (task) => `sleep ${durationOf(task, HOST_CPUS, 1).toFixed(3)}`);
  const { messages, utilization } = measureRealRun(1, from, to, false);
  printResults("Tasks that sleep 0.5 to 1.5 s, on a worker with 128 slots, through MPICH", [
    ["messages a task", "target", "utilisation"],
    [messages.toFixed(2), "0.35", percent(utilization)],
  ]);
}

/** The longest that a slot stood idle although some task had yet to start. */
function longestIdleSeconds(slots: number): number {
  const attempts = attemptTimes();
  const ends = attempts.map(({ start, seconds }) => start + seconds).sort((left, right) => left - right);
  // Each start after the first round takes the slot that has been free the longest.
  return attempts.slice(slots).reduce((longest, { start }, at) => Math.max(longest, start - ends[at]!), 0);
}

export function heavyTail(): void {
  const [workers, slotsEach, tasks] = [4, 16, 1500];
  const slots = workers * slotsEach;
  // A Pareto distribution, cut off at 200 times its shortest task.
  const secondsOf = (task: number): number => Math.min(10, 0.05 / (((task + 1) * Math.SQRT2) % 1) ** 0.9);
  writeDag(DAG, independent(tasks), (task) => `sleep ${secondsOf(task).toFixed(3)}`);
  const rows = Object.entries({ "with queues": [], "none (--max-failures)": ["-m", "1"] }).map(([name, options]) => {
    runAfresh([...mpich(workers), DROVER, "-j", `${slotsEach}`, "--host-cpus", `${slots}`, ...options]);
    const attempts = attemptTimes();
    const makespan = Math.max(...attempts.map(({ start, seconds }) => start + seconds)) - attempts[0]!.start;
    return [name, formatDuration(makespan), formatDuration(longestIdleSeconds(slots)), "0.1s"];
  });
  printResults(
    `${formatCount(tasks)} tasks that sleep 0.05 to 10 s, heavy-tailed, on ${workers} ranks of ${slotsEach} slots`,
    [
      ["", "makespan", "longest that a slot was idle while a task waited", "target"],
      ...rows,
    ],
  );
}

export async function scaleCheck([ranks]: string[]): Promise<void> {
  const hosts = ranks === undefined ? USUAL_RANKS : parseInteger(ranks, 1);
  const [slots, meanSeconds] = [hosts * HOST_CPUS, 0.3];
  const plan = { hosts, ranks: "host", meanSeconds, from: 30 * slots, to: 60 * slots } as const;
  const secondsOf = (task: number): string => durationOf(task, slots, meanSeconds).toFixed(4);
  writeDag(DAG, independent(plan.to + 3 * slots), (task) => `./simulate --case ${secondsOf(task)}`);
  const real = measureRealRun(hosts, plan.from, plan.to, true);
  writeDag(DAG, independent(tasksNeeded(plan)), (task) => `./simulate --case ${secondsOf(task)}`);
  const trial = new Trial(DAG, plan, measureMessageCost());
  const simulated = await trial.measure();
  await trial.close();
  const rows = Object.entries({ "real, through MPICH": real, simulated }).map(([name, figures]) => {
    const { utilization, rate, cpuSeconds, messages } = figures;
    return [name, percent(utilization), formatCount(Math.round(rate)), microseconds(cpuSeconds), messages.toFixed(3)];
  });
  printResults(
    `${hosts} workers of ${HOST_CPUS} slots, whose tasks are timers of about ${meanSeconds} s and print a line`,
    [
      ["", "utilisation", "tasks a second", "coordinator's CPU a task", "messages a task"],
      ...rows,
    ],
  );
}
