// DAGMan's part in a run: it submits the nodes that have parts, judges them, aborts a DAG and starts its FINAL node.
//
// A node is one task. Where a worker cannot finish it, the attempt pauses. The coordinator then adds the node's parts
// or waits out a DEFER, and resumes the task for what is left.
import { Refusal } from "../../base/errors.ts";
import { statusOfExit } from "../../base/status.ts";
import { someOf } from "../../base/wording.ts";
import type { EndedAttempt, Summary } from "../../engine/coordinator/events.ts";
import type { RetryDecision } from "../../engine/coordinator/verdicts.ts";
import { describeOutcome } from "../../engine/coordinator/wording.ts";
import { type Graph, State } from "../../engine/graph/graph.ts";
import type { Outcome } from "../../engine/protocol/messages.ts";
import type { ActiveRun, Controller } from "../../engine/run/front-end.ts";
import { Categories } from "./categories.ts";
import { AT_START, CondorNode, type NodeProcess, type TaskSet } from "./node.ts";
import { exitValueOf, type NodeProgress, SUBMIT_FAILED } from "./order.ts";
import { Parts } from "./parts.ts";
import type { CondorTasks } from "./tasks.ts";

/** The outcomes that are the program's own doing. After the others the engine repeats the attempt, or must not. */
const FAILURES: readonly Outcome[] = ["failed", "timeout", "out-of-memory"];

export class DagController implements Controller {
  private readonly graph: Graph;
  private readonly categories: Categories;
  private run!: ActiveRun;
  private parts!: Parts;
  /** The sets that something waits for, and those of them in which a task has ended since the last tick. */
  private readonly awaited = new Set<TaskSet>();
  private readonly changed = new Set<TaskSet>();
  private readonly paused: CondorNode[] = [];
  private failedCount = 0;
  private hasNewRequests = false;
  private isStopping = false;

  constructor(private readonly tasks: CondorTasks, private readonly root: TaskSet) {
    this.graph = tasks.graph;
    this.categories = new Categories(tasks);
  }

  open(run: ActiveRun): void {
    this.run = run;
    this.parts = new Parts(this.tasks, run);
    if (this.root.final) this.waitFor(this.root);
  }

  review(attempt: EndedAttempt): RetryDecision | undefined {
    const entry = this.tasks.entryOf(attempt.task);
    if (!entry) return undefined;
    return entry instanceof CondorNode ? this.reviewNode(entry, attempt) : this.reviewProcess(entry, attempt);
  }

  ended({ task, result, isFinalFailure }: EndedAttempt): void {
    const entry = this.tasks.entryOf(task), node = entry instanceof CondorNode ? entry : undefined;
    // A join belongs to no set that can be told from here, and may be the last task of its DAG to end.
    for (const set of entry ? [entry.set] : this.awaited) if (this.awaited.has(set)) this.changed.add(set);
    if (!node) return;
    if (result.outcome === "paused") return void this.paused.push(node);
    if (isFinalFailure) node.set.failed.add(task);
    if (result.outcome === "done" && node === this.root.final && node.set.status !== 0) {
      this.run.warn(`the FINAL node ${node.name} succeeded, so as in DAGMan the exit code is 0 despite the failures`);
    }
    if (result.outcome === "done" && node.parts) this.parts.excuse(node.parts);
    if (node.limit !== undefined && node.progress === AT_START) this.paused.push(...this.categories.leave(node));
  }

  requeued(tasks: readonly number[]): void {
    for (const task of tasks) this.tasks.nodeOf(task)?.set.failed.delete(task);
  }

  stopping(): void {
    this.isStopping = true;
  }

  tick(): void {
    while (!this.isStopping && this.hasWork()) {
      for (const node of this.paused.splice(0)) this.proceed(node);
      if (this.hasNewRequests) this.run.add();
      this.hasNewRequests = false;
      for (const set of this.mayConclude ? this.changed : []) {
        this.changed.delete(set);
        if (this.awaited.has(set) && set.isSettled) this.conclude(set);
      }
    }
  }

  summarised(summary: Summary): void {
    const { final, abortCode } = this.root, state = final && this.graph.stateOf(final.task);
    const hasFinished = state === State.done || state === State.failed;
    if (hasFinished || (!final && abortCode !== undefined)) summary.exitCode = this.exitCodeOf(this.root);
  }

  closed(summary: Summary): void {
    this.summarised(summary);
  }

  /** The engine holds an added task while it settles whether that must run again. Its set only seems to be over. */
  private get mayConclude(): boolean {
    return !this.run.isChecking();
  }

  private hasWork(): boolean {
    const failedCount = this.graph.countIn(State.failed);
    if (failedCount !== this.failedCount) this.noticeCancellations();
    this.failedCount = failedCount;
    return this.paused.length > 0 || (this.changed.size > 0 && this.mayConclude) || this.hasNewRequests;
  }

  /** A task that the user cancels while it is not running fails without an attempt to tell of it. */
  private noticeCancellations(): void {
    for (const set of this.awaited) {
      this.changed.add(set);
      if (set.owner && this.graph.stateOf(set.owner.task) === State.failed) this.parts.stop(set);
    }
    this.paused.push(...this.categories.leaveFailed());
  }

  private waitFor(set: TaskSet): void {
    this.awaited.add(set);
    this.changed.add(set);
  }

