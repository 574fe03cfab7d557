// `status --watch` on a terminal: one screen with progress, hosts, the longest-running tasks and the latest failures.
import { formatTable, printable } from "../../base/table.ts";
import { counted, formatCount, formatDuration } from "../../base/units.ts";
import { shorten } from "../../base/wording.ts";
import { lastLines } from "../../engine/coordinator/wording.ts";
import { type BarStyle, drawBar, drawMeter } from "../display/bar.ts";
import type { History } from "../history/history.ts";
import { describeAttempt, describeRunState, describeTask } from "../history/phrases.ts";
import { hostNameOf, type PastAttempt } from "../history/runs.ts";
import { describeShortages } from "./hosts.ts";
import { Overview } from "./overview.ts";

const MOST_FAILURES = 50;
const METER_WIDTH = 10;

export interface TerminalSize {
  readonly rows: number;
  readonly columns: number;
}

interface HostLoad {
  running: number;
  cpus: number;
  done: number;
  failed: number;
}

interface DashboardSection {
  readonly title: string;
  readonly total: number;
  rows(count: number): string[][];
}

/** Short sections get all the rows that they want, and the others share the rest evenly. */
function shareRows(wanted: readonly number[], room: number): number[] {
  const given = wanted.map(() => 0);
  [...wanted.keys()].sort((left, right) => wanted[left]! - wanted[right]!).forEach((at, turn) => {
    room -= given[at] = Math.max(0, Math.min(wanted[at]!, Math.floor(room / (wanted.length - turn))));
  });
  return given;
}

export class Dashboard {
  readonly overview: Overview;
  /** By the host's place among those of the run. */
  private readonly loads = new Map<number, HostLoad>();
  /** Oldest first. */
  private readonly failures: PastAttempt[] = [];

  constructor(private readonly history: History) {
    this.overview = new Overview(history, (attempt, _, run) => run === history.lastRun && this.note(attempt));
  }

  /** At most `rows` lines. Only those with characters of double width can be too long. */
  lines({ rows, columns }: TerminalSize, style: BarStyle): string[] {
    const { history, overview: { snapshot, snapshot: { counts }, rate, secondsLeft } } = this;
    const bold = (text: string): string => style.hasColour ? `\x1b[1m${text}\x1b[0m` : text;
    const cut = (text: string): string =>
      text.length < columns ? text : `${text.slice(0, columns - 2).toWellFormed()}…`;
    const run = history.liveRun, elapsed = run ? history.now - run.start : 0;
    const isIdle = counts.running + counts.waiting === 0;
    const blocked = counts.blocked > 0 ? `, ${formatCount(counts.blocked)} blocked` : "";
    const lines = [
      bold(cut(printable(`${history.subject.name}: ${describeRunState(snapshot)}`))),
      drawBar({ ...counts, elapsed, rate: isIdle ? undefined : rate, secondsLeft }, columns, style),
      cut(
        `${formatCount(counts.waiting)} waiting${blocked}${run?.isOpen ? "; open for more until `drover close`" : ""}`,
      ),
      ...describeShortages(history).split("\n").filter(Boolean).map(cut),
    ];
    const nameWidth = Math.max(16, Math.floor(columns / 3));
    const sections = run
      ? [this.hosts(style), this.running(nameWidth), this.latestFailures(nameWidth)].filter(({ total }) => total > 0)
      : [];
    const shares = shareRows(sections.map(({ total }) => total), rows - lines.length - 2 * sections.length);
    for (const [at, { title, total, rows }] of sections.entries()) {
      const shown = rows(shares[at]!), part = shown.length < total ? ` (${shown.length} of ${formatCount(total)})` : "";
      if (shown.length > 0) {
        lines.push("", bold(title) + part, ...formatTable(shown.map((row) => ["", ...row])).split("\n").map(cut));
      }
    }
    return lines.slice(0, rows);
  }

  private note(attempt: PastAttempt): void {
    const { host, outcome, isFinalFailure, cpus, spannedHosts } = attempt;
    if (isFinalFailure && this.failures.push(attempt) > MOST_FAILURES) this.failures.shift();
    const load = this.loads.get(host) ?? { running: 0, cpus: 0, done: 0, failed: 0 };
    this.loads.set(host, load);
    if (outcome === "running") [load.running, load.cpus] = [load.running + 1, load.cpus + (spannedHosts ? 0 : cpus)];
    else if (outcome === "done") load.done++;
    else if (outcome !== "interrupted" && outcome !== "cancelled") load.failed++;
  }

  /** Those with failures come first, then the idle ones, since on a large run only a few can be shown. */
  private hosts(style: BarStyle): DashboardSection {
    const { liveRun: run, now } = this.history;
    const hosts = run!.hosts.map((host, place) => {
      const load = this.loads.get(place) ?? { running: 0, cpus: 0, done: 0, failed: 0 };
      return { host, load, stay: run!.stays?.get(place), share: Math.min(1, load.cpus / (host.cpus || 1)) };
    }).filter(({ host, stay }) => !host.isPrivate && stay?.left === undefined);
    const rows = (count: number): string[][] => {
      if (count < hosts.length) {
        hosts.sort((left, right) => right.load.failed - left.load.failed || left.share - right.share);
      }
      return hosts.slice(0, count).map(({ host, load, stay, share }) => [
        host.name,
        `${drawMeter(share, METER_WIDTH, style)} ${Math.min(load.cpus, host.cpus)}/${counted(host.cpus, "CPU")}`,
        `${formatCount(load.running)} running`,
        `${formatCount(load.done)} done`,
        load.failed > 0 ? counted(load.failed, "failure") : "",
        stay?.deadline === undefined ? "" : `${formatDuration(Math.max(0, Math.round(stay.deadline - now)))} left`,
      ]);
    };
    return { title: "Hosts", total: hosts.length, rows };
  }

  private running(nameWidth: number): DashboardSection {
    const { history, overview: { snapshot: { running } } } = this;
    const rows = (count: number): string[][] =>
      running.slice(0, count).map((attempt) => [
        shorten(describeTask(history, attempt.id), nameWidth),
        hostNameOf(history.liveRun!, attempt),
        formatDuration(attempt.seconds) + (attempt.number > 1 ? `, try ${attempt.number}` : ""),
        (history.commandOf(attempt.id) ?? attempt.program).slice(0, 3 * nameWidth),
      ]);
    return { title: "Running longest", total: running.length, rows };
  }

  private latestFailures(nameWidth: number): DashboardSection {
    const { history, overview: { snapshot } } = this;
    // A task that failed on a host which was then quarantined has been given another chance.
    const failures = this.failures.filter(({ id }) => snapshot.stateOf(history.graph.find(id)!) === "failed").reverse();
    const rows = (count: number): string[][] =>
      failures.slice(0, count).map((attempt) => [
        shorten(describeTask(history, attempt.id), nameWidth),
        hostNameOf(history.liveRun!, attempt),
        `${formatDuration(Math.max(1, Math.round(history.now - attempt.start - attempt.seconds)))} ago`,
        [describeAttempt(attempt), ...lastLines(attempt.stderr?.[1], 1)].join(": "),
      ]);
    return { title: "Latest failures", total: snapshot.counts.failed, rows };
  }
}
