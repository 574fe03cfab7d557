// Speaks for all the ranks of a host, where a large run has a rank on each core. The coordinator sees one worker with
// many slots, so it exchanges few messages with the host, and the ranks share one queue of prefetched tasks.
// To each rank, this one's own included, the relay is a coordinator that sends one task at a time.
import { assert } from "../../base/assert.ts";
import { statusOfExit } from "../../base/status.ts";
import { HeartbeatTimer, isTooSilent } from "../protocol/heartbeat.ts";
import type {
  CoordinatorLink,
  HostScriptResult,
  Payload,
  QueuedAssignment,
  Result,
  ToCoordinator,
  ToWorker,
  Welcome,
  WorkerLink,
} from "../protocol/messages.ts";
import { answerPeek } from "../protocol/peek.ts";
import { Switchboard } from "../transport/switchboard.ts";
import { Backlog, mayChildFollow } from "./backlog.ts";
import { Reporter } from "./reporter.ts";
import type { Worker, WorkerEnd } from "./worker.ts";

/** The switchboard's address for the worker inside this process. */
const OWN_ADDRESS = 0;
/** A chunk that is too short tells the ledger that the stream is gone. */
const LOST = new Uint8Array(0);
const AT_ONCE = { interval: 0, leastGap: 0 } as const;

export interface RelayOptions {
  /** Its `ranks` are the ones to speak for, this one first. */
  readonly welcome: Welcome;
  readonly link: WorkerLink;
  readonly ranksLink: CoordinatorLink;
  readonly clock: () => number;
  createWorker(welcome: Welcome, link: WorkerLink): Worker;
}

interface RelayedRank {
  readonly index: number;
  readonly rank: number;
  readonly address: number;
  isAlive: boolean;
  isReady: boolean;
  silentPeriods: number;
  task: QueuedAssignment | undefined;
  sentAt: number;
  /** The stream that the coordinator last asked it for. */
  pulled?: number;
}

export class Relay {
  /** Set when there is nothing more to do. */
  end: WorkerEnd | undefined;
  /** Results from the other ranks may come at any time. */
  readonly isFull = false;
  private readonly reporter = new Reporter();
  private readonly backlog = new Backlog(this.reporter);
  private readonly switchboard: Switchboard;
  private readonly own: Worker;
  private readonly heartbeat: HeartbeatTimer;
  private readonly ranks: RelayedRank[];
  private readonly byAddress: Map<number, RelayedRank>;
  private idle: RelayedRank[];
  private hostScript: HostScriptResult | undefined;
  private silentPeriods = 0;
  private isStopping = false;

  constructor(private readonly options: RelayOptions) {
    const { welcome, ranksLink, clock } = options;
    this.switchboard = new Switchboard(ranksLink);
    this.heartbeat = new HeartbeatTimer(welcome.settings.silenceLimit, clock());
    const state = { isAlive: true, isReady: false, silentPeriods: 0, task: undefined, sentAt: 0 };
    this.ranks = welcome.ranks!.map((rank, index) => ({ index, rank, address: index ? rank : OWN_ADDRESS, ...state }));
    this.byAddress = new Map(this.ranks.map((rank) => [rank.address, rank]));
    // The next task goes to the last of these. This rank has other work, so its own slot is the last to be used.
    this.idle = [...this.ranks];
    const welcomeOf = ({ index, rank }: RelayedRank): Welcome => ({
      ...welcome,
      rank,
      hostRank: welcome.hostRank + index,
      slots: 1,
      runsHostScript: welcome.runsHostScript && index === 0,
      ranks: undefined,
      relay: welcome.rank,
    });
    for (const rank of this.ranks.slice(1)) this.switchboard.send(rank.address, welcomeOf(rank));
    this.own = options.createWorker(welcomeOf(this.ranks[0]!), this.switchboard.connect(OWN_ADDRESS));
  }

  /** The latest time at which `step` must be called if nothing happens. */
  get nextStepAt(): number {
    if (this.switchboard.hasLocalMail) return 0;
    return Math.min(this.own.nextStepAt, this.heartbeat.nextAt, this.reporter.dueAt, this.backlog.expiresAt);
  }

  signalled(signal: number): void {
    this.options.link.send({ kind: "signalled", signal });
    this.stop();
  }

  /** Returns whether anything but a heartbeat was received or sent. */
  step(): boolean {
    const { link, clock } = this.options;
    const now = clock();
    let isActive = false;
    for (let message = link.receive(); message; message = link.receive()) {
      this.silentPeriods = 0;
      isActive ||= message.kind !== "heartbeat";
      this.onCoordinatorMessage(message, now);
    }
    this.own.step();
    for (let envelope = this.switchboard.receive(); envelope; envelope = this.switchboard.receive()) {
      const rank = this.byAddress.get(envelope.from)!;
      rank.silentPeriods = 0;
      isActive ||= envelope.message.kind !== "heartbeat";
      if (rank.isAlive) this.onRankMessage(rank, envelope.message);
    }
    if (this.heartbeat.isDue(now)) this.exchangeHeartbeats(now);
    if (this.isStopping) this.backlog.giveUp(() => true, "interrupted", now);
    if (!this.end) this.startTasks(now);
    if (now >= this.backlog.expiresAt) this.backlog.expire(now);
    if (now >= this.reporter.dueAt) link.send(this.reporter.take(now));
    return isActive;
  }

