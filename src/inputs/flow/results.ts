// Keeps the values of nodes as they finish, and answers from the store for those that finished in an earlier run.
import { Buffer } from "node:buffer";
import { existsSync } from "node:fs";
import { counted } from "../../base/units.ts";
import { someOf } from "../../base/wording.ts";
import type { Attempt, EndedAttempt } from "../../engine/coordinator/events.ts";
import { describeOutcome } from "../../engine/coordinator/wording.ts";
import { State } from "../../engine/graph/graph.ts";
import type { TaskAnnotations } from "../../engine/graph/task.ts";
import type { Staleness, StaleTasks } from "../../engine/graph/workflow.ts";
import type { Payload } from "../../engine/protocol/messages.ts";
import type { RunControls } from "../../engine/run/front-end.ts";
import { Frame } from "../../engine/state/journal-records.ts";
import { missingOutput } from "./files.ts";
import type { FlowNode } from "./node.ts";
import { NodeError } from "./node-error.ts";
import type { NodeList } from "./node-list.ts";
import type { Specs } from "./specs.ts";
import type { States } from "./states.ts";
import type { PastValue, ValueStore } from "../value-store.ts";
import type { UnitFailure } from "./unit.ts";

/** Tasks with more than this to take along are not queued at a worker by the thousand. */
const PREFETCHED_INPUT_BYTES = 32 * 1024;
const EXCERPT_CHARACTERS = 1000;

const ALWAYS: Staleness = { reason: "it has alwaysRerun" };
const NO_VALUE: Staleness = { reason: "no value is stored for it" };
const NEW_COMMAND: Staleness = { reason: "its command changed" };
const NEW_ARGUMENTS: Staleness = { reason: "its arguments changed" };
const NO_FILES: Staleness = { reason: "one of its files is gone" };
const EDITED: Staleness = {
  reason: "its function or input files changed",
  warning: (count) => `the function or input files of ${counted(count, "done node")} have changed`,
};

export interface ResultsOptions {
  readonly list: NodeList;
  readonly states: States;
  readonly specs: Specs;
  readonly store: ValueStore;
  readonly run: RunControls;
}

function excerpt(payload: Payload | undefined): string {
  return Buffer.from(payload?.bytes.subarray(-4 * EXCERPT_CHARACTERS) ?? []).toString().slice(-EXCERPT_CHARACTERS);
}

export class Results {
  /** Why the workflow is stopping these running nodes. */
  readonly stopReasons = new Map<FlowNode, string>();
  /** Those that the workflow has made done or failed, with no attempt to show for it. */
  private readonly verdicts = new Map<FlowNode, TaskAnnotations["verdict"]>();

  constructor(private readonly options: ResultsOptions) {}

  findStale(tasks: Iterable<number>): StaleTasks {
    const stale: StaleTasks = new Map();
    for (const task of tasks) {
      const staleness = this.stalenessOf(this.options.list.byTask[task]!);
      if (staleness) stale.set(task, staleness);
    }
    return stale;
  }

  /** The node takes the value that an earlier run stored. */
  skipped(task: number): void {
    const { store, states, list } = this.options;
    const node = list.byTask[task]!;
    if (node.runsNothing) this.inherit(node);
    else {
      ({ offset: node.offset, length: node.length } = store.past.get(node.id)!);
      store.past.delete(node.id);
    }
    states.enter(node, "done");
    this.limitPrefetch(node);
  }

  isTooLargeToPrefetch({ argsLength, inputs }: FlowNode): boolean {
    return argsLength > PREFETCHED_INPUT_BYTES || inputs.some((input) => input.length > PREFETCHED_INPUT_BYTES);
  }

  keep(node: FlowNode, value: Uint8Array): void {
    const { store } = this.options;
    node.offset = store.add(node.id, node.fingerprint, node.version, value);
    node.length = value.length;
    if (store.past.size > 0) store.past.delete(node.id);
  }

  /** For the views, which otherwise go by the node's attempts. Null withdraws a verdict. */
  recordVerdict(node: FlowNode, verdict: TaskAnnotations["verdict"], reason?: string): void {
    if (verdict) this.verdicts.set(node, verdict);
    else if (!this.verdicts.delete(node)) return;
    this.annotate(node, { verdict, reason });
  }

  annotate({ id, definition }: FlowNode, annotations: TaskAnnotations): void {
    this.options.run.state.journal.add(Frame.tasks, [[id, [], definition.program, annotations]]);
  }

  failUnstarted(node: FlowNode, reason: string): void {
    this.recordVerdict(node, "failed", reason);
    this.options.states.fail(node, "failed", new NodeError(node.id, "stopped", reason));
  }

  warnOfStoppedNodes(): void {
    const ids = [...this.verdicts].filter(([, verdict]) => verdict === "failed").map(([{ id }]) => id);
    if (ids.length > 0) this.options.run.warn(`stopped by the workflow before starting: ${someOf(ids)}`);
  }

  started({ task, worker }: Attempt): void {
    if (worker) this.options.states.enter(this.options.list.byTask[task]!, "running");
  }

