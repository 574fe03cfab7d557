// How fast a run is going, and so how long it has left.
import { formatCount, formatDuration } from "../../base/units.ts";

/** The least gap between samples, as a share of the time so far. It keeps them few in a long run. */
const SAMPLE_SPACING = 0.02;
/** The rate is taken over this last share of the run: long enough to be calm, short enough to follow a new phase. */
const WINDOW_SHARE = 0.5;
const LEAST_TASKS_IN_WINDOW = 20;
const LEAST_SECONDS = 0.2;

export class Pace {
  private readonly samples: { time: number; ended: number }[];
  private ended = 0;

  constructor(private readonly start: number) {
    this.samples = [{ time: start, ended: 0 }];
  }

  /** Counts a task that is done, or has failed with no try left. */
  note(time: number): void {
    this.ended++;
    const spacing = Math.max(LEAST_SECONDS, SAMPLE_SPACING * (time - this.start));
    if (time - this.samples.at(-1)!.time >= spacing) this.samples.push({ time, ended: this.ended });
  }

  /** Tasks a second; undefined until there are enough samples. */
  rate(now: number): number | undefined {
    if (this.ended === 0 || now - this.start < LEAST_SECONDS) return undefined;
    const latest = now - WINDOW_SHARE * (now - this.start);
    const from =
      this.samples.findLast(({ time, ended }) => time <= latest && this.ended - ended >= LEAST_TASKS_IN_WINDOW) ??
        this.samples[0]!;
    return (this.ended - from.ended) / (now - from.time);
  }
}

export function describeRate(rate: number): string {
  const [count, unit] = rate >= 1 ? [rate, "s"] : rate >= 1 / 60 ? [rate * 60, "min"] : [rate * 3600, "h"];
  return `${count < 10 ? Number(count.toFixed(1)) : formatCount(Math.round(count))}/${unit}`;
}

export function describeTimeLeft(seconds: number): string {
  return `${formatDuration(Math.ceil(seconds))} left`;
}