  private onCoordinatorMessage(message: ToWorker, now: number): void {
    switch (message.kind) {
      case "run":
        return this.backlog.add(message, now);
      case "recall":
        return this.backlog.recall(message.queue, message.count);
      case "cancel": {
        const rank = this.ranks.find(({ task }) => task?.task === message.task);
        if (rank) return this.switchboard.send(rank.address, message);
        return this.backlog.giveUp(({ task }) => task === message.task, "cancelled", now);
      }
      case "peek": {
        const rank = this.ranks.find(({ task }) => task?.task === message.task);
        return rank ? this.switchboard.send(rank.address, message) : this.options.link.send(answerPeek(message));
      }
      case "stop":
        return this.stop();
      case "pull":
      case "release": {
        const rank = this.ranks[message.held % this.ranks.length]!;
        const held = Math.floor(message.held / this.ranks.length);
        rank.pulled = message.kind === "pull" ? message.held : rank.pulled;
        if (rank.isAlive) this.switchboard.send(rank.address, { ...message, held });
        else if (message.kind === "pull") this.options.link.send({ kind: "chunk", held: message.held, bytes: LOST });
        return;
      }
      case "bye":
        this.broadcast(message);
        this.end = message.isWorldWhole ? "bye" : "world-broken";
    }
  }

  private onRankMessage(rank: RelayedRank, message: ToCoordinator): void {
    const { link } = this.options;
    switch (message.kind) {
      case "ready":
        this.hostScript ??= message.hostScript;
        return this.noteReady(rank);
      case "report":
        for (const result of message.results) {
          this.noteEnd(rank, result);
          this.idle.push(rank);
        }
        return;
      case "chunk":
        return link.send({ ...message, held: this.heldNumberOf(rank, message.held) });
      case "peeked":
        return link.send(message);
      case "signalled":
        return this.signalled(message.signal);
    }
  }

  private noteReady(rank: RelayedRank): void {
    rank.isReady = true;
    if (this.ranks.every(({ isReady }) => isReady)) {
      this.options.link.send({ kind: "ready", hostScript: this.hostScript });
    }
  }

  private startTasks(now: number): void {
    while (this.idle.length > 0) {
      const task = this.backlog.take();
      if (!task) return;
      const rank = this.idle.pop()!;
      rank.task = task;
      rank.sentAt = now;
      const assignments = [{ ...task, queue: 0, maxWait: 0, after: -1, isAwaited: false }];
      this.switchboard.send(rank.address, {
        kind: "run",
        assignments,
        queues: [{ queue: 0, width: 1 }],
        pace: AT_ONCE,
      });
    }
  }

  private noteEnd(rank: RelayedRank, result: Result): void {
    const { task } = rank;
    assert(task?.task === result.task, "a rank reports only on the task that it was sent");
    rank.task = undefined;
    const { details } = result;
    const renumber = <Kind extends Payload>(payload: Kind): Kind =>
      payload.held === undefined ? payload : { ...payload, held: this.heldNumberOf(rank, payload.held) };
    if (details) {
      details.stdout &&= renumber(details.stdout);
      details.stderr &&= renumber(details.stderr);
      details.forwards &&= details.forwards.map(renumber);
    }
    this.reporter.addResult({ ...result, rank: rank.rank });
    this.backlog.noteEnd(task, mayChildFollow(result, this.options.welcome.settings));
  }

  /** Each rank numbers its own held streams, so the number for the coordinator says which rank has it too. */
  private heldNumberOf({ index }: RelayedRank, held: number): number {
    return held * this.ranks.length + index;
  }

  private stop(): void {
    if (!this.isStopping) this.broadcast({ kind: "stop" });
    this.isStopping = true;
  }

  private broadcast(message: ToWorker): void {
    for (const { address, isAlive } of this.ranks) if (isAlive) this.switchboard.send(address, message);
  }

  private exchangeHeartbeats(now: number): void {
    this.options.link.send({ kind: "heartbeat" });
    if (isTooSilent(++this.silentPeriods)) {
      this.end ??= "coordinator-silent";
      return this.broadcast({ kind: "bye", isWorldWhole: false });
    }
    this.broadcast({ kind: "heartbeat" });
    for (const rank of this.ranks.slice(1)) if (rank.isAlive && isTooSilent(++rank.silentPeriods)) this.lose(rank, now);
  }

  private lose(rank: RelayedRank, now: number): void {
    const { link } = this.options;
    // In case it was only stalled, it is told to leave.
    this.switchboard.send(rank.address, { kind: "bye", isWorldWhole: false });
    rank.isAlive = false;
    this.idle = this.idle.filter((other) => other !== rank);
    link.send({ kind: "rank-lost", rank: rank.rank });
    if (!rank.isReady) this.noteReady(rank);
    if (rank.pulled !== undefined) link.send({ kind: "chunk", held: rank.pulled, bytes: LOST });
    if (!rank.task) return;
    const { task: { task }, sentAt: start } = rank;
    const details = { reason: `rank ${rank.rank} was lost` };
    const status = statusOfExit(1);
    this.noteEnd(rank, { task, start, seconds: now - start, cpuSeconds: 0, status, outcome: "lost", details });
  }
}
