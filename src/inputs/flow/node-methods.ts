// What the methods of a node do to the run.
import { resolve } from "node:path";
import { DroverError, Refusal } from "../../base/errors.ts";
import { decodeInput, encodeArguments, encodeValue } from "../../runners/function/values.ts";
import { State } from "../../engine/graph/graph.ts";
import type { RunControls } from "../../engine/run/front-end.ts";
import { deliver, missingOutput } from "./files.ts";
import type { NodeListing } from "./listing.ts";
import type { FlowNode, NodeActions, WantedFile } from "./node.ts";
import type { NodeList } from "./node-list.ts";
import type { Results } from "./results.ts";
import type { Specs } from "./specs.ts";
import type { States } from "./states.ts";
import type { Node, NodeOptions } from "./types.ts";
import type { Output } from "./unit.ts";

/** What they need of the session. */
export interface SessionParts {
  readonly list: NodeList;
  readonly states: States;
  readonly specs: Specs;
  readonly results: Results | undefined;
  readonly listing: NodeListing | undefined;
  /** The scheduler has the nodes whose task numbers are below this. */
  readonly admitted: number;
  readonly isOver: boolean;
  /** Does it now if the scheduler has the node, and otherwise as soon as it has, before the node can start. */
  whenAdmitted(node: FlowNode, action: (run: RunControls) => void): void;
  requestTurn(): void;
  /** Returns false if the node has no job under way. */
  fetchFromSite(node: FlowNode, path: string, to: string): Promise<boolean>;
}

const NO_ARGUMENTS = encodeArguments("", []);

export class NodeMethods implements NodeActions {
  constructor(private readonly flow: SessionParts) {}

  idOf(task: number): string {
    return this.flow.list.graph.id(task);
  }

  async valueOf(node: FlowNode): Promise<unknown> {
    const { list, states, specs } = this.flow;
    if (this.flow.isOver) throw new DroverError(`the run of node ${node.id} is over; await nodes inside the workflow`);
    list.checkRunsAlone(node);
    node.isWanted = true;
    const done = states.whenDone(node);
    this.flow.requestTurn();
    await done;
    return decodeInput(specs.inputOf(node));
  }

  declare(node: FlowNode, output: Output): void {
    const { action } = node.definition;
    if (typeof action === "string" && action !== "command") throw new Refusal(`node ${node.id} has no working folder`);
    this.flow.list.checkRunsAlone(node);
    if (node.outputs?.some(({ path, isOptional }) => path === output.path && isOptional <= output.isOptional)) return;
    // The folder of a node with no declared file goes when it succeeds.
    if (this.hasStarted(node)) {
      throw new Refusal(`node ${node.id} has started; call file("${output.path}") on it before the first await`);
    }
    node.isWanted = true;
    (node.outputs ??= []).push(output);
  }

  addFileNode(action: "save" | "text", wanted: WantedFile): FlowNode {
    const to = action === "text" ? "" : resolve(wanted.to) + (wanted.to.endsWith("/") ? "/" : "");
    const program = action === "save" ? "saveAs" : action;
    const recipe = { action, program, args: NO_ARGUMENTS, inputs: [], files: [{ ...wanted, to }] };
    return this.flow.list.add(recipe, { local: true, cpus: 1, memory: 0, gpus: 0 });
  }

  link(nodes: readonly Node[], child: FlowNode): void {
    const { list, states } = this.flow;
    const parents = list.own(nodes);
    if (this.hasStarted(child)) throw new Refusal(`node ${child.id} has started, so it cannot wait for more`);
    list.link(parents, child);
    if (child.task >= this.flow.admitted) return;
    for (const parent of parents) list.graph.link(parent.task, child.task);
    this.flow.whenAdmitted(child, () => this.flow.listing!.add([child], parents));
    if (parents.some((parent) => parent.error)) states.blockIfParentFailed(child);
  }

  set(node: FlowNode, options: NodeOptions): void {
    if (node.task < this.flow.admitted) {
      throw new Refusal(`node ${node.id} is scheduled already; set its options before the first await after adding it`);
    }
    this.flow.list.change(node, options);
  }

  hold(node: FlowNode, isHeld: boolean): void {
    const { list: { graph }, states } = this.flow;
    if (isHeld) graph.hold(node.task);
    else graph.unhold(node.task);
    if (node.taskState === "waiting" || node.taskState === "held") {
      states.enter(node, graph.stateOf(node.task) === State.held ? "held" : "waiting");
    }
    if (!isHeld) this.flow.whenAdmitted(node, (run) => run.skipIfDone([node.task]));
  }

  stop(node: FlowNode, reason: string): void {
    const { list: { graph }, results } = this.flow;
    this.flow.whenAdmitted(node, (run) => {
      if (node.taskState === "done" || node.taskState === "failed") return;
      run.cancel(node.task);
      const state = graph.stateOf(node.task);
      if (state === State.failed) results!.failUnstarted(node, reason);
      else if (state !== State.done) results!.stopReasons.set(node, reason);
    });
  }

  markDone(node: FlowNode, value: unknown): void {
    const { list: { graph }, states, specs, results } = this.flow;
    this.refuseIfRunning([node]);
    if (node.runsNothing) throw new Refusal(`node ${node.id} runs nothing, so it cannot be marked done`);
    const missing = missingOutput(specs.folderOf(node), node.outputs);
    if (missing !== undefined) {
      throw new Refusal(`node ${node.id} is not done: ${specs.folderOf(node)}/${missing} is missing`);
    }
    const bytes = encodeValue("the value", value);
    node.isWanted = true;
    this.flow.whenAdmitted(node, ({ commits }) => {
      if (node.taskState === "done") return;
      const hadError = node.error !== undefined;
      results!.recordVerdict(node, "done");
      results!.keep(node, bytes);
      commits.noteDone(node.id);
      graph.markDone(node.task);
      states.enter(node, "done");
      if (hadError) states.reopen(states.withDescendants(node));
    });
  }

  reset(node: FlowNode): void {
    const { list: { graph }, states, results } = this.flow;
    this.flow.whenAdmitted(node, () => {
      const affected = states.withDescendants(node);
      this.refuseIfRunning(affected);
      // The scheduler stops at a failed node, and does not look past it.
      for (const member of affected) {
        graph.reset(member.task);
        results!.recordVerdict(member, null);
      }
      states.reopen(affected);
    });
  }

  async fetch(node: FlowNode, path: string, to: string): Promise<void> {
    if (await this.flow.fetchFromSite(node, path, to)) return;
    await deliver({ folder: this.flow.specs.folderOf(node), path, isOptional: false, to }, ".");
  }

  private hasStarted({ task }: FlowNode): boolean {
    const state = this.flow.list.graph.stateOf(task);
    return state === State.running || state === State.done;
  }

  private refuseIfRunning(nodes: Iterable<FlowNode>): void {
    for (const { task, id } of nodes) {
      if (this.flow.list.graph.stateOf(task) === State.running) {
        throw new Refusal(`node ${id} is running; stop it, and await it, first`);
      }
    }
  }
}
