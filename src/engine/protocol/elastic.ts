// The messages that only an elastic run has. A connection belongs to one coordinator, so none of them names its term.
import { Packr } from "msgpackr/pack";
import { crc32 } from "../../../ffi/checksum.ts";
import type { Holder } from "../../system/lock/holder.ts";
import type { Host } from "../graph/workflow.ts";

/** Processes work together only if this is the same. Raise it with any change to a message or to its encoding. */
export const PROTOCOL_VERSION = 2;

export type ProcessIdentity = Pick<Holder, "host" | "pid" | "jobId" | "machine" | "started">;

/** Tells a process from every other, on any host and at any time. */
export function processKey({ host, machine, pid, started }: ProcessIdentity): string {
  return `${host} ${machine} ${pid} ${started}`;
}

/** What a process brings to the run. */
export interface HostOffer extends Omit<Host, "index" | "isPrivate"> {
  readonly gpuNames: readonly (string | undefined)[];
}

/** An attempt that a worker began under an earlier coordinator, and that may not be on record. */
export interface InheritedAttempt {
  /** The worker's own number for it. Task numbers may differ from one coordinator to the next. */
  readonly key: number;
  readonly id: string;
  readonly fingerprint: number;
  readonly start: number;
  readonly state: "running" | "done" | "failed";
  /** Megabytes. It is more than the task asks for if an earlier attempt ran out of memory. */
  readonly memory: number;
  readonly gpus: readonly string[] | undefined;
  readonly cpuIds: readonly number[] | undefined;
  /** For an MPI task: the names of its hosts, the worker's first. */
  readonly hosts: readonly string[] | undefined;
}

/** A worker's first message to each coordinator. */
export interface Join {
  readonly kind: "join";
  readonly process: ProcessIdentity;
  readonly offer: HostOffer;
  /** Until it must leave; Infinity if it has no limit. A duration, since the hosts' clocks may disagree. */
  readonly secondsLeft: number;
  /** Infinity if it never leaves for lack of work. */
  readonly idleTimeout: number;
  /** It has worked under an earlier coordinator, and so has run its host script. */
  readonly hasWorked: boolean;
  /** It was there while the last coordinator was, so the run goes on, and is not being resumed. */
  readonly continues: boolean;
  readonly inherited: readonly InheritedAttempt[];
}

/** Why a process leaves of its own accord. */
export type Departure =
  | { readonly kind: "signal"; readonly signal: number }
  | { readonly kind: "time-limit" }
  | { readonly kind: "left"; readonly message: string };

export type ElasticToCoordinator =
  | Join
  /** It is ending its tasks, and waits for a bye, which comes when its results are on record. */
  | { kind: "leaving"; reason: Departure }
  /** After a worker has stood still, it starts nothing until it knows that it still belongs to this coordinator. */
  | { kind: "ping"; number: number }
  /** From the transport: the connection has closed. */
  | { kind: "gone" };

export type ElasticToWorker =
  /** The inherited attempt goes on as `task`. One that was running gets the queue `queue` to itself. */
  | { kind: "adopt"; key: number; task: number; queue: number | undefined }
  /** The inherited attempt is not wanted. `isRecorded`: because its success is on record already. */
  | { kind: "discard"; key: number; isRecorded: boolean }
  /** The first `count` results that this coordinator was sent are on record. */
  | { kind: "recorded"; count: number }
  | { kind: "pong"; number: number };

/** Sends a process home. Without one, a bye tells it to look for the next coordinator. */
export interface Dismissal {
  readonly exitCode: number;
  readonly message?: string;
}

/** Packs a value to the same bytes before and after it has travelled. */
const plainCodec = new Packr({ useRecords: false });

/** A workflow in code may give an old id to new work, so an inherited attempt must be shown to be the same work. */
export function fingerprintOf(argv: readonly string[], payload: unknown): number {
  return crc32(plainCodec.pack([argv, payload]));
}