  private reviewProcess({ set, number }: NodeProcess, { task, id, result }: EndedAttempt): RetryDecision | undefined {
    const { outcome, status, details } = result, isFailure = FAILURES.includes(outcome);
    if (isFailure || outcome === "done") set.exitValues[number] = exitValueOf(status);
    if (!isFailure) return undefined;
    if (!set.firstFailure) {
      const text = `process ${id} failed: ${describeOutcome(outcome, status, details?.reason)}`;
      set.firstFailure = { code: exitValueOf(status), text };
      // As in DAGMan, the other processes of the node are removed.
      this.parts.stop(set, task);
    }
    return "fail";
  }

  private reviewNode(node: CondorNode, attempt: EndedAttempt): RetryDecision | undefined {
    const { result, worker } = attempt, { retry, abort } = node.definition;
    if (!worker && result.outcome === "done") this.restateInstant(node, attempt);
    if (result.outcome === "paused") {
      node.progress = result.details?.value as NodeProgress | undefined ?? { stage: "job" };
      return undefined;
    }
    const isFailure = FAILURES.includes(result.outcome);
    if (!isFailure && result.outcome !== "done") return undefined;
    const exitValue = worker ? exitValueOf(result.status) : node.progress.jobCode ?? 0;
    const hadPaused = node.progress !== AT_START;
    node.progress = AT_START;
    if (exitValue === abort?.code && !node.definition.isDone) {
      this.run.warn(`node ${attempt.id} gave ${exitValue}, which aborts its DAG (ABORT-DAG-ON)`);
      node.set.abortCode = abort.dagCode;
      this.parts.stop(node.set, node.task, node.set.final);
      return "fail";
    }
    if (isFailure) {
      node.retry++;
      node.isSubmitted = false;
      this.refresh(node, hadPaused);
    }
    return isFailure && exitValue === retry?.unlessExit ? "fail" : undefined;
  }

  /** The engine takes an attempt that runs nothing for a success. For a node it may be its start or its failure. */
  private restateInstant({ definition, progress }: CondorNode, { result }: EndedAttempt): void {
    if (definition.isDone || definition.isNoop || progress.jobCode === 0) return;
    const hasRun = progress.stage === "post";
    result.outcome = hasRun ? "failed" : "paused";
    result.status = statusOfExit(1);
    result.details = { reason: hasRun ? progress.problem : "its job is submitted next" };
  }

  /** Reads its submit file again, since a script may have rewritten it and its macros may have new values. */
  private refresh(node: CondorNode, hasOtherRequest = false): Refusal | undefined {
    const before = JSON.stringify(node.request);
    this.tasks.files.forget();
    const problem = this.tasks.read(node);
    // The engine may have raised the request, after the node ran out of memory.
    if (hasOtherRequest || JSON.stringify(node.request) !== before) this.tasks.describe(node);
    this.hasNewRequests = true;
    return problem;
  }

  private proceed(node: CondorNode): void {
    if (this.graph.stateOf(node.task) !== State.running) return;
    const { deferral } = node.progress;
    if (deferral !== undefined) return this.resume(node, deferral);
    if (!this.categories.enter(node)) return;
    node.isSubmitted = true;
    try {
      const problem = this.refresh(node);
      if (problem) throw problem;
      if (node.request) this.resume(node);
      else this.waitFor(this.parts.start(node));
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      this.finishJob(node, { jobCode: SUBMIT_FAILED, problem: error.message });
    }
    for (const note of this.tasks.ignored.takeNotes()) this.run.warn(note);
  }

  private resume(node: CondorNode, seconds = 0): void {
    this.tasks.describe(node);
    this.hasNewRequests = true;
    this.run.resume(node.task, seconds);
  }

  private finishJob(node: CondorNode, job: Partial<NodeProgress>): void {
    node.progress = { ...node.progress, ...job, stage: "post" };
    this.resume(node);
  }

  /** The FINAL node has the last word, even after an abort. */
  private exitCodeOf({ final, abortCode, tasks }: TaskSet): number {
    const isDone = (task: number): boolean => this.graph.stateOf(task) === State.done;
    if (final) return isDone(final.task) ? 0 : abortCode || 1;
    return abortCode ?? (tasks.every(isDone) ? 0 : 1);
  }

  private conclude(set: TaskSet): void {
    const { graph } = this, { owner, final } = set;
    const isWanted = !owner || graph.stateOf(owner.task) === State.running;
    if (isWanted && final && graph.stateOf(final.task) === State.held) {
      for (const task of set.tasks) if (graph.stateOf(task) === State.failed) set.failed.add(task);
      this.refresh(final);
      return graph.unhold(final.task);
    }
    this.awaited.delete(set);
    if (!owner || !isWanted) return;
    const tasksIn = (state: number): number[] => set.tasks.filter((task) => graph.stateOf(task) === state);
    const failed = tasksIn(State.failed).map((task) => graph.id(task));
    if (failed.length === 0 && tasksIn(State.omitted).length > 0) return this.omit(owner);
    const jobCode = set.firstFailure?.code ?? this.exitCodeOf(set);
    const cause = set.abortCode === undefined ? `${someOf(failed)} failed` : "its sub-DAG was aborted";
    this.finishJob(owner, {
      jobCode,
      processCodes: set.dag ? [jobCode] : set.tasks.map((_, number) => set.exitValues[number] ?? null),
      problem: jobCode === 0 ? undefined : set.firstFailure?.text ?? cause,
    });
  }

  /** `--only` has named some of its parts, and those are done. */
  private omit(node: CondorNode): void {
    this.graph.omit(node.task);
    this.changed.add(node.set);
    this.paused.push(...this.categories.leave(node));
  }
}
