// What ran where and when: every attempt of a small run, and the load of each host for any run.
import { hostNameOf, type PastAttempt, type Run } from "../history/runs.ts";
import { type Axis, type HostSpan, peakCpus } from "./axis.ts";
import { hasFailed } from "./run-tally.ts";
import { COLOURS } from "./programs.ts";
import { Series, sum } from "./series.ts";

const MOST_BARS = 3000;
const MOST_CORES_WITH_BARS = 512;
const MOST_ROWS = 32;
export const TOTAL_BINS = 500;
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
  /** When its hosts were there. */
  readonly presences: readonly HostSpan[];
  readonly load: Load;
  readonly bars: Bar[];
  /** The times of failures, in as many steps as the load has. */
  readonly failures: Set<number>;
}

export class Timeline {
  readonly total: Load;
  readonly rows: Row[] = [];
  readonly hasBars: boolean;
  private readonly rowOfHost = new Map<string, Row>();

  constructor(private readonly axis: Axis, attempts: number) {
    this.total = new Load(TOTAL_BINS, axis.span);
    const byName = (left: string, right: string): number => left.localeCompare(right, "en", { numeric: true });
    const allocated = Map.groupBy(axis.worked.flatMap(({ presences }) => presences), ({ host }) => host.name);
    const names = [...allocated.keys()].sort(byName);
    const perRow = Math.ceil(names.length / MOST_ROWS);
    for (let at = 0; at < names.length; at += perRow) {
      const group = names.slice(at, at + perRow), presences = group.flatMap((name) => allocated.get(name)!);
      this.addRow(group, Math.max(1, peakCpus(presences)), presences);
    }
    const others = axis.worked.flatMap(({ run }) => run.hosts.flatMap((host) => host.isPrivate ? host.name : []));
    for (const name of [...new Set(others)].sort(byName)) if (!allocated.has(name)) this.addRow([name], undefined, []);
    const cpus = sum(this.rows, (row) => row.cpus ?? 0);
    this.hasBars = attempts <= MOST_BARS && perRow <= 1 && cpus <= MOST_CORES_WITH_BARS;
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

  private addRow(names: string[], cpus: number | undefined, presences: readonly HostSpan[]): void {
    const row = {
      names,
      cpus,
      presences,
      load: new Load(ROW_BINS, this.axis.span),
      bars: [],
      failures: new Set<number>(),
    };
    this.rows.push(row);
    for (const name of names) this.rowOfHost.set(name, row);
  }
}
