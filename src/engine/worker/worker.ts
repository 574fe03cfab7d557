// Runs what the coordinator assigns. Like the coordinator it touches no process, so a simulator can drive it.
import { assert } from "../../base/assert.ts";
import { Signal, statusOfExit } from "../../base/status.ts";
import type { SuspensionDetector } from "../../base/suspension.ts";
import { formatDuration } from "../../base/units.ts";
import { HeartbeatTimer, isTooSilent } from "../protocol/heartbeat.ts";
import type {
  HostScriptResult,
  QueuedAssignment,
  Result,
  ToCoordinator,
  ToWorker,
  Welcome,
  WorkerLink,
  WorkerSettings,
} from "../protocol/messages.ts";
import { answerPeek, lastPeek } from "../protocol/peek.ts";
import { Backlog, mayChildFollow } from "./backlog.ts";
import { Carryover } from "./carryover.ts";
import { HeldStreams } from "./held-streams.ts";
import { Reporter } from "./reporter.ts";
import { type Execution, HOST_SCRIPT_RUNNER, type Runner } from "./runner.ts";
import { Slot } from "./slot.ts";

/** Each large stream holds a descriptor and disk space, so new tasks wait while too many are undelivered. */
const SPARE_LARGE_STREAMS = 8;

export interface WorkerOptions {
  readonly welcome: Welcome;
  readonly link: WorkerLink;
  readonly runner: Runner;
  readonly clock: () => number;
  /** The coordinator is another process, and may die without this one. */
  readonly isRemote: boolean;
  /** Only where `step` is called many times a second, whether or not anything is due. */
  readonly suspensions?: SuspensionDetector;
}

export type WorkerEnd = "bye" | "world-broken" | "coordinator-silent";

export class Worker {
  /** Set when there is nothing more to do. */
  end: WorkerEnd | undefined;
  isStopping = false;
  /** While true it starts no task. */
  isPaused = false;
  /** Only in an elastic run. */
  readonly carryover: Carryover | undefined;
  private readonly settings: WorkerSettings;
  private reporter = new Reporter();
  private backlog = new Backlog(this.reporter);
  private readonly held = new HeldStreams();
  private readonly heartbeat: HeartbeatTimer;
  private readonly busy: Slot[] = [];
  /** Slots whose result is ready to be taken. */
  private readonly settled: Slot[] = [];
  /** Slots whose task has ended, and whose result waits a moment for a signal. Most tasks pass through here. */
  private ending: Slot[] = [];
  private endingDueAt = Infinity;
  /** The earliest deadline of a slot or of the host script. */
  private checkAt = Infinity;
  private silentPeriods = 0;
  private hasSentThisPeriod = false;
  private owesReady = true;
  private hostScriptResult: HostScriptResult | undefined;
  /** The runner had no descriptor or process left, so nothing starts until a task has ended. */
  private isRunnerFull = false;
  private hostScript: { execution: Execution; dueAt: number; timedOut: boolean } | undefined;

  constructor(private readonly options: WorkerOptions) {
    const { welcome, clock } = options;
    this.settings = welcome.settings;
    this.heartbeat = new HeartbeatTimer(options.isRemote ? this.settings.silenceLimit : Infinity, clock());
    this.carryover = welcome.isElastic ? new Carryover(this.held) : undefined;
    if (welcome.runsHostScript) this.startHostScript();
    this.sayIfReady();
  }

  /** The latest time at which `step` must be called if nothing happens. */
  get nextStepAt(): number {
    if (this.settled.length > 0) return 0;
    return Math.min(this.checkAt, this.endingDueAt, this.heartbeat.nextAt, this.reporter.dueAt, this.backlog.expiresAt);
  }

  /** Every slot is running a task, so no message is awaited. */
  get isFull(): boolean {
    return this.held.largeCount === 0 && this.busy.length === this.options.welcome.slots;
  }

  get isBusy(): boolean {
    return this.busy.length > 0;
  }

  /** The coordinator of an elastic run is gone. Running tasks go on, and those that wait are forgotten. */
  detach(): void {
    this.carryover!.orphanAll(this.busy);
    this.backlog = new Backlog(this.reporter = new Reporter());
    this.owesReady = this.isPaused = false;
  }

  /** The next coordinator has welcomed it. It is ready when each of its earlier attempts is adopted or over. */
  rejoin(): void {
    this.owesReady = true;
  }

  /** This rank got a signal, which stops the whole run. */
  signalled(signal: number): void {
    this.send({ kind: "signalled", signal });
    this.stop();
  }

