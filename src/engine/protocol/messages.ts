// Everything that the coordinator and its workers say to each other. Messages between one pair keep their order.
import type { FileOptions, Forward, TaskFiles } from "../graph/task.ts";
import type { Dismissal, ElasticToCoordinator, ElasticToWorker } from "./elastic.ts";

/** Output up to this size travels inside its result; more is pulled in chunks. */
export const INLINE_BYTES = 64 * 1024;
export const CHUNK_BYTES = 512 * 1024;
/** How much of the end of each stream the journal keeps. */
export const TAIL_BYTES = 4096;
/** How much of the start of a forwarded block the journal keeps, to recognise it when it is torn. */
export const HEAD_BYTES = 512;

export interface WorkerSettings {
  /** Seconds; 0 is none. */
  readonly timeout: number;
  readonly stopSignal: number;
  readonly grace: number;
  /** Seconds of silence after which the other side counts as dead. */
  readonly silenceLimit: number;
  readonly strictLimits: boolean;
  readonly bindsCpus: boolean;
  readonly setsThreadCount: boolean;
  /** Output goes to files that a child may read or replace, so it must be stored before a child starts. */
  readonly childrenAwaitOutput?: boolean;
  readonly hostScript?: string;
  readonly hostScriptTimeout: number;
  /** The launcher line for tasks that are MPI programs. */
  readonly taskLauncher?: string;
  /** For tasks that name files: whether inputs go by content, and the seconds to wait for a file to appear. */
  readonly checksum?: boolean;
  readonly latencyWait?: number;
}

/** The rarer parts of an assignment, kept apart so that a plain one stays small. */
export interface Extras {
  runner?: string;
  payload?: unknown;
  cwd?: string;
  env?: Record<string, string>;
  timeout?: number;
  inputs?: string[];
  files?: TaskFiles;
  declared?: Omit<FileOptions, "cwd">;
  pipeForwards?: Forward[];
  fileForwards?: Forward[];
  /** An earlier attempt began at this time and may have left forward sources behind. */
  staleSince?: number;
  /** The devices, by the names that this worker knows them by. */
  gpus?: string[];
  /** The CPUs reserved on this host. */
  cpuIds?: number[];
  ranks?: number;
  /** Descriptors that the process gets in place of the usual streams. A runner sets them; they are never sent. */
  streams?: { stdin?: number; stdout?: number; stderr?: number };
  /** Files to which a script around the program sends its streams, for `drover logs`. A runner sets them too. */
  redirections?: { stdout?: string; stderr?: string };
  /** The variables that the process starts from, in place of the rank's own. A runner sets them too. */
  inherited?: Readonly<Record<string, string>>;
  /** For an MPI task: every host that it may use, this one first. */
  hosts?: { name: string; cpus: number }[];
}

/** What a runner needs to know of an attempt. */
export interface Assignment {
  readonly task: number;
  readonly id: string;
  readonly argv: string[];
  readonly cpus: number;
  readonly memory: number;
  readonly extras: Extras | undefined;
}

/** An assignment, and what the worker needs to know to start it at the right time. */
export interface QueuedAssignment extends Assignment {
  readonly queue: number;
  /** 0 if it starts at once. Otherwise it is prefetched, and is handed back if it has not started in so many seconds. */
  readonly maxWait: number;
  /** The parent on the same worker that must succeed first, or -1. */
  readonly after: number;
  /** A child waits for this task, and may follow it to the worker. */
  readonly isAwaited: boolean;
  /** These two order a queue; see `Graph.pathLengthOf`. */
  readonly priority: number;
  readonly pathSeconds: number;
  /** Set by the worker, on its own clock. */
  expiresAt: number;
}

/** One stream of an attempt. */
export interface Payload {
  readonly size: number;
  /** All of it if it is small, else the last TAIL_BYTES. */
  readonly bytes: Uint8Array;
  /** The worker holds the data under this number until it is released. */
  readonly held?: number;
}

export interface ForwardPayload extends Payload {
  readonly target: string;
  /** The first HEAD_BYTES, where `bytes` does not have them. */
  readonly head: Uint8Array | undefined;
  readonly crc: number;
}

/** After "paused" the task is neither done nor failed. It goes on when its input resumes it, and has used no try. */
export const OUTCOMES = [
  "done",
  "failed",
  "timeout",
  "out-of-memory",
  "interrupted",
  "lost",
  "cancelled",
  "paused",
] as const;
export type Outcome = typeof OUTCOMES[number];

