// Why the next run would run a done task again: the rule of a real run, applied to that task and its ancestors.
import { State } from "../../engine/graph/graph.ts";
import type { Workflow } from "../../engine/graph/workflow.ts";
import { realDisk } from "../../engine/state/disk.ts";
import { reasonsToRun } from "../../engine/state/reasons.ts";
import { readReruns } from "../../engine/state/recovery.ts";
import type { History } from "../history/history.ts";
import { folderOf } from "../history/runs.ts";

/** A view never runs a user's script, so of a TypeScript workflow only the files that its nodes named are known. */
function listedWorkflow(history: History): Workflow {
  const { graph, size, lastRun, subject } = history;
  graph.files.folder = folderOf(lastRun!, subject.paths.journal);
  for (let task = 0; task < size; task++) graph.files.declare(task, history.annotationsOf(graph.id(task)) ?? {});
  return { graph, grows: true, spec: () => ({ argv: [], options: {} }), findStale: () => new Map() };
}

/** Undefined if it is up to date. It takes the done marks off the history's graph, so take any snapshot first. */
export async function whyStale(history: History, task: number): Promise<string | undefined> {
  const { graph, lastRun, subject: { paths, job } } = history;
  // The files of a job may be on another machine.
  if (!lastRun || history.owner || job || graph.size > history.size || graph.stateOf(task) !== State.done) return;
  const workflow = history.isTypeScript ? listedWorkflow(history) : history.workflow;
  if (!workflow) return undefined;
  const options = { disk: realDisk, paths, workflow, checksum: lastRun.usesChecksums, only: [graph.id(task)] };
  const reruns = readReruns({ ...options, warn: () => {} });
  const stale = await reruns.findStaleAtStart();
  reruns.reopen(stale);
  const found = reasonsToRun(graph, { reruns, otherDoneIds: new Set() }).find(([each]) => each === task);
  return found?.[1] ??
    (stale.has(task) ? `${stale.get(task)!.reason}, so --rerun-changed would run it again` : undefined);
}
