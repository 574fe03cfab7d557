// Puts added tasks on record while no run is alive, and gives them to whoever reads a workflow without running it.
import { currentTime } from "../../base/clock.ts";
import { trying } from "../../base/errors.ts";
import { printWarning } from "../../base/print.ts";
import { Graph } from "../graph/graph.ts";
import type { Workflow } from "../graph/workflow.ts";
import { readRecordedRequests, requestsForNextRun } from "../state/added-tasks.ts";
import { realDisk } from "../state/disk.ts";
import { encodeFrame, scanJournal } from "../state/journal-frames.ts";
import { Frame } from "../state/journal-records.ts";
import { lockBriefly } from "../state/owner.ts";
import type { StatePaths } from "../state/paths.ts";
import { readListedIds } from "../state/task-list.ts";
import { AddedTasks, refuseIfTooLarge, type TaskSyntax } from "./added-tasks.ts";
import { rowOf } from "./checked-task.ts";
import type { Addition, Answers } from "./requests.ts";

/** Stands for a script, which is never run just to be looked at. `graph` has what is known of its tasks. */
export function unreadWorkflow(graph: Graph = new Graph()): Workflow {
  return { graph, grows: true, spec: () => ({ argv: [], options: {} }) };
}

/**
 * The workflow as the last run had it, and with what has been added since. Of a growing one, the tasks whose parents
 * it has not made yet are there only `withWaiting`.
 */
export function withAddedTasks(
  workflow: Workflow,
  { journal }: StatePaths,
  syntax: TaskSyntax,
  withWaiting = false,
): Workflow {
  const added = new AddedTasks(workflow, syntax).restore(readRecordedRequests(realDisk, journal, false));
  const { graph, graph: { size } } = workflow;
  // The tasks whose ids the workflow has were left out above, so there is nothing to warn of.
  added.enter(printWarning);
  if (withWaiting) added.insertWaiting();
  if (graph.size > size) graph.analyse();
  return added.workflow;
}

/** Undefined if another process holds the run's lock; the workflow is then unchanged. Throws a Refusal. */
export function addBetweenRuns(
  workflow: Workflow,
  paths: StatePaths,
  syntax: TaskSyntax,
  addition: Addition,
): Answers["add"] | undefined {
  refuseIfTooLarge(JSON.stringify(addition).length);
  const release = lockBriefly(paths.owner);
  if (!release) return undefined;
  try {
    const added = new AddedTasks(workflow, syntax).restore(requestsForNextRun(realDisk, paths));
    const earlierIds = workflow.grows ? readListedIds(realDisk, paths.journal) : undefined;
    const { tasks, known } = added.check(addition, { earlierIds });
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
