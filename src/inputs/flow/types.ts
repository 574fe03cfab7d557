// The graph as its author sees it. docs/workflows.md is the manual.
import type { Task } from "../../runners/function/tasks.ts";

/** A node is blocked when one of its ancestors has failed. */
export type NodeState = "pending" | "held" | "running" | "done" | "failed" | "blocked";

/** Pass it as an argument to link two nodes, or await it for its value. */
export interface Node<T = unknown> extends PromiseLike<T> {
  readonly id: string;
  readonly label: string;
  readonly state: NodeState;
  /** Declares a file or folder that the node leaves in its working folder. `*` and `?` make a pattern. */
  file(path: string, options?: { readonly optional?: boolean }): FileRef;
  /** Makes it wait for more nodes. It must not have started. */
  after(nodes: readonly Node[]): this;
  /** Changes options, before the next `await`. Those that are left out here say what the node is. */
  set(options: Omit<NodeOptions, "id" | "after" | "sameProcess" | "files" | "sharedFolder" | "env" | "ranks">): this;
  /** Keeps it from starting until it is released. */
  hold(): void;
  release(): void;
  /** Fails it for good, ending it if it is running. */
  stop(reason?: string): void;
  /** Declares it done without running it. Its declared files must exist. */
  markDone(value: T): void;
  /** Makes it and its descendants run again. */
  reset(): void;
  /** Copies a file from its working folder as it is now, even while it runs. */
  fetch(path: string, to: string): Promise<void>;
}

/** Give it in `files` to link two nodes. */
export interface FileRef {
  readonly path: string;
  /** A node that copies it to the coordinator's disk, and gives the absolute path. */
  saveAs(path: string): Node<string>;
  /** A node that gives its contents. */
  text(): Node<string>;
}

type Whole =
  | Date
  | RegExp
  | Error
  | ArrayBuffer
  | ArrayBufferView
  | ReadonlyMap<unknown, unknown>
  | ReadonlySet<unknown>;

/** A value, a node that gives one, or a list or object with nodes in it. */
export type In<T> =
  | T
  | Node<T>
  | (T extends Whole ? never : T extends object ? { readonly [K in keyof T]: In<T[K]> } : never);

/** Times are in seconds and memory in megabytes, or text with a unit as in "5m" and "2G". */
export interface NodeOptions {
  /** Unique, and without white space. By default it is made from what the node does. */
  readonly id?: string;
  /** For `select` and the drawing; need not be unique. */
  readonly label?: string;
  /** Status links: nodes that must succeed first. */
  readonly after?: readonly Node[];
  /** Hard links: nodes that run again just before this one, on its thread and in its folder. */
  readonly sameProcess?: readonly Node[];
  /** File links: a name in the working folder, and another node's file or a path on the coordinator's disk. */
  readonly files?: Readonly<Record<string, FileRef | string>>;
  /**
   * For a command: the files and folders that it reads, and those that it makes. It follows the commands that write its
   * inputs, and runs again when they change. Such a command runs in the current folder, not in one of its own.
   */
  readonly reads?: readonly string[];
  readonly writes?: readonly string[];
  /** Nodes that give the same name share one working folder. */
  readonly sharedFolder?: string;
  readonly env?: Readonly<Record<string, string>>;
  /** For each rank, if there are ranks. */
  readonly cpus?: number;
  readonly memory?: number | string;
  readonly gpus?: number;
  /** The command is an MPI program with this many ranks. */
  readonly ranks?: number;
  /** On sites: how its CPUs are spread over hosts. */
  readonly cpusPerHost?: number;
  /** How much it takes of each counted limit, as in `{ licence: 1 }`. The run's `limit` gives their sizes. */
  readonly uses?: Readonly<Record<string, number>>;
  readonly priority?: number;
  readonly timeout?: number | string;
  /** Default: 3, or --tries. */
  readonly tries?: number;
  /** The wait between tries, in seconds or as in "5m". Default: --retry-delay, or up to a second. */
  readonly retryDelay?: number | string;
  /** Runs in the coordinator's process in every mode. */
  readonly local?: boolean;
  /** On sites: the one to use. Other modes ignore it. */
  readonly site?: string;
  /** Runs again on every resume. Its descendants do so only if its value has changed. */
  readonly alwaysRerun?: boolean;
  /** Free text, kept in the journal and with the node's job, and shown in the plan and the drawing. */
  readonly note?: string;
  /** Nodes that give the same name are drawn in one box. */
  readonly group?: string;
}

