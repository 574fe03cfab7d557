// Writes DONE lines, each only after the data that it vouches for is on disk. Syncs are made in groups, as often as
// a small share of the run's time allows.
import { ByteWriter } from "../../../base/byte-writer.ts";
import { trying } from "../../../base/errors.ts";
import type { AppendFile } from "../disk.ts";
import { encodeFrame } from "../journal-frames.ts";
import { type BlockRow, Frame } from "../journal-records.ts";
import type { Log } from "./logs.ts";

const SYNC_SHARE = 0.03;
/** Time that may be spent in a burst, so that an occasional task is on record at once. */
const SYNC_BURST_SECONDS = 0.02;
/** DONE lines need no sync to be right, only to be seen from other machines and to survive a crash of this one. */
const STATE_SYNC_PERIOD_SECONDS = 5;
/** One sync of all of a huge stream would hold up the owner record's heartbeat and every other write. */
const MOST_UNSYNCED_BYTES = 128 << 20;

export class Commits {
  /** How many DONE lines have been written. */
  committed = 0;
  /** After a failed sync nobody knows what is on disk, so no more tasks are put on record. */
  isBroken = false;
  private readonly unsynced = new Set<AppendFile>();
  private readonly lines = new ByteWriter(4096);
  private count = 0;
  private unsyncedBytes = 0;
  /** Each sync moves this on by its duration divided by SYNC_SHARE. */
  private budgetUsedUntil = 0;
  private stateSyncAt: number;
  private isRescueSynced = false;

  /** `logs` has the journal, the rescue file and any others. */
  constructor(
    private readonly journal: Log,
    private readonly rescue: Log,
    private readonly logs: ReadonlyMap<string, Log>,
    private readonly clock: () => number,
  ) {
    this.stateSyncAt = clock() + STATE_SYNC_PERIOD_SECONDS;
  }

  /** Seconds until the next sync that is not urgent. */
  get syncPause(): number {
    return Math.max(0, this.budgetUsedUntil - SYNC_BURST_SECONDS / SYNC_SHARE - this.clock());
  }

  /** Tasks noted from now on are not on record until this file has been synced. */
  noteWritten(file: AppendFile, bytes = 0): void {
    if (!file.isRegular) return;
    this.unsynced.add(file);
    this.unsyncedBytes += bytes;
  }

  noteDone(lines: Uint8Array, count: number): void {
    if (this.isBroken) return;
    this.lines.putBytes(lines, 0, lines.length);
    this.count += count;
  }

  closeFile(file: AppendFile): void {
    this.guarded(() => {
      if (this.unsynced.delete(file)) this.timed(() => trying(`write ${file.path}`, () => file.sync()));
      trying(`write ${file.path}`, () => file.close());
    });
  }

  /** Makes the intents last, and with them the name of the rescue file: without that file no block is taken back. */
  recordIntents(intents: BlockRow[]): void {
    this.timed(() => {
      if (!this.isRescueSynced) this.rescue.sync();
      this.isRescueSynced = true;
      this.journal.append(encodeFrame(Frame.blocks, intents));
      this.journal.sync();
    });
  }

  write(isUrgent: boolean): void {
    if (this.isBroken) return;
    this.guarded(() => {
      if (this.unsyncedBytes > MOST_UNSYNCED_BYTES || (this.count > 0 && (isUrgent || this.syncPause === 0))) {
        this.timed(() => this.unsynced.forEach((file) => trying(`write ${file.path}`, () => file.sync())));
        this.unsynced.clear();
        this.unsyncedBytes = 0;
      }
      if (this.count > 0 && this.unsynced.size === 0) {
        this.rescue.assertWritable();
        this.rescue.append(this.lines.take());
        this.committed += this.count;
        this.count = 0;
      }
      if (this.clock() >= this.stateSyncAt && this.syncPause === 0) {
        this.stateSyncAt = this.clock() + STATE_SYNC_PERIOD_SECONDS;
        this.timed(() => this.logs.forEach((log) => log.syncIfChanged()));
      }
    });
  }

  private guarded(action: () => void): void {
    try {
      action();
    } catch (error) {
      this.isBroken = true;
      throw error;
    }
  }

  /** A sync counts for a second at most, or a stall of minutes would put off the next one for hours. */
  private timed(action: () => void): void {
    const start = this.clock();
    action();
    this.budgetUsedUntil = Math.max(this.budgetUsedUntil, start) + Math.min(this.clock() - start, 1) / SYNC_SHARE;
  }
}