  /** Returns whether anything but a heartbeat was received or sent. */
  step(): boolean {
    const { link, clock, suspensions } = this.options;
    const now = clock();
    const missed = suspensions?.secondsMissed(now);
    if (missed) this.postponeDeadlines(missed);
    let isActive = false;
    for (let message = link.receive(); message; message = link.receive()) {
      this.silentPeriods = 0;
      if (message.kind !== "heartbeat") isActive = true;
      this.onMessage(message, now);
    }
    if (now >= this.checkAt) this.checkDeadlines(now);
    if (now >= this.endingDueAt) this.settleEnded(now);
    if (!this.end) this.advance();
    if (this.owesReady) this.sayIfReady();
    if (now >= this.backlog.expiresAt) this.backlog.expire(now);
    if (now >= this.reporter.dueAt) {
      this.send(this.reporter.take(now));
      isActive = true;
    }
    if (this.heartbeat.isDue(now)) {
      if (!this.hasSentThisPeriod) link.send({ kind: "heartbeat" });
      this.hasSentThisPeriod = false;
      // In an elastic run, silence is for the participant to judge.
      if (isTooSilent(++this.silentPeriods) && !this.carryover) this.end ??= "coordinator-silent";
    }
    return isActive;
  }

  private send(message: ToCoordinator): void {
    this.hasSentThisPeriod = true;
    this.options.link.send(message);
  }

  private onMessage(message: ToWorker, now: number): void {
    switch (message.kind) {
      case "run":
        // While the run is stopping, the tasks go back in `advance`.
        return this.backlog.add(message, now);
      case "recall":
        return this.backlog.recall(message.queue, message.count);
      case "cancel":
        return this.cancel(message.task);
      case "peek": {
        const slot = this.slotOf(message.task);
        if (slot) slot.wasPeekedAt = true;
        return this.send(answerPeek(message, slot?.completion ?? slot?.execution?.output?.()));
      }
      case "stop":
        return this.stop();
      case "pull":
        return this.send({ kind: "chunk", held: message.held, bytes: this.held.chunk(message.held, message.offset) });
      case "release":
        // A delivered stream is kept until its result is on record, in case another coordinator must be given it.
        return this.carryover && message.wasDelivered
          ? undefined
          : this.held.release(message.held, message.wasDelivered);
      case "recorded":
        return this.carryover!.noteRecorded(message.count);
      case "adopt":
        return this.adopt(message.key, message.task, message.queue);
      case "discard":
        return this.carryover!.discard(message.key, message.isRecorded);
      case "bye":
        this.end = message.isWorldWhole ? "bye" : "world-broken";
    }
  }

  private sayIfReady(): void {
    if (!this.owesReady || this.hostScript || this.carryover?.hasOrphans) return;
    this.owesReady = false;
    this.send({ kind: "ready", hostScript: this.hostScriptResult });
    if (this.hostScriptResult?.status === 0) this.hostScriptResult = undefined;
  }

  /** `queue` is undefined for an attempt that the coordinator knows to have ended. */
  private adopt(key: number, task: number, queue: number | undefined): void {
    const { assignment: earlier, slot, result } = this.carryover!.take(key);
    const assignment = { ...earlier, task, queue: queue ?? 0, isAwaited: false };
    if (queue !== undefined) this.backlog.adopt(queue);
    if (slot) return void (slot.assignment = assignment);
    this.report(assignment, { ...result!, task });
    if (queue !== undefined) this.backlog.noteEnd(assignment, false);
  }

  private report(assignment: QueuedAssignment, result: Result): void {
    this.reporter.addResult(result);
    this.carryover?.keep(assignment, result, this.reporter.resultCount);
  }

  /** Ends its tasks, and starts no more. */
  stop(): void {
    if (this.isStopping) return;
    this.isStopping = true;
    this.reporter.hurry();
    this.hostScript?.execution.signal(Signal.kill);
    for (const slot of this.busy) this.endTask(slot, "interrupted");
  }

  private slotOf(task: number): Slot | undefined {
    return this.busy.find(({ assignment, orphanKey }) => orphanKey === undefined && assignment.task === task);
  }

  private cancel(task: number): void {
    const slot = this.slotOf(task);
    if (slot) return this.endTask(slot, "cancelled");
    this.backlog.giveUp((assignment) => assignment.task === task, "cancelled", this.options.clock());
  }

  private endTask(slot: Slot, verdict: "interrupted" | "cancelled" | "timeout"): void {
    const wasWaitingForSignal = slot.completion !== undefined && !slot.isSettled;
    slot.end(verdict, this.settings.stopSignal, this.options.clock() + this.settings.grace);
    if (wasWaitingForSignal) this.settled.push(slot);
    this.checkAt = Math.min(this.checkAt, slot.dueAt);
  }

  /** Time in which the job was suspended counts towards no timeout and no grace. */
  private postponeDeadlines(seconds: number): void {
    for (const slot of this.busy) if (!slot.completion) slot.dueAt += seconds;
    if (this.hostScript) this.hostScript.dueAt += seconds;
  }

