// Why cores stood idle. Each moment's idle cores go to the first cause that accounts for them.
import { allocatedHosts, type PastAttempt, type Run } from "../history/runs.ts";
import type { HostRecord } from "../../engine/state/journal-records.ts";
import type { Axis } from "./axis.ts";
import { Series, sum } from "./series.ts";

const BINS = 4000;
/** A tolerance for rounding errors, so that 3.999 tasks to a host count as 4. */
const FIT_SLACK = 0.01;

type Limit = "slots" | "memory" | "gpus" | "fit";
export type IdleCause = "startUp" | "dependencies" | "tail" | Limit | "handOver";
/** Core-seconds. */
export type IdleTime = Record<IdleCause, number>;

interface Size {
  readonly cpus: number;
  readonly memory: number;
  readonly gpus: number;
}

/** The resource that lets the fewest tasks of this size run, and how many that is. */
function tightestLimit(hosts: readonly HostRecord[], size: Size): [Limit, number] {
  const fitting = (key: keyof Size): number =>
    size[key] > 1e-6 ? sum(hosts, (host) => Math.floor(host[key] / size[key] + FIT_SLACK)) : Infinity;
  // Tasks of mixed sizes, or ones that span hosts, are packed better than their mean suggests.
  const isUniform = Math.abs(size.cpus - Math.round(size.cpus)) < FIT_SLACK && fitting("cpus") > 0;
  const limits: [Limit, number][] = [
    ["fit", isUniform ? fitting("cpus") : sum(hosts, (host) => host.cpus) / size.cpus],
    ["slots", sum(hosts, (host) => host.slots)],
    ["memory", fitting("memory")],
    ["gpus", fitting("gpus")],
  ];
  return limits.reduce((tightest, limit) => limit[1] < tightest[1] ? limit : tightest);
}

export class Occupancy {
  /** The CPUs of the tasks that were running or free to run. */
  readonly demand: Series;
  busyCoreSeconds = 0;
  private readonly held: Record<keyof Size | "tasks", Series>;
  private readonly starts: { first: number; last: number; count: number }[];

  constructor(private readonly axis: Axis) {
    const series = (): Series => new Series(BINS, axis.span);
    this.demand = series();
    this.held = { tasks: series(), cpus: series(), memory: series(), gpus: series() };
    this.starts = axis.stretches.map(({ from, to }) => ({ first: to, last: from, count: 0 }));
  }

  note(attempt: PastAttempt, run: Run, from: number, to: number): void {
    const { held } = this;
    held.tasks.add(from, to, 1);
    held.cpus.add(from, to, attempt.cpus);
    held.memory.add(from, to, attempt.memory);
    held.gpus.add(from, to, attempt.gpus);
    this.busyCoreSeconds += attempt.cpus * (to - from);
    const starts = this.starts[run.index]!;
    starts.first = Math.min(starts.first, from);
    starts.last = Math.max(starts.last, from);
    starts.count++;
  }

  explain(): IdleTime {
    const idle = { startUp: 0, dependencies: 0, tail: 0, slots: 0, memory: 0, gpus: 0, fit: 0, handOver: 0 };
    const { axis, held } = this;
    const [tasks, cpus, memory, gpus, demand] = [held.tasks, held.cpus, held.memory, held.gpus, this.demand]
      .map((series) => series.means()) as [number[], number[], number[], number[], number[]];
    const width = axis.span / BINS;
    for (let bin = 0; bin < BINS; bin++) {
      const time = (bin + 0.5) * width;
      const { run, cpus: capacity } = axis.stretchAt(time);
      const { first, last } = this.starts[run.index]!;
      let left = Math.max(0, capacity - cpus[bin]!);
      const blame = (cause: IdleCause, cores: number): void => {
        const share = Math.max(0, Math.min(cores, left));
        idle[cause] += share * width;
        left -= share;
      };
      if (time < first) blame("startUp", left);
      // Nothing more is started once a run is stopping, whatever is ready.
      if (time > last && run.stopReason && tasks[bin]! < FIT_SLACK) blame("tail", left);
      blame(time > last && run.summary ? "tail" : "dependencies", capacity - demand[bin]!);
      if (left === 0) continue;
      const count = tasks[bin]!;
      if (count > FIT_SLACK) {
        const size = { cpus: cpus[bin]! / count, memory: memory[bin]! / count, gpus: gpus[bin]! / count };
        const [limit, most] = tightestLimit(allocatedHosts(run), size);
        blame(limit, left - Math.max(0, most - count) * size.cpus);
      }
      blame(this.isBrisk(run) ? "handOver" : "fit", left);
    }
    return idle;
  }

  /** Whether tasks changed so often that the moments between them can add up. */
  private isBrisk(run: Run): boolean {
    const { cpus, from, to } = this.axis.stretches[run.index]!;
    return cpus * (to - from) / this.starts[run.index]!.count < 1;
  }
}
