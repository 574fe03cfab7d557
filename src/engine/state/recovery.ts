// Opens a run's state, whatever an earlier run left: no step here needs a repair if it is itself cut short.
import { trying } from "../../base/errors.ts";
import { counted } from "../../base/units.ts";
import { type Graph, State } from "../graph/graph.ts";
import type { Workflow } from "../graph/workflow.ts";
import type { AppendFile, Disk } from "./disk.ts";
import { scanJournal } from "./journal-frames.ts";
import { Frame, type RunRecord } from "./journal-records.ts";
import { Journal } from "./journal.ts";
import { Memory } from "./past-attempts.ts";
import type { StatePaths } from "./paths.ts";
import { keepDamagedRescue, readRescue, type RescueContents, rewriteRescue, someOf } from "./rescue.ts";
import { OpenBlocks, StandingBlocks } from "./take-back.ts";

export interface RecoveryOptions {
  readonly disk: Disk;
  readonly paths: StatePaths;
  readonly workflow: Workflow;
  readonly clock: () => number;
  readonly source: RunRecord["source"];
  readonly jobId?: string;
  readonly skipRescue?: boolean;
  readonly rerunChanged?: boolean;
  /** Tasks are added during the run, so an id that the graph lacks now is no surprise. */
  readonly grows?: boolean;
  warn(text: string): void;
}

export interface RunState {
  readonly paths: StatePaths;
  readonly isResumed: boolean;
  /** Call once nothing can refuse the run any more. Only this discards the past of a run that starts afresh. */
  begin(): void;
  /** Open from `begin` on. */
  readonly rescue: AppendFile;
  readonly journal: Journal;
  readonly standingBlocks: StandingBlocks;
  /** When an attempt began that may have left forward sources behind. */
  readonly unfinishedSince: Map<number, number>;
  /** Ids in the rescue file that the graph did not have. */
  readonly otherDoneIds: ReadonlySet<string>;
}

interface Survey {
  readonly hasAttempts: boolean;
  readonly hasBlocks: boolean;
  /** Every run since the last fresh one read the same input as this one. */
  readonly isSameInput: boolean;
  /** The journal ends in a torn frame, which starts here. */
  readonly tornAt: number | undefined;
  /** Where each damaged stretch before that begins. */
  readonly damagedAt: number[];
}

function survey({ disk, paths, workflow: { digest }, warn }: RecoveryOptions): Survey {
  let [hasBlocks, isSameInput] = [false, digest !== undefined];
  let reported: readonly number[] = [];
  const scan = scanJournal(disk, paths.journal, {
    [Frame.run]: (run) => {
      reported = run.damagedAt ?? [];
      if (run.isFresh) hasBlocks = false;
      isSameInput = (run.isFresh || isSameInput) && digest !== undefined && run.digest === digest;
    },
    [Frame.blocks]: () => hasBlocks = true,
  });
  const tornAt = scan && scan.end < scan.size ? scan.end : undefined;
  const damagedAt = scan?.damagedAt.filter((offset) => offset !== tornAt) ?? [];
  const news = [...new Set(damagedAt).difference(new Set(reported))];
  if (news.length > 0) warn(`${paths.journal}: skipping a damaged stretch at byte ${someOf(news)}`);
  if (tornAt !== undefined) warn(`${paths.journal}: dropping a torn end at byte ${tornAt}`);
  return { hasAttempts: (scan?.end ?? 0) > 0, hasBlocks, isSameInput, tornAt, damagedAt };
}

function named(graph: Graph, tasks: ArrayLike<number>): string {
  return someOf(Array.from({ length: Math.min(tasks.length, 3) }, (_, at) => graph.id(tasks[at]!)), tasks.length);
}

/** Takes the done mark off tasks that must run again, and returns whether there were any. */
function reopenTasks({ workflow, rerunChanged, warn }: RecoveryOptions, memory: Memory | undefined): boolean {
  const { graph } = workflow;
  const changed = memory?.changedTasks(workflow) ?? [];
  if (changed.length > 0) {
    const sequel = rerunChanged ? "running them again" : "use --rerun-changed to run them again";
    warn(`the command of ${counted(changed.length, "done task")} has changed (${named(graph, changed)}); ${sequel}`);
  }
  if (rerunChanged) { for (const task of changed) graph.reset(task); }
  const undone = graph.undoDependents();
  if (undone.length > 0) {
    warn(
      `${counted(undone.length, "done task")} will run again, after a parent or with a group (${named(graph, undone)})`,
    );
  }
  return undone.length > 0 || (rerunChanged === true && changed.length > 0);
}

