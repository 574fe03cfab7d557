// The runs in a journal, from the last fresh start on, and their attempts.
import type { StopReason, Summary } from "../../engine/coordinator/events.ts";
import type { Outcome } from "../../engine/protocol/messages.ts";
import { realDisk } from "../../engine/state/disk.ts";
import { type FrameHandlers, scanJournal } from "../../engine/state/journal-frames.ts";
import { type AttemptRecord, Frame, type HostRecord, type RunRecord } from "../../engine/state/journal-records.ts";

export interface Run extends RunRecord {
  /** Its place among the runs since the last fresh start, from 0. */
  readonly index: number;
  hosts: HostRecord[];
  /** When it ended, or else the time of its latest record. */
  end: number;
  stopReason: StopReason | undefined;
  /** Absent while it is alive, and if it was killed. */
  summary: Summary | undefined;
}

/** An attempt that the journal has no end for is "running" in a live run, and "interrupted" in any other. */
export interface PastAttempt extends Omit<AttemptRecord, "outcome"> {
  readonly outcome: Outcome | "running";
}

export interface Runs {
  readonly runs: Run[];
  /** How many runs came before the last fresh start. */
  readonly discarded: number;
  /** The journal holds the graph. */
  readonly listsTasks: boolean;
  /** There is damage after the last fresh start. An incomplete last frame is none, as a live run may be writing it. */
  readonly isDamaged: boolean;
}

export function readRuns(journal: string): Runs {
  let [runs, discarded, listsTasks] = [new Array<Run>(), 0, false];
  const note = (time: number, facts: Partial<Run>): void => {
    if (runs.length > 0) Object.assign(runs.at(-1)!, facts, { end: Math.max(time, runs.at(-1)!.end) });
  };
  const handlers: FrameHandlers = {
    [Frame.run]: (record) => {
      if (record.isFresh) [runs, discarded, listsTasks] = [[], discarded + runs.length, false];
      runs.push({
        ...record,
        index: runs.length,
        hosts: [],
        end: record.start,
        stopReason: undefined,
        summary: undefined,
      });
      handlers[Frame.tasks] = () => {
        listsTasks = true;
        delete handlers[Frame.tasks];
      };
    },
    [Frame.hosts]: (hosts) => note(0, { hosts }),
    [Frame.joined]: ({ index, host }) => runs.length > 0 && (runs.at(-1)!.hosts[index] = host),
    [Frame.stop]: ({ time, reason }) => note(time, { stopReason: reason }),
    [Frame.end]: ({ time, summary }) => note(time, { summary, stopReason: summary.stopReason ?? undefined }),
  };
  const scan = scanJournal(realDisk, journal, handlers);
  const forgotten = new Set(runs[0]?.isFresh ? runs[0].damagedAt : []);
  const isDamaged = scan?.damagedAt.some((offset) => offset < scan.end && !forgotten.has(offset)) ?? false;
  return { runs, discarded, listsTasks, isDamaged };
}

/** Reads the frames of each run with the handlers made for it. Those of other runs are not even decoded. */
export function scanRuns(journal: string, { runs, discarded }: Runs, handlersFor: (run: Run) => FrameHandlers): void {
  let index = -discarded;
  const handlers: FrameHandlers = {
    [Frame.run]: () => {
      const run = runs[index++];
      const chosen = run ? handlersFor(run) : {};
      for (const kind of [Frame.starts, Frame.attempts, Frame.tasks]) Object.assign(handlers, { [kind]: chosen[kind] });
    },
  };
  scanJournal(realDisk, journal, handlers, { checksAll: false });
}

/** Whether the journal tells of every attempt since the workflow was started afresh. */
export function isWholeHistory(runs: readonly Run[]): boolean {
  return runs[0]?.isFresh === true && !runs.at(-1)!.damagedAt?.length;
}

/** The hosts that the job was given, without the private ones, such as that for tasks on sites. */
export function allocatedHosts(run: Run): HostRecord[] {
  return run.hosts.filter((host) => !host.isPrivate);
}

/** The host of an attempt that was a job is the job's site. Empty for an attempt that ran nothing. */
export function hostNameOf(run: Run, { host, site }: Pick<PastAttempt, "host" | "site">): string {
  return site ?? run.hosts[host]?.name ?? "";
}

/** A program without its folder. */
export function programName(program: string): string {
  return program.slice(program.lastIndexOf("/") + 1) || program || "(unknown)";
}
