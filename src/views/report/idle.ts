// Why cores stood idle. The run is cut into slices, and a slice's idle cores go to a cause only on evidence for it.
// What has none is counted as unexplained, and leads to no advice.
import type { HostRecord } from "../../engine/state/journal-records.ts";
import type { History } from "../history/history.ts";
import type { Axis, Stretch } from "./axis.ts";
import { sum } from "./series.ts";
import { BINS, type Size, type TaskLoad, type Waits } from "./waits.ts";

/** A tolerance for rounding errors, so that 3.999 tasks to a host count as 4. */
const SLACK = 0.01;

const IDLE_CAUSES = [
  ...["startUp", "dependencies", "tail", "slots", "memory", "gpus", "fit", "handOver"],
  ...["limits", "retries", "blocked", "stopped", "noWork", "noHost", "badHosts", "unexplained"],
] as const;
export type IdleCause = typeof IDLE_CAUSES[number];

export interface IdleTime {
  readonly coreSeconds: Record<IdleCause, number>;
  /** The part of `fit` for which the tasks' size does not divide a host's cores. */
  remainders: number;
  /** The seconds for which tasks were queued only because all cores were busy. */
  saturatedSeconds: number;
  /** The part of `limits` for each counted limit. */
  readonly byLimit: Map<string, number>;
}

/** What keeps queued tasks from starting, and how many more of them it has room for. */
interface Bottleneck {
  readonly cause: IdleCause;
  readonly room: number;
  readonly limit?: string;
  readonly isRemainder?: boolean;
}

/** Some tasks in one slice: their mean number, and the sums of their requests. */
type Sample = Size & { tasks: number; uses: Map<string, { tasks: number; amount: number }> };

function samplesOf({ series, uses }: TaskLoad): Sample[] {
  const [cpus, memory, gpus] = [series.cpus.means(), series.memory.means(), series.gpus.means()];
  const used = Array.from(uses, ([name, { tasks, amount }]) => [name, tasks.means(), amount.means()] as const);
  return series.tasks.means().map((tasks, bin) => ({
    ...{ tasks, cpus: cpus[bin]!, memory: memory[bin]!, gpus: gpus[bin]! },
    uses: new Map(used.map(([name, tasks, amount]) => [name, { tasks: tasks[bin]!, amount: amount[bin]! }])),
  }));
}

/** What each resource has room for. Cores come first, so that another is blamed only if it is the tighter. */
function bottlenecks(hosts: readonly HostRecord[], held: Sample, queued: Sample): Bottleneck[] {
  const roomIn = (key: keyof Size): number => {
    const each = queued[key] / queued.tasks;
    if (each < 1e-6) return Infinity;
    const whole = sum(hosts, (host) => Math.floor(host[key] / each + SLACK));
    // Tasks of mixed sizes, or ones that span hosts, are packed better than their mean suggests.
    const isUniform = key !== "cpus" || (Math.abs(each - Math.round(each)) < SLACK && whole > 0);
    return (isUniform ? whole : sum(hosts, (host) => host[key]) / each) - held[key] / each;
  };
  const isRemainder = Math.abs(queued.cpus / queued.tasks - held.cpus / held.tasks) < SLACK;
  return [
    { cause: "fit", room: roomIn("cpus"), isRemainder },
    { cause: "slots", room: sum(hosts, (host) => host.slots) - held.tasks },
    { cause: "memory", room: roomIn("memory") },
    { cause: "gpus", room: roomIn("gpus") },
  ];
}

class Explanation {
  readonly idle: IdleTime;
  private readonly held: Sample[];
  private readonly queued: Sample[];
  private readonly wide: Sample[];
  private readonly retrying: number[];
  private readonly blocked: number[];
  private readonly delayed: number[];
  /** The bottleneck when tasks were last queued, and the cores that it kept idle. */
  private lastBottleneck: { bottleneck: Bottleneck; cores: number } | undefined;
  /** The idle cores of the current slice that have no cause yet. */
  private left = 0;

  constructor(private readonly history: History, private readonly axis: Axis, held: TaskLoad, waits: Waits) {
    const coreSeconds = Object.fromEntries(IDLE_CAUSES.map((cause) => [cause, 0])) as IdleTime["coreSeconds"];
    this.idle = { coreSeconds, remainders: 0, saturatedSeconds: 0, byLimit: new Map() };
    [this.held, this.queued, this.wide] = [samplesOf(held), samplesOf(waits.queued), samplesOf(waits.wide)];
    [this.retrying, this.blocked, this.delayed] = [
      waits.retrying.means(),
      waits.blocked.means(),
      waits.delayed.means(),
    ];
    const capacity = axis.capacity(BINS);
    let [previous, dropped]: [Stretch | undefined, Map<number, number>] = [undefined, new Map()];
    for (let bin = 0; bin < BINS; bin++) {
      const time = (bin + 0.5) * axis.span / BINS, stretch = axis.stretchAt(time);
      if (stretch !== previous) {
        [previous, dropped, this.lastBottleneck] = [stretch, stretch.tally.droppedHosts, undefined];
      }
      this.left = Math.max(0, capacity[bin]! - this.held[bin]!.cpus);
      this.explainSlice(bin, time, stretch, dropped);
    }
  }

  private blame(cause: IdleCause, cores: number = Infinity): number {
    const share = Math.max(0, Math.min(cores, this.left));
    this.idle.coreSeconds[cause] += share * this.axis.span / BINS;
    this.left -= share;
    return share;
  }