  private checkDeadlines(now: number): void {
    if (this.hostScript && now >= this.hostScript.dueAt) {
      this.hostScript.dueAt = Infinity;
      this.hostScript.timedOut = true;
      this.hostScript.execution.signal(Signal.kill);
    }
    this.checkAt = this.hostScript?.dueAt ?? Infinity;
    for (const slot of this.busy) {
      if (slot.completion) continue;
      if (now >= slot.dueAt) {
        slot.dueAt = Infinity;
        if (slot.verdict) slot.execution?.signal(Signal.kill);
        else if (!slot.postponeTimeout(now)) this.endTask(slot, "timeout");
      }
      if (!slot.completion && slot.dueAt < this.checkAt) this.checkAt = slot.dueAt;
    }
  }

  private settleEnded(now: number): void {
    const slots = this.ending;
    [this.ending, this.endingDueAt] = [[], Infinity];
    for (const slot of slots) {
      // A stop or a cancellation has settled it meanwhile.
      if (slot.isSettled) continue;
      if (now < slot.dueAt) {
        this.ending.push(slot);
        this.endingDueAt = Math.min(this.endingDueAt, slot.dueAt);
      } else {
        slot.dueAt = Infinity;
        this.settled.push(slot);
      }
    }
  }

  /** Takes results and starts tasks until there is nothing more to do, or a report must be sent. */
  private advance(): void {
    if (this.isStopping) this.backlog.giveUp(() => true, "interrupted", this.options.clock());
    do {
      while (this.settled.length > 0) this.collect(this.settled.shift()!);
      while (
        !this.isRunnerFull && !this.isPaused && this.held.largeCount <= this.options.welcome.slots + SPARE_LARGE_STREAMS
      ) {
        const assignment = this.backlog.take();
        if (!assignment) break;
        this.start(assignment);
      }
    } while (this.settled.length > 0 && !this.reporter.isFull);
  }

  private start(assignment: QueuedAssignment): void {
    const { runner, clock, welcome } = this.options;
    assert(this.busy.length < welcome.slots, "a worker runs no more tasks than it has slots");
    const slot = new Slot(assignment, clock(), assignment.extras?.timeout ?? this.settings.timeout);
    slot.execution = runner.start(assignment, (completion) => {
      if (completion.isPostponed) return void (this.isRunnerFull = true);
      slot.complete(completion, clock());
      if (slot.isSettled) this.settled.push(slot);
      else {
        this.ending.push(slot);
        this.endingDueAt = Math.min(this.endingDueAt, slot.dueAt);
      }
    });
    if (this.isRunnerFull) {
      assert(this.busy.length > 0, "a start is postponed only while another task runs");
      return this.backlog.putBack(assignment);
    }
    slot.position = this.busy.push(slot) - 1;
    this.checkAt = Math.min(this.checkAt, slot.dueAt);
  }

  private collect(slot: Slot): void {
    const { assignment, completion, verdict, startedAt, endedAt } = slot;
    assert(completion && this.busy[slot.position] === slot, "each attempt ends once");
    const last = this.busy.pop()!;
    if (last !== slot) this.busy[last.position = slot.position] = last;
    this.isRunnerFull = false;
    // A task that was told to end has not finished its work, whatever its exit code says.
    const outcome = verdict ?? completion.outcome ?? (completion.status === 0 ? "done" : "failed");
    const reason = verdict === "timeout"
      ? `timed out after ${formatDuration(assignment.extras?.timeout ?? this.settings.timeout)}`
      : completion.reason;
    if (slot.wasPeekedAt && slot.orphanKey === undefined) this.send(lastPeek(assignment.task, completion));
    const details = this.held.detailsOf(completion, outcome === "done", reason);
    const result = {
      task: assignment.task,
      start: startedAt,
      seconds: endedAt - startedAt,
      cpuSeconds: completion.cpuSeconds ?? 0,
      status: completion.status === 0 && outcome !== "done" ? statusOfExit(1) : completion.status,
      outcome,
      details,
    };
    if (slot.orphanKey !== undefined) return this.carryover!.noteOrphanEnd(slot.orphanKey, result);
    this.report(assignment, result);
    this.backlog.noteEnd(assignment, mayChildFollow(result, this.settings));
  }

  private startHostScript(): void {
    const { runner, clock } = this.options;
    const argv = [this.settings.hostScript!];
    const script = { task: -1, id: "", argv, cpus: 0, memory: 0, extras: { runner: HOST_SCRIPT_RUNNER } };
    let isOver = false;
    const execution = runner.start(script, ({ status, reason }) => {
      this.hostScriptResult = { status, reason, timedOut: this.hostScript?.timedOut ?? false };
      isOver = true;
      this.hostScript = undefined;
      this.sayIfReady();
    });
    if (isOver) return;
    this.checkAt = clock() + this.settings.hostScriptTimeout;
    this.hostScript = { execution, dueAt: this.checkAt, timedOut: false };
  }
}
