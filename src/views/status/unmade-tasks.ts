// A script lists its tasks as it makes them, so a command that waits for a task waits for the script to make it too.
import { currentTime } from "../../base/clock.ts";
import { printMessage } from "../../base/print.ts";
import { printable } from "../../base/table.ts";
import { SCRIPT_KINDS } from "../../engine/state/journal-records.ts";
import type { History } from "../history/history.ts";
import { Snapshot } from "../history/snapshot.ts";
import { isRunOver, START_SECONDS } from "./polling.ts";
import { NoSuchTask } from "./task.ts";

export class UnmadeTasks {
  private readonly begin = currentTime();
  private hasTold = false;

  /** What `look` gives, or undefined if it misses a task that may yet be made. */
  async find<Found>(history: History, look: () => Found): Promise<Found | undefined> {
    try {
      return look();
    } catch (error) {
      if (!(error instanceof NoSuchTask) || !await this.mayGrow(history)) throw error;
      // Before the first task is listed, the name is no more likely to be a slip than any other.
      if (this.hasTold || !history.knowsAllTasks) return undefined;
      this.hasTold = true;
      printMessage(printable(error.message));
      printMessage("waiting, since the workflow may yet make that task");
      return undefined;
    }
  }

  private async mayGrow(history: History): Promise<boolean> {
    const { lastRun, knowsAllTasks, subject: { job } } = history;
    if (lastRun ? !SCRIPT_KINDS.includes(lastRun.source.kind) : knowsAllTasks) return false;
    const snapshot = new Snapshot(history);
    if (snapshot.runState === "not-started" && !job) return currentTime() < this.begin + START_SECONDS;
    return !await isRunOver(snapshot);
  }
}