function takeBackBlocks(options: RecoveryOptions, rescue: RescueContents, journal: Journal): StandingBlocks {
  const { disk, paths, workflow: { graph }, warn } = options;
  const open = new OpenBlocks((id) => {
    const task = graph.find(id);
    return task === undefined ? rescue.unknownIds.has(id) : graph.stateOf(task) === State.done;
  });
  scanJournal(disk, paths.journal, {
    [Frame.run]: (run) => run.isFresh && open.clear(),
    [Frame.blocks]: (rows) => rows.forEach((row) => open.note(row)),
  }, { checksAll: false });
  return open.takeBack(disk, (path, size) => {
    journal.add(Frame.blocks, [["", path, size, 0, 0, new Uint8Array()]]);
    journal.flush();
  }, warn);
}

export function recoverState(options: RecoveryOptions): RunState {
  const { disk, paths, workflow, clock, skipRescue, warn } = options;
  const { graph } = workflow;
  const past = survey(options);
  const journalFile = trying(`write ${paths.journal}`, () => disk.openToAppend(paths.journal));
  if (past.tornAt !== undefined) trying(`write ${paths.journal}`, () => journalFile.truncate(past.tornAt!));
  const journal = new Journal(journalFile, paths.journal, clock);

  // Even a run that starts afresh takes back what the last one left half written, and needs its rescue file for that.
  const rescue = !skipRescue || past.hasBlocks ? readRescue(disk, paths.rescue, graph, options.grows) : undefined;
  const isResumed = rescue !== undefined && !skipRescue;
  const isAllDone = isResumed && graph.countIn(State.done) === graph.size;
  const memory = past.hasAttempts && !(isAllDone && past.isSameInput)
    ? new Memory(disk, paths.journal, graph)
    : undefined;
  if (isResumed) {
    rescue.warnings.forEach(warn);
    if (rescue.unknownIds.size > 0 && !options.grows) {
      const ids = [...rescue.unknownIds];
      warn(
        `${paths.rescue} lists ${counted(ids.length, "unknown task")} that the workflow does not have (${someOf(ids)})`,
      );
    }
    // The rescue file changes before any data is cut, so it never lists a task whose data is gone.
    const hasReopened = reopenTasks(options, past.isSameInput ? undefined : memory);
    if (rescue.isDamaged) keepDamagedRescue(disk, paths.rescue);
    if (hasReopened || rescue.isUntidy) rewriteRescue(disk, paths.rescue, graph, rescue.unknownIds);
  }
  const standing = rescue && past.hasBlocks ? takeBackBlocks(options, rescue, journal) : undefined;
  if (!isResumed && rescue) { for (let task = 0; task < graph.size; task++) graph.reset(task); }
  memory?.estimateRuntimes(workflow);

  journal.add(Frame.run, {
    start: clock(),
    isFresh: !isResumed,
    source: options.source,
    digest: workflow.digest,
    total: graph.size,
    doneEarlier: graph.countIn(State.done),
    defaults: graph.defaults,
    jobId: options.jobId,
    damagedAt: past.damagedAt,
  });
  let rescueFile: AppendFile;
  return {
    paths,
    isResumed,
    journal,
    get rescue() {
      return rescueFile;
    },
    begin() {
      // Were the rescue file emptied before the journal knew of the fresh start, old blocks would look unfinished.
      if (past.hasBlocks) journal.sync();
      else journal.flush();
      rescueFile = trying(`write ${paths.rescue}`, () => openRescue(disk, paths.rescue, isResumed));
    },
    standingBlocks: isResumed && standing ? standing : new StandingBlocks(),
    unfinishedSince: memory?.unfinishedSince ?? new Map(),
    otherDoneIds: isResumed ? rescue.unknownIds : new Set(),
  };
}

function openRescue(disk: Disk, path: string, isResumed: boolean): AppendFile {
  const file = disk.openToAppend(path);
  if (isResumed) return file;
  if (file.isRegular && file.size() > 0) {
    file.truncate(0);
    file.sync();
  }
  file.append("\n");
  return file;
}