  /** Before the scheduler hears of it, so that the value is there for the children. */
  exited({ task, result }: EndedAttempt): void {
    if (result.outcome !== "done") return;
    const node = this.options.list.byTask[task]!;
    const value = result.details?.value as Uint8Array;
    if (node.runsNothing) this.inherit(node);
    else if (node.definition.settings.alwaysRerun && this.isAsBefore(node, value)) return this.skipDescendants(node);
    else this.keep(node, value);
    this.limitPrefetch(node);
    if (result.details) result.details.value = undefined;
  }

  ended(attempt: EndedAttempt): void {
    const { list: { byTask: nodes, graph }, states } = this.options;
    const { outcome, status, details } = attempt.result;
    const node = nodes[attempt.task]!;
    if (outcome === "done") return void (graph.stateOf(node.task) === State.done && states.enter(node, "done"));
    const failure = details?.value as Partial<UnitFailure> | undefined;
    if (!attempt.isFinalFailure) {
      if (!node.error) states.enter(node, "waiting");
      if (failure?.producer !== undefined) this.remake(nodes[failure.producer]!);
      return;
    }
    const kind = outcome === "cancelled" ? "stopped" : failure?.kind ?? "execution";
    const reason = this.stopReasons.get(node) ?? describeOutcome(outcome, status, details?.reason);
    this.stopReasons.delete(node);
    states.fail(
      node,
      "failed",
      new NodeError(node.id, kind, reason, excerpt(details?.stdout), excerpt(details?.stderr)),
    );
  }

  /** A node that is stopped while it is queued at a worker may come back with no attempt to show for it. */
  failWithdrawnNodes(): void {
    const { graph } = this.options.list;
    for (const [node, reason] of this.stopReasons) {
      if (node.taskState === "running" || graph.stateOf(node.task) === State.running) continue;
      this.stopReasons.delete(node);
      if (graph.stateOf(node.task) === State.failed) this.failUnstarted(node, reason);
    }
  }

  requeued(tasks: readonly number[]): void {
    const { list, states } = this.options;
    for (const task of tasks) states.reopen(states.withDescendants(list.byTask[task]!));
  }

  private stalenessOf(node: FlowNode): Staleness | undefined {
    if (node.runsNothing) return undefined;
    if (node.definition.settings.alwaysRerun) return ALWAYS;
    const past = this.pastOf(node);
    if (!past) return this.whyNoValue(node);
    if (!this.hasItsFiles(node)) return NO_FILES;
    return past.version === node.version ? undefined : EDITED;
  }

  private pastOf(node: FlowNode): PastValue | undefined {
    const past = this.options.store.past.get(node.id);
    return past?.fingerprint === node.fingerprint && !this.newerParentOf(node, past) ? past : undefined;
  }

  /** With --checksum, a parent whose files the node reads counts by those alone. */
  private newerParentOf({ task, parents }: FlowNode, past: PastValue): FlowNode | undefined {
    const { list: { graph: { files } }, run: { state: { reruns } } } = this.options;
    const goesByFiles = reruns.usesChecksums && files.has(task) ? files.readsFrom(task) : undefined;
    return parents.find((parent) => parent.offset >= past.offset && !goesByFiles?.(parent.task));
  }

  private whyNoValue(node: FlowNode): Staleness {
    const past = this.options.store.past.get(node.id);
    if (!past) return NO_VALUE;
    if (past.fingerprint !== node.fingerprint) {
      return node.definition.action === "command" ? NEW_COMMAND : NEW_ARGUMENTS;
    }
    return { reason: `it follows ${this.newerParentOf(node, past)!.id}` };
  }

  private hasItsFiles(node: FlowNode): boolean {
    const { action, files } = node.definition;
    if (action === "save") return files![0]!.isOptional || existsSync(files![0]!.to);
    if (!node.outputs) return true;
    const folder = this.options.specs.folderOf(node);
    return existsSync(folder) && missingOutput(folder, node.outputs) === undefined;
  }

  private inherit(node: FlowNode): void {
    node.offset = node.length = 0;
    for (const parent of node.parents) {
      node.offset = Math.max(node.offset, parent.offset);
      node.length += parent.length;
    }
  }

  private isAsBefore(node: FlowNode, value: Uint8Array): boolean {
    const past = node.outputs ? undefined : this.pastOf(node);
    if (!past || Buffer.compare(this.options.store.read(past), value) !== 0) return false;
    [node.offset, node.length] = [past.offset, past.length];
    return true;
  }

  /** The node ran again and gave the same value, so what its descendants stored still holds. */
  private skipDescendants(node: FlowNode): void {
    const { list, states } = this.options;
    this.limitPrefetch(node);
    list.graph.markDone(node.task);
    states.enter(node, "done");
    this.options.run.skipIfDone(list.graph.children(node.task));
  }

  /** The children of a node with a large value would each carry a copy of it to a worker's queue. */
  private limitPrefetch(node: FlowNode): void {
    if (node.length <= PREFETCHED_INPUT_BYTES) return;
    const { list: { graph }, states, specs } = this.options;
    for (const child of states.childrenOf(node)) {
      if (!child.runsNothing) graph.forbidPrefetch(child.task, specs.taskOptionsOf(child));
    }
  }

  private remake(producer: FlowNode): void {
    const { list, states, run } = this.options;
    if (producer.taskState !== "done") return;
    run.warn(`a file of node ${producer.id} has vanished, so that node runs again`);
    list.graph.reset(producer.task);
    states.reopen(states.withDescendants(producer));
  }
}
