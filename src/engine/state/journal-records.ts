// What the journal holds; docs/state.md specifies it. Rows are arrays, since there may be millions of them.
// Within a version, fields are only ever added at the end of a row or to an object.
import type { Demand, StopReason, Summary } from "../coordinator/events.ts";
import type { TaskAnnotations } from "../graph/task.ts";
import type { ProcessIdentity } from "../protocol/elastic.ts";
import { type Outcome, OUTCOMES } from "../protocol/messages.ts";

export const Frame = {
  run: 1,
  hosts: 2,
  starts: 3,
  attempts: 4,
  blocks: 5,
  stop: 6,
  end: 7,
  tasks: 8,
  sameTasks: 9,
  joined: 10,
  left: 11,
  demand: 12,
  added: 13,
  keptOpen: 14,
  cancelled: 15,
  stamps: 20,
  revoked: 21,
} as const;

/** A drover that would skip added tasks must refuse the journal instead, so their frames have a higher version. */
export function versionOfFrame(kind: FrameKind): number {
  return kind === Frame.added ? 2 : 1;
}

/** The kinds of source that build their graph as they run. */
export const SCRIPT_KINDS: readonly string[] = ["flow", "python"];

export interface RunRecord {
  readonly start: number;
  /** Nothing done before this run counts any more. */
  readonly isFresh: boolean;
  /** How the workflow can be read again: its kind ("dag", "commands" and so on), and its file if it has one. */
  readonly source: { readonly kind: string; readonly path?: string };
  readonly digest?: number;
  readonly total: number;
  readonly doneEarlier: number;
  /** The requests of tasks that state none. */
  readonly defaults: {
    readonly cpus?: number;
    readonly memory?: number;
    readonly gpus?: number;
    readonly uses?: Readonly<Record<string, number>>;
  };
  /** The sizes of its counted limits, and the patterns of `--only`. Each is absent if there are none. */
  readonly limits?: Readonly<Record<string, number>>;
  readonly only?: readonly string[];
  readonly jobId?: string;
  /** The way from the journal's folder to the one in which the run was started, if they differ. */
  readonly folder?: string;
  readonly usesChecksums?: boolean;
  /** It is one coordinator's term of an elastic run. Its hosts come in `joined` frames, after the private ones. */
  readonly isElastic?: boolean;
  /** Its attempts have `parentsHash` and `inputsStamp` wherever those are not 0. Without this they are unknown. */
  readonly hashesParents?: boolean;
  /** The damaged stretches of the journal that have been warned of. */
  readonly damagedAt?: readonly number[];
}

export interface HostRecord {
  readonly name: string;
  readonly cpus: number;
  readonly memory: number;
  readonly gpus: number;
  readonly slots: number;
  /** It stands for something outside the allocation, such as a site, and its size means nothing. */
  readonly isPrivate?: boolean;
}

/** A process of an elastic run, which is a host of its own. It joins each coordinator anew. */
export interface JoinRecord {
  readonly time: number;
  /** Its place among the hosts of the run. */
  readonly index: number;
  readonly host: HostRecord;
  readonly process: ProcessIdentity;
  /** When it must leave; null if it has no time limit. */
  readonly deadline: number | null;
  readonly isCoordinator: boolean;
  /** If this is true of any process, the term took the run over, with its used tries. Otherwise it resumed it. */
  readonly continues: boolean;
}

/** A hand-over writes none for the processes that stay. */
export interface LeaveRecord {
  readonly time: number;
  /** Null for a process that joined an earlier coordinator and never this one. */
  readonly index: number | null;
  readonly process: ProcessIdentity;
  /** "lost", or why it left, as in "stopped by the time limit". */
  readonly cause: string;
}

/** `host` counts into the run's hosts; -1 for a task that runs nothing. */
export type StartRow = [id: string, number: number, host: number, slot: number, start: number, cpus: number];

export type OutputRow = [size: number, tail: Uint8Array, path: string | null, offset: number | null];

