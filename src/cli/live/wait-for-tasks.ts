// The work of `drover wait --task`. It only reads the run's files.
import process from "node:process";
import { currentTime } from "../../base/clock.ts";
import { DroverError, ExitCode } from "../../base/errors.ts";
import { printJson, printLine, printMessage } from "../../base/print.ts";
import { printable } from "../../base/table.ts";
import { formatCount } from "../../base/units.ts";
import { History } from "../../views/history/history.ts";
import { describeAttempt, describeRunState, describeTask } from "../../views/history/phrases.ts";
import { type ShownState, Snapshot } from "../../views/history/snapshot.ts";
import { hasEnded, isRunOver, pauseAfterReading, START_SECONDS } from "../../views/status/polling.ts";
import { matchTasks } from "../../views/status/task.ts";
import { UnmadeTasks } from "../../views/status/unmade-tasks.ts";
import { findSubject } from "../target.ts";
import { nothingToWaitFor, splitTaskWords, type TaskFlags } from "./steer.ts";

const POLL_SECONDS = 0.2;
const TASKS_SHOWN = 20;

function printOutcomes(snapshot: Snapshot, tasks: readonly number[], isJson: boolean | undefined): void {
  const { history } = snapshot, reasons = new Map<number, string>();
  snapshot.eachFailure((attempt, task) => reasons.set(task, describeAttempt(attempt)));
  const rows = tasks.map((task) => (
    { id: history.graph.id(task), state: snapshot.stateOf(task), reason: reasons.get(task) ?? null }
  ));
  if (isJson) return printJson(rows);
  const isLong = rows.length > TASKS_SHOWN;
  for (const { id, state, reason } of rows.filter(({ state }) => !isLong || state !== "done").slice(0, TASKS_SHOWN)) {
    printLine(printable(`${describeTask(history, id)}: ${state}${reason ? `: ${reason}` : ""}`));
  }
  const counts = Map.groupBy(rows, ({ state }): ShownState => state);
  if (isLong) printLine(Array.from(counts, ([state, { length }]) => `${formatCount(length)} ${state}`).join(", "));
}

export async function waitForTasks(words: string[], flags: TaskFlags & { timeout?: number }): Promise<void> {
  const [word, patterns] = splitTaskWords(words, flags);
  const begin = currentTime(), deadline = begin + (flags.timeout ?? Infinity), unmade = new UnmadeTasks();
  for (let looks = 0;; looks++) {
    const start = currentTime();
    const history = await History.read(await findSubject(word, { ...flags, skipsSites: looks > 0 }));
    const snapshot = new Snapshot(history), isEarly = start < Math.min(deadline, begin + START_SECONDS);
    const isUnrun = snapshot.runState === "not-started" && !history.subject.job;
    if (isUnrun && !isEarly && start < deadline) {
      throw nothingToWaitFor(history.subject.name);
    }
    // A glob is matched anew each time, so it takes in the tasks that are added meanwhile.
    const tasks = await unmade.find(history, () => matchTasks(history, patterns));
    if (!tasks && start >= deadline) throw new DroverError("the time to wait is over", ExitCode.stopped);
    const haveEnded = tasks?.every((task) => hasEnded(snapshot, task));
    if (tasks && (haveEnded || start >= deadline || await isRunOver(snapshot))) {
      printOutcomes(snapshot, tasks, flags.json);
      const isTimeUp = !haveEnded && start >= deadline;
      if (isTimeUp) printMessage("the time to wait is over");
      else if (!haveEnded) printMessage(`${history.subject.name} is not running: ${describeRunState(snapshot)}`);
      const haveSucceeded = tasks.every((task) => snapshot.stateOf(task) === "done");
      process.exitCode = isTimeUp ? ExitCode.stopped : haveSucceeded ? ExitCode.ok : ExitCode.failed;
      return;
    }
    await pauseAfterReading(start, POLL_SECONDS, deadline);
  }
}
