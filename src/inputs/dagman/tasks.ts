// Puts DAGs and processes into the run's graph, and knows what each task stands for.
// The parts of a node N, which are its processes or the nodes of its sub-DAG, have ids that start with `N+`.
import { crc32 } from "node:zlib";
import { Refusal } from "../../base/errors.ts";
import { formatCount } from "../../base/units.ts";
import { type Graph, State } from "../../engine/graph/graph.ts";
import type { TaskOptions, TaskSpec } from "../../engine/graph/task.ts";
import { readDagFile } from "./dag-reader.ts";
import { FlatDag } from "./flatten.ts";
import { CondorNode, type NodeProcess, TaskSet } from "./node.ts";
import { Ignored, pathFrom, refuse } from "./sources.ts";
import { IDLE, isInstant, nodeSpec, optionsOf, processOptions, processSpec } from "./specs.ts";
import { type QueueBatch, type SubmitDescription, SubmitFiles } from "./submit/description.ts";
import { jobOf } from "./submit/job.ts";
import { hasPlainVariables, SubmittedProcess, takesOnlyWords } from "./submit/process.ts";
import { requestsOf } from "./submit/requests.ts";

const DEEPEST_SUBDAG = 500;
const MOST_SIGNATURES = 10_000;
const INNER_CLUSTERS = { first: 100_000_000, count: 2_000_000_000 } as const;

export class CondorTasks {
  readonly ignored: Ignored = new Ignored();
  readonly files: SubmitFiles = new SubmitFiles(this.ignored);
  /** The categories that hold a node with parts. A counted limit counts tasks, so the coordinator counts their nodes. */
  readonly nodeLimits: Set<string> = new Set();
  /** By task. A join has none. */
  private readonly entries: (CondorNode | NodeProcess | undefined)[] = [];
  private readonly checked = new Map<string, TaskOptions>();
  private readonly plainRequests = new WeakMap<QueueBatch, TaskOptions>();
  private readonly innerClusters = new Set<number>();

  constructor(readonly graph: Graph) {}

  entryOf(task: number): CondorNode | NodeProcess | undefined {
    return this.entries[task];
  }

  nodeOf(task: number): CondorNode | undefined {
    const entry = this.entries[task];
    return entry instanceof CondorNode ? entry : undefined;
  }

  spec(task: number): TaskSpec {
    const entry = this.entries[task];
    return !entry
      ? IDLE
      : entry instanceof CondorNode
      ? nodeSpec(entry, this.ignored)
      : processSpec(entry, this.ignored);
  }

  /** The innermost node in the graph that has, or will have, a part with this id. */
  ownerOf(id: string): number | undefined {
    for (let end = id.lastIndexOf("+"); end > 0; end = id.lastIndexOf("+", end - 1)) {
      const task = this.graph.find(id.slice(0, end));
      const node = task === undefined ? undefined : this.nodeOf(task);
      if (node) return node.parts || this.mayHaveParts(node) ? task : undefined;
    }
    return undefined;
  }

  /** Whether it has parts, or may turn out to. */
  mayHaveParts({ definition: { isNoop, isDone }, description }: CondorNode): boolean {
    return !isNoop && !isDone && (description?.processCount !== 1 || description.dependsOnFolder);
  }

  /** Reads and checks the node's submit description. Returns what is wrong with it, if anything. */
  read(node: CondorNode): Refusal | undefined {
    const { kind, source, isNoop, isDone } = node.definition;
    node.description = node.request = undefined;
    if (kind === "subdag" || isNoop || isDone) return undefined;
    try {
      const description = node.description = this.files.read(source, node.definition, node);
      for (const batch of description.batches) {
        if (batch.count * batch.rows.length === 0) continue;
        const request = this.check(node, description, batch);
        if (description.processCount === 1) node.request = request;
      }
      const needsCoordinator = description.dependsOnFolder || this.nodeLimits.has(node.limit ?? "");
      if (needsCoordinator && !node.isSubmitted) node.request = undefined;
      return undefined;
    } catch (error) {
      node.description = node.request = undefined;
      if (error instanceof Refusal) return error;
      throw error;
    }
  }

  /** Tells the scheduler what the node's next attempt needs. */
  describe(node: CondorNode): void {
    this.describeTask(node.task, optionsOf(node), isInstant(node), node.set);
  }

