// Prints a run's status once, or again and again.
import process from "node:process";
import { setTimeout } from "node:timers/promises";
import { isatty } from "node:tty";
import { currentTime } from "../../base/clock.ts";
import { showJson, showLine } from "../display/view.ts";
import { History, type Subject } from "../history/history.ts";
import type { Snapshot } from "../history/snapshot.ts";
import { isFinished } from "../../sites/jobs/record.ts";
import { Overview } from "./overview.ts";
import { TaskStatus } from "./task.ts";

const CLEAR_SCREEN = "\x1b[H\x1b[2J";
/** A login node is shared, so --watch sleeps at least this many times as long as reading the run took. */
const SLEEP_PER_READ = 4;

export interface StatusOptions {
  readonly json?: boolean;
  readonly task?: string;
  readonly watch?: boolean;
  readonly interval: number;
}

async function look(subject: Subject, { task }: StatusOptions): Promise<Overview | TaskStatus> {
  const history = await History.read(subject);
  return task === undefined ? new Overview(history) : new TaskStatus(history, task);
}

function isOver({ runState, history: { subject: { job } } }: Snapshot): boolean {
  // One job may hold several runs, so with a job the end is that of the job.
  return runState !== "alive" && (job ? isFinished(job) : runState !== "not-started");
}

/** Goes on until the run is over. `find` gives undefined while there is no trace of the run. */
export async function watchStatus(find: () => Promise<Subject | undefined>, options: StatusOptions): Promise<void> {
  const redraws = isatty(1) && process.env.TERM !== "dumb";
  for (;;) {
    const start = currentTime();
    const subject = await find(), view = subject && await look(subject, options);
    if (view) {
      if (options.json) showLine(JSON.stringify(view.json()));
      else showLine(redraws ? CLEAR_SCREEN + view.text() : `${view.text()}\n`);
      if (isOver(view.snapshot)) return;
    }
    await setTimeout(1000 * Math.max(options.interval, SLEEP_PER_READ * (currentTime() - start)));
  }
}

export async function showStatus(subject: Subject, options: StatusOptions): Promise<void> {
  const view = await look(subject, options);
  if (options.json) showJson(view.json());
  else showLine(view.text());
}
