// For the commands that read a run's files again and again, until something has happened.
import { setTimeout } from "node:timers/promises";
import { currentTime } from "../../base/clock.ts";
import { awaitCoordinator } from "../../engine/state/succession.ts";
import { isFinished } from "../../sites/jobs/record.ts";
import type { Snapshot } from "../history/snapshot.ts";

/** A script may call a command right after it has put `drover run` in the background. */
export const START_SECONDS = 5;
/** A login node is shared, so a command sleeps at least this many times as long as reading the run took. */
const SLEEP_PER_READ = 4;

export async function pauseAfterReading(start: number, seconds: number, deadline: number = Infinity): Promise<void> {
  const now = currentTime();
  await setTimeout(1000 * Math.max(0, Math.min(Math.max(seconds, SLEEP_PER_READ * (now - start)), deadline - now)));
}

export async function isRunOver({ runState, history: { subject: { job, paths } } }: Snapshot): Promise<boolean> {
  if (runState === "alive") return false;
  // One job may hold several runs, so with a job the end is that of the job.
  return job ? isFinished(job) : runState !== "not-started" && !await awaitCoordinator(paths);
}

/** Whether the task's state is its last. A run that is starting or queued will try again what failed in the one before. */
export function hasEnded(snapshot: Snapshot, task: number): boolean {
  const { runState, history: { liveRun } } = snapshot, state = snapshot.stateOf(task);
  const isRunAhead = runState === "queued" || (runState === "alive" && !liveRun);
  return state === "done" || (!isRunAhead && (state === "failed" || state === "blocked"));
}
