// One run of a workflow's body. The body and the coordinator take turns on one thread: nodes that are added between
// two awaits reach the scheduler together, on the next turn of the event loop.
import { setImmediate } from "node:timers";
import { Refusal } from "../../base/errors.ts";
import { formatDuration } from "../../base/units.ts";
import { describeThrown, placeOf } from "../../runners/function/stack.ts";
import { type DefaultRequest, Graph, State } from "../../engine/graph/graph.ts";
import type { RunControls } from "../../engine/run/front-end.ts";
import { graphBuilder } from "./builder.ts";
import { NodeListing } from "./listing.ts";
import type { FlowNode } from "./node.ts";
import { NodeError } from "./node-error.ts";
import { NodeList } from "./node-list.ts";
import { Results } from "./results.ts";
import type { Settings } from "./settings.ts";
import { type SpecOptions, Specs } from "./specs.ts";
import { States } from "./states.ts";
import { NodeMethods, type SessionParts } from "./node-methods.ts";
import type { ValueStore } from "../value-store.ts";
import type { Body } from "./types.ts";

/** A timer of the workflow's may be about to release a node. */
const STUCK_SECONDS = 5;

export interface SessionOptions extends SpecOptions {
  readonly fetchFromSite: SessionParts["fetchFromSite"];
  /** Throws if a node with these cannot be run. */
  check(settings: Settings): void;
}

/** What the body threw, with the place first if it is one of our refusals and with its stack if not. */
export function explainBodyError(error: unknown): string {
  const place = error instanceof Refusal ? placeOf(error) : undefined;
  return place ? `${place}: ${(error as Error).message}` : describeThrown(error).text;
}

export class Session implements SessionParts {
  readonly list: NodeList;
  readonly states: States;
  readonly specs: Specs;
  readonly fetchFromSite: SessionParts["fetchFromSite"];
  results: Results | undefined;
  listing: NodeListing | undefined;
  admitted = 0;
  /** The place in the list of the first node that the scheduler does not have. */
  private firstNew = 0;
  isOver = false;
  /** Set once the body has returned or thrown. */
  outcome: { value: unknown } | { error: unknown } | undefined;
  private run: RunControls | undefined;
  private hasBegun = false;
  /** Actions on nodes that the scheduler does not have yet. */
  private deferred: ((run: RunControls) => void)[] = [];
  private isTurnDue = false;
  private holdsEventLoop = false;
  private stuckSince: number | undefined;
  private onTurnRequested: (() => void) | undefined;

  constructor(defaults: DefaultRequest, private readonly options: SessionOptions) {
    this.list = new NodeList(new Graph(defaults), new NodeMethods(this), (settings) => {
      if (this.isOver) throw new Refusal("the run is over, and no node can be added to it");
      options.check(settings);
      this.requestTurn();
    }, { isReserved: (id) => this.run?.isReserved(id) ?? false, warn: options.warn });
    this.states = new States(this.list.graph, this.list.byTask, () => this.requestTurn());
    this.specs = new Specs(options);
    this.fetchFromSite = options.fetchFromSite;
  }

  /** Runs the body until it first awaits a node. */
  async plan(body: Body<unknown>, args: readonly string[]): Promise<void> {
    await this.startBody(body, args);
    while (!this.outcome && this.states.waiters.size === 0) {
      await new Promise<void>((resolve) => this.onTurnRequested = resolve);
      await new Promise(setImmediate);
    }
    this.refuseIfThrown();
    this.describe(this.list.nodes);
    this.list.graph.analyse();
  }

  /** Runs the body until it first awaits anything slow, and hands its nodes to the run. */
  async open(body: Body<unknown>, args: readonly string[], run: RunControls, store: ValueStore): Promise<void> {
    const { list, states, specs } = this;
    [this.run, specs.store] = [run, store];
    this.results = new Results({ list, states, specs, store, run });
    this.listing = new NodeListing(run.state);
    await this.startBody(body, args);
    this.refuseIfThrown();
    this.admitNewNodes();
  }

  begin(): void {
    this.hasBegun = true;
    this.runDeferred();
    this.isTurnDue = false;
    this.requestTurn();
  }

  whenAdmitted(node: FlowNode, action: (run: RunControls) => void): void {
    if (this.isOver) throw new Refusal(`the run of node ${node.id} is over`);
    if (this.hasBegun && node.task < this.admitted) action(this.run!);
    else this.deferred.push(action);
    this.requestTurn();
  }

