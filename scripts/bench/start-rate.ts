// The time for which one task holds the worker's thread. It bounds the tasks that one rank can start in a second,
// however many cores its host has. Most slots hold a sleeping task, as their descriptors are part of the cost.
import process from "node:process";
import { threadSeconds } from "../../ffi/thread-time.ts";
import { currentTime, sleepSync } from "../../src/base/clock.ts";
import { Signal } from "../../src/base/status.ts";
import { formatCount } from "../../src/base/units.ts";
import type { Assignment, Welcome } from "../../src/engine/protocol/messages.ts";
import { Children } from "../../src/runners/process/children.ts";
import { ProcessRunner } from "../../src/runners/process/process-runner.ts";
import { TaskEnvironment } from "../../src/runners/process/task-environment.ts";
import { Reactor } from "../../src/system/reactor.ts";
import { median } from "./measure.ts";
import { printResults } from "./results.ts";

const ROUNDS = 100;
/** A worker at its limit finds several tasks ended at each look, so tasks start and are collected this many at a time. */
const BATCH = 8;
/** Long enough for a batch to end. */
const PAUSE_SECONDS = 0.01;
const UTILISATION = 0.9;
const WELCOME = { rank: 0, hostRank: 0, settings: {} } as Welcome;

function taskOf(...argv: string[]): Assignment {
  return { id: "task", argv, cpus: 1, memory: 0 } as Assignment;
}

/** Seconds for each task: inside the call that starts it, and of CPU time for watching and collecting it. */
async function threadTime(slots: number, usesThreads: boolean): Promise<{ start: number; rest: number }> {
  const reactor = new Reactor();
  const environment = new TaskEnvironment(process.env as Record<string, string>, WELCOME, () => ({}));
  const children = new Children(reactor, environment.shared, usesThreads ? slots : 1);
  const runner = new ProcessRunner(reactor, children, environment, WELCOME.settings);
  let running = 0;
  const run = (task: Assignment) => (running++,
    runner.start(task, ({ status, reason }) => {
      if (status !== 0 && status !== Signal.kill) throw new Error(`${task.argv[0]} failed: ${reason ?? status}`);
      running--;
    }));

  const sleepers = Array.from({ length: slots - BATCH }, () => run(taskOf("/bin/sleep", "600")));
  const [starts, rests] = [new Array<number>(), new Array<number>()];
  for (let round = 0; round < ROUNDS; round++) {
    for (let count = 0; count < BATCH; count++) {
      const startedAt = currentTime();
      run(taskOf("/bin/true"));
      starts.push(currentTime() - startedAt);
    }
    sleepSync(PAUSE_SECONDS);
    const cpuBefore = threadSeconds();
    while (running > sleepers.length) await reactor.wait(Infinity);
    rests.push((threadSeconds() - cpuBefore) / BATCH);
  }
  for (const sleeper of sleepers) sleeper.signal(Signal.kill);
  while (running > 0) await reactor.wait(Infinity);
  return { start: median(starts), rest: median(rests) };
}

export async function startRate(): Promise<void> {
  const rows = [["slots", "starter threads", "start", "the rest", "tasks a second", "shortest task"]];
  const microseconds = (seconds: number): string => `${Math.round(seconds * 1e6)} µs`;
  for (const [slots, usesThreads] of [[16, false], [128, false], [128, true], [256, false], [256, true]] as const) {
    const { start, rest } = await threadTime(slots, usesThreads);
    rows.push([
      `${slots}`,
      usesThreads ? "yes" : "no",
      microseconds(start),
      microseconds(rest),
      formatCount(Math.round(1 / (start + rest))),
      `${((start + rest) * slots * UTILISATION).toFixed(3)} s`,
    ]);
  }
  printResults("The worker thread's time for each task, and the shortest task that keeps 90% of the slots busy", rows);
}
