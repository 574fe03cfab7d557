// What a task is, whichever kind of file it came from.
import type { Buffer } from "node:buffer";
import type { FileCopy } from "../../system/copy.ts";

/** Data goes from `source` (a variable that names a pipe, or a file) to the end of the file `target`. */
export interface Forward {
  readonly source: string;
  readonly target: string;
}

/** Files that a process gets in place of its usual streams. */
export interface StreamFiles {
  readonly stdin?: string;
  readonly stdout?: string;
  readonly stderr?: string;
}

/**
 * What goes into a task's folder and what comes out. Relative paths outside that folder, those of the streams included,
 * start at the task's `cwd`. Outputs are delivered whatever the exit code, unless the task was stopped or timed out.
 */
export interface TaskFiles extends StreamFiles {
  /** Each attempt gets a new folder inside this one. Without it the task runs in its `cwd`, and nothing is copied. */
  readonly scratch?: string;
  /** Variables that are set to the folder in which the task runs. */
  readonly folderVariables?: readonly string[];
  readonly inputs?: readonly FileCopy[];
  readonly outputs?: readonly FileCopy[];
  /** The folder that gets each file which the task made or changed at the top of its own. */
  readonly newFilesTo?: string;
  /** Nothing is delivered if the program fails. */
  readonly onlyOnSuccess?: boolean;
  /** Other destinations for outputs, by their path in the task's folder or by the path that they would have got. */
  readonly remaps?: Readonly<Record<string, string>>;
}

/** Whole numbers, by the name of a counted limit. */
export type Amounts = Readonly<Record<string, number>>;

/** The files and folders that a task reads and writes. They decide its parents, and whether it is still done. */
export interface FileOptions {
  reads?: string[];
  writes?: string[];
  /** The task's working folder, where relative paths start. */
  cwd?: string;
  /** A changed input gets a warning, and makes the task run again only with `--rerun-changed`. */
  warnsOfChanges?: boolean;
}

/** Memory is in megabytes and times are in seconds. */
export interface TaskOptions extends FileOptions {
  /** For each rank, if there are ranks. */
  cpus?: number;
  memory?: number;
  /** Whole devices, or a fraction of one. */
  gpus?: number;
  /** For a task on a private host, which has no GPUs to hand out: the task is to see none, where it would see all. */
  hidesGpus?: boolean;
  /** The task is an MPI program with this many ranks. */
  ranks?: number;
  tries?: number;
  retryDelay?: number;
  priority?: number;
  runtime?: number;
  timeout?: number;
  restartable?: boolean;
  group?: string;
  /** Names a set of eligible hosts; see `Workflow.eligibleHosts`. */
  pool?: string;
  /** How much it takes of each counted limit while it runs; see `Graph.limits`. */
  uses?: Amounts;
  env?: Record<string, string>;
  /** The files and folders that a WASI module may read. */
  inputs?: string[];
  files?: TaskFiles;
  pipeForwards?: Forward[];
  fileForwards?: Forward[];
}

export interface TaskSpec {
  readonly argv: string[];
  readonly options: TaskOptions;
  /** A runner other than the one that starts processes, and what it needs to know. */
  readonly runner?: string;
  readonly payload?: unknown;
  /** Whatever else decides its results, for a runner that reads only the payload. It counts as part of the command. */
  readonly settings?: string;
  /** The name under which reports group the task, if not `argv[0]`. */
  readonly program?: string;
  /** A 32-bit hash of the names under which it is given files. The journal stores it for `--rerun-changed`. */
  readonly inputsStamp?: number;
  /** The number on the `#@` line before a Pegasus task. */
  readonly recordId?: string;
}

/** The spec of a plain process, for an input that holds its words as bytes. */
export interface EncodedCommand {
  /** The words stand from `start` up to `end`. They are ASCII, and each ends in NUL. */
  readonly text: Buffer;
  readonly start: number;
  readonly end: number;
  /** The first word. */
  readonly program: string;
  readonly options: TaskOptions;
}

export function wordsOf({ text, start, end }: Pick<EncodedCommand, "text" | "start" | "end">): string[] {
  return text.toString("utf8", start, end - 1).split("\0");
}

/** What a TypeScript workflow tells of a task beyond its id and parents, for people to read. */
export interface TaskAnnotations extends Pick<FileOptions, "reads" | "writes"> {
  readonly label?: string;
  readonly note?: string;
  readonly group?: string;
  readonly command?: string;
  readonly isLocal?: boolean;
  readonly isJunction?: boolean;
  /** What the workflow decided with no attempt to show for it. Null withdraws that. */
  readonly verdict?: "done" | "failed" | null;
  /** Why the verdict is "failed". */
  readonly reason?: string;
  /** Where its job is. An attempt that has ended names its site itself. */
  readonly site?: string;
  /** Parents' ids. */
  readonly hardLinks?: readonly string[];
  readonly fileLinks?: readonly (readonly [parentId: string, path: string])[];
}

/** The program of a task that only joins its parents to its children. */
export const JOIN_PROGRAM = ":";

/** What is reserved for a task. */
export interface Request {
  readonly cpus: number;
  readonly memory: number;
  readonly gpus: number;
  readonly maySpanHosts: boolean;
  readonly isInstant: boolean;
  readonly pool: string | undefined;
  readonly uses?: Amounts;
}

const [FNV_BASIS, FNV_PRIME, END_OF_WORD] = [0x811c9dc5 | 0, 16777619, 0xffff];

function mix(hash: number, text: string): number {
  for (let at = 0; at < text.length; at++) hash = Math.imul(hash ^ text.charCodeAt(at), FNV_PRIME);
  return Math.imul(hash ^ END_OF_WORD, FNV_PRIME);
}

/** FNV-1a over what decides a task's results. Requests and priorities do not. The journal stores this value. */
export function commandHash({ argv, options, settings }: TaskSpec): number {
  let words = FNV_BASIS;
  for (let at = 0; at < argv.length; at++) words = mix(words, argv[at]!);
  return mixOptions(settings === undefined ? words : mix(words, settings), options);
}

/** The same as `commandHash` of the task's spec. */
export function encodedCommandHash({ text, start, end, options }: EncodedCommand): number {
  let words = FNV_BASIS;
  for (let at = start; at < end; at++) words = Math.imul(words ^ (text[at] || END_OF_WORD), FNV_PRIME);
  return mixOptions(words, options);
}

function mixOptions(words: number, options: TaskOptions): number {
  const hash = options.files ? mix(words, JSON.stringify({ ...options.files, scratch: undefined })) : words;
  const { cwd, env, ranks, pipeForwards, fileForwards } = options;
  if (!cwd && !env && !ranks && !pipeForwards && !fileForwards) return hash;
  return mix(hash, JSON.stringify([cwd, env, ranks, pipeForwards, fileForwards]));
}