  /** The body or a callback has something to do, or has added nodes. */
  requestTurn(): void {
    if (this.isTurnDue || this.isOver) return;
    if (!this.hasBegun) return this.onTurnRequested?.();
    this.isTurnDue = true;
    this.updateMainLoop();
    setImmediate(() => this.takeTurn());
  }

  /** An error in the workflow's own code. A node's failure is no such thing: the other branches go on. */
  fail(error: unknown): void {
    if (this.outcome && "error" in this.outcome && !(this.outcome.error instanceof NodeError)) return;
    this.outcome = { error };
    if (this.hasBegun && !(error instanceof NodeError)) {
      this.run!.stop({ kind: "error", message: explainBodyError(error) });
    }
    this.requestTurn();
  }

  tick(now: number): void {
    this.results!.failWithdrawnNodes();
    const { graph } = this.list;
    // A resumed body races through its done nodes, and those are listed together once something really runs.
    if (graph.countIn(State.running) > 0) this.listing!.flush();
    const isStuck = this.states.waiters.size > 0 && graph.countIn(State.held) > 0 && !this.isTurnDue &&
      graph.countIn(State.running) + graph.countIn(State.ready) === 0 && !this.run!.isChecking();
    this.stuckSince = isStuck ? this.stuckSince ?? now : undefined;
    if (!isStuck || now < this.stuckSince! + STUCK_SECONDS) return;
    const [awaited] = this.states.waiters.keys();
    const [held] = graph.tasksIn(State.held);
    const cause = `node ${graph.id(held!)} is held, and nothing has run for ${formatDuration(STUCK_SECONDS)}`;
    this.fail(new NodeError(awaited!.id, "graph", cause));
    this.run!.stop({ kind: "error", message: `the workflow awaits node ${awaited!.id}, but ${cause}` });
  }

  private async startBody(body: Body<unknown>, args: readonly string[]): Promise<void> {
    Promise.try(body, graphBuilder(this.list, this.states), [...args]).then((value) => {
      this.outcome ??= { value };
      this.requestTurn();
    }, (error) => this.fail(error));
    await new Promise(setImmediate);
  }

  private refuseIfThrown(): void {
    if (!this.outcome || !("error" in this.outcome)) return;
    throw Object.assign(new Refusal(explainBodyError(this.outcome.error)), { cause: this.outcome.error });
  }

  private describe(batch: readonly FlowNode[]): void {
    const { list, list: { graph }, specs } = this;
    graph.files.link((writer, reader) => list.link([list.byTask[writer]!], list.byTask[reader]!));
    for (const node of batch) {
      if (node.hasChildren && !node.isWanted) node.isAbsorbed = true;
      if (node.runsNothing) graph.describe(node.task, {}, true);
      else {
        const options = specs.taskOptionsOf(node);
        graph.describe(node.task, options);
        graph.forbidChaining(node.task, options);
      }
      for (const parent of node.parents) graph.link(parent.task, node.task);
    }
  }

  private admitNewNodes(): void {
    const { list, specs, states } = this;
    const batch = list.nodes.slice(this.firstNew);
    [this.firstNew, this.admitted] = [list.nodes.length, list.graph.size];
    this.describe(batch);
    this.listing!.add(batch);
    this.run!.add();
    for (const node of batch) {
      states.blockIfParentFailed(node);
      if (!node.runsNothing && this.results!.isTooLargeToPrefetch(node)) {
        list.graph.forbidPrefetch(node.task, specs.taskOptionsOf(node));
      }
    }
  }

  private runDeferred(): void {
    for (const action of this.deferred.splice(0)) action(this.run!);
  }

  private takeTurn(): void {
    if (this.isOver) return;
    try {
      this.states.announce();
      if (this.firstNew < this.list.nodes.length) {
        this.admitNewNodes();
        this.isTurnDue = false;
        this.runDeferred();
      }
    } catch (error) {
      this.fail(error);
    }
    this.isTurnDue = false;
    if (this.states.hasUnannounced) this.requestTurn();
    this.updateMainLoop();
    this.run!.reactor.wake();
  }

  /** While the body only awaits nodes, the main loop can do without the event loop, and is much quicker for it. */
  private updateMainLoop(): void {
    const { keepOpen, waitFor, reactor } = this.run!;
    const mayGoOn = !this.outcome && waitFor(this.states.waiters.keys().map((node) => node.task));
    keepOpen(this.isTurnDue || mayGoOn);
    const needsEventLoop = this.isTurnDue || (!this.outcome && this.states.waiters.size === 0);
    reactor.asyncWork += Number(needsEventLoop) - Number(this.holdsEventLoop);
    this.holdsEventLoop = needsEventLoop;
  }
}
