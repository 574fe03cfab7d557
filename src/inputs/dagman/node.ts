// A node of a DAG as one task of the run, and the tasks that belong together: those of one DAG, or one node's processes.
import { type Graph, State } from "../../engine/graph/graph.ts";
import type { TaskOptions } from "../../engine/graph/task.ts";
import type { NodeDefinition } from "./dag.ts";
import type { FlatDag } from "./flatten.ts";
import type { NodeProgress } from "./order.ts";
import type { FileLine } from "./sources.ts";
import type { SubmitDescription } from "./submit/description.ts";
import { findIn, type Submitter } from "./submit/process.ts";

/** DAGMan's numbers. */
const DagStatus = { ok: 0, nodeFailed: 2, aborted: 3 } as const;
export const AT_START: NodeProgress = { stage: "pre" };

export class TaskSet {
  readonly tasks: number[] = [];
  /** The nodes that have failed for good. */
  readonly failed: Set<number> = new Set();
  final: CondorNode | undefined;
  /** The exit code that ABORT-DAG-ON has given. */
  abortCode: number | undefined;
  /** Of a node's processes, by their number. */
  readonly exitValues: (number | null)[] = [];
  firstFailure: { readonly code: number; readonly text: string } | undefined;
  readonly variables: Readonly<Record<string, string>>;
  readonly hasVariables: boolean;
  /** Some node can end the DAG, so no task may start on a worker before the coordinator has agreed. */
  readonly mayAbort: boolean;
  private lastActive = 0;

  /** `owner` is the node that waits for these tasks. A node's processes have no `dag`. */
  constructor(readonly graph: Graph, readonly owner?: CondorNode, readonly dag?: FlatDag) {
    this.variables = { ...owner?.set.variables, ...dag?.file.variables };
    this.hasVariables = Object.keys(this.variables).length > 0;
    this.mayAbort = Boolean(owner?.set.mayAbort || dag?.nodes.some(({ definition }) => definition?.abort));
  }

  get status(): number {
    return this.abortCode !== undefined
      ? DagStatus.aborted
      : this.failed.size > 0
      ? DagStatus.nodeFailed
      : DagStatus.ok;
  }

  /** None of its tasks is running or can start. */
  get isSettled(): boolean {
    const { graph, tasks } = this;
    // The next active task is usually near the last one, so the search starts there and goes both ways.
    for (let distance = 0; distance < tasks.length; distance++) {
      for (const at of [this.lastActive + distance, this.lastActive - distance]) {
        const state = at >= 0 && at < tasks.length ? graph.stateOf(tasks[at]!) : undefined;
        if (state !== State.ready && state !== State.running && state !== State.deferred) continue;
        this.lastActive = at;
        return false;
      }
    }
    return true;
  }

  /** Joins do not count. */
  countNodesIn(state: number): number {
    return this.tasks.filter((task, at) => this.dag!.nodes[at]!.definition && this.graph.stateOf(task) === state)
      .length;
  }
}

export class CondorNode implements Submitter {
  /** Undefined for a sub-DAG, for NOOP, and while the submit file cannot be read. */
  description: SubmitDescription | undefined;
  /** What its one process asks for. Undefined if only the coordinator can start its job. */
  request: TaskOptions | undefined;
  progress: NodeProgress = AT_START;
  /** From 0. */
  retry = 0;
  /** The coordinator has read its submit file for this try, and found room in its category. */
  isSubmitted = false;
  /** Its processes, or the nodes of its sub-DAG. */
  parts: TaskSet | undefined;

  /** `name` and `position` are those within its DAG. `limit` is the name of the counted limit for its category. */
  constructor(
    readonly task: number,
    readonly name: string,
    readonly definition: NodeDefinition,
    readonly set: TaskSet,
    readonly cluster: number,
    readonly limit: string | undefined,
    readonly position: number,
  ) {}

  get folder(): string {
    return this.definition.folder;
  }

  get place(): FileLine {
    return this.definition;
  }

  get prepended(): string[] | undefined {
    return this.definition.prepended;
  }

  get appended(): string[] | undefined {
    return this.definition.appended;
  }

  get variables(): Readonly<Record<string, string>> {
    return this.set.variables;
  }

  /** Something may have run before its job, and written its submit file. */
  get followsOthers(): boolean {
    const { pre, kind } = this.definition;
    return this.set.dag?.hasParent(this.position) || pre !== undefined || kind === "final";
  }

  /** With those of the sub-DAGs around it. */
  get priority(): number {
    return (this.definition.priority ?? 0) + (this.set.owner?.priority ?? 0);
  }

  get depth(): number {
    return (this.set.owner?.depth ?? 0) + 1;
  }

  /** The macros of its submit description. */
  lookUp(key: string): string | undefined {
    const given = findIn(this.prepended, key);
    if (given !== undefined) return given;
    if (key === "submit_file") return this.description?.sources[0]?.path;
    if (key === "dag_parent_names") return this.set.dag?.parentNamesOf(this.position).join(",");
    return this.macro(SUBMIT_MACROS.get(key))?.toString();
  }

  /** By the name that a script knows it by. */
  macro(name: string | undefined): string | number | undefined {
    return name && SCRIPT_MACROS.get(name)?.(this);
  }
}

const SCRIPT_MACROS = new Map<string, (node: CondorNode) => string | number>([
  ["JOB", (node) => node.name],
  ["NODE", (node) => node.name],
  ["RETRY", (node) => node.retry],
  ["MAX_RETRIES", (node) => node.definition.retry?.count ?? 0],
  ["CLUSTERID", (node) => node.cluster],
  ["JOBID", (node) => `${node.cluster}.${(node.description?.processCount || 1) - 1}`],
  ["DAGID", ({ set }) => set.owner?.cluster ?? 0],
  ["DAG_STATUS", ({ set }) => set.status],
  ["FAILED_COUNT", ({ set }) => set.failed.size],
  ["NODE_COUNT", ({ set }) => set.dag!.nodeCount],
  ["DONE_COUNT", ({ set }) => set.countNodesIn(State.done)],
  ["QUEUED_COUNT", ({ set }) => Math.max(0, set.countNodesIn(State.running) - 1)],
  ["FUTILE_COUNT", ({ set }) => new Set(set.graph.blockedTasks()).intersection(new Set(set.tasks)).size],
]);

const SUBMIT_MACROS = new Map([
  ...["JOB", "RETRY", "MAX_RETRIES", "CLUSTERID", "DAG_STATUS", "FAILED_COUNT"].map((name) =>
    [name.toLowerCase(), name] as const
  ),
  ["cluster", "CLUSTERID"],
  ["node_name", "NODE"],
  ["dag_node_name", "NODE"],
  ["dagmanjobid", "DAGID"],
]);

/** One of several processes of a node, or any process of a submit file that is run alone. */
export interface NodeProcess {
  readonly node: CondorNode;
  readonly description: SubmitDescription;
  readonly number: number;
  readonly set: TaskSet;
}
