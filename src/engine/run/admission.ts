// Takes the tasks that an input adds into a live run, and skips those that an earlier run has done.
import { causeOf, Refusal } from "../../base/errors.ts";
import type { Reactor } from "../../system/reactor.ts";
import type { Coordinator } from "../coordinator/coordinator.ts";
import { type Graph, State } from "../graph/graph.ts";
import type { StaleTasks } from "../graph/workflow.ts";
import type { RunState } from "../state/recovery.ts";
import { someOf } from "../state/rescue.ts";

export interface AdmissionOptions {
  readonly graph: Graph;
  readonly state: Pick<RunState, "reruns" | "otherDoneIds">;
  readonly coordinator: Pick<Coordinator, "admit" | "countDoneEarlier" | "expectsMore" | "stop">;
  readonly reactor: Pick<Reactor, "asyncWork" | "wake">;
  onSkipped(task: number): void;
}

/** `ActiveRun` describes its methods. */
export class Admission {
  private admitted: number;
  private isKeptOpen = false;
  private awaitedAnswers = 0;

  constructor(private readonly options: AdmissionOptions) {
    this.admitted = options.graph.size;
  }

  add(): void {
    const { graph, coordinator, state } = this.options;
    const first = this.admitted;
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
  }

  skipIfDone(tasks: Iterable<number>): void {
    const { reruns } = this.options.state;
    for (let asked = this.takeListedAsDone(tasks); asked.length > 0;) {
      const stale = reruns.findStale(asked);
      if (stale instanceof Promise) {
        this.holdUntilAnswered(asked, stale);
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

  /** Only at the end of a run that grows is it certain that --only or --rerun names no task. */
  tick(): void {
    const { graph, coordinator, state: { reruns: { selection } } } = this.options;
    if (coordinator.expectsMore || graph.countIn(State.done) < graph.wantedCount || !selection.problem) return;
    coordinator.stop({ kind: "error", message: selection.problem });
  }

  /** The ready ones that the rescue file lists. Each line is used once, so a task that is reset later really runs. */
  private takeListedAsDone(tasks: Iterable<number>): number[] {
    const { graph, state: { otherDoneIds } } = this.options;
    const listed: number[] = [];
    for (const task of tasks) {
      if (graph.stateOf(task) === State.ready && otherDoneIds.delete(graph.id(task))) listed.push(task);
    }
    return listed;
  }

  /** Returns the children of the tasks that it skipped. */
  private skip(asked: readonly number[], stale: StaleTasks): number[] {
    const { graph, coordinator, state: { reruns }, onSkipped } = this.options;
    const mustRun = reruns.choose(asked, stale);
    if (mustRun.size > 0) reruns.warnOfRepeatedOutput();
    const skipped = asked.filter((task) => !mustRun.has(task) && graph.stateOf(task) === State.ready);
    for (const task of skipped) {
      graph.markDone(task);
      onSkipped(task);
    }
    coordinator.countDoneEarlier(skipped.length);
    return skipped.flatMap((task) => graph.children(task));
  }

  /** Other tasks go on meanwhile. */
  private holdUntilAnswered(asked: readonly number[], answer: Promise<StaleTasks>): void {
    const { graph, coordinator, reactor } = this.options;
    const countAwaited = (change: number): void => {
      this.awaitedAnswers += change;
      reactor.asyncWork += change;
      this.keepOpen(this.isKeptOpen);
    };
    for (const task of asked) graph.hold(task);
    countAwaited(1);
    answer.then((stale) => {
      for (const task of asked) graph.unhold(task);
      this.skipIfDone(this.skip(asked, stale));
    }).catch((error) => coordinator.stop({ kind: "error", message: causeOf(error) })).finally(() => {
      countAwaited(-1);
      reactor.wake();
    });
  }
}
