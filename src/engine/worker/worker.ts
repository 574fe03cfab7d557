// Runs what the coordinator assigns. Like the coordinator it touches no process, so a simulator can drive it.
import { Signal, statusOfExit } from "../../base/status.ts";
import { formatDuration } from "../../base/units.ts";
import type { Assignment, Result, ToWorker, Welcome, WorkerLink, WorkerSettings } from "../protocol/messages.ts";
import { BeatTimer, isTooSilent } from "../protocol/silence.ts";
import { HeldStreams } from "./held-streams.ts";
import { type Execution, HOST_SCRIPT_RUNNER, type Runner } from "./runner.ts";
import { Slot } from "./slot.ts";

/** Results wait this long for company, and only while their slot has more to do. */
const BATCH_SECONDS = 0.005;
const LARGEST_BATCH = 256;
/** Each large stream holds a descriptor and disk space, so new tasks wait while too many are undelivered. */
const SPARE_LARGE_STREAMS = 8;

export interface WorkerOptions {
  readonly welcome: Welcome;
  readonly link: WorkerLink;
  readonly runner: Runner;
  readonly clock: () => number;
  /** The coordinator is another process, and may die without this one. */
  readonly isRemote: boolean;
}

export type WorkerEnd = "bye" | "world-broken" | "coordinator-silent";

export class Worker {
  /** Set when there is nothing more to do. */
  end: WorkerEnd | undefined;
  private readonly settings: WorkerSettings;
  private readonly slots: Slot[];
  private readonly held = new HeldStreams();
  private readonly beats: BeatTimer;
  /** Slots that may have a result to take or a task to start. */
  private stirred: Slot[] = [];
  private stalled: Slot[] = [];
  private results: Result[] = [];
  private returned: number[] = [];
  private reportedAt = 0;
  private isReportUrgent = false;
  private checkAt = Infinity;
  private patience = 0;
  private missedBeats = 0;
  private isStopping = false;
  private hostScript: { execution: Execution; dueAt: number; timedOut: boolean } | undefined;

  constructor(private readonly options: WorkerOptions) {
    const { welcome, link, clock } = options;
    this.settings = welcome.settings;
    this.slots = Array.from({ length: welcome.slots }, () => new Slot());
    this.beats = new BeatTimer(options.isRemote ? this.settings.silenceLimit : Infinity, clock());
    if (welcome.runsHostScript) this.startHostScript();
    else link.send({ kind: "ready" });
  }

  /** The latest time at which `step` must be called if nothing happens. */
  get nextStepAt(): number {
    if (this.stirred.length > 0) return 0;
    const reportAt = this.results.length > 0 ? this.reportedAt + BATCH_SECONDS : Infinity;
    return Math.min(this.checkAt, this.beats.nextAt, reportAt);
  }

  /** Every slot has its next task at hand, so no message is awaited. */
  get isLeasedAhead(): boolean {
    return this.slots.every((slot) => slot.queued > 0);
  }

  /** Every slot is running a task. */
  get isFull(): boolean {
    return this.held.largeCount === 0 && this.slots.every((slot) => slot.running !== undefined);
  }

  /** This rank got a signal, which stops the whole run. */
  signalled(signal: number): void {
    this.options.link.send({ kind: "signalled", signal });
    this.stop();
  }

  /** Returns whether anything was received or sent. */
  step(): boolean {
    let isActive = false;
    for (let message = this.options.link.receive(); message; message = this.options.link.receive()) {
      this.missedBeats = 0;
      if (message.kind !== "beat") isActive = true;
      this.onMessage(message);
    }
    const now = this.options.clock();
    if (now >= this.checkAt) this.checkDeadlines(now);
    while (this.stirred.length > 0 && !this.end) {
      const slots = this.stirred;
      this.stirred = [];
      for (const slot of slots) this.advance(slot);
      if (this.results.length >= LARGEST_BATCH) break;
    }
    if (this.beats.isDue(now)) {
      this.options.link.send({ kind: "beat" });
      if (isTooSilent(++this.missedBeats)) this.end ??= "coordinator-silent";
    }
    return this.report(now) || isActive;
  }

  private onMessage(message: ToWorker): void {
    switch (message.kind) {
      case "run":
        this.patience = message.patience;
        for (const assignment of message.assignments) {
          const slot = this.slotAt(assignment.slot);
          slot.push(assignment);
          if (slot.queued === 1) this.stirred.push(slot);
        }
        return;
      case "cancel":
        return this.cancel(this.slotAt(message.slot), message.task);
      case "stop":
        return this.stop();
      case "pull":
        return this.options.link.send({
          kind: "chunk",
          held: message.held,
          bytes: this.held.chunk(message.held, message.offset),
        });
      case "release":
        this.held.release(message.held, message.wasDelivered);
        this.stirred.push(...this.stalled.splice(0));
        return;
      case "bye":
        this.end = message.isWorldWhole ? "bye" : "world-broken";
    }
  }

  private slotAt(number: number): Slot {
    return this.slots[number - this.options.welcome.firstSlot]!;
  }

  private stop(): void {
    if (this.isStopping) return;
    this.isStopping = true;
    this.hostScript?.execution.signal(Signal.kill);
    for (const slot of this.slots) this.endTask(slot, "interrupted");
  }

