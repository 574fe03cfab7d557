// The tasks at a worker that share a set of equal reservations. When one ends, the next takes its place at once.
import type { QueuedAssignment } from "../protocol/messages.ts";

/** Priority, then the longer path to the end, as in the core. */
function isMoreUrgent(task: QueuedAssignment, other: QueuedAssignment): boolean {
  return task.priority === other.priority ? task.pathSeconds > other.pathSeconds : task.priority > other.priority;
}

export class TaskQueue {
  /** How many of its tasks may run at a time. */
  width = 0;
  running = 0;
  /** Prefetched tasks: those in line, and those that wait for their parent. */
  prefetched = 0;
  /** The coordinator is told at once when `prefetched` falls to this. */
  lowWater = -1;
  /** Most urgent first. Those before `next` have been taken. */
  private line: QueuedAssignment[] = [];
  private next = 0;

  constructor(readonly number: number) {}

  get length(): number {
    return this.line.length - this.next;
  }

  add(assignment: QueuedAssignment): void {
    if (this.next > this.length) [this.line, this.next] = [this.line.slice(this.next), 0];
    const { line } = this;
    let at = line.length;
    for (; at > this.next && isMoreUrgent(assignment, line[at - 1]!); at--) line[at] = line[at - 1]!;
    line[at] = assignment;
  }

  addFirst(assignment: QueuedAssignment): void {
    if (this.next > 0) this.line[--this.next] = assignment;
    else this.line.unshift(assignment);
  }

  take(): QueuedAssignment {
    return this.line[this.next++]!;
  }

  /** Takes out the tasks that `test` picks, in order. */
  remove(test: (assignment: QueuedAssignment) => boolean): QueuedAssignment[] {
    const [kept, removed] = [new Array<QueuedAssignment>(), new Array<QueuedAssignment>()];
    for (const assignment of this.line.slice(this.next)) (test(assignment) ? removed : kept).push(assignment);
    [this.line, this.next] = [kept, 0];
    return removed;
  }
}
