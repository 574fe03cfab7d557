// Watches a run's owner record, to tell a live coordinator from a dead one without trusting another host's clock.
import type { Holder } from "../../system/lock/holder.ts";
import { processKey } from "../protocol/elastic.ts";
import { WATCH_SECONDS } from "../state/owner.ts";

/** However long this process or its file system has stood still, it counts as no more than this. */
export const LONGEST_GAP_SECONDS = 1.5;

/** The record, as one process sees it. Methods throw a DroverError if the file system fails. */
export interface OwnerRecord {
  read(): Holder | undefined;
  /** Undefined unless the process is on this machine, where it can be looked up. */
  isAlive(owner: Holder): boolean | undefined;
  /** Makes this process the owner, unless the record is no longer `seen`. */
  take(seen: Holder | undefined): boolean;
}

export class OwnerWatch {
  owner: Holder | undefined;
  /** For how long the record has been seen to stay the same. */
  private staleSeconds = 0;
  private renewals = 0;
  private lookedAt: number | undefined;

  constructor(private readonly record: OwnerRecord) {}

  /** The owner has stopped writing by now, or will when it next looks at its lease. */
  get isStale(): boolean {
    return this.staleSeconds >= WATCH_SECONDS;
  }

  /** One renewal could be the last act of an owner that has just died, or the first of one that has just woken. */
  get isRenewed(): boolean {
    return this.renewals > 1 && !this.isStale;
  }

  /** Returns whether the record names another process than before, or none any more. */
  look(now: number): boolean {
    const [before, owner] = [this.owner, this.record.read()];
    const isOther = (before && processKey(before)) !== (owner && processKey(owner));
    if (isOther || this.lookedAt === undefined) this.forget();
    else if (before?.heartbeat === owner?.heartbeat) {
      this.staleSeconds += Math.min(now - this.lookedAt, LONGEST_GAP_SECONDS);
    } else [this.staleSeconds, this.renewals] = [0, this.renewals + 1];
    [this.owner, this.lookedAt] = [owner, now];
    return isOther;
  }

  /** For when the owner has been heard from. What was seen of it before says nothing about a later silence. */
  forget(): void {
    [this.staleSeconds, this.renewals, this.lookedAt] = [0, 0, undefined];
  }
}
