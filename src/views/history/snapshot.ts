// A snapshot of a workflow: the state of each task, and of the run as a whole.
import type { TaskState } from "../../base/task-state.ts";
import { SCRIPT_KINDS } from "../../engine/state/journal-records.ts";
import { isFinished } from "../../sites/jobs/record.ts";
import type { AttemptVisitor, History } from "./history.ts";
import { hasFailed, hasStarted } from "./job-facts.ts";
import type { PastAttempt } from "./runs.ts";

/** The states that can be told from a run's files. A task that is ready, held or deferred shows as waiting. */
export const TASK_STATES = ["waiting", "done", "running", "failed", "blocked", "interrupted"] satisfies TaskState[];
export type ShownState = typeof TASK_STATES[number];
export type Counts = { total: number } & Record<ShownState, number>;
export type WorkflowState = "not-started" | "queued" | "failed-to-start" | "alive" | "finished" | "interrupted";

const [WAITING, DONE, RUNNING, FAILED, BLOCKED, INTERRUPTED] = [0, 1, 2, 3, 4, 5] as const;

function stateAfter({ outcome, isFinalFailure }: PastAttempt, isLive: boolean): number {
  // Only the rescue file makes a task done. A live run is about to write that line, but a dead one never will.
  if (outcome === "done") return isLive ? DONE : WAITING;
  if (outcome === "running") return RUNNING;
  return isFinalFailure ? FAILED : outcome === "interrupted" ? INTERRUPTED : WAITING;
}

export class Snapshot {
  readonly counts: Counts;
  /** The oldest first. */
  readonly running: PastAttempt[] = [];
  private states: Uint8Array;

  /** `visit` sees every attempt on the way. A resumed run retries what had failed, so only the last run's failures count. */
  constructor(readonly history: History, visit?: AttemptVisitor) {
    const { graph, lastRun, liveRun } = history;
    this.states = new Uint8Array(graph.size);
    history.eachAttempt((attempt, task, run) => {
      visit?.(attempt, task, run);
      if (run !== lastRun) return;
      this.makeRoom(task + 1);
      this.states[task] = stateAfter(attempt, run === liveRun);
      if (attempt.outcome === "running") this.running.push(attempt);
    });
    this.running.sort((left, right) => left.start - right.start);
    this.makeRoom(graph.size);
    // A TypeScript workflow or a Python script may run a task again while the rescue file still lists it.
    const rerunsDoneTasks = SCRIPT_KINDS.includes(lastRun?.source.kind ?? "");
    for (let task = 0; task < history.size; task++) {
      const isRerun = this.states[task] === RUNNING || (rerunsDoneTasks && this.states[task] !== WAITING);
      if (!isRerun && history.isListedDone(task)) this.states[task] = DONE;
    }
    for (const [task, verdict] of history.verdicts) if (verdict) this.states[task] = verdict === "done" ? DONE : FAILED;
    this.markBlocked();
    this.counts = this.count();
  }

  get runState(): WorkflowState {
    const { owner, lastRun, hasRescue, subject: { job } } = this.history;
    if (owner) return "alive";
    if (job && !isFinished(job) && job.state !== "Running") return "queued";
    // A job is running a little before its run begins, and a little after the run has ended.
    if (job?.state === "Running" && !(lastRun?.summary && hasStarted(job, lastRun))) return "alive";
    if (job && hasFailed(job) && !hasStarted(job, lastRun)) return "failed-to-start";
    if (lastRun) return lastRun.summary && !lastRun.stopReason ? "finished" : "interrupted";
    // pegasus-mpi-cluster leaves a rescue file and no journal.
    return !hasRescue ? "not-started" : this.counts.done === this.counts.total ? "finished" : "interrupted";
  }

  stateOf(task: number): ShownState {
    return TASK_STATES[this.states[task] ?? WAITING]!;
  }

  *tasksIn(state: ShownState): Generator<number> {
    const [wanted, states] = [TASK_STATES.indexOf(state), this.states.subarray(0, this.history.size)];
    for (let task = states.indexOf(wanted); task >= 0; task = states.indexOf(wanted, task + 1)) yield task;
  }

  /** Visits each failed task once, with the attempt that made it fail. Those that never started come last. */
  eachFailure(visit: AttemptVisitor): void {
    if (this.counts.failed === 0) return;
    const { history } = this, seen = new Uint8Array(history.size);
    history.eachAttempt((attempt, task, run) => {
      const isCause = attempt.isFinalFailure && run === history.lastRun && this.states[task] === FAILED;
      if (!isCause || task >= history.size || seen[task]) return;
      seen[task] = 1;
      visit(attempt, task, run);
    });
    for (const task of this.tasksIn("failed")) {
      if (!seen[task]) visit(history.failureBeforeStart(task), task, history.lastRun!);
    }
  }

  private makeRoom(size: number): void {
    if (size <= this.states.length) return;
    const larger = new Uint8Array(2 * size);
    larger.set(this.states);
    this.states = larger;
  }

  private markBlocked(): void {
    const pending = [...this.tasksIn("failed")];
    for (const task of pending) {
      for (const child of this.history.graph.children(task)) {
        if (this.states[child] !== WAITING) continue;
        this.states[child] = BLOCKED;
        pending.push(child);
      }
    }
  }

  private count(): Counts {
    const { size, knowsAllTasks, lastRun } = this.history;
    const tally = new Int32Array(TASK_STATES.length);
    for (let task = 0; task < size; task++) tally[this.states[task]!]!++;
    const total = knowsAllTasks ? size : Math.max(size, lastRun?.summary?.total ?? lastRun?.total ?? 0);
    return {
      total,
      done: tally[DONE]!,
      running: tally[RUNNING]!,
      failed: tally[FAILED]!,
      blocked: tally[BLOCKED]!,
      interrupted: tally[INTERRUPTED]!,
      waiting: tally[WAITING]! + total - size,
    };
  }
}
