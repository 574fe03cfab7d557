// Every kind of input becomes one of these.
import type { Graph } from "./graph.ts";
import type { EncodedCommand, TaskAnnotations, TaskSpec } from "./task.ts";

export interface Host {
  readonly index: number;
  readonly name: string;
  readonly cpus: number;
  readonly memory: number;
  readonly gpuCount: number;
  readonly slots: number;
  /** CPU numbers, with the threads of a core and the cores of a socket next to each other. */
  readonly cpuIds: readonly number[];
  readonly threadsPerCore: number;
  readonly threadsPerSocket: number;
  /** Runs only tasks whose pool names it. */
  readonly isPrivate?: boolean;
}

/** A host inside the coordinator's process, of unlimited size, that runs only the tasks whose pool names it. */
export interface PrivateHost {
  readonly name: string;
  readonly slots: number;
}

/** Why a task that is on record as done should run again. */
export interface Staleness {
  /** To follow the task's id, as in "its command changed". */
  readonly reason: string;
  /** If given, the task runs again only with `--rerun-changed`. This words the warning about `count` such tasks. */
  warning?(count: number): string;
  /** The cause is an input, which a parent that runs again might put back as it was. */
  readonly isOfInput?: boolean;
}

/** By task. */
export type StaleTasks = Map<number, Staleness>;

/** What the journal says of the tasks' last successes. */
export interface PastSuccesses {
  /** Every run since the last fresh start had this workflow's `digest`, so no command or edge has changed. */
  readonly isSameInput: boolean;
  /** Those whose command, parents or `inputsStamp` are no longer the ones that they ran with. */
  findEdited(tasks: Iterable<number>): StaleTasks;
}

/** What another tool has done of a workflow, according to its own file. */
export interface EarlierWork {
  readonly file: string;
  readonly ids: ReadonlySet<string>;
}

export interface Workflow {
  /** Analysed, and not yet released. */
  readonly graph: Graph;
  /** Called when a task is about to run, so that a million commands need not be objects. */
  spec(task: number): TaskSpec;
  /** A quicker form of `spec`, for the tasks that have one. The two must say the same. */
  encodedCommand?(task: number): EncodedCommand | undefined;
  annotations?(task: number): TaskAnnotations | undefined;
  /** What else users may call the task, such as its label or its line of a command list. */
  namesOf?(task: number): readonly string[];
  /** A checksum of the whole input. While it stays the same, no command can have changed. */
  readonly digest?: number;
  /** The file that `Graph.lineOf` refers to. */
  readonly sourceFile?: string;
  /** For a sweep: the names of its values, and those of each task. */
  readonly values?: { readonly names: readonly string[]; of(task: number): readonly string[] };
  /** Likely slips in the input, each with its file and line. `run`, `check` and `submit` print them. */
  readonly warnings?: readonly string[];
  readonly hasPegasusRecords?: boolean;
  /** Tasks may be added while it runs. */
  readonly grows?: boolean;
  /**
   * For an input whose tasks add parts of themselves when their turn comes: the task in the graph that has, or will
   * have, the part with this id. When a task starts over, so do its parts, and `--only` takes them with it.
   */
  ownerOf?(id: string): number | undefined;
  /** A task that has no parents, and that the input holds until all others are over. It runs again whenever any does. */
  readonly finalTask?: number;
  /** It counts as done on the first run, when there is no rescue file yet. */
  readonly earlierWork?: EarlierWork;
  /** For an input whose own nodes are not the same as its tasks: how many it has. */
  readonly nodeCount?: number;
  /** A request has added this task, so the input knows nothing of it. */
  isAdded?(task: number): boolean;
  /** The tasks write to the terminal themselves, so no progress is drawn on it. */
  readonly usesTerminal?: boolean;
  readonly privateHosts?: readonly PrivateHost[];
  /**
   * The one question of a resumed run: which of these tasks, on record as done, are not done any more? Judge each as if
   * its parents were done; the engine sees to descendants. It must change nothing. The default is `past.findEdited`.
   *
   * It is asked once about the loaded tasks, and about added ones when their parents are done. An added task keeps its
   * DONE line while it runs again, so the answer about it must be the same after a kill.
   */
  findStale?(tasks: Iterable<number>, past: PastSuccesses): StaleTasks | Promise<StaleTasks>;
  /**
   * Called once the hosts and the done tasks are known, while requests can still be changed. It may refuse the run.
   * An elastic run gives only this process's host, and asks `eligibleHosts` again whenever hosts come or go.
   */
  fit?(hosts: readonly Host[], warn: (text: string) => void, isElastic: boolean): Promise<void>;
  /** The indexes of the hosts that may run the tasks of a pool, best first. */
  eligibleHosts?(pool: string, hosts: readonly Host[]): number[];
}
