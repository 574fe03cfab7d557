// What the journal says of the attempts of tasks that were added to a growing workflow. It goes by ids, since such tasks
// get their numbers late. Each keeps its DONE line while a parent runs again, so the order of successes must decide.
import type { Disk } from "./disk.ts";
import { scanJournal } from "./journal-frames.ts";
import { type AddedRow, DONE_OUTCOME, Frame } from "./journal-records.ts";

export class AddedAttempts {
  /** By id, for the added tasks and their parents: the place of the last success among all of theirs, or 0. */
  private readonly places = new Map<string, number>();
  private readonly starts = new Map<string, number>();
  private successes = 0;
  private readonly earlierSuccesses: number;

  constructor(disk: Disk, journal: string, rows: readonly AddedRow[]) {
    for (const [id, , , parents] of rows) for (const each of [id, ...parents]) this.places.set(each, 0);
    if (rows.length > 0) {
      scanJournal(disk, journal, {
        [Frame.starts]: (rows) =>
          rows.forEach(([id, , , , start]) => this.places.has(id) && this.starts.set(id, start)),
        [Frame.attempts]: (rows) => rows.forEach((row) => row[7] === DONE_OUTCOME && this.noteSuccess(row[0])),
      }, { checksAll: false });
    }
    this.earlierSuccesses = this.successes;
  }

  noteSuccess(id: string): void {
    if (this.places.has(id)) this.places.set(id, ++this.successes);
  }

  /** When its last attempt in an earlier run began. */
  startOf(id: string): number | undefined {
    return this.starts.get(id);
  }

  /** A parent that has succeeded since the task did. A DONE line that the user wrote is as good as a recent success. */
  newerParentOf(id: string, parents: ReadonlySet<string>): string | undefined {
    const own = this.places.get(id) || this.earlierSuccesses;
    return parents.values().find((parent) => (this.places.get(parent) ?? 0) > own);
  }
}
