// Opens the state of a real run or a dry one, and settles which of the loaded tasks are still done.
import { dirname, relative } from "node:path";
import { currentTime } from "../../base/clock.ts";
import { printMessage } from "../../base/print.ts";
import { batchJobId } from "../../system/batch/allocation.ts";
import { State } from "../graph/graph.ts";
import type { StaleTasks, Workflow } from "../graph/workflow.ts";
import type { Disk } from "../state/disk.ts";
import { statePaths } from "../state/paths.ts";
import { readState, recoverState, type RunState } from "../state/recovery.ts";
import type { FrontEnd } from "./front-end.ts";
import type { RunOptions } from "./options.ts";

/** Throws a Refusal, before it has changed anything, if an input is missing or an option names no task. */
export async function openState(
  { name, source }: FrontEnd,
  workflow: Workflow,
  disk: Disk,
  options: RunOptions,
  warn: (text: string) => void,
  areFilesChecked = false,
): Promise<RunState> {
  const { skipRescue, rerunChanged, checksum, rerun, only, stdout, stderr } = options, { graph } = workflow;
  const outputFiles = [...new Set([stdout, stderr])].filter((path) => !/^(stdout$|stderr$|\/dev\/)/.test(path));
  const paths = statePaths(name, options.rescue), folder = relative(dirname(paths.journal), ".") || undefined;
  const where = { disk, clock: currentTime, paths, folder, source, jobId: batchJobId(), isElastic: options.elastic };
  const inform = options.quiet || options.pegasus ? undefined : printMessage;
  const choice = { skipRescue, rerunChanged, checksum, rerun, only, areFilesChecked };
  const recovery = { ...where, ...choice, workflow, outputFiles, warn, inform };
  const past = readState(recovery), { reruns } = past;
  const hasDoneTasks = !skipRescue && graph.countIn(State.done) > 0;
  const stale: StaleTasks = hasDoneTasks ? await reruns.findStaleAtStart() : new Map();
  await reruns.refuseMissingInputs(
    0,
    (task) => reruns.selection.wants(task) && (!hasDoneTasks || graph.stateOf(task) !== State.done || stale.has(task)),
  );
  return recoverState(recovery, past, stale);
}
