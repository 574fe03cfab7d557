// A task that is added during a run keeps its DONE line while it runs again. If the cause could be gone after a kill, as
// --rerun would be, the journal says that the line is void until the task has succeeded again.
import type { Disk } from "./disk.ts";
import { type FrameHandlers, scanJournal } from "./journal-frames.ts";
import { DONE_OUTCOME, Frame } from "./journal-records.ts";

/** By id, why each such task had to run again. */
export function readRevocations(disk: Disk, journalPath: string): Map<string, string> {
  const revoked = new Map<string, string>();
  const scan = (handlers: FrameHandlers): unknown => scanJournal(disk, journalPath, handlers, { checksAll: false });
  const handlers: FrameHandlers = {
    [Frame.revoked]: (rows) => rows.forEach(([id, reason]) => revoked.set(id, reason)),
  };
  scan(handlers);
  // Attempts are many, and most journals need none of them read.
  if (revoked.size === 0) return revoked;
  scan({
    ...handlers,
    [Frame.attempts]: (rows) => rows.forEach((row) => row[7] === DONE_OUTCOME && revoked.delete(row[0])),
  });
  return revoked;
}
