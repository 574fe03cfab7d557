// Prints a run's status once, or again and again.
import process from "node:process";
import { isatty } from "node:tty";
import { currentTime } from "../../base/clock.ts";
import { barStyle } from "../display/bar.ts";
import { show, showJson, showLine } from "../display/view.ts";
import { History, type Subject } from "../history/history.ts";
import { Dashboard } from "./dashboard.ts";
import { Overview } from "./overview.ts";
import { isRunOver, pauseAfterReading } from "./polling.ts";
import { TaskStatus } from "./task.ts";

const CLEAR_SCREEN = "\x1b[H\x1b[2J";
const [HOME, ERASE_LINE, ERASE_BELOW, WRAP_OFF, WRAP_ON] = ["\x1b[H", "\x1b[2K", "\x1b[J", "\x1b[?7l", "\x1b[?7h"];
const USUAL_SIZE = { rows: 24, columns: 80 } as const;

export interface StatusOptions {
  readonly json?: boolean;
  readonly task?: string;
  readonly watch?: boolean;
  readonly interval: number;
}

async function viewOf(history: History, { task }: StatusOptions): Promise<Overview | TaskStatus> {
  return task === undefined ? new Overview(history) : await new TaskStatus(history, task).checkIfStale();
}

/** Draws over the last picture, which does not flicker. With wrapping off, no line can push the others away. */
function redraw(lines: readonly string[]): void {
  show(`${WRAP_OFF}${HOME}${lines.map((line) => `${ERASE_LINE}${line}\n`).join("")}${ERASE_BELOW}${WRAP_ON}`);
}

/** Goes on until the run is over. `find` gives undefined while there is no trace of the run. */
export async function watchStatus(find: () => Promise<Subject | undefined>, options: StatusOptions): Promise<void> {
  const redraws = isatty(1) && process.env.TERM !== "dumb" && !options.json;
  for (let isFirst = true;;) {
    const start = currentTime(), subject = await find();
    const history = subject && await History.read(subject);
    if (history) {
      const dashboard = redraws && options.task === undefined ? new Dashboard(history) : undefined;
      const view = dashboard?.overview ?? await viewOf(history, options), isOver = await isRunOver(view.snapshot);
      if (options.json) showLine(JSON.stringify(view.json()));
      else if (!redraws) showLine(`${view.text()}\n`);
      else if (isOver && isFirst) showLine(view.text());
      else if (isOver || !dashboard || !history.liveRun) showLine(CLEAR_SCREEN + view.text());
      else {
        const size = {
          rows: (process.stdout.rows || USUAL_SIZE.rows) - 1,
          columns: process.stdout.columns || USUAL_SIZE.columns,
        };
        if (isFirst) show(CLEAR_SCREEN);
        redraw(dashboard.lines(size, barStyle()));
      }
      if (isOver) return;
      isFirst = false;
    }
    await pauseAfterReading(start, options.interval);
  }
}

export async function showStatus(subject: Subject, options: StatusOptions): Promise<void> {
  const view = await viewOf(await History.read(subject), options);
  if (options.json) showJson(view.json());
  else showLine(view.text());
}
