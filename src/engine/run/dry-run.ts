// `run --dry-run`: the start of a real run, on a disk that discards every write and with no coordinator.
import { currentTime } from "../../base/clock.ts";
import { DroverError, Refusal } from "../../base/errors.ts";
import { Reactor } from "../../system/reactor.ts";
import type { StopReason } from "../coordinator/events.ts";
import { describeStop } from "../coordinator/wording.ts";
import { State } from "../graph/graph.ts";
import type { Workflow } from "../graph/workflow.ts";
import { AddedTasks, type TaskSyntax } from "../requests/added-tasks.ts";
import { AddedAttempts } from "../state/added-attempts.ts";
import { requestsForNextRun } from "../state/added-tasks.ts";
import { realDisk, withoutWrites } from "../state/disk.ts";
import { statePaths } from "../state/paths.ts";
import { reasonsToRun } from "../state/reasons.ts";
import { Admission } from "./admission.ts";
import type { FrontEnd, RunControls } from "./front-end.ts";
import { openState } from "./open-state.ts";
import { defaultRequest, type RunOptions } from "./options.ts";

export interface DryRun {
  readonly workflow: Workflow;
  /** The tasks that would run, each with the reason. */
  readonly reasons: Iterable<[task: number, reason: string]>;
  /** The input would add more tasks once some of these are done. */
  readonly mayGrow: boolean;
}

/** Throws whatever would refuse the real run, except for a task that fits no host. */
export async function dryRun(
  frontEnd: FrontEnd,
  options: RunOptions,
  syntax: TaskSyntax,
  warn: (text: string) => void,
): Promise<DryRun> {
  const input = await frontEnd.load(defaultRequest(options), "run");
  const paths = statePaths(frontEnd.name, options.rescue);
  const recorded = requestsForNextRun(realDisk, paths, options.skipRescue);
  const added = new AddedTasks(input, syntax).restore(recorded), { workflow } = added;
  if (input.grows) added.attempts = new AddedAttempts(realDisk, paths.journal, recorded.rows);
  const { graph, graph: { size: loadedCount } } = workflow, { controller = {} } = frontEnd;
  workflow.warnings?.forEach(warn);
  // It is quiet about what runs again, since the list of reasons says that in full.
  const state = await openState(frontEnd, workflow, withoutWrites(realDisk), { ...options, quiet: 1 }, warn);
  let stopReason: StopReason | undefined;
  const stop = (reason: StopReason): void => void (stopReason ??= reason);
  const coordinator = {
    admit: () => graph.release(),
    countDoneEarlier: () => {},
    expectsMore: false,
    awaitsRequests: false,
    stop,
  };
  const reactor = new Reactor(), commits = { noteDone: () => {}, afterWritten: (callback: () => void) => callback() };
  const onSkipped = (task: number): void => workflow.isAdded!(task) ? undefined : controller.skipped?.(task);
  const admission = new Admission({ graph, state, coordinator, commits, reactor, added, warn, onSkipped });
  const cancel = (task: number): void => graph.markFailed(task);
  const controls: RunControls = { ...admission.controls(), cancel, stop, warn, state, commits, reactor };
  await controller.rehearse?.(controls);
  while (reactor.asyncWork > 0 && !stopReason) await reactor.wait(currentTime() + 1);
  if (stopReason) throw new DroverError(describeStop(stopReason));
  await state.reruns.refuseMissingInputs(loadedCount, (task) => graph.stateOf(task) !== State.omitted);
  const mayGrow = coordinator.expectsMore, { problem } = state.reruns.selection;
  // A pattern may name a part, which a task adds only when it runs.
  if (problem && !mayGrow && !workflow.ownerOf) throw new Refusal(problem);
  return { workflow, reasons: reasonsToRun(graph, state), mayGrow };
}