  private cancel(slot: Slot, task: number): void {
    if (slot.running?.task === task) return this.endTask(slot, "cancelled");
    for (const assignment of slot.takeAll()) {
      if (assignment.task !== task) slot.push(assignment);
      else {
        const [start, status] = [this.options.clock(), statusOfExit(1)];
        const where = { task, slot: assignment.slot, start, seconds: 0, cpuSeconds: 0 };
        this.results.push({ ...where, status, outcome: "cancelled", details: undefined });
      }
    }
  }

  private endTask(slot: Slot, verdict: "interrupted" | "cancelled" | "timeout"): void {
    slot.end(verdict, this.settings.stopSignal, this.options.clock() + this.settings.grace);
    this.stirred.push(slot);
  }

  private checkDeadlines(now: number): void {
    this.checkAt = this.hostScript?.dueAt ?? Infinity;
    if (this.hostScript && now >= this.hostScript.dueAt) {
      this.hostScript.dueAt = this.checkAt = Infinity;
      this.hostScript.timedOut = true;
      this.hostScript.execution.signal(Signal.kill);
    }
    for (const slot of this.slots) {
      if (!slot.running) continue;
      if (now >= slot.startedAt + this.patience) this.giveBack(slot.takeAll());
      if (now >= slot.dueAt) {
        slot.dueAt = Infinity;
        if (slot.completion) this.stirred.push(slot);
        else if (slot.verdict) slot.execution?.signal(Signal.kill);
        else if (!slot.postponeTimeout(now)) this.endTask(slot, "timeout");
      }
      this.watchDeadlines(slot);
    }
  }

  private watchDeadlines(slot: Slot): void {
    this.checkAt = Math.min(this.checkAt, slot.dueAt, slot.queued > 0 ? slot.startedAt + this.patience : Infinity);
  }

  private giveBack(assignments: readonly Assignment[]): void {
    for (const { task, slot } of assignments) this.returned.push(task, slot);
  }

  /** Takes the slot's result if there is one, and starts its next task if it can. */
  private advance(slot: Slot): void {
    if (slot.running && slot.completion && (!slot.isInDoubt || slot.dueAt === Infinity)) this.collect(slot);
    if (this.isStopping) this.giveBack(slot.takeAll());
    while (!slot.running && slot.queued > 0) {
      if (this.held.largeCount > this.slots.length + SPARE_LARGE_STREAMS) {
        this.stalled.push(slot);
        break;
      }
      const assignment = slot.take();
      if (assignment.after < 0 || assignment.after === slot.chainableTask) this.start(slot, assignment);
      else this.giveBack([assignment]);
    }
    if (slot.running) this.watchDeadlines(slot);
    if (slot.queued === 0) this.isReportUrgent = true;
  }

  private start(slot: Slot, assignment: Assignment): void {
    const { runner, clock } = this.options;
    slot.begin(assignment, clock(), assignment.extras?.timeout ?? this.settings.timeout);
    slot.execution = runner.start(assignment, (completion) => {
      slot.complete(completion, clock());
      this.stirred.push(slot);
    });
  }

  private collect(slot: Slot): void {
    const { task, slot: number, extras } = slot.running!;
    const completion = slot.completion!;
    // A task that was told to end has not finished its work, whatever its exit code says.
    const outcome = slot.verdict ?? completion.outcome ?? (completion.status === 0 ? "done" : "failed");
    const reason = slot.verdict === "timeout"
      ? `timed out after ${formatDuration(extras?.timeout ?? this.settings.timeout)}`
      : completion.reason;
    const details = this.held.detailsOf(completion, outcome === "done", reason);
    this.results.push({
      task,
      slot: number,
      start: slot.startedAt,
      seconds: slot.endedAt - slot.startedAt,
      cpuSeconds: completion.cpuSeconds ?? 0,
      status: completion.status === 0 && outcome !== "done" ? statusOfExit(1) : completion.status,
      outcome,
      details,
    });
    const isStillHeld = details?.stdout?.held !== undefined || details?.stderr?.held !== undefined;
    slot.chainableTask = outcome === "done" && !isStillHeld ? task : -1;
    slot.running = slot.completion = undefined;
  }

  private report(now: number): boolean {
    const isDue = this.isReportUrgent || this.results.length >= LARGEST_BATCH || now >= this.reportedAt + BATCH_SECONDS;
    this.isReportUrgent = false;
    if (this.returned.length === 0 && (this.results.length === 0 || !isDue)) return false;
    this.options.link.send({ kind: "report", results: this.results, returned: this.returned });
    [this.results, this.returned, this.reportedAt] = [[], [], now];
    return true;
  }

  private startHostScript(): void {
    const { runner, link, clock } = this.options;
    const argv = [this.settings.hostScript!];
    const script = {
      task: -1,
      slot: -1,
      after: -1,
      id: "",
      argv,
      cpus: 0,
      memory: 0,
      extras: { runner: HOST_SCRIPT_RUNNER },
    };
    let isOver = false;
    const execution = runner.start(script, ({ status, reason }) => {
      link.send({ kind: "ready", hostScript: { status, reason, timedOut: this.hostScript?.timedOut ?? false } });
      isOver = true;
      this.hostScript = undefined;
    });
    if (isOver) return;
    this.checkAt = clock() + this.settings.hostScriptTimeout;
    this.hostScript = { execution, dueAt: this.checkAt, timedOut: false };
  }
}
