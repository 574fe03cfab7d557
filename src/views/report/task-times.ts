// When each task could run and did, and the longest chain that follows from that.
import type { Snapshot } from "../history/snapshot.ts";
import type { Series } from "./series.ts";

const NO_TASK = -1;

export interface PathStep {
  readonly task: number;
  readonly seconds: number;
}

/** Times are on the report's axis, and are those of each task's last attempt. */
export class TaskTimes {
  /** When a growing workflow added the task; NaN if it was there from the start. */
  readonly declared: Float64Array;
  readonly ends: Float64Array;
  readonly seconds: Float64Array;
  readonly cpus: Int32Array;

  constructor(private readonly snapshot: Snapshot) {
    const { size } = snapshot.history;
    this.declared = new Float64Array(size).fill(NaN);
    [this.ends, this.seconds, this.cpus] = [new Float64Array(size), new Float64Array(size), new Int32Array(size)];
  }

  /** Adds each task's CPUs from when it was free to run until it was over. */
  addDemand(demand: Series, span: number): void {
    const { snapshot, snapshot: { history: { graph, size } } } = this;
    const ready = this.declared.map((time) => time || 0);
    for (let task = 0; task < size && graph.edgeCount > 0; task++) {
      const end = snapshot.stateOf(task) === "done" ? this.ends[task]! : span;
      for (const child of graph.children(task)) ready[child] = Math.max(ready[child]!, end);
    }
    for (let task = 0; task < size; task++) {
      const state = snapshot.stateOf(task);
      const end = state === "done" || state === "failed" ? this.ends[task]! : span;
      // A task may be done in an earlier run than its parent's last.
      const from = Math.min(ready[task]!, this.seconds[task]! > 0 ? this.ends[task]! - this.seconds[task]! : span);
      demand.add(from, end, this.cpus[task] || graph.requestOf(task).cpus);
    }
  }

  /** The chain of dependent tasks whose durations add up to the most. */
  criticalPath(): PathStep[] {
    const { graph, size } = this.snapshot.history;
    const childrenOf = (task: number): number[] => graph.edgeCount > 0 ? graph.children(task) : [];
    const [parentsLeft, order] = [new Int32Array(size), new Int32Array(size)];
    const [before, previous] = [new Float64Array(size), new Int32Array(size).fill(NO_TASK)];
    for (let task = 0; task < size; task++) for (const child of childrenOf(task)) parentsLeft[child]!++;
    let [sorted, last, longest] = [0, NO_TASK, 0];
    for (let task = 0; task < size; task++) if (parentsLeft[task] === 0) order[sorted++] = task;
    for (let at = 0; at < sorted; at++) {
      const task = order[at]!;
      const length = before[task]! + this.seconds[task]!;
      if (length > longest) [last, longest] = [task, length];
      for (const child of childrenOf(task)) {
        if (length > before[child]!) [before[child], previous[child]] = [length, task];
        if (--parentsLeft[child]! === 0) order[sorted++] = child;
      }
    }
    const steps: PathStep[] = [];
    for (let task = last; task !== NO_TASK; task = previous[task]!) {
      if (this.seconds[task]! > 0) steps.push({ task, seconds: this.seconds[task]! });
    }
    return steps.reverse();
  }
}
