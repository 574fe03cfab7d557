// The runs in a journal, from the last fresh start on, and their attempts.
import { dirname, resolve } from "node:path";
import type { Demand, StopReason, Summary } from "../../engine/coordinator/events.ts";
import type { Outcome } from "../../engine/protocol/messages.ts";
import { realDisk } from "../../engine/state/disk.ts";
import { type FrameHandlers, scanJournal } from "../../engine/state/journal-frames.ts";
import {
  type AttemptRecord,
  type AttemptRow,
  Frame,
  type HostRecord,
  type JoinRecord,
  type LeaveRecord,
  type RunRecord,
  type StartRow,
} from "../../engine/state/journal-records.ts";
import { ElasticRoster, isTakeover, type Stay } from "./terms.ts";

const SPANNED_HOSTS = 19;

export interface Run extends RunRecord {
  /** Its place among the runs since the last fresh start, from 0. */
  readonly index: number;
  hosts: HostRecord[];
  /** When it ended, or else the time of its latest record. */
  end: number;
  stopReason: StopReason | undefined;
  /** Absent while it is alive, and if it was killed. */
  summary: Summary | undefined;
  stoppedAt?: number;
  /** For some time it waited for tasks to be added, as the run of a Python script always does. */
  isKeptOpen?: boolean;
  /** It has not been closed since. */
  isOpen?: boolean;
  /** When a coordinator last ended that had got the run further. */
  progressedAt?: number;
  /** Only an elastic run has these. The stays go by the place of their host in `hosts`. */
  stays?: ReadonlyMap<number, Stay>;
  demand?: Demand;
  /** At some time there were ready tasks that fitted none of its hosts. */
  hadShortage?: boolean;
}

/** An attempt that the journal has no end for is "running" in a live run, and "interrupted" in any other. */
export interface PastAttempt extends Omit<AttemptRecord, "outcome"> {
  readonly outcome: Outcome | "running";
}

export interface Runs {
  readonly runs: Run[];
  /** For each run record: the run that it belongs to and, if that is elastic, where its hosts are in the run's. */
  readonly terms: readonly { run: number; hostPlaces: number[] | undefined }[];
  /** How many run records came before the last fresh start. */
  readonly discarded: number;
  /** The journal holds the graph. */
  readonly listsTasks: boolean;
  /** There is damage after the last fresh start. An incomplete last frame is none, as a live run may be writing it. */
  readonly isDamaged: boolean;
}

/** What one run record and the frames after it say. */
type RecordedRun = Omit<Run, "index"> & { changes: (JoinRecord | LeaveRecord)[] };

function joinTerms(records: readonly RecordedRun[]): Pick<Runs, "runs" | "terms"> {
  const [runs, terms] = [new Array<Run>(), new Array<Runs["terms"][number]>()];
  let roster: ElasticRoster | undefined;
  for (const record of records) {
    const earlier = roster && isTakeover(record) ? runs.pop() : undefined;
    if (!earlier) {
      roster?.dropAbsent();
      roster = record.isElastic ? new ElasticRoster() : undefined;
    }
    terms.push({ run: runs.length, hostPlaces: roster?.add(record) });
    const { start, isFresh, doneEarlier } = earlier ?? record;
    runs.push({
      ...record,
      ...{ index: runs.length, start, isFresh, doneEarlier },
      ...roster && { hosts: roster.hosts, stays: roster.stays },
      isKeptOpen: record.isKeptOpen || record.source.kind === "python" || earlier?.isKeptOpen,
      demand: record.demand ?? earlier?.demand,
      progressedAt: record.summary?.progressed ? record.end : earlier?.progressedAt,
      hadShortage: record.hadShortage || earlier?.hadShortage,
    });
  }
  if (records.at(-1)?.summary) roster?.dropAbsent();
  return { runs, terms };
}

