// Each task's last attempt, and the longest chain of tasks.
import type { History } from "../history/history.ts";
import { hostNameOf, type PastAttempt, type Run } from "../history/runs.ts";

const NO_TASK = -1;

export interface PathStep {
  readonly task: number;
  readonly seconds: number;
}

/** Columns by task. All but `attempts` and `cutOffAfter` are of the task's last attempt. */
export class TaskTimes {
  readonly attempts: Int32Array;
  readonly seconds: Float64Array;
  /** The longest that it ran without coming to an end of its own. */
  readonly cutOffAfter: Float64Array;
  /** Places in `hostNames`, whose first is the empty name. */
  readonly hosts: Int32Array;
  readonly hostNames: Map<string, number> = new Map([["", 0]]);
  /** How many tasks ran again after they had succeeded. */
  repeated = 0;
  private readonly hasSucceeded: Uint8Array;

  constructor(readonly size: number) {
    [this.attempts, this.hosts, this.hasSucceeded] = [new Int32Array(size), new Int32Array(size), new Uint8Array(size)];
    [this.seconds, this.cutOffAfter] = [new Float64Array(size), new Float64Array(size)];
  }

  note(attempt: PastAttempt, task: number, run: Run, seconds: number): void {
    const { hostNames } = this, { outcome } = attempt, name = hostNameOf(run, attempt);
    if (!hostNames.has(name)) hostNames.set(name, hostNames.size);
    this.hosts[task] = hostNames.get(name)!;
    this.attempts[task]!++;
    this.seconds[task] = seconds;
    if (outcome === "interrupted" || outcome === "lost") {
      this.cutOffAfter[task] = Math.max(this.cutOffAfter[task]!, seconds);
    }
    if (this.hasSucceeded[task] && attempt.host >= 0) this.repeated++;
    this.hasSucceeded[task] = Number(outcome === "done");
  }

  /** The slowest first. */
  slowest(count: number): number[] {
    const { seconds } = this, least = seconds.toSorted().at(-count) ?? 0;
    const [above, level] = [new Array<number>(), new Array<number>()];
    seconds.forEach((taken, task) => {
      if (taken > least) above.push(task);
      else if (taken === least && taken > 0 && level.length < count) level.push(task);
    });
    return [...above.sort((one, other) => seconds[other]! - seconds[one]!), ...level].slice(0, count);
  }
}

/** The chain of dependent tasks whose durations add up to the most. */
export function longestChain({ graph }: History, seconds: Float64Array): PathStep[] {
  const size = seconds.length;
  const childrenOf = (task: number): number[] => graph.edgeCount > 0 ? graph.children(task) : [];
  const [parentsLeft, order] = [new Int32Array(size), new Int32Array(size)];
  const [before, previous] = [new Float64Array(size), new Int32Array(size).fill(NO_TASK)];
  for (let task = 0; task < size; task++) for (const child of childrenOf(task)) parentsLeft[child]!++;
  let [sorted, last, longest] = [0, NO_TASK, 0];
  for (let task = 0; task < size; task++) if (parentsLeft[task] === 0) order[sorted++] = task;
  for (let at = 0; at < sorted; at++) {
    const task = order[at]!;
    const length = before[task]! + seconds[task]!;
    if (length > longest) [last, longest] = [task, length];
    for (const child of childrenOf(task)) {
      if (length > before[child]!) [before[child], previous[child]] = [length, task];
      if (--parentsLeft[child]! === 0) order[sorted++] = child;
    }
  }
  const steps: PathStep[] = [];
  for (let task = last; task !== NO_TASK; task = previous[task]!) {
    if (seconds[task]! > 0) steps.push({ task, seconds: seconds[task]! });
  }
  return steps.reverse();
}