export type AttemptRow = [
  ...StartRow,
  seconds: number,
  outcome: number,
  status: number,
  isFinalFailure: boolean,
  commandHash: number,
  program: string,
  memory: number,
  gpus: number,
  cpuSeconds: number,
  peakMemory?: number | null,
  reason?: string | null,
  stdout?: OutputRow | null,
  stderr?: OutputRow | null,
  spannedHosts?: number[] | null,
  parentsHash?: number | null,
  inputsStamp?: number | null,
  site?: string,
];

/** An append that is about to be made. With a length of 0, it says that the file was cut back to `offset`. */
export type BlockRow = [id: string, path: string, offset: number, length: number, crc: number, head: Uint8Array];

/** A task of a workflow that cannot be read again from a file. */
export type TaskRow = [id: string, parentIds: string[], program: string, annotations?: TaskAnnotations];

/** Task rows of earlier runs that this run has too. Rows are numbered from 0 at the last fresh start. */
export type RowRange = [first: number, count: number];

/** A task that a request added. Its command is a line of a command list, or a program and its arguments. */
export type AddedRow = [
  id: string,
  command: string | string[],
  options: string[],
  parentIds: string[],
  program: string | null,
];

/** The files that a task read when it succeeded, in the order in which it names them. See system/stamps/stamp.ts. */
export type StampsRow = [id: string, stamps: number[], checksums: number[]];

/** The task's DONE line is void until it has succeeded again. */
export type RevocationRow = [id: string, reason: string];

export interface FrameContents {
  [Frame.run]: RunRecord;
  [Frame.hosts]: HostRecord[];
  [Frame.starts]: StartRow[];
  [Frame.attempts]: AttemptRow[];
  [Frame.blocks]: BlockRow[];
  [Frame.joined]: JoinRecord;
  [Frame.left]: LeaveRecord;
  [Frame.demand]: Demand & { time: number };
  [Frame.stop]: { time: number; reason: StopReason };
  [Frame.end]: { time: number; summary: Summary };
  [Frame.tasks]: TaskRow[];
  [Frame.sameTasks]: RowRange[];
  [Frame.stamps]: StampsRow[];
  [Frame.revoked]: RevocationRow[];
  [Frame.added]: { time: number; tasks: AddedRow[]; isBetweenRuns?: boolean };
  /** The run has begun to wait for requests, or has been closed. */
  [Frame.keptOpen]: { time: number; isOpen: boolean };
  /** The ids of the tasks that a command has cancelled in a workflow that grows. */
  [Frame.cancelled]: string[];
}

export type FrameKind = keyof FrameContents;

export interface AttemptRecord {
  readonly id: string;
  readonly number: number;
  readonly host: number;
  readonly slot: number;
  readonly start: number;
  readonly cpus: number;
  readonly seconds: number;
  readonly outcome: Outcome;
  readonly status: number;
  readonly isFinalFailure: boolean;
  readonly commandHash: number;
  readonly program: string;
  readonly memory: number;
  readonly gpus: number;
  readonly cpuSeconds: number;
  readonly peakMemory: number | undefined;
  readonly reason: string | undefined;
  readonly stdout: OutputRow | undefined;
  readonly stderr: OutputRow | undefined;
  readonly spannedHosts?: readonly number[];
  /** The site that ran it as a job. */
  readonly site?: string;
}

export function attemptRecord(row: AttemptRow): AttemptRecord {
  return {
    id: row[0],
    number: row[1],
    host: row[2],
    slot: row[3],
    start: row[4],
    cpus: row[5],
    seconds: row[6],
    outcome: OUTCOMES[row[7]] ?? "failed",
    status: row[8],
    isFinalFailure: row[9],
    commandHash: row[10],
    program: row[11],
    memory: row[12],
    gpus: row[13],
    cpuSeconds: row[14],
    peakMemory: row[15] ?? undefined,
    reason: row[16] ?? undefined,
    stdout: row[17] ?? undefined,
    stderr: row[18] ?? undefined,
    spannedHosts: row[19] ?? undefined,
    site: row[22],
  };
}

/** How a row stores the outcome "done". */
export const DONE_OUTCOME: number = OUTCOMES.indexOf("done");
