// What a worker of an elastic run carries from one coordinator to the next: its running tasks, and every result that
// it does not know to be on record.
import { Signal } from "../../base/status.ts";
import { fingerprintOf, type InheritedAttempt } from "../protocol/elastic.ts";
import type { QueuedAssignment, Result } from "../protocol/messages.ts";
import type { HeldStreams } from "./held-streams.ts";
import type { Slot } from "./slot.ts";

/** An attempt that no coordinator knows of. It has a slot while it runs, and then a result. */
export interface Orphan {
  readonly assignment: QueuedAssignment;
  slot: Slot | undefined;
  result: Result | undefined;
  /** It has been killed, and is forgotten when it has ended. */
  isDiscarded: boolean;
}

export class Carryover {
  /** Oldest first. `number` is the result's place among all that this coordinator was sent, from 1. */
  private unrecorded: { assignment: QueuedAssignment; result: Result; number: number }[] = [];
  private readonly orphans = new Map<number, Orphan>();
  private lastKey = 0;

  constructor(private readonly held: HeldStreams) {}

  /** Until there are none, the worker's slots are not what its coordinator takes them to be. */
  get hasOrphans(): boolean {
    return this.orphans.size > 0;
  }

  get hasOrphanedSuccess(): boolean {
    return this.orphans.values().some(({ result }) => result?.outcome === "done");
  }

  keep(assignment: QueuedAssignment, result: Result, number: number): void {
    this.unrecorded.push({ assignment, result, number });
  }

  noteRecorded(count: number): void {
    const end = this.unrecorded.findIndex(({ number }) => number > count);
    for (const { result } of this.unrecorded.splice(0, end < 0 ? Infinity : end)) this.held.releaseAll(result, true);
  }

  /** The coordinator is gone. */
  orphanAll(busy: readonly Slot[]): void {
    for (const { assignment, result } of this.unrecorded.splice(0)) {
      this.orphans.set(++this.lastKey, { assignment, slot: undefined, result, isDiscarded: false });
      this.dropIfUseless(this.lastKey);
    }
    for (const slot of busy) {
      if (slot.orphanKey !== undefined) continue;
      slot.orphanKey = ++this.lastKey;
      this.orphans.set(slot.orphanKey, { assignment: slot.assignment, slot, result: undefined, isDiscarded: false });
    }
  }

  noteOrphanEnd(key: number, result: Result): void {
    const orphan = this.orphans.get(key)!;
    [orphan.slot, orphan.result] = [undefined, result];
    if (orphan.isDiscarded) this.discard(key, false);
  }

  /** The list for a new coordinator. Each must then be taken or discarded. */
  list(): InheritedAttempt[] {
    for (const key of this.orphans.keys()) this.dropIfUseless(key);
    return this.orphans.entries().filter(([, { isDiscarded }]) => !isDiscarded).map(
      ([key, orphan]): InheritedAttempt => {
        const { assignment: { id, argv, memory, extras }, slot, result } = orphan;
        return {
          key,
          id,
          fingerprint: fingerprintOf(argv, extras?.payload),
          start: result?.start ?? slot!.startedAt,
          state: !result ? "running" : result.outcome === "done" ? "done" : "failed",
          memory,
          gpus: extras?.gpus,
          cpuIds: extras?.cpuIds,
          hosts: extras?.hosts?.map(({ name }) => name),
        };
      },
    ).toArray();
  }

  take(key: number): Orphan {
    const orphan = this.orphans.get(key)!;
    this.orphans.delete(key);
    if (orphan.slot) orphan.slot.orphanKey = undefined;
    return orphan;
  }

  /** A running task gets no grace, since another copy of it may start at once. */
  discard(key: number, isRecorded: boolean): void {
    const orphan = this.orphans.get(key)!;
    if (orphan.result) return this.held.releaseAll(this.take(key).result!, isRecorded);
    orphan.isDiscarded = true;
    if (!orphan.slot!.completion) orphan.slot!.execution?.signal(Signal.kill, orphan.slot!.verdict ??= "interrupted");
  }

  discardAll(): void {
    for (const key of this.orphans.keys()) this.discard(key, false);
  }

  /** An interruption tells the next coordinator nothing, and a result whose output is gone cannot be stored. */
  private dropIfUseless(key: number): void {
    const { result } = this.orphans.get(key)!;
    if (result && (result.outcome === "interrupted" || !this.held.hasAll(result))) this.discard(key, false);
  }
}
