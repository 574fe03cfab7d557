// The time axis of a report. It puts the runs end to end, leaving out the time between them.
import { allocatedHosts, type PastAttempt, type Run } from "../history/runs.ts";
import { sum } from "./series.ts";

const SHORTEST_RUN_SECONDS = 0.001;

export interface Stretch {
  readonly run: Run;
  readonly from: number;
  readonly to: number;
  readonly cpus: number;
}

export class Axis {
  readonly stretches: readonly Stretch[];
  readonly span: number;

  constructor(runs: readonly Run[]) {
    let span = 0;
    this.stretches = runs.map((run) => ({
      run,
      from: span,
      to: span += Math.max(run.end - run.start, SHORTEST_RUN_SECONDS),
      cpus: sum(allocatedHosts(run), (host) => host.cpus),
    }));
    this.span = span;
  }

  /** An attempt starts by its worker's clock, which may be off; it is kept inside its run. */
  startOf({ start, seconds }: PastAttempt, run: Run): number {
    const { from, to } = this.stretches[run.index]!;
    return Math.max(from, Math.min(from + start - run.start, to - seconds));
  }

  endOf(attempt: PastAttempt, run: Run): number {
    return Math.min(this.startOf(attempt, run) + attempt.seconds, this.stretches[run.index]!.to);
  }

  stretchAt(time: number): Stretch {
    return this.stretches.find(({ to }) => time < to) ?? this.stretches.at(-1)!;
  }
}
