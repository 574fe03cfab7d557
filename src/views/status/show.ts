// Prints a run's status once, or again and again.
import process from "node:process";
import { setTimeout } from "node:timers/promises";
import { isatty } from "node:tty";
import { currentTime } from "../../base/clock.ts";
import { showJson, showLine } from "../display/view.ts";
import { History, type Subject } from "../history/history.ts";
import { Overview } from "./overview.ts";
import { TaskStory } from "./task.ts";

const CLEAR_SCREEN = "\x1b[H\x1b[2J";
/** A login node is shared, so watching a large run rests this many times as long as it reads. */
const REST_PER_READ = 4;

export interface StatusOptions {
  readonly json?: boolean;
  readonly task?: string;
  readonly watch?: boolean;
  readonly interval: number;
}

async function look(subject: Subject, { task }: StatusOptions): Promise<Overview | TaskStory> {
  const history = await History.read(subject);
  return task === undefined ? new Overview(history) : new TaskStory(history, task);
}

/** Goes on until the run is over, and waits for one that has not started. */
async function watch(subject: Subject, options: StatusOptions): Promise<void> {
  const redraws = isatty(1) && process.env.TERM !== "dumb";
  for (;;) {
    const start = currentTime();
    const view = await look(subject, options);
    if (options.json) showLine(JSON.stringify(view.json()));
    else showLine(redraws ? CLEAR_SCREEN + view.text() : `${view.text()}\n`);
    if (["finished", "interrupted"].includes(view.standing.runState)) return;
    await setTimeout(1000 * Math.max(options.interval, REST_PER_READ * (currentTime() - start)));
  }
}

export async function showStatus(subject: Subject, options: StatusOptions): Promise<void> {
  if (options.watch) return await watch(subject, options);
  const view = await look(subject, options);
  if (options.json) showJson(view.json());
  else showLine(view.text());
}
