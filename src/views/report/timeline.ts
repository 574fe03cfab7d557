// What ran where and when: every attempt of a small run, and the load of each host for any run.
import { hostNameOf, type PastAttempt, type Run } from "../history/runs.ts";
import type { Axis } from "./axis.ts";
import { COLOURS } from "./programs.ts";
import { Series, sum } from "./series.ts";

const MOST_BARS = 3000;
const MOST_CORES_WITH_BARS = 512;
const MOST_ROWS = 32;
const TOTAL_BINS = 500;
const ROW_BINS = 250;

export interface Bar {
  readonly attempt: PastAttempt;
  readonly task: number;
  readonly from: number;
  readonly to: number;
  readonly colour: number;
}

/** Cores in use, by colour of program. */
export class Load {
  private readonly layers: Series[];

  constructor(bins: number, span: number) {
    this.layers = Array.from({ length: COLOURS + 1 }, () => new Series(bins, span));
  }

  add({ from, to, colour, attempt }: Bar): void {
    this.layers[colour]!.add(from, to, attempt.cpus);
  }

  means(): number[][] {
    return this.layers.map((layer) => layer.means());
  }
}

/** A host, or several neighbours where there are many. */
export interface Row {
  readonly names: string[];
  /** Undefined for what lies outside the allocation. */
  readonly cpus: number | undefined;
  readonly load: Load;
  readonly bars: Bar[];
  /** The times of failures, in as many steps as the load has. */
  readonly failures: Set<number>;
}

export function hasFailed({ outcome }: PastAttempt): boolean {
  return outcome !== "done" && outcome !== "running" && outcome !== "interrupted";
}

export class Timeline {
  readonly total: Load;
  readonly rows: Row[] = [];
  readonly hasBars: boolean;
  private readonly rowOfHost = new Map<string, Row>();

  constructor(private readonly axis: Axis, attempts: number) {
    this.total = new Load(TOTAL_BINS, axis.span);
    const all = axis.stretches.flatMap(({ run }) => run.hosts).sort((left, right) => left.cpus - right.cpus);
    const hosts = [...new Map(all.map((host) => [host.name, host])).values()]
      .sort((left, right) => left.name.localeCompare(right.name, "en", { numeric: true }));
    const allocated = hosts.filter((host) => !host.isPrivate);
    const perRow = Math.ceil(allocated.length / MOST_ROWS);
    for (let at = 0; at < allocated.length; at += perRow) {
      const group = allocated.slice(at, at + perRow);
      this.addRow(group.map((host) => host.name), sum(group, (host) => host.cpus));
    }
    for (const host of hosts) if (host.isPrivate) this.addRow([host.name], undefined);
    this.hasBars = attempts <= MOST_BARS && perRow <= 1 && sum(allocated, (host) => host.cpus) <= MOST_CORES_WITH_BARS;
  }

  note(bar: Bar, run: Run): void {
    const row = this.rowOfHost.get(hostNameOf(run, { host: bar.attempt.host }));
    if (!row) return;
    if (row.cpus !== undefined) this.total.add(bar);
    if (this.hasBars) return void row.bars.push(bar);
    row.load.add(bar);
    const { span } = this.axis;
    if (hasFailed(bar.attempt)) row.failures.add(Math.round(bar.to / span * ROW_BINS) / ROW_BINS * span);
  }

  private addRow(names: string[], cpus: number | undefined): void {
    const row = { names, cpus, load: new Load(ROW_BINS, this.axis.span), bars: [], failures: new Set<number>() };
    this.rows.push(row);
    for (const name of names) this.rowOfHost.set(name, row);
  }
}
