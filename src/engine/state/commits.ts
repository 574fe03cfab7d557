// Writes DONE lines, each only after the data that it vouches for is on disk. Syncs are made in groups, as often as
// a small share of the run's time allows.
import { trying } from "../../base/errors.ts";
import type { AppendFile } from "./disk.ts";
import type { RunState } from "./recovery.ts";
import { doneLine } from "./rescue.ts";

const SYNC_SHARE = 0.03;
/** Time that may be spent in a burst, so that an occasional task is on record at once. */
const SYNC_BURST_SECONDS = 0.02;
/** DONE lines need no sync to be right, only to be seen from other machines and to survive a crash of this one. */
const STATE_SYNC_PERIOD_SECONDS = 5;
/** One sync of all of a huge stream could keep rank 0 silent for so long that the others give up on it. */
const MOST_UNSYNCED_BYTES = 128 << 20;

/** Something besides output that must last before a task counts as done. */
export interface Durable {
  readonly path: string;
  sync(): void;
}

export class Commits {
  private readonly unsynced = new Set<Durable>();
  /** Lines that wait for a sync, and lines that wait only for the end of the step. */
  private waiting: string[] = [];
  private cleared: string[] = [];
  private unsyncedBytes = 0;
  private syncedSecondsUntil = 0;
  private stateSyncAt: number;
  private isStateDirty = false;
  private isRescueSynced = false;

  constructor(private readonly state: RunState, private readonly clock: () => number) {
    this.stateSyncAt = clock() + STATE_SYNC_PERIOD_SECONDS;
  }

  get pending(): number {
    return this.waiting.length + this.cleared.length;
  }

  /** Tasks noted from now on are not on record until this has been synced. */
  noteWritten(file: Durable, bytes = 0): void {
    this.unsynced.add(file);
    this.unsyncedBytes += bytes;
  }

  noteDone(id: string): void {
    (this.unsynced.size > 0 || this.waiting.length > 0 ? this.waiting : this.cleared).push(doneLine(id));
  }

  closeFile(file: AppendFile): void {
    if (this.unsynced.delete(file)) this.timed(() => trying(`write ${file.path}`, () => file.sync()));
    trying(`write ${file.path}`, () => file.close());
  }

  maySync(now: number): boolean {
    return this.syncedSecondsUntil <= now + SYNC_BURST_SECONDS / SYNC_SHARE;
  }

  /** Makes the journal last, and with it the name of the rescue file: without that file no block is taken back. */
  syncJournal(): void {
    this.timed(() => {
      if (!this.isRescueSynced) this.syncRescue();
      this.state.journal.sync();
    });
  }

  write(now: number, isUrgent: boolean): void {
    const { journal, rescue, paths } = this.state;
    if (this.unsyncedBytes > MOST_UNSYNCED_BYTES || (this.waiting.length > 0 && (isUrgent || this.maySync(now)))) {
      this.timed(() => this.unsynced.forEach((file) => trying(`write ${file.path}`, () => file.sync())));
      this.unsynced.clear();
      this.unsyncedBytes = 0;
      this.cleared = this.cleared.concat(this.waiting);
      this.waiting = [];
    }
    if (this.cleared.length > 0) {
      journal.flush();
      trying(`write ${paths.rescue}`, () => rescue.append(this.cleared.join("")));
      this.cleared = [];
      this.isStateDirty = true;
    }
    if (now >= this.stateSyncAt && this.maySync(now)) {
      this.stateSyncAt = now + STATE_SYNC_PERIOD_SECONDS;
      if (this.isStateDirty) this.timed(() => (journal.sync(), this.syncRescue()));
      this.isStateDirty = false;
    }
  }

  private syncRescue(): void {
    trying(`write ${this.state.paths.rescue}`, () => this.state.rescue.sync());
    this.isRescueSynced = true;
  }

  private timed(action: () => void): void {
    const start = this.clock();
    action();
    this.syncedSecondsUntil = Math.max(this.syncedSecondsUntil, start) + (this.clock() - start) / SYNC_SHARE;
  }
}
