// Keeps work waiting at each worker, so that no slot stands idle for a round trip and results can travel in batches.
// It takes that work back as soon as a slot elsewhere has nothing to do.
import { NONE } from "../graph/core.ts";
import { type Graph, State } from "../graph/graph.ts";
import type { Scheduler } from "../graph/scheduler.ts";
import type { ReportPace } from "../protocol/messages.ts";
import type { Assignments } from "./assignments.ts";
import type { Roster } from "./roster.ts";
import type { Chain, WorkerQueue } from "./worker-queue.ts";

/** Up to this, a round trip is a large part of a task's time on any machine. */
const SHORT_TASK_SECONDS = 0.1;
/** The work kept waiting behind each short task: several times the coordinator's longest sleep. */
const SHORT_WORK_SECONDS = 0.04;
/** Longer tasks are prefetched for this many report intervals, if that comes to enough of them to save messages. */
const INTERVALS_AHEAD = 4;
const FEWEST_LONG_TASKS = 4;
const MOST_TASKS = 4096;
/** A queue is refilled once it has fallen to this share of its depth, which makes for few, large messages. */
const REFILL_SHARE = 0.6;
/** A prefetched task is handed back when it has waited this many times longer than expected. */
const WAIT_FACTOR = 3;
const LEAST_WAIT_SECONDS = 0.02;
/** Bounds one step of the coordinator. */
const TASKS_PER_STEP = 4096;
const LOWEST_PRIORITY = -(2 ** 31);

/** Reports come less often in a larger run, so that their number in a second stays bounded. */
const INTERVAL = { least: 0.1, most: 1, perWorker: 0.0001 } as const;
/** Early reports are rationed too, or a coordinator that has fallen behind would get ever more and smaller ones. */
const URGENT_GAP = { most: 0.5, perWorker: 0.00007 } as const;
/** For a worker in this process, whose messages cost next to nothing, and for any while slots are idle. */
const SHORT_INTERVAL_SECONDS = 0.005;
const LOCAL_PACE: ReportPace = { interval: 0.02, leastGap: 0 };
const RECALL_PERIOD_SECONDS = 0.005;

export class Prefetcher {
  /** When `recall` must be called again even if nothing happens. */
  nextRecallAt = Infinity;
  private recalledAt = 0;
  /** A running average of the durations, by request. */
  private readonly typicalSeconds: (number | undefined)[] = [];
  private listed: WorkerQueue[] = [];
  /** By request, the queues that may have waiting tasks. The one that was refilled longest ago comes first. */
  private readonly stocked = new Map<number, Set<WorkerQueue>>();

  constructor(
    private readonly graph: Graph,
    private readonly scheduler: Scheduler,
    private readonly roster: Roster,
    private readonly assignments: Assignments,
  ) {}

  /** How often a worker should report. A result may be what an idle slot is waiting for. */
  paceFor(isRemote: boolean): ReportPace {
    const workers = this.roster.members.length;
    const leastGap = isRemote ? Math.min(URGENT_GAP.most, workers * URGENT_GAP.perWorker) : 0;
    if (this.scheduler.hasFreeSlot && this.graph.countIn(State.ready) === 0) {
      return { interval: Math.max(SHORT_INTERVAL_SECONDS, leastGap), leastGap };
    }
    return isRemote ? { interval: this.interval, leastGap } : LOCAL_PACE;
  }

  noteDuration(queue: WorkerQueue, seconds: number): void {
    const typical = this.typicalSeconds[queue.request] ?? seconds;
    // One outlier must not end prefetching for the thousands of tasks after it.
    const sample = Math.min(seconds, Math.max(2 * SHORT_TASK_SECONDS, 16 * typical));
    this.typicalSeconds[queue.request] = Math.max(1e-6, typical + (sample - typical) / 16);
    this.consider(queue);
  }

  /** The next `refill` will look at this queue. */
  consider(queue: WorkerQueue): void {
    if (queue.isListed || queue.member.info.host.isPrivate || queue.member.info.recordsStartsFirst) return;
    queue.isListed = true;
    this.listed.push(queue);
  }

  /** Call when no ready task fits a free slot. Returns false if it stopped early, and should be called again. */
  refill(): boolean {
    const most = this.assignments.count + TASKS_PER_STEP;
    let at = 0;
    for (; at < this.listed.length && this.assignments.count < most; at++) {
      const queue = this.listed[at]!;
      queue.isListed = false;
      const typical = this.typicalSeconds[queue.request];
      if (typical !== undefined && queue.width > 0 && queue.member.isAlive) this.refillQueue(queue, typical);
    }
    if (at > 0) this.listed = this.listed.slice(at);
    return this.listed.length === 0;
  }

