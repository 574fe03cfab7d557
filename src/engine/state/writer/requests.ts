// What the coordinator's thread and the writer say to each other. The writer carries out requests in order, a batch at
// a time, and answers each batch once.
import { Packr } from "msgpackr/pack";
import type { OutputPlace } from "../../coordinator/events.ts";
import type { BlockRow } from "../journal-records.ts";
import type { StatePaths } from "../paths.ts";
import type { FoundRequest } from "../request-folder.ts";

/** How often the owner record is renewed and the state files' names are checked. */
export const HEARTBEAT_SECONDS = 2;

/** Batches and answers travel packed. A copy of the objects would take along the whole buffer behind each view. */
export const codec: Packr = new Packr({ useRecords: false });

export type StreamName = "stdout" | "stderr";

/** Two files for all tasks, or the folder in which each attempt gets two of its own. */
export type OutputSettings = Readonly<Record<StreamName, string>> | { readonly folder: string };

export interface WriterSettings {
  readonly paths: StatePaths;
  readonly outputs: OutputSettings;
  /** How many forwarding targets stay open. */
  readonly openTargets: number;
  /** Undefined if the run goes without the lock. */
  readonly owner: { readonly jobId: string | undefined; readonly elastic?: object } | undefined;
}

/**
 * A "state" file is written back whole if another program removes or replaces it. So is one of "values", which is
 * read by offset and so must not change size either. A "text" log goes on in whichever file has its name, and an
 * "optional" one costs only a warning if it cannot be written.
 */
export type LogKind = "state" | "values" | "text" | "optional";

/** A block of forwarded data, without the data. */
export interface BlockIntent {
  readonly target: string;
  readonly size: number;
  readonly crc: number;
  readonly head: Uint8Array;
}

export interface AttemptIntent {
  readonly id: string;
  readonly blocks: readonly BlockIntent[];
  /** What an earlier run of the task left in the targets. */
  readonly standing: readonly BlockRow[];
}

/** An attempt is stored by those of `forward`, `block`, `create` and `output` that it needs, and then `end`. Other requests may come between these. */
export type WriteRequest =
  | { readonly kind: "open"; readonly path: string; readonly as: LogKind }
  | { readonly kind: "append"; readonly path: string; readonly bytes: Uint8Array }
  | { readonly kind: "sync"; readonly path: string }
  /** These two are for the requests that other processes leave in the run's folder. */
  | { readonly kind: "look" }
  | { readonly kind: "answer"; readonly name: string; readonly bytes: Uint8Array }
  | { readonly kind: "replace"; readonly path: string; readonly text: string }
  | { readonly kind: "print"; readonly stream: StreamName; readonly text: string }
  /** The next attempts that forward data, so that one sync of the journal can cover them all. */
  | { readonly kind: "announce"; readonly attempts: readonly AttemptIntent[] }
  /** Turns to the next of the announced attempts. */
  | { readonly kind: "forward" }
  /** The next piece of the attempt's block with this index. */
  | { readonly kind: "block"; readonly index: number; readonly bytes: Uint8Array }
  /** Makes the output files of an attempt that has its own. */
  | { readonly kind: "create"; readonly id: string }
  /** `ifFailed` is written instead if storing has made the attempt fail. */
  | { readonly kind: "output"; readonly stream: StreamName; readonly bytes: Uint8Array; readonly ifFailed?: Uint8Array }
  | { readonly kind: "end"; readonly isDone: boolean }
  | { readonly kind: "done"; readonly bytes: Uint8Array; readonly count: number };

export interface WriteBatch {
  readonly requests: readonly WriteRequest[];
  /** Sync whatever that costs. */
  readonly isUrgent: boolean;
  /** Close the files and give up the lock afterwards. */
  readonly isLast: boolean;
}

export interface StoredAttempt {
  stdout?: OutputPlace;
  stderr?: OutputPlace;
  /** Why the attempt fails although its process succeeded. */
  failure?: { readonly reason: string; readonly isForwarding: boolean };
}

export interface WriteAnswer {
  /** One for each `end`, up to the first error. */
  readonly stored: StoredAttempt[];
  readonly warnings: string[];
  /** What a `look` has found. */
  readonly requests?: FoundRequest[];
  /** The first error. No attempt is stored after it. */
  readonly error: string | undefined;
  /** How many DONE lines have been written in all, and whether more can be. */
  readonly committed: number;
  readonly mayCommit: boolean;
  /** Seconds until the next sync that is not urgent. */
  readonly syncPause: number;
  readonly targetHitRate: number;
  /** Set if `error` is that an elastic run has lost its lease. */
  readonly leaseExitCode?: number;
}

/** Carries one batch at a time. */
export interface WriterLink {
  send(batch: WriteBatch): void;
  receive(): WriteAnswer | undefined;
}

/** What stands for the answer of a writer that cannot go on at all. */
export function brokenAnswer(error: string): WriteAnswer {
  return { stored: [], warnings: [], error, committed: 0, mayCommit: false, syncPause: 0, targetHitRate: 1 };
}
