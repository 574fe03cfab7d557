// Opens a run's state, whatever an earlier run left: no step here needs a repair if it is itself cut short.
import { trying } from "../../base/errors.ts";
import { counted } from "../../base/units.ts";
import { someOf } from "../../base/wording.ts";
import { type Graph, State } from "../graph/graph.ts";
import type { StaleTasks } from "../graph/workflow.ts";
import type { Disk } from "./disk.ts";
import { FileCheck } from "./file-check.ts";
import { FileRecords } from "./file-records.ts";
import { scanJournal } from "./journal-frames.ts";
import { Frame, type RunRecord } from "./journal-records.ts";
import { Journal } from "./journal.ts";
import { PastAttempts } from "./past-attempts.ts";
import { type RerunOptions, Reruns } from "./reruns.ts";
import type { StatePaths } from "./paths.ts";
import { keepDamagedRescue, readDoneTasks, type RescueContents, rewriteRescue } from "./rescue.ts";
import { readRevocations } from "./revocations.ts";
import { OpenBlocks, StandingBlocks } from "./take-back.ts";
import type { WriteQueue } from "./writer/queue.ts";

export interface ReadingOptions extends RerunOptions {
  readonly disk: Disk;
  readonly paths: StatePaths;
}

export interface RecoveryOptions extends ReadingOptions {
  /** See `RunRecord`. */
  readonly folder?: string;
  readonly clock: () => number;
  readonly source: RunRecord["source"];
  readonly jobId?: string;
  readonly isElastic?: boolean;
  readonly skipRescue?: boolean;
}

export interface RunState {
  readonly paths: StatePaths;
  readonly graph: Graph;
  readonly isResumed: boolean;
  /** Call once nothing can refuse the run any more. Only this discards the past of a run that starts afresh. */
  begin(writes: WriteQueue): void;
  readonly journal: Journal;
  readonly standingBlocks: StandingBlocks;
  /** When an attempt began that may have left forward sources behind. */
  readonly unfinishedSince: Map<number, number>;
  /** Ids in the rescue file that the graph did not have. */
  readonly otherDoneIds: Set<string>;
  /** Decides about those tasks when they are added. */
  readonly reruns: Reruns;
}

interface JournalSurvey {
  readonly hasAttempts: boolean;
  readonly hasBlocks: boolean;
  /** Every run since the last fresh one read the same input as this one. */
  readonly isSameInput: boolean;
  /** The journal ends in a torn frame, which starts here. */
  readonly tornAt: number | undefined;
  /** Where each damaged stretch before that begins. */
  readonly damagedAt: number[];
}