  /** Asks for as many waiting tasks as there are free slots that they fit. */
  recall(now: number): void {
    this.nextRecallAt = Infinity;
    if (this.assignments.waiting === 0 || !this.scheduler.hasFreeSlot) return;
    if (now < this.recalledAt + RECALL_PERIOD_SECONDS) {
      return void (this.nextRecallAt = this.recalledAt + RECALL_PERIOD_SECONDS);
    }
    for (const [request, queues] of this.stocked) {
      let room = this.scheduler.roomFor(request, this.assignments.waiting);
      for (const queue of queues) {
        if (room <= 0) break;
        if (queue.waiting === 0 && !queue.chains) queues.delete(queue);
        // A worker that has not answered may be dead, and must not keep the others from being asked.
        if (queue.waiting === 0 || queue.member.owesReport) continue;
        // Taking half leaves the idle worker something to prefetch, so that it does not have to ask again at once.
        const count = Math.max(Math.min(room, queue.waiting), queue.waiting >> 1);
        room -= count;
        queue.member.owesReport = true;
        this.roster.send(queue.member, { kind: "recall", queue: queue.number, count });
        this.recalledAt = now;
        this.nextRecallAt = now + RECALL_PERIOD_SECONDS;
      }
      if (queues.size === 0) this.stocked.delete(request);
    }
  }

  private get interval(): number {
    return Math.min(INTERVAL.most, Math.max(INTERVAL.least, this.roster.members.length * INTERVAL.perWorker));
  }

  /** How many tasks should wait in the queue, if there are plenty. */
  private depthOf({ width, member }: WorkerQueue, typical: number): number {
    const rate = width / typical;
    const forShortTasks = typical <= SHORT_TASK_SECONDS ? Math.max(width, SHORT_WORK_SECONDS * rate) : 0;
    const forTimer = member.info.isRemote ? Math.min(INTERVALS_AHEAD * this.interval * rate, 32 + 2 * width) : 0;
    const depth = Math.max(forShortTasks, forTimer >= FEWEST_LONG_TASKS ? forTimer : 0);
    return Math.floor(Math.min(depth, MOST_TASKS));
  }

  private refillQueue(queue: WorkerQueue, typical: number): void {
    const { assignments, scheduler } = this;
    const { member: { info: { host } }, request, width } = queue;
    const depth = this.depthOf(queue, typical);
    if (depth === 0) return;
    const longest = Math.max(SHORT_TASK_SECONDS, WAIT_FACTOR * typical);
    const maxWait = LEAST_WAIT_SECONDS + WAIT_FACTOR * typical * Math.max(1, depth / width);
    const links = Math.max(1, Math.floor(depth / width));
    // No queue takes more than its share of the work that is left, so the last tasks of a run spread out.
    const share = Math.floor((this.graph.countIn(State.ready) + assignments.waiting) * width / scheduler.busySlots);
    const target = Math.min(depth, share);
    const before = assignments.count;
    let leastPriority = LOWEST_PRIORITY;
    const extend = (chain: Chain): void => {
      leastPriority = Math.max(leastPriority, this.extendChain(chain, links, longest, maxWait));
    };
    queue.chains = queue.chains?.filter((chain) => chain.length > 0);
    queue.chains?.forEach(extend);
    if (queue.waiting <= REFILL_SHARE * target) {
      while (queue.waiting < target) {
        const task = scheduler.prefetchReady(host, request, longest, leastPriority);
        if (task === NONE) break;
        const { chain } = assignments.prefetch(queue, task, undefined, maxWait);
        if (chain) extend(chain);
      }
    }
    if (queue.chains?.length === 0) queue.chains = undefined;
    if (assignments.count === before) return;
    const queues = this.stocked.get(request) ?? new Set();
    queues.delete(queue);
    this.stocked.set(request, queues.add(queue));
  }

  /** Returns the priority of the child that comes next. Nothing of lower priority may be queued, or it would go first. */
  private extendChain(chain: Chain, links: number, longest: number, maxWait: number): number {
    const { queue } = chain.last;
    const isLow = chain.length - 1 <= links * REFILL_SHARE;
    for (;;) {
      const { last } = chain;
      const child = last.chain ? this.scheduler.urgentChildOf(last.task) : NONE;
      if (child === NONE) return LOWEST_PRIORITY;
      const isTaken = isLow && chain.length <= links && last.isAwaited &&
        this.scheduler.prefetchChild(last.task, child, queue.member.info.host, queue.request, longest);
      if (!isTaken) return this.scheduler.priorityOf(child);
      this.assignments.prefetch(queue, child, last, maxWait);
    }
  }
}
