// Every kind of input becomes one of these.
import type { Graph } from "./graph.ts";
import type { TaskRemarks, TaskSpec } from "./task.ts";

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

export interface Workflow {
  /** Analysed, and not yet released. */
  readonly graph: Graph;
  /** Called when a task is about to run, so that a million commands need not be objects. */
  spec(task: number): TaskSpec;
  remarks?(task: number): TaskRemarks | undefined;
  /** A checksum of the whole input. While it stays the same, no command can have changed. */
  readonly digest?: number;
  /** The file that `Graph.lineOf` refers to. */
  readonly sourceFile?: string;
  /** Likely slips in the input, each with its file and line. `run`, `check` and `submit` print them. */
  readonly warnings?: readonly string[];
  readonly hasPegasusRecords?: boolean;
  /** The indexes of the hosts that may run the tasks of a pool, best first. */
  eligibleHosts?(pool: string, hosts: readonly Host[]): number[];
}
