// Reads from the journal what requests have changed: the tasks that were added or cancelled, and whether the run was closed.
import type { Disk } from "./disk.ts";
import { scanJournal } from "./journal-frames.ts";
import { type AddedRow, Frame } from "./journal-records.ts";
import type { StatePaths } from "./paths.ts";
import { hasRescue } from "./rescue.ts";

export interface RecordedRequests {
  readonly rows: readonly AddedRow[];
  /** How many tasks the fresh start that is about to be made forgets. */
  readonly forgotten: number;
  /** A `close` has come, and since then no fresh start and no addition between runs. */
  readonly isClosed: boolean;
  /** For a workflow that grows: what commands have cancelled in any run. */
  readonly cancelledIds: ReadonlySet<string>;
}

/** A fresh start forgets the added tasks, except for those that no run has had yet. */
export function readRecordedRequests(disk: Disk, journal: string, startsAfresh: boolean): RecordedRequests {
  let additions: AddedRow[][] = [];
  let [hadByRuns, isClosed] = [0, false];
  const cancelledIds = new Set<string>();
  const startAfresh = (): void => void ([additions, hadByRuns, isClosed] = [additions.slice(hadByRuns), 0, false]);
  scanJournal(disk, journal, {
    [Frame.run]: ({ isFresh }) => isFresh && startAfresh(),
    // A run lists its hosts only when nothing can refuse it any more.
    [Frame.hosts]: () => hadByRuns = additions.length,
    [Frame.added]: ({ tasks, isBetweenRuns }) => {
      additions.push(tasks);
      if (isBetweenRuns) isClosed = false;
      else hadByRuns = additions.length;
    },
    [Frame.keptOpen]: ({ isOpen }) => isClosed = !isOpen,
    [Frame.cancelled]: (ids) => ids.forEach((id) => cancelledIds.add(id)),
  }, { checksAll: false });
  const forgotten = startsAfresh ? additions.slice(0, hadByRuns).reduce((sum, rows) => sum + rows.length, 0) : 0;
  if (startsAfresh) startAfresh();
  return { rows: additions.flat(), forgotten, isClosed, cancelledIds };
}

/** What holds for a run that starts now. */
export function requestsForNextRun(disk: Disk, { journal, rescue }: StatePaths, skipRescue = false): RecordedRequests {
  return readRecordedRequests(disk, journal, skipRescue || !hasRescue(disk, rescue));
}