export function readRuns(journal: string): Runs {
  let [records, discarded, listsTasks] = [new Array<RecordedRun>(), 0, false];
  const note = (time: number, facts: Partial<Run> = {}): RecordedRun | undefined => {
    const record = records.at(-1);
    return record && Object.assign(record, facts, { end: Math.max(time, record.end) });
  };
  const handlers: FrameHandlers = {
    [Frame.run]: (record) => {
      if (record.isFresh) [records, discarded, listsTasks] = [[], discarded + records.length, false];
      records.push({ ...record, hosts: [], changes: [], end: record.start, stopReason: undefined, summary: undefined });
      handlers[Frame.tasks] = () => {
        listsTasks = true;
        delete handlers[Frame.tasks];
      };
    },
    [Frame.hosts]: (hosts) => note(0, { hosts }),
    [Frame.joined]: (change) => note(change.time)?.changes.push(change),
    [Frame.left]: (change) => note(change.time)?.changes.push(change),
    [Frame.demand]: (demand) => note(demand.time, { demand, ...demand.shortages.length > 0 && { hadShortage: true } }),
    [Frame.keptOpen]: ({ time, isOpen }) => note(time, { isKeptOpen: true, isOpen }),
    [Frame.stop]: ({ time, reason }) => note(time, { stopReason: reason, stoppedAt: time }),
    [Frame.end]: ({ time, summary }) => note(time, { summary, stopReason: summary.stopReason ?? undefined }),
  };
  const scan = scanJournal(realDisk, journal, handlers);
  const forgotten = new Set(records[0]?.isFresh ? records[0].damagedAt : []);
  const isDamaged = scan?.damagedAt.some((offset) => offset < scan.end && !forgotten.has(offset)) ?? false;
  return { ...joinTerms(records), discarded, listsTasks, isDamaged };
}

/** Each term numbers its hosts anew. These handlers get rows with the numbers of the whole run. */
function withHostPlaces(handlers: FrameHandlers, places: readonly number[]): FrameHandlers {
  const { [Frame.starts]: onStarts, [Frame.attempts]: onAttempts } = handlers;
  const renumber = <Row extends StartRow | AttemptRow>(rows: Row[]): Row[] => {
    for (const row of rows) {
      row[2] = places[row[2]] ?? -1;
      if (row[SPANNED_HOSTS]) row[SPANNED_HOSTS] = row[SPANNED_HOSTS].map((host) => places[host] ?? -1);
    }
    return rows;
  };
  return {
    ...handlers,
    [Frame.starts]: onStarts && ((rows) => onStarts(renumber(rows))),
    [Frame.attempts]: onAttempts && ((rows) => onAttempts(renumber(rows))),
  };
}

/**
 * Reads the frames of each run with the handlers made for it. Those of other runs are not even decoded.
 * `handlersFor` is called again with the same run for each further coordinator of an elastic run.
 */
export function scanRuns(journal: string, known: Runs, handlersFor: (run: Run) => FrameHandlers): void {
  let index = -known.discarded;
  const handlers: FrameHandlers = {
    [Frame.run]: () => {
      const term = known.terms[index++];
      let chosen = term ? handlersFor(known.runs[term.run]!) : {};
      if (term?.hostPlaces) chosen = withHostPlaces(chosen, term.hostPlaces);
      for (const kind of [Frame.starts, Frame.attempts, Frame.tasks, Frame.added]) {
        Object.assign(handlers, { [kind]: chosen[kind] });
      }
    },
  };
  scanJournal(realDisk, journal, handlers, { checksAll: false });
}

/** Whether the journal tells of every attempt since the workflow was started afresh. */
export function isWholeHistory(runs: readonly Run[]): boolean {
  return runs[0]?.isFresh === true && !runs.at(-1)!.damagedAt?.length;
}

/** Those of the allocated hosts that have not left the run. */
export function presentHosts(run: Run): HostRecord[] {
  return run.hosts.filter((host, place) => !host.isPrivate && run.stays?.get(place)?.left === undefined);
}

/** The host of an attempt that was a job is the job's site. Empty for an attempt that ran nothing. */
export function hostNameOf(run: Run, { host, site }: Pick<PastAttempt, "host" | "site">): string {
  return site ?? run.hosts[host]?.name ?? "";
}

/** A program without its folder. */
export function programName(program: string): string {
  return program.slice(program.lastIndexOf("/") + 1) || program || "(unknown)";
}

/** The absolute folder in which the run was started, given where its journal is now. */
export function folderOf(run: RunRecord, journalPath: string): string {
  return resolve(dirname(journalPath), run.folder ?? ".");
}
