// Takes the tasks that an input adds into a live run, and skips those that turn out to be still done when their turn
// comes: added tasks that an earlier run has done, and with --checksum tasks whose parents made the same files again.
import { causeOf, Refusal } from "../../base/errors.ts";
import { someOf } from "../../base/wording.ts";
import type { Reactor } from "../../system/reactor.ts";
import type { Coordinator } from "../coordinator/coordinator.ts";
import type { EndedAttempt } from "../coordinator/events.ts";
import { type Graph, State } from "../graph/graph.ts";
import type { StaleTasks } from "../graph/workflow.ts";
import type { AddedTasks } from "../requests/added-tasks.ts";
import type { DiskLedger } from "../state/disk-ledger.ts";
import { Frame, type RevocationRow } from "../state/journal-records.ts";
import type { RunState } from "../state/recovery.ts";
import type { RunControls } from "./front-end.ts";

export interface AdmissionOptions {
  readonly graph: Graph;
  readonly state: Pick<RunState, "reruns" | "otherDoneIds" | "journal">;
  readonly commits: Pick<DiskLedger, "noteDone" | "afterWritten">;
  readonly coordinator: Pick<Coordinator, "admit" | "countDoneEarlier" | "expectsMore" | "awaitsRequests" | "stop">;
  readonly reactor: Pick<Reactor, "asyncWork" | "wake">;
  readonly added: Pick<AddedTasks, "enter" | "reserves">;
  warn(text: string): void;
  /** After each `add`, with the tasks from requests that came with it into a growing workflow. */
  onAdmitted?(requested: readonly number[]): void;
  /** For an added task. */
  onSkipped(task: number): void;
}

/** `RunControls` describes its methods. */
export class Admission {
  private readonly loadedCount: number;
  private admitted: number;
  /** By parent, the children that are held from its exit until its result is stored. */
  private readonly heldChildren = new Map<number, number[]>();
  /** By child, how many parents hold it in that way. */
  private readonly holders = new Map<number, number>();
  /** `DeclaredFiles.readsFrom` for the undecided tasks, kept because a task may have a million parents. */
  private readonly readTests = new Map<number, (parent: number) => boolean>();
  private isKeptOpen = false;
  private awaitedAnswers = 0;

  constructor(private readonly options: AdmissionOptions) {
    this.admitted = this.loadedCount = options.graph.size;
    // A task that waits at a worker would start without being asked about.
    for (const task of options.state.reruns.undecided) options.graph.forbidPrefetch(task, {});
  }

  /** The input has put nothing in the graph since the last `add`. */
  get hasAllTasks(): boolean {
    return this.admitted === this.options.graph.size;
  }

  controls(): Pick<RunControls, "add" | "isReserved" | "skipIfDone" | "waitFor" | "isChecking" | "keepOpen"> {
    return {
      add: () => this.add(),
      isReserved: (id) => this.options.added.reserves(id),
      skipIfDone: (tasks) => this.skipIfDone(tasks),
      waitFor: (tasks) => this.waitFor(tasks),
      isChecking: () => this.awaitedAnswers > 0,
      keepOpen: (isOpen) => this.keepOpen(isOpen),
    };
  }

  add(): void {
    const { graph, coordinator, state, added, warn, onAdmitted } = this.options;
    const first = this.admitted, requested = added.enter(warn);
    this.admitted = graph.size;
    const cycle = graph.analyse();
    if (cycle) throw new Refusal(`the added tasks form a cycle: ${someOf(cycle.map((task) => graph.id(task)))}`);
    const included = state.reruns.selection.admit(first);
    // Done tasks are skipped before the coordinator sees them, because they need not fit any host.
    if (state.otherDoneIds.size > 0) {
      graph.release();
      this.skipIfDone(included);
      this.skipIfDone(new Int32Array(graph.size - first).map((_, at) => first + at));
    }
    coordinator.admit();
    onAdmitted?.(requested);
  }

  skipIfDone(tasks: Iterable<number>): void {
    const { reruns } = this.options.state;
    for (let asked = this.takeListedAsDone(tasks); asked.length > 0;) {
      const stale = reruns.findStale(asked);
      if (stale instanceof Promise) {
        const held = asked;
        this.holdUntil(held, stale, (answer) => this.skipIfDone(this.skip(held, answer)));
        break;
      }
      asked = this.takeListedAsDone(this.skip(asked, stale));
    }
    reruns.warnOfEdits();
  }

  waitFor(tasks: Iterable<number>): boolean {
    const { graph, coordinator, state: { reruns } } = this.options;
    if (graph.countIn(State.omitted) === 0) return true;
    const omitted = Array.from(tasks).filter((task) => graph.stateOf(task) === State.omitted);
    const included = reruns.selection.includeAwaited(omitted);
    if (included.length === 0) return omitted.length === 0;
    this.skipIfDone(included);
    coordinator.admit();
    return true;
  }

  keepOpen(isOpen: boolean): void {
    this.isKeptOpen = isOpen;
    this.options.coordinator.expectsMore = isOpen || this.awaitedAnswers > 0;
  }

