// Cancels tasks for a user. One that has not started gets an attempt that ran nothing, so that it is on record as failed.
import { NONE } from "../graph/core.ts";
import { type Graph, State } from "../graph/graph.ts";
import type { Assignments } from "./assignments.ts";
import type { Attempt } from "./events.ts";
import type { Roster } from "./roster.ts";
import type { Verdicts } from "./verdicts.ts";
import type { WorkerQueue } from "./worker-queue.ts";

const UNSTARTED_STATES: readonly number[] = [State.waiting, State.ready, State.held, State.deferred];

export interface CancellationParts {
  readonly graph: Graph;
  readonly roster: Roster;
  readonly assignments: Assignments;
  readonly verdicts: Verdicts;
  /** Its attempt has succeeded, and waits for its output to be stored. */
  isBeingStored(task: number): boolean;
  cancelAtWorker(task: number): void;
  recordUnstarted(task: number, reason: string): void;
}

export class Cancellations {
  /** Attempts that were waiting at a worker. Each will be handed back, unless it has started meanwhile. */
  private readonly recalled = new Set<Attempt>();
  private checks: (() => boolean)[] = [];

  constructor(private readonly parts: CancellationParts) {}

  /** Calls back with the tasks that it applied to. With `ifUnstarted`, that may have to wait for word from workers. */
  cancel(tasks: Iterable<number>, ifUnstarted: boolean, done: (cancelled: number[]) => void): void {
    const { graph, assignments, roster, isBeingStored, cancelAtWorker } = this.parts;
    const cancelled: number[] = [], asked: Attempt[] = [], queues = new Set<WorkerQueue>();
    for (const task of tasks) {
      const isRunning = graph.stateOf(task) === State.running;
      const attempt = isRunning ? assignments.find(task) : undefined;
      if (attempt?.slot === NONE) this.recalled.add(attempt);
      if (attempt && !ifUnstarted) {
        cancelAtWorker(task);
        cancelled.push(task);
      } else if (attempt?.slot === NONE) {
        asked.push(attempt);
        queues.add(attempt.queue);
      } else if (UNSTARTED_STATES.includes(graph.stateOf(task))) {
        this.fail(task, "cancelled before it started");
        cancelled.push(task);
      } else if (isRunning && !attempt && !ifUnstarted && !isBeingStored(task)) {
        this.fail(task, "cancelled between two tries");
        cancelled.push(task);
      }
    }
    for (const { member, number, waiting } of queues) {
      roster.send(member, { kind: "recall", queue: number, count: waiting });
    }
    const check = (): boolean => {
      if (asked.some((attempt) => attempt.slot === NONE && this.recalled.has(attempt))) return false;
      done([...cancelled, ...asked.filter(({ slot }) => slot === NONE).map(({ task }) => task)]);
      return true;
    };
    if (!check()) this.checks.push(check);
  }

  /** Fails a task for good that no worker has. */
  fail(task: number, reason: string): void {
    this.parts.recordUnstarted(task, reason);
    this.parts.verdicts.cancelled.add(task);
  }

  /** For an attempt that a worker has handed back. Returns whether its task was cancelled. */
  claim(attempt: Attempt): boolean {
    if (this.recalled.size === 0 || !this.recalled.delete(attempt)) return false;
    this.fail(attempt.task, "cancelled before it started");
    return true;
  }

  step(): void {
    if (this.recalled.size > 0) this.recalled.forEach((each) => each.slot === NONE || this.recalled.delete(each));
    if (this.checks.length > 0) this.checks = this.checks.filter((check) => !check());
  }
}