export interface Details {
  /** Why the attempt did not succeed, if its status does not say. */
  reason?: string;
  /** The failure lay in forwarding, not in the program. */
  isForwardingFailure?: boolean;
  /** The attempt would fail in the same way on every host and every try, so the task is not retried. */
  isPermanent?: boolean;
  /** The site that ran the attempt as a job; the views show it as the host. */
  site?: string;
  stdout?: Payload;
  stderr?: Payload;
  forwards?: ForwardPayload[];
  /** Megabytes; absent when too small to tell from drover's own. */
  peakMemory?: number;
  /** Of the files that it declared to read, as they were at its start. */
  stamps?: [stamps: number[], checksums: number[]];
  /** What a function returned, or what another runner has to tell its front end. */
  value?: unknown;
}

export interface Result {
  readonly task: number;
  /** Seconds since 1970, by the worker's clock. */
  readonly start: number;
  readonly seconds: number;
  readonly cpuSeconds: number;
  /** As from wait(2): the exit code times 256, or the signal. */
  status: number;
  outcome: Outcome;
  details: Details | undefined;
  /** From a relay: the rank that ran it. */
  readonly rank?: number;
}

export interface Welcome {
  readonly kind: "welcome";
  readonly rank: number;
  readonly hostRank: number;
  readonly slots: number;
  readonly runsHostScript: boolean;
  /** For a relay: the ranks that it speaks for, itself first. */
  readonly ranks?: readonly number[];
  /** For a rank behind a relay: the relay, to which all its messages go. */
  readonly relay?: number;
  readonly isElastic?: boolean;
  readonly settings: WorkerSettings;
}

/** Seconds from one report to the next: usually `interval`, and at least `leastGap` even if it is urgent. */
export interface ReportPace {
  readonly interval: number;
  readonly leastGap: number;
}

export interface RunMessage {
  readonly kind: "run";
  readonly assignments: QueuedAssignment[];
  /** For each queue that gets a task, how many of its tasks may run at a time. */
  readonly queues: { readonly queue: number; readonly width: number }[];
  readonly pace: ReportPace;
}

export interface Report {
  readonly kind: "report";
  /** In the order in which they ended. */
  readonly results: Result[];
  /** Two numbers for each prefetched task that started: the task, and how many of `results` had ended by then. */
  readonly starts: number[];
  /** Prefetched tasks that the worker will not start. */
  readonly returned: number[];
}

/** A part of a stream that may still be growing. */
export interface StreamWindow {
  readonly size: number;
  readonly offset: number;
  readonly bytes: Uint8Array;
}

export type OutputWindows = Readonly<Record<"stdout" | "stderr", StreamWindow>>;

/** Asks what a running task has written from these offsets on. A negative one counts from the end. */
export interface Peek {
  readonly kind: "peek";
  readonly number: number;
  readonly task: number;
  readonly stdout: number;
  readonly stderr: number;
}

/** The answer. Once a task has been peeked at, one more comes before its result, with no number and the streams' ends. */
export interface Peeked extends OutputWindows {
  readonly kind: "peeked";
  readonly number: number | undefined;
  readonly task: number;
}

export type ToWorker =
  | Peek
  | Welcome
  | RunMessage
  | ElasticToWorker
  /** Asks for up to `count` waiting tasks. A report follows, even if there are none. */
  | { kind: "recall"; queue: number; count: number }
  | { kind: "cancel"; task: number }
  | { kind: "stop" }
  | { kind: "pull"; held: number; offset: number }
  | { kind: "release"; held: number; wasDelivered: boolean }
  | { kind: "heartbeat" }
  /** After a rank has died, MPI cannot be shut down in order. */
  | { kind: "bye"; isWorldWhole: boolean; dismissal?: Dismissal };

export interface HostScriptResult {
  readonly status: number;
  readonly timedOut: boolean;
  readonly reason?: string;
}

export type ToCoordinator =
  | { kind: "hello"; facts: unknown }
  | { kind: "ready"; hostScript?: HostScriptResult }
  | Report
  | Peeked
  | ElasticToCoordinator
  | { kind: "chunk"; held: number; bytes: Uint8Array }
  /** From a relay, which has one slot less from now on. */
  | { kind: "rank-lost"; rank: number }
  | { kind: "signalled"; signal: number }
  | { kind: "heartbeat" };

/** Workers are addressed by rank or connection; further ones inside the coordinator's process have negative numbers. */
export interface CoordinatorLink {
  send(worker: number, message: ToWorker): void;
  receive(): { from: number; message: ToCoordinator } | undefined;
}

export interface WorkerLink {
  send(message: ToCoordinator): void;
  receive(): ToWorker | undefined;
}

/** The link to one coordinator of an elastic run, from the moment that it is dialled. */
export interface Connection extends WorkerLink {
  readonly isOpen: boolean;
  /** Set when it could not be opened, or has closed and every message has been received. */
  readonly failure: { readonly cause: string; readonly isRefused: boolean } | undefined;
  close(): void;
}