export interface StateChange {
  readonly node: Node;
  readonly from: NodeState;
  readonly to: NodeState;
  /** Seconds since 1970. */
  readonly time: number;
}

export interface GraphBuilder {
  /** A node that calls a function. */
  call<A extends unknown[], R>(
    task: Task<A, R>,
    args: NoInfer<{ [K in keyof A]: In<A[K]> }>,
    options?: NodeOptions,
  ): Node<R>;
  /** A node that runs a command. A string goes to /bin/sh, and a list is run word for word. */
  sh(command: string | readonly (string | number | Node<string | number>)[], options?: NodeOptions): Node<void>;
  /** A node that runs nothing, and gives the values of the others in order. */
  all<const N extends readonly Node[]>(nodes: N): Node<{ -readonly [K in keyof N]: Awaited<N[K]> }>;
  /** A branch for each item. Gives the values of the branches in order. */
  fork<I, R>(name: string, items: Iterable<I>, branch: (item: I, index: number) => Node<R>): Node<R[]>;
  /** A fork over every combination. The last parameter varies fastest. */
  sweep<P extends Record<string, readonly unknown[]>, R>(
    name: string,
    parameters: P,
    branch: (point: { [K in keyof P]: P[K][number] }, index: number) => Node<R>,
  ): Node<R[]>;
  /** Combines neighbours in pairs, and then their results, until one is left. */
  reduce<T>(nodes: readonly Node<T>[], combine: (left: Node<T>, right: Node<T>) => Node<T>): Node<T>;
  /** All nodes, or those whose whole label matches, or that are in a state, or that have no parent or no child. */
  select(query?: RegExp | NodeState | "roots" | "leaves"): Node[];
  /** Throws if there is none. */
  node(id: string): Node;
  /** The callback hears of every change of state, in order. It may change the graph. */
  onChange(callback: (change: StateChange) => void): void;
  history(): StateChange[];
}

export type Body<R> = (g: GraphBuilder, args: string[]) => R | PromiseLike<R>;

export type Mode = "plan" | "serial" | "threads" | "ranks" | "sites";

/** These mean what the flags of `drover run` mean. */
export interface WorkflowOptions {
  /** Default: ranks under a launcher, and threads otherwise. */
  readonly mode?: Exclude<Mode, "plan">;
  readonly args?: readonly string[];
  /** What the state files are named after (default: the workflow's name). */
  readonly name?: string;
  readonly slots?: number | "auto";
  readonly tries?: number;
  readonly resources?: string;
  /** Joins the run that other processes have started, or starts it. Only the last coordinator gets the result. */
  readonly elastic?: boolean;
  readonly skipRescue?: boolean;
  readonly rerunChanged?: boolean;
  /** What commands read goes by content, not by size and time. */
  readonly checksum?: boolean;
  /** The size of each counted limit that nodes name in `uses`. */
  readonly limit?: Readonly<Record<string, number>>;
  /** Prints only warnings and failures. */
  readonly quiet?: boolean;
  /** Stops the run, as SIGTERM does. */
  readonly signal?: AbortSignal;
}

export interface PlannedNode {
  readonly id: string;
  readonly label: string;
  /** The command, or the function's name. Empty for a node that runs nothing. */
  readonly action: string;
  readonly parents: string[];
  readonly note?: string;
}

export interface FlowDefinition<R> {
  readonly name: string;
  /** Gives what the body returned. Rejects if a node failed or the run was stopped. */
  run(options?: WorkflowOptions): Promise<R>;
  /** The nodes that the body adds before it first awaits one. Runs nothing. */
  plan(args?: readonly string[]): Promise<PlannedNode[]>;
  /** Deletes the stored values, the working folders, what is left on sites and the rest of the state. */
  clean(options?: { readonly name?: string }): Promise<void>;
}
