// The main loop of the coordinator's process: it steps the coordinator and the workers that share the process.
import { runtime } from "../../../ffi/runtime.ts";
import { currentTime } from "../../base/clock.ts";
import type { Coordinator } from "../coordinator/coordinator.ts";
import type { Layout, Summary } from "../coordinator/events.ts";
import type { Welcome } from "../protocol/messages.ts";
import type { Switchboard } from "../transport/switchboard.ts";
import type { Worker } from "../worker/worker.ts";
import { Pacer } from "./pacer.ts";
import { becomeWorker, type Rank } from "./rank.ts";

/** While workers have tasks queued, polling would only take CPU time from them. */
const STOCKED_SLEEP_SECONDS = 0.004;
/** A step that took this long had much to do, and more is likely to come within as long again. */
const BUSY_STEP_SECONDS = 0.0005;
/** Listeners get a tick at least this often. */
const TICK_SECONDS = 0.05;
/**
 * After some 4,000 tasks the runtime compiles our code once more, which takes half a second of CPU time from the tasks
 * and saves under a microsecond on each. A run of middling size is told not to, as soon as all its parts are at work.
 */
const MIDDLING_RUN = { fewestTasks: 3000, mostTasks: 200_000, atWorkAfterAttempts: 50 } as const;

type Stepped = Pick<Worker, "nextStepAt"> & { step(): unknown };

/** Returns when the first of them needs its next step. */
function stepAll(workers: readonly Stepped[]): number {
  let nextStepAt = Infinity;
  for (const worker of workers) {
    worker.step();
    nextStepAt = Math.min(nextStepAt, worker.nextStepAt);
  }
  return nextStepAt;
}

/** `own` is a worker of this process that the layout does not list. */
export async function drive(
  rank: Rank,
  coordinator: Coordinator,
  layout: Layout,
  link: Switchboard,
  own?: Stepped,
): Promise<Summary> {
  const { reactor, signals } = rank;
  const pacer = new Pacer(rank.world, rank.options.sleepOnRecv);
  const locals = layout.workers.filter(({ address }) => address <= 0).map(({ address }) => {
    const local = link.connect(address);
    return becomeWorker(rank, local.receive() as Welcome, local, false);
  });
  const workers = [...locals.map(([worker]) => worker), ...own ? [own] : []];
  let [pollAt, tickAt, stepAt, restAt] = [0, 0, 0, 0];
  let mayCompileLess = coordinator.taskCount >= MIDDLING_RUN.fewestTasks &&
    coordinator.taskCount <= MIDDLING_RUN.mostTasks;
  const nextPollAt = (now: number, hasHeard: boolean): number =>
    pacer.pollAt(now, hasHeard, coordinator.areWorkersStocked && now >= restAt ? STOCKED_SLEEP_SECONDS : 0);
  for (;;) {
    const signal = signals.take();
    if (signal !== undefined) coordinator.stop({ kind: "signal", signal });
    if (signals.isImpatient) coordinator.abandon();
    let wakeAt = stepAll(workers);
    const start = currentTime();
    // While local slots work off their queues, or polls find no message, the coordinator is left alone.
    if (link.hasLocalMail || reactor.wasWoken || start >= stepAt || (start >= pollAt && link.fetchRemote())) {
      const hasHeard = coordinator.step(start);
      if (coordinator.summary) break;
      if (mayCompileLess && coordinator.attemptCount >= MIDDLING_RUN.atWorkAfterAttempts) {
        mayCompileLess = false;
        runtime.skipBestCompiler([coordinator, ...workers, reactor]);
      }
      const now = currentTime();
      if (now - start >= BUSY_STEP_SECONDS) restAt = now + (now - start);
      tickAt = now + TICK_SECONDS;
      pollAt = nextPollAt(now, hasHeard);
      wakeAt = stepAll(workers);
    } else if (start >= pollAt) pollAt = nextPollAt(start, false);
    stepAt = Math.min(tickAt, coordinator.nextStepAt);
    wakeAt = Math.min(wakeAt, pollAt, stepAt);
    const turn = reactor.wait(link.hasLocalMail && !coordinator.mayBeReplaced ? 0 : wakeAt);
    if (turn) await turn;
  }
  // The last verdicts may tell a worker to put back files that were not delivered.
  stepAll(workers);
  rank.isWorldWhole = coordinator.isWorldWhole;
  for (const [, runners] of locals) await runners.close();
  return coordinator.summary;
}