  /** A node whose description is faulty fails when its turn comes, unless `onProblem` throws. */
  addDag(dag: FlatDag, owner?: CondorNode, onProblem?: (node: CondorNode, problem: Refusal) => void): TaskSet {
    const { graph, entries } = this, set = new TaskSet(graph, owner, dag), nodes: CondorNode[] = [];
    const prefix = owner ? `${graph.id(owner.task)}+` : "", firstNew = graph.size;
    for (const [category, size] of dag.maxJobs) {
      if (!graph.limits.has(prefix + category)) graph.limits.set(prefix + category, size);
    }
    dag.nodes.forEach(({ name, definition, category }, at) => {
      const task = this.taskFor(prefix + name, set);
      if (!definition) return graph.describe(task, IDLE.options, true);
      const limit = category !== undefined && dag.maxJobs.has(category) ? prefix + category : undefined;
      const cluster = owner ? this.innerCluster(prefix + name) : task + 1;
      const node = entries[task] = new CondorNode(task, name, definition, set, cluster, limit, at);
      const problem = this.read(node);
      if (problem) onProblem?.(node, problem);
      if (limit !== undefined && this.mayHaveParts(node)) this.nodeLimits.add(limit);
      if (definition.kind === "final") set.final = node;
      nodes.push(node);
    });
    for (const node of nodes) {
      if (node.limit !== undefined && this.nodeLimits.has(node.limit)) node.request = undefined;
      this.describe(node);
    }
    const isLinked = owner?.parts?.dag && sameEdges(owner.parts.dag, dag);
    dag.edges.children.forEach((child, edge) => {
      const [from, to] = [set.tasks[dag.edges.parents[edge]!]!, set.tasks[child]!];
      // A node that is marked DONE waits for nothing.
      if (dag.nodes[child]!.definition?.isDone || (isLinked && from < firstNew && to < firstNew)) return;
      graph.link(from, to);
    });
    return set;
  }

  /** `idOf` names a process by its number. Throws a Refusal, and adds nothing, if one of them is faulty. */
  addProcesses(node: CondorNode, owner: CondorNode | undefined, idOf: (number: number) => string): TaskSet {
    const set = new TaskSet(this.graph, owner), description = node.description!;
    const processes = Array.from(
      { length: description.processCount },
      (_, number) => ({ node, description, number, set }),
    );
    const options = processes.map((process) => processOptions(process, this.ignored));
    for (const process of processes) {
      const task = this.taskFor(idOf(process.number), set);
      this.entries[task] = process;
      this.describeTask(task, options[process.number]!, false, set);
    }
    return set;
  }

  /** Those of an earlier try are used again. Throws a Refusal, and adds nothing, if the node's file is faulty. */
  addParts(node: CondorNode): TaskSet {
    const { kind, source, folder } = node.definition, id = this.graph.id(node.task);
    if (kind !== "subdag") {
      if (node.description!.processCount === 0) refuse(node.description!.batches[0]!.place, "this queues no process");
      return this.addProcesses(node, node, (number) => `${id}+${number}`);
    }
    if (node.depth > DEEPEST_SUBDAG) {
      refuse(node.definition, `sub-DAGs are nested deeper than ${formatCount(DEEPEST_SUBDAG)}, the limit`);
    }
    const { dag } = readDagFile(pathFrom(folder, source as string), folder, this.ignored, node.definition);
    return this.addDag(new FlatDag(dag), node);
  }

  /** For a task that its node has no more use for. It counts as done, so that it fails no run. */
  drop(task: number): void {
    const parts = this.nodeOf(task)?.parts;
    for (const part of parts?.tasks ?? []) this.drop(part);
    if (this.graph.stateOf(task) !== State.omitted) this.graph.markDone(task);
  }

  /** Gives the request of the batch's first process. Throws a Refusal if that is faulty. */
  private check(node: CondorNode, description: SubmitDescription, batch: QueueBatch): TaskOptions {
    const isPlain = hasPlainVariables(node);
    if (isPlain && this.plainRequests.has(batch)) return this.plainRequests.get(batch)!;
    const process = new SubmittedProcess(description, node, batch.firstProcess, this.ignored);
    const signature = process.signature();
    const known = signature === undefined ? undefined : this.checked.get(signature);
    if (!known) jobOf(process);
    const request = known ?? requestsOf(process);
    if (signature === undefined) return request;
    if (this.checked.size < MOST_SIGNATURES) this.checked.set(signature, request);
    if (isPlain && batch.settings.values().every(takesOnlyWords)) this.plainRequests.set(batch, request);
    return request;
  }

  private taskFor(id: string, set: TaskSet): number {
    const task = this.graph.add(id) ?? this.graph.find(id)!;
    set.tasks.push(task);
    this.entries[task] = undefined;
    return task;
  }

  private describeTask(task: number, options: TaskOptions, instant: boolean, set: TaskSet): void {
    this.graph.describe(task, options, instant);
    if (set.mayAbort) this.graph.forbidPrefetch(task, options);
  }

  /** Files are often named by $(Cluster). The number comes from the id, so it does not depend on the order of a run. */
  private innerCluster(id: string): number {
    let offset = crc32(id) % INNER_CLUSTERS.count;
    while (this.innerClusters.has(offset)) offset++;
    this.innerClusters.add(offset);
    return INNER_CLUSTERS.first + offset;
  }
}

function sameEdges(left: FlatDag, right: FlatDag): boolean {
  const textOf = ({ nodes, edges }: FlatDag): string =>
    JSON.stringify([nodes.map(({ name }) => name), edges.parents, edges.children]);
  return textOf(left) === textOf(right);
}
