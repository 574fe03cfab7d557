// What the coordinator knows of a process that has joined an elastic run, beyond what it knows of any worker.
import type { Dismissal, ProcessIdentity } from "../protocol/elastic.ts";
import type { Member } from "./worker-queue.ts";

export class Guest {
  /** The journal has its arrival, so a later coordinator will look for it. */
  isOnRecord = false;
  /** How many of its results the ledger has stored, and how many of those it has been told are on record. */
  storedResults = 0;
  recordedResults = 0;
  /** Set once it is on its way out. It gets the dismissal when it has nothing left to hand in. */
  leaving: { readonly cause: string; readonly dismissal: Dismissal; readonly dueAt: number } | undefined;

  /** `allocation` is the same number for all processes of one batch job. */
  constructor(
    readonly member: Member,
    readonly process: ProcessIdentity,
    readonly allocation: number,
    readonly deadline: number,
    readonly idleTimeout: number,
    public lastBusyAt: number,
  ) {}
}