  /** Holds the children that must be asked about before they may start. */
  exited({ task, result }: EndedAttempt): void {
    const { graph, state: { otherDoneIds, reruns: { undecided, selection: { forced } } } } = this.options;
    if (graph.files.taskCount === 0 || undecided.size + otherDoneIds.size === 0 || result.outcome !== "done") return;
    const held: number[] = [];
    for (const child of graph.children(task)) {
      if (forced.has(task)) forced.add(child);
      if (undecided.has(child) && (forced.has(child) || !this.readsFrom(child, task))) this.takeUndecided(child);
      const isAsked = undecided.has(child) || (graph.files.has(child) && otherDoneIds.has(graph.id(child)));
      if (!isAsked || (graph.stateOf(child) !== State.waiting && !this.holders.has(child))) continue;
      graph.hold(child);
      held.push(child);
      this.holders.set(child, (this.holders.get(child) ?? 0) + 1);
    }
    if (held.length > 0) this.heldChildren.set(task, held);
  }

  ended({ task }: EndedAttempt): void {
    const held = this.heldChildren.size > 0 ? this.heldChildren.get(task) : undefined;
    if (!held) return;
    this.heldChildren.delete(task);
    for (const child of held) {
      const holders = this.holders.get(child)! - 1;
      if (holders > 0) this.holders.set(child, holders);
      else if (this.holders.delete(child)) this.options.graph.unhold(child);
    }
    this.skipIfDone(held);
  }

  /** Only at the end of a run that grows is it certain that --only or --rerun names no task. */
  tick(): void {
    const { graph, coordinator, state: { reruns: { selection } } } = this.options;
    if (coordinator.expectsMore || coordinator.awaitsRequests) return;
    if (graph.countIn(State.done) < graph.wantedCount || !selection.problem) return;
    coordinator.stop({ kind: "error", message: selection.problem });
  }

  /** The ready ones that the rescue file lists. Each line is used once, so a task that is reset later really runs. */
  private takeListedAsDone(tasks: Iterable<number>): number[] {
    const { graph, state: { otherDoneIds } } = this.options;
    const listed: number[] = [];
    for (const task of tasks) {
      if (graph.stateOf(task) !== State.ready) continue;
      if (this.takeUndecided(task) || otherDoneIds.delete(graph.id(task))) listed.push(task);
    }
    return listed;
  }

  private takeUndecided(task: number): boolean {
    if (task >= this.loadedCount) return false;
    this.readTests.delete(task);
    return this.options.state.reruns.undecided.delete(task);
  }

  private readsFrom(child: number, parent: number): boolean {
    if (!this.readTests.has(child)) this.readTests.set(child, this.options.graph.files.readsFrom(child));
    return this.readTests.get(child)!(parent);
  }

  /** Returns the children of the tasks that it skipped. */
  private skip(asked: readonly number[], stale: StaleTasks): number[] {
    const { graph, coordinator, commits, state: { reruns, journal }, onSkipped } = this.options;
    const mustRun = reruns.choose(asked, stale);
    if (mustRun.size > 0) reruns.warnOfRepeatedOutput();
    this.revoke(mustRun);
    for (const row of reruns.takeUpdates()) journal.addStamps(row);
    const skipped = asked.filter((task) => !mustRun.has(task) && graph.stateOf(task) === State.ready);
    for (const task of skipped) {
      graph.markDone(task);
      if (task < this.loadedCount) commits.noteDone(graph.id(task));
      else onSkipped(task);
    }
    coordinator.countDoneEarlier(skipped.length);
    return skipped.flatMap((task) => graph.children(task));
  }

  /** Keeps added tasks from starting until the journal says that their DONE lines are void; see revocations.ts. */
  private revoke(tasks: ReadonlySet<number>): void {
    const { graph, commits, state: { journal, reruns: { causes, selection: { forced } } } } = this.options;
    const revoked = [...tasks].filter((task) =>
      task >= this.loadedCount && (forced.has(task) || graph.files.has(task) || causes.get(task)!.warning)
    );
    if (revoked.length === 0) return;
    journal.add(Frame.revoked, revoked.map((task): RevocationRow => [graph.id(task), causes.get(task)!.reason]));
    this.holdUntil(revoked, new Promise<void>((resolve) => commits.afterWritten(resolve)), () => {});
  }

  /** Other tasks go on meanwhile. */
  private holdUntil<T>(asked: readonly number[], answer: Promise<T>, then: (answer: T) => void): void {
    const { graph, coordinator, reactor } = this.options;
    const countAwaited = (change: number): void => {
      this.awaitedAnswers += change;
      reactor.asyncWork += change;
      this.keepOpen(this.isKeptOpen);
    };
    for (const task of asked) graph.hold(task);
    countAwaited(1);
    answer.then((value) => {
      for (const task of asked) graph.unhold(task);
      then(value);
    }).catch((error) => coordinator.stop({ kind: "error", message: causeOf(error) })).finally(() => {
      countAwaited(-1);
      reactor.wake();
    });
  }
}
