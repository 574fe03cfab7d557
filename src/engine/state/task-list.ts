// Reads the graph of a workflow that cannot be read again from a file. Each run lists its tasks in the journal: as rows
// if they are new, and otherwise as ranges of the rows that earlier runs wrote.
import type { Disk } from "./disk.ts";
import { type FrameHandlers, scanJournal } from "./journal-frames.ts";
import { Frame, type RowRange, type TaskRow } from "./journal-records.ts";

interface LastList {
  /** Runs are counted from 1 through the whole journal. */
  readonly run: number;
  readonly freshRun: number;
  readonly ranges: RowRange[];
}

function findLastList(disk: Disk, path: string): LastList | undefined {
  let [run, freshRun] = [0, 1];
  let last: LastList | undefined;
  const noteList = (): LastList => last?.run === run ? last : last = { run, freshRun, ranges: [] };
  const handlers: FrameHandlers = {
    [Frame.run]: ({ isFresh }) => {
      run++;
      if (isFresh) [freshRun, last] = [run, undefined];
      // One frame of rows is enough to know, and the others need not be decoded.
      handlers[Frame.tasks] = () => {
        noteList();
        delete handlers[Frame.tasks];
      };
    },
    [Frame.sameTasks]: (ranges) => ranges.forEach((range) => noteList().ranges.push(range)),
  };
  scanJournal(disk, path, handlers, { checksAll: false });
  return last;
}

/** The ids that any run has listed since the last fresh start. */
export function readListedIds(disk: Disk, path: string): Set<string> {
  const ids = new Set<string>();
  scanJournal(disk, path, {
    [Frame.run]: ({ isFresh }) => isFresh && ids.clear(),
    [Frame.tasks]: (rows) => rows.forEach(([id]) => ids.add(id)),
  }, { checksAll: false });
  return ids;
}

/** Visits the rows of the last run that listed any, unless a later one started afresh. */
export function scanTaskList(disk: Disk, path: string, visit: (row: TaskRow) => void): void {
  const last = findLastList(disk, path);
  if (!last) return;
  const ranges = last.ranges.sort(([left], [right]) => left - right);
  let [run, rowNumber, at] = [0, 0, 0];
  const visitIfInRange = (row: TaskRow): void => {
    while (at < ranges.length && ranges[at]![0] + ranges[at]![1] <= rowNumber) at++;
    if (at < ranges.length && ranges[at]![0] <= rowNumber) visit(row);
    rowNumber++;
  };
  const handlers: FrameHandlers = {
    [Frame.run]: () => {
      const isEarlier = ++run >= last.freshRun && run < last.run && ranges.length > 0;
      const visitRow = run === last.run ? visit : isEarlier && visitIfInRange;
      handlers[Frame.tasks] = visitRow ? (rows) => rows.forEach((row) => visitRow(row)) : undefined;
    },
  };
  scanJournal(disk, path, handlers, { checksAll: false });
}
