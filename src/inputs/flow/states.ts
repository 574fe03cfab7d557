// The nodes' states as the workflow's author sees them, their history, and whoever waits for them.
import { currentTime } from "../../base/clock.ts";
import { type Graph, State } from "../../engine/graph/graph.ts";
import type { FlowNode } from "./node.ts";
import type { NodeError } from "./node-error.ts";
import { FLOW_STATES, type FlowState, publicName } from "./state-names.ts";
import type { StateChange } from "./types.ts";

export class States {
  readonly waiters = new Map<FlowNode, PromiseWithResolvers<void>>();
  /** Two numbers a change, since there may be millions: the task and both states in one, and the time. */
  private readonly changes: number[] = [];
  private readonly callbacks: ((change: StateChange) => void)[] = [];
  private announced = 0;

  /** `requestTurn` is called when the body or a callback has something to do. */
  constructor(
    private readonly graph: Graph,
    /** By task. */
    private readonly nodes: readonly (FlowNode | undefined)[],
    private readonly requestTurn: () => void,
  ) {}

  get hasUnannounced(): boolean {
    return this.callbacks.length > 0 && this.announced < this.changes.length;
  }

  /** Every change of state goes through here. */
  enter(node: FlowNode, state: FlowState, error?: NodeError): void {
    if (error || node.error) node.error = error;
    if (node.taskState === state) return;
    this.changes.push(
      64 * node.task + 8 * FLOW_STATES.indexOf(node.taskState) + FLOW_STATES.indexOf(state),
      currentTime(),
    );
    node.taskState = state;
    const waiter = this.waiters.size > 0 && (state === "done" || error) ? this.waiters.get(node) : undefined;
    if (waiter) {
      this.waiters.delete(node);
      if (error) waiter.reject(error);
      else waiter.resolve();
    }
    if (waiter || this.callbacks.length > 0) this.requestTurn();
  }

  whenDone(node: FlowNode): Promise<void> {
    if (node.taskState === "done") return Promise.resolve();
    if (node.error) return Promise.reject(node.error);
    if (!this.waiters.has(node)) this.waiters.set(node, Promise.withResolvers());
    return this.waiters.get(node)!.promise;
  }

  /** Its descendants are blocked too. */
  fail(node: FlowNode, state: "failed" | "blocked", error: NodeError): void {
    this.enter(node, state, error);
    for (const pending = [node]; pending.length > 0;) {
      for (const child of this.childrenOf(pending.pop()!)) {
        if (child.taskState !== "waiting" && child.taskState !== "held") continue;
        this.enter(child, "blocked", error);
        pending.push(child);
      }
    }
  }

  blockIfParentFailed(node: FlowNode): void {
    if (node.taskState !== "waiting" && node.taskState !== "held") return;
    const error = node.parents.find((parent) => parent.error)?.error;
    if (error) this.fail(node, "blocked", error);
  }

  /** The node and its descendants, as far as the scheduler has them. */
  withDescendants(node: FlowNode): Set<FlowNode> {
    const affected = new Set([node]);
    for (const member of affected) for (const child of this.childrenOf(member)) affected.add(child);
    return affected;
  }

  /** Catches up with the scheduler, which has been told that some of these are to run after all. */
  reopen(nodes: ReadonlySet<FlowNode>): void {
    for (const node of nodes) {
      const state = this.graph.stateOf(node.task);
      if (state === State.held) this.enter(node, "held");
      else if (state === State.waiting || state === State.ready) this.enter(node, "waiting");
    }
    for (const node of nodes) this.blockIfParentFailed(node);
  }

  childrenOf(node: FlowNode): FlowNode[] {
    return this.graph.children(node.task).map((task) => this.nodes[task]).filter((child) => child !== undefined);
  }

  listen(callback: (change: StateChange) => void): void {
    if (this.callbacks.push(callback) === 1) this.announced = this.changes.length;
  }

  /** Never in the middle of the coordinator's step, so callbacks are free to change the graph. */
  announce(): void {
    for (const end = this.changes.length; this.hasUnannounced && this.announced < end;) {
      const change = this.changeAt(this.announced);
      this.announced += 2;
      for (const callback of this.callbacks) callback(change);
    }
  }

  history(): StateChange[] {
    return Array.from({ length: this.changes.length / 2 }, (_, index) => this.changeAt(2 * index));
  }

  private changeAt(at: number): StateChange {
    const [code, time] = [this.changes[at]!, this.changes[at + 1]!];
    return {
      node: this.nodes[code >> 6]!,
      from: publicName(FLOW_STATES[code >> 3 & 7]!),
      to: publicName(FLOW_STATES[code & 7]!),
      time,
    };
  }
}
