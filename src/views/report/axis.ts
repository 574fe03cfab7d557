// The time axis of a report. It puts the runs end to end, leaving out the time between them.
import type { HostRecord } from "../../engine/state/journal-records.ts";
import type { PastAttempt, Run } from "../history/runs.ts";
import type { RunTally } from "./run-tally.ts";
import { Series, sum } from "./series.ts";

const SHORTEST_RUN_SECONDS = 0.001;

/** The time for which a host of the allocation was there: the whole run, unless that is elastic. */
export interface HostSpan {
  readonly host: HostRecord;
  /** Its place among the run's hosts. */
  readonly place: number;
  readonly from: number;
  readonly to: number;
}

export interface Stretch {
  readonly run: Run;
  readonly tally: RunTally;
  readonly from: number;
  readonly to: number;
  readonly presences: readonly HostSpan[];
  /** The most that it had at once. */
  readonly cpus: number;
}

export function peakCpus(presences: readonly HostSpan[]): number {
  const changes = presences.flatMap(({ host: { cpus }, from, to }) => [[from, cpus], [to, -cpus]] as const)
    .sort((one, other) => one[0] - other[0] || one[1] - other[1]);
  let cpus = 0;
  return changes.reduce((peak, [, change]) => Math.max(peak, cpus += change), 0);
}

function presencesIn(run: Run, start: number, end: number): HostSpan[] {
  const onAxis = (time: number): number => Math.max(start, Math.min(start + time - run.start, end));
  return run.hosts.flatMap((host, place) => {
    const { joined = run.start, left = Infinity } = run.stays?.get(place) ?? {};
    return host.isPrivate ? [] : { host, place, from: onAxis(joined), to: onAxis(left) };
  });
}

export class Axis {
  /** One for each run. That of a resume with nothing to do has no length, since its size says nothing of the work. */
  readonly stretches: readonly Stretch[];
  /** Those that have a length. */
  readonly worked: readonly Stretch[];
  readonly span: number;

  constructor(tallies: readonly RunTally[]) {
    const hasAnyWork = tallies.some((tally) => !tally.isEmpty);
    let span = 0;
    this.stretches = tallies.map((tally) => {
      const { run } = tally, from = span;
      if (!tally.isEmpty || !hasAnyWork) span += Math.max(run.end - run.start, SHORTEST_RUN_SECONDS);
      const presences = presencesIn(run, from, span);
      const cpus = run.isElastic && span > from ? peakCpus(presences) : sum(presences, ({ host }) => host.cpus);
      return { run, tally, from, to: span, presences, cpus };
    });
    this.worked = this.stretches.filter(({ from, to }) => to > from);
    this.span = span;
  }

  /** The last run that had anything to do. */
  get latest(): Stretch {
    return this.worked.at(-1)!;
  }

  get coreSeconds(): number {
    return sum(this.worked, ({ presences }) => sum(presences, ({ host, from, to }) => host.cpus * (to - from)));
  }

  /** The mean number of cores that were there, in each of so many equal slices. */
  capacity(bins: number): number[] {
    const series = new Series(bins, this.span);
    for (const { presences } of this.worked) {
      for (const { host, from, to } of presences) series.add(from, to, host.cpus);
    }
    return series.means();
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
    return this.worked.find(({ to }) => time < to) ?? this.latest;
  }
}