  private blameBottleneck({ cause, limit, isRemainder }: Bottleneck, cores: number): number {
    const { idle } = this, share = this.blame(cause, cores), coreSeconds = share * this.axis.span / BINS;
    if (isRemainder) idle.remainders += coreSeconds;
    if (limit !== undefined) idle.byLimit.set(limit, (idle.byLimit.get(limit) ?? 0) + coreSeconds);
    return share;
  }

  private explainSlice(bin: number, time: number, stretch: Stretch, dropped: ReadonlyMap<number, number>): void {
    const { run, tally, presences } = stretch, date = run.start + time - stretch.from;
    if (date > (tally.stoppedAt ?? Infinity)) return void this.blame("stopped");
    const queuedShare = Math.min(1, this.queued[bin]!.tasks);
    const wasWaiting = queuedShare > SLACK ? run.hadShortage || run.summary?.deferred : run.isKeptOpen;
    if (date < tally.firstStart && !wasWaiting) return void this.blame("startUp");
    const unqueued = this.left * (1 - queuedShare);
    if (queuedShare > SLACK) {
      this.left -= unqueued;
      const present = presences.filter(({ from, to }) => from <= time && time < to);
      const usable = present.filter(({ place }) => date < (dropped.get(place) ?? Infinity));
      this.blame("badHosts", sum(present, ({ host }) => host.cpus) - sum(usable, ({ host }) => host.cpus));
      this.explainQueue(bin, stretch, usable.map(({ host }) => host));
      this.left = unqueued;
    }
    this.explainEmptyQueue(bin, date, stretch);
  }

  private explainQueue(bin: number, { run, tally, from, to, cpus }: Stretch, hosts: readonly HostRecord[]): void {
    const [held, queued, wide] = [this.held[bin]!, this.queued[bin]!, this.wide[bin]!];
    const fits = (host: HostRecord): boolean =>
      (["cpus", "memory", "gpus"] as const).every((key) => host[key] + SLACK >= queued[key] / queued.tasks);
    if (run.hadShortage && !hosts.some(fits)) return void this.blame("noHost");

    const all = bottlenecks(hosts, held, queued);
    for (const [limit, { tasks, amount }] of queued.uses) {
      const [size, each] = [run.limits?.[limit] ?? this.history.graph.limits.get(limit), amount / tasks];
      if (size === undefined || tasks < SLACK) continue;
      all.push({
        cause: "limits",
        limit,
        room: Math.floor(size / each + SLACK) - (held.uses.get(limit)?.amount ?? 0) / each,
      });
    }
    // Where tasks change many times within a slice, room for half a task is room for a whole one half of the time.
    const isBrisk = cpus * (to - from) < tally.attempts;
    const roomOf = ({ room }: Bottleneck): number => Math.max(0, isBrisk ? room : Math.floor(room + SLACK));
    const bottleneck = all.reduce((tightest, other) => roomOf(other) < roomOf(tightest) ? other : tightest);
    if (bottleneck.cause === "fit" && roomOf(bottleneck) === 0) {
      this.idle.saturatedSeconds += Math.min(1, queued.tasks) * this.axis.span / BINS;
    }
    const isBinding = isBrisk || roomOf(bottleneck) === 0;
    const cores = isBinding ? this.left - roomOf(bottleneck) * queued.cpus / queued.tasks : 0;
    const blamed = this.blameBottleneck(bottleneck, cores);
    if (queued.tasks > 1 - SLACK) this.lastBottleneck = { bottleneck, cores: blamed };

    // There was room in all, but perhaps on no one host.
    const lacks = (key: keyof Size, tasks: Sample): boolean =>
      tasks.tasks > SLACK &&
      tasks[key] / tasks.tasks > (sum(hosts, (host) => host[key]) - held[key]) / hosts.length + SLACK;
    if (isBrisk) this.blame("handOver");
    else if (run.summary?.deferred) this.blame("stopped");
    else if (lacks("gpus", queued)) this.blame("gpus");
    else if (lacks("memory", queued)) this.blame("memory");
    else if (lacks("cpus", wide)) this.blame("fit");
    else this.blame("unexplained");
  }

  private explainEmptyQueue(bin: number, date: number, { run, tally }: Stretch): void {
    const [running, retrying] = [this.held[bin]!.tasks, this.retrying[bin]!];
    // The last tasks of a queue would be over by now, but for the bottleneck that delayed them.
    if (this.lastBottleneck && this.delayed[bin]! > SLACK) {
      this.blameBottleneck(this.lastBottleneck.bottleneck, this.lastBottleneck.cores);
    }
    this.blame("blocked", this.blocked[bin]!);
    if (retrying > SLACK) this.blame("retries", this.left * retrying / (retrying + running));
    if (run.isKeptOpen && (running < SLACK || date < tally.lastStart)) this.blame("noWork");
    const leftTasksWaiting = !run.summary || run.stopReason || run.summary.blocked > 0;
    const hasParents = this.history.graph.edgeCount > 0;
    if (date > tally.lastStart) this.blame(hasParents && leftTasksWaiting ? "dependencies" : "tail");
    else this.blame(hasParents || this.history.isTypeScript ? "dependencies" : "unexplained");
  }
}

/** `held` has the attempts that ran on the allocation's cores. */
export function explainIdleTime(history: History, axis: Axis, held: TaskLoad, waits: Waits): IdleTime {
  return new Explanation(history, axis, held, waits).idle;
}
