// Puts added tasks on record while no run is alive, and gives them to whoever reads a workflow without running it.
import { currentTime } from "../../base/clock.ts";
import { Refusal, trying } from "../../base/errors.ts";
import type { Workflow } from "../graph/workflow.ts";
import { readRecordedRequests, requestsForNextRun } from "../state/added-tasks.ts";
import { realDisk } from "../state/disk.ts";
import { encodeFrame, scanJournal } from "../state/journal-frames.ts";
import { Frame } from "../state/journal-records.ts";
import { lockBriefly } from "../state/owner.ts";
import type { StatePaths } from "../state/paths.ts";
import { AddedTasks, refuseIfTooLarge, rowOf, type TaskSyntax } from "./added-tasks.ts";
import { type Addition, type Answers, GROWS_BY_ITSELF } from "./requests.ts";

/** The workflow as the last run had it, and with what has been added since. */
export function withAddedTasks(workflow: Workflow, { journal }: StatePaths, syntax: TaskSyntax): Workflow {
  return new AddedTasks(workflow, syntax).restore(readRecordedRequests(realDisk, journal, false)).workflow;
}

/** Undefined if another process holds the run's lock; the workflow is then unchanged. Throws a Refusal. */
export function addBetweenRuns(
  workflow: Workflow,
  paths: StatePaths,
  syntax: TaskSyntax,
  addition: Addition,
): Answers["add"] | undefined {
  if (workflow.grows) throw new Refusal(GROWS_BY_ITSELF);
  refuseIfTooLarge(JSON.stringify(addition).length);
  const release = lockBriefly(paths.owner);
  if (!release) return undefined;
  try {
    const added = new AddedTasks(workflow, syntax).restore(requestsForNextRun(realDisk, paths));
    const { tasks, known } = added.check(addition);
    const scan = scanJournal(realDisk, paths.journal, {}, { checksAll: false });
    const contents = { time: currentTime(), tasks: tasks.map(rowOf), isBetweenRuns: true };
    if (tasks.length > 0) {
      trying(`write ${paths.journal}`, () => {
        const file = realDisk.openToAppend(paths.journal);
        // A killed run may have left half a frame.
        if (scan && scan.end < scan.size) file.truncate(scan.end);
        file.append(encodeFrame(Frame.added, contents));
        file.sync();
        file.close();
      });
    }
    return { added: tasks.length, known: known.length };
  } finally {
    release();
  }
}
