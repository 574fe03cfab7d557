// The tasks that a worker has been sent and has not yet begun, and the rules for when each may begin.
import { assert } from "../../base/assert.ts";
import { statusOfExit } from "../../base/status.ts";
import type { QueuedAssignment, Result, RunMessage, WorkerSettings } from "../protocol/messages.ts";
import type { Reporter } from "./reporter.ts";
import { TaskQueue } from "./task-queue.ts";

/** A child that arrives after its parent's success has been forgotten is handed back, which costs only time. */
const SUCCESSES_REMEMBERED = 1024;

/** Whether a child may start before the coordinator has seen this result of its parent. */
export function mayChildFollow({ outcome, details }: Result, { childrenAwaitOutput }: WorkerSettings): boolean {
  if (outcome !== "done") return false;
  if (childrenAwaitOutput) return !details?.stdout && !details?.stderr;
  // Output that is still here could be lost with this rank, and then the task would not be done after all.
  return details?.stdout?.held === undefined && details?.stderr?.held === undefined;
}

export class Backlog {
  /** When `expire` must next be called. */
  expiresAt = Infinity;
  private readonly queues = new Map<number, TaskQueue>();
  /** Tasks that have a reservation, and so count as started for the coordinator. */
  private admitted: QueuedAssignment[] = [];
  /** The tasks here that a child may be chained to, each with that child once it has come. */
  private readonly children = new Map<number, QueuedAssignment | undefined>();
  private readonly recentSuccesses = new Set<number>();

  constructor(private readonly reporter: Reporter) {}

  add({ assignments, queues, pace }: RunMessage, now: number): void {
    this.reporter.pace = pace;
    for (const { queue: number, width } of queues) {
      if (!this.queues.has(number)) this.queues.set(number, new TaskQueue(number));
      this.queues.get(number)!.width = width;
    }
    for (const assignment of assignments) this.addOne(assignment, now);
    for (const { queue: number } of queues) {
      const queue = this.queues.get(number)!;
      queue.lowWater = queue.prefetched >> 1;
      this.advance(queue);
    }
  }

  /** Makes a queue for one task that is running already. */
  adopt(number: number): void {
    const queue = new TaskQueue(number);
    queue.width = queue.running = 1;
    this.queues.set(number, queue);
  }

  /** The next task to begin, if one may. */
  take(): QueuedAssignment | undefined {
    return this.admitted.shift();
  }

  /** Undoes the last `take`. */
  putBack(assignment: QueuedAssignment): void {
    this.admitted.unshift(assignment);
  }

  /** Passes the reservation of an admitted task on. Call after its result has gone to the reporter. */
  noteEnd({ task, queue: number, isAwaited }: QueuedAssignment, mayChildStart: boolean): void {
    const queue = this.queues.get(number)!;
    queue.running--;
    if (isAwaited) {
      const child = this.children.get(task);
      this.children.delete(task);
      if (!child) this.reporter.hurry();
      if (!child && mayChildStart) this.rememberSuccess(task);
      if (child && mayChildStart) queue.addFirst(child);
      else if (child) this.handBack(child);
    }
    this.advance(queue);
    if (queue.running < queue.width) this.reporter.hurry();
  }

  /** Hands back the first `count` tasks in line. */
  recall(number: number, count: number): void {
    const queue = this.queues.get(number);
    for (let left = count; left > 0 && queue?.length; left--) this.handBack(queue.take());
    this.reporter.hurry();
  }

  /** Hands back the prefetched tasks that `test` picks, and the children that are chained to them. */
  private handBackWhere(test: (assignment: QueuedAssignment) => boolean): void {
    for (const queue of this.queues.values()) for (const assignment of queue.remove(test)) this.handBack(assignment);
    for (const [parent, child] of this.children) {
      if (!child || !test(child)) continue;
      this.children.set(parent, undefined);
      this.handBack(child);
    }
  }

  /** Starts none of the tasks that `test` picks. Those that the coordinator counts as started end with `outcome`. */
  giveUp(test: (assignment: QueuedAssignment) => boolean, outcome: "interrupted" | "cancelled", now: number): void {
    this.handBackWhere(test);
    const rest = this.admitted;
    this.admitted = rest.filter((assignment) => !test(assignment));
    for (const assignment of rest.filter(test)) {
      const [{ task }, status] = [assignment, statusOfExit(1)];
      this.reporter.addResult({ task, start: now, seconds: 0, cpuSeconds: 0, status, outcome, details: undefined });
      this.noteEnd(assignment, false);
    }
  }

  /** Hands back what has waited too long, since less urgent tasks may be starting elsewhere meanwhile. */
  expire(now: number): void {
    this.expiresAt = Infinity;
    this.handBackWhere(({ expiresAt }) => {
      if (expiresAt > now) this.expiresAt = Math.min(this.expiresAt, expiresAt);
      return expiresAt <= now;
    });
  }

  private addOne(assignment: QueuedAssignment, now: number): void {
    const { task, after, maxWait } = assignment;
    const queue = this.queues.get(assignment.queue);
    assert(queue, "each task comes with the width of its queue");
    if (assignment.isAwaited) this.children.set(task, undefined);
    if (this.recentSuccesses.size > 0) this.recentSuccesses.delete(task);
    if (maxWait === 0) {
      queue.running++;
      return void this.admitted.push(assignment);
    }
    queue.prefetched++;
    this.expiresAt = Math.min(this.expiresAt, assignment.expiresAt = now + maxWait);
    if (after < 0) queue.add(assignment);
    else if (this.children.has(after)) this.children.set(after, assignment);
    else if (this.recentSuccesses.delete(after)) queue.addFirst(assignment);
    else this.handBack(assignment);
  }

  private advance(queue: TaskQueue): void {
    while (queue.running < queue.width && queue.length > 0) {
      const assignment = queue.take();
      queue.running++;
      if (--queue.prefetched === queue.lowWater) this.reporter.hurry();
      this.reporter.addStart(assignment.task);
      this.admitted.push(assignment);
    }
    if (queue.running === 0 && queue.prefetched === 0) this.queues.delete(queue.number);
  }

  private handBack(first: QueuedAssignment): void {
    for (let assignment: QueuedAssignment | undefined = first; assignment;) {
      const task: number = assignment.task;
      this.queues.get(assignment.queue)!.prefetched--;
      this.reporter.addReturned(task);
      assignment = this.children.get(task);
      this.children.delete(task);
    }
  }

  private rememberSuccess(task: number): void {
    if (this.recentSuccesses.size === SUCCESSES_REMEMBERED) this.recentSuccesses.clear();
    this.recentSuccesses.add(task);
  }
}