function survey({ disk, paths, workflow: { digest }, warn }: ReadingOptions): JournalSurvey {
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

export interface EarlierState extends JournalSurvey {
  readonly rescue: RescueContents | undefined;
  readonly attempts: PastAttempts;
  readonly reruns: Reruns;
}

function rerunsFrom(options: ReadingOptions, attempts: PastAttempts, isResumed: boolean): Reruns {
  const { disk, paths: { journal }, workflow, workflow: { graph, grows }, checksum = false } = options;
  const records = new FileRecords(workflow);
  if (isResumed && (grows || graph.files.taskCount > 0)) records.read(disk, journal);
  const revoked = isResumed && grows ? readRevocations(disk, journal) : undefined;
  return new Reruns(options, attempts, new FileCheck(workflow, checksum, records), revoked);
}

/** For a view, which has marked the done tasks itself. */
export function readReruns(options: ReadingOptions): Reruns {
  const { disk, paths, workflow } = options;
  return rerunsFrom(options, new PastAttempts(disk, paths.journal, workflow, survey(options).isSameInput), true);
}

/** Changes no file. It marks the tasks that the rescue file lists as done. */
export function readState(options: RecoveryOptions): EarlierState {
  const { disk, paths, workflow, skipRescue } = options;
  const found = survey(options);
  // Even a run that starts afresh takes back what the last one left half written, and needs its rescue file for that.
  const isRescueNeeded = !skipRescue || found.hasBlocks;
  const rescue = isRescueNeeded ? readDoneTasks(disk, paths.rescue, workflow) : undefined;
  const attempts = new PastAttempts(disk, paths.journal, workflow, found.isSameInput);
  return { ...found, rescue, attempts, reruns: rerunsFrom(options, attempts, rescue !== undefined && !skipRescue) };
}

/** `stale` is the input's answer about the tasks that `readState` has marked done. */
export function recoverState(
  options: RecoveryOptions,
  past: EarlierState = readState(options),
  stale: StaleTasks = new Map(),
): RunState {
  const { disk, paths, workflow, clock, skipRescue, warn } = options;
  const [{ graph }, { rescue, reruns }] = [workflow, past];
  const journalFile = trying(`write ${paths.journal}`, () => disk.openToAppend(paths.journal));
  if (past.tornAt !== undefined) trying(`write ${paths.journal}`, () => journalFile.truncate(past.tornAt!));
  const journal = new Journal(journalFile, paths.journal, clock, graph);

  const isResumed = rescue !== undefined && !skipRescue;
  const mayHaveWork = past.hasAttempts && (!isResumed || graph.countIn(State.done) < graph.size || stale.size > 0);
  const attempts = mayHaveWork && graph.size > 0 ? past.attempts : undefined;
  const unfinishedSince = attempts?.unfinishedSince() ?? new Map();
  if (isResumed) {
    rescue.warnings.forEach(warn);
    const ids = workflow.grows ? [] : [...rescue.unknownIds].filter((id) => workflow.ownerOf?.(id) === undefined);
    if (ids.length > 0) {
      warn(
        `${paths.rescue} lists ${counted(ids.length, "unknown task")} that the workflow does not have (${someOf(ids)})`,
      );
    }
    // The rescue file changes before any data is cut, so it never lists a task whose data is gone.
    const hasReopened = reruns.reopen(stale, rescue.unknownIds);
    if (attempts?.repeatsOutput()) reruns.warnOfRepeatedOutput();
    if (rescue.isDamaged) keepDamagedRescue(disk, paths.rescue);
    if (hasReopened || rescue.isUntidy) rewriteRescue(disk, paths.rescue, graph, rescue.unknownIds);
  }
  const standing = rescue && past.hasBlocks ? takeBackBlocks(options, rescue, journal) : undefined;
  if (!isResumed && rescue) { for (let task = 0; task < graph.size; task++) graph.reset(task); }
  attempts?.estimateRuntimes();
  reruns.selection.omitUnwanted();

  journal.add(Frame.run, {
    start: clock(),
    isFresh: !isResumed,
    source: options.source,
    digest: workflow.digest,
    total: graph.size,
    doneEarlier: graph.countIn(State.done),
    defaults: graph.defaults,
    ...graph.limits.size > 0 && { limits: Object.fromEntries(graph.limits) },
    ...options.only?.length && { only: options.only },
    jobId: options.jobId,
    ...options.isElastic && { isElastic: true },
    ...options.folder !== undefined && { folder: options.folder },
    ...options.checksum && { usesChecksums: true },
    hashesParents: true,
    damagedAt: past.damagedAt,
  });
  for (const row of reruns.takeUpdates()) journal.addStamps(row);
  return {
    paths,
    graph,
    isResumed,
    journal,
    begin(writes) {
      // Were the rescue file emptied before the journal knew of the fresh start, old blocks would look unfinished.
      if (past.hasBlocks) journal.sync();
      else journal.flush();
      if (!isResumed) trying(`write ${paths.rescue}`, () => emptyRescue(disk, paths.rescue));
      journal.handOver(writes);
    },
    standingBlocks: isResumed && standing ? standing : new StandingBlocks(),
    unfinishedSince,
    reruns,
    otherDoneIds: isResumed ? rescue.unknownIds : new Set(),
  };
}

function emptyRescue(disk: Disk, path: string): void {
  const file = disk.openToAppend(path);
  if (file.isRegular && file.size() > 0) {
    file.truncate(0);
    file.sync();
  }
  file.append("\n");
  file.close();
}
