// The tasks that --rerun and --only name. A task that --only leaves out, and that is not done, is "omitted".
import { Refusal } from "../../base/errors.ts";
import { type Graph, State } from "./graph.ts";
import { TaskMatcher } from "./task-matcher.ts";
import type { Workflow } from "./workflow.ts";

export interface SelectionOptions {
  readonly rerun?: readonly string[];
  readonly only?: readonly string[];
}

/** The targets with their ancestors and the other members of their groups, as far as they are among `candidates`. */
function withPrerequisites(graph: Graph, targets: Iterable<number>, candidates: Iterable<number>): Set<number> {
  // Linked lists in arrays, since there may be millions of edges. Links count from 1.
  const lastLink = new Int32Array(graph.size), linkedTasks = [0], earlierLinks = [0];
  const link = (task: number, prerequisite: number): void => {
    earlierLinks.push(lastLink[task]!);
    lastLink[task] = linkedTasks.push(prerequisite) - 1;
  };
  for (const parent of candidates) for (const child of graph.children(parent)) link(child, parent);
  for (const { tasks } of graph.groups.values()) tasks.forEach((task, at) => link(task, tasks.at(at - 1)!));
  const needed = new Set(targets);
  for (const task of needed) {
    for (let at = lastLink[task]!; at > 0; at = earlierLinks[at]!) needed.add(linkedTasks[at]!);
  }
  return needed;
}

export class Selection {
  /** The tasks that --rerun names. */
  readonly forced: Set<number>;
  private readonly graph: Graph;
  private readonly rerun: TaskMatcher;
  private readonly only: TaskMatcher | undefined;
  /** Of the tasks that were loaded, those that --only keeps. */
  private readonly wanted: Set<number> | undefined;
  private readonly loadedCount: number;
  /** The tasks that are in `forced`, or are kept by --only, just because one of their parts is named. */
  private readonly forcedInPart = new Set<number>();
  private readonly wantedInPart = new Set<number>();

  /** Throws a Refusal if a pattern matches no task, unless tasks may still be added. */
  constructor(private readonly workflow: Workflow, { rerun = [], only = [] }: SelectionOptions) {
    const graph = this.graph = workflow.graph;
    this.loadedCount = graph.size;
    this.rerun = new TaskMatcher(workflow, rerun);
    this.forced = this.rerun.find();
    this.forceOwners(0);
    this.only = only.length > 0 ? new TaskMatcher(workflow, only) : undefined;
    this.wanted = this.only && withPrerequisites(graph, this.only.find(), new Uint8Array(graph.size).keys());
    if (this.only && workflow.ownerOf) {
      const owners = this.ownersOfUnmatched(this.only, 0).filter((task) => !this.wanted!.has(task));
      for (const task of owners) this.wantedInPart.add(task);
      for (const task of withPrerequisites(graph, owners, new Uint8Array(graph.size).keys())) this.wanted!.add(task);
    }
    const isForPart = (pattern: string): boolean => workflow.ownerOf?.(pattern) !== undefined;
    const mayMatchLater = [...this.rerun.unmatched, ...this.only?.unmatched ?? []].every(isForPart);
    if (!workflow.grows && !mayMatchLater) throw new Refusal(this.problem!);
  }

  /** Names a pattern that has matched no task so far. */
  get problem(): string | undefined {
    const [rerun] = this.rerun.unmatched, [only] = this.only?.unmatched ?? [];
    if (rerun === undefined && only === undefined) return undefined;
    return `${only === undefined ? "--rerun" : "--only"}: no task has the id, label or output '${only ?? rerun}'`;
  }

  /** --rerun names some of its parts and not the task itself, so its other parts stay done. */
  isNamedInPart(task: number): boolean {
    return this.forcedInPart.has(task);
  }

  /** For a task that was loaded. */
  wants(task: number): boolean {
    return this.wanted?.has(task) ?? true;
  }

  /** Call once it is settled which of the loaded tasks are done. */
  omitUnwanted(): void {
    for (let task = 0; this.wanted && task < this.loadedCount; task++) {
      if (!this.wanted.has(task)) this.graph.omit(task);
    }
  }

  /** For the tasks from `first` on, which are not yet released. Returns the earlier ones that they turn out to need. */
  admit(first: number): number[] {
    for (const task of this.rerun.find(first)) this.forced.add(task);
    this.forceOwners(first);
    if (!this.only) return [];
    const targets = this.only.find(first);
    for (let task = first; task < this.graph.size; task++) {
      const owner = this.workflow.ownerOf?.(this.graph.id(task));
      if (owner !== undefined && !this.wantedInPart.has(owner)) targets.add(task);
      this.graph.omit(task);
    }
    const included = this.include([...targets]);
    const owners = this.ownersOfUnmatched(this.only, first).filter((task) =>
      this.graph.stateOf(task) === State.omitted
    );
    for (const task of owners) this.wantedInPart.add(task);
    return [...included, ...this.include(owners)].filter((task) => task < first);
  }

  /**
   * The input adds no more tasks until these are done. They are needed while --only names a task that is still to come.
   * Returns the tasks that are no longer omitted.
   */
  includeAwaited(tasks: readonly number[]): number[] {
    return this.only?.unmatched.size ? this.include(tasks) : [];
  }

  /** A part is added only when its owner runs, so the owner must run for a pattern that waits for one. */
  private ownersOfUnmatched({ unmatched }: TaskMatcher, first: number): number[] {
    return [...unmatched].flatMap((pattern) => this.workflow.ownerOf?.(pattern) ?? []).filter((task) => task >= first);
  }

  private forceOwners(first: number): void {
    for (const task of this.ownersOfUnmatched(this.rerun, first)) {
      if (!this.forced.has(task)) this.forcedInPart.add(task);
      this.forced.add(task);
    }
  }

  private include(targets: readonly number[]): number[] {
    const { graph } = this;
    if (targets.length === 0) return [];
    const needed = [...withPrerequisites(graph, targets, graph.tasksIn(State.omitted))]
      .filter((task) => graph.stateOf(task) === State.omitted).sort((left, right) => left - right);
    for (const task of needed) graph.include(task);
    return needed;
  }
}
