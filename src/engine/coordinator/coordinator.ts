// Drives a run: messages in, decisions out. It has no clock, file or process of its own, so a simulator can drive it.
import { causeOf } from "../../base/errors.ts";
import { describeStatus, Signal } from "../../base/status.ts";
import { counted, formatDuration } from "../../base/units.ts";
import { NONE } from "../graph/core.ts";
import { type Graph, State } from "../graph/graph.ts";
import { Scheduler } from "../graph/scheduler.ts";
import type { Request } from "../graph/task.ts";
import type { Workflow } from "../graph/workflow.ts";
import type {
  CoordinatorLink,
  HostScriptResult,
  Outcome,
  ToCoordinator,
  WorkerSettings,
} from "../protocol/messages.ts";
import { elasticExtraPeriods, HeartbeatTimer } from "../protocol/heartbeat.ts";
import { Assignments } from "./assignments.ts";
import { Cancellations } from "./cancellations.ts";
import type { EndedAttempt, Events, Layout, Listener, StopReason, Summary } from "./events.ts";
import { broadcastTo, endsWholeRun } from "./events.ts";
import { Intake } from "./intake.ts";
import type { Ledger } from "./ledger.ts";
import { LiveOutput } from "./live-output.ts";
import { Membership } from "./membership.ts";
import { Prefetcher } from "./prefetcher.ts";
import { Roster } from "./roster.ts";
import type { Member } from "./worker-queue.ts";
import type { Inheritance } from "./takeover.ts";
import { Tally } from "./tally.ts";
import { Timers } from "../../base/timers.ts";
import { type RetryDecision, Verdicts } from "./verdicts.ts";

/** Open MPI's launcher kills the ranks 0.3 s after passing on SIGTERM. */
const EARLY_SUMMARY_SECONDS = 0.2;
/** After the grace, a task that even SIGKILL does not end is left behind. */
const KILL_WAIT_SECONDS = 5;
/** Bounds on one step, so that signals are seen and slots refilled while a flood is worked off. */
const MESSAGES_PER_STEP = 256;
const RESULTS_PER_STEP = 4096;
const DECISIONS_PER_PASS = 4096;
const PASSES_PER_STEP = 1024;

export interface CoordinatorOptions {
  readonly workflow: Workflow;
  readonly layout: Layout;
  readonly link: CoordinatorLink;
  readonly ledger: Ledger;
  readonly listeners: readonly Listener[];
  readonly workerSettings: WorkerSettings;
  readonly tries: number;
  /** 0 is no limit. */
  readonly maxFailures: number;
  /** When to stop, on the clock that `step` is given. */
  readonly deadline?: number;
  readonly queuesRootsById?: boolean;
  /** Sees every ended attempt before the listeners do. For a failure, its answer overrules the count of tries. */
  review?(attempt: EndedAttempt): RetryDecision | undefined;
  /** Default: true. */
  readonly usesQuarantine?: boolean;
  /** Makes the run elastic: the layout has only the private hosts, and workers join by themselves. */
  readonly inheritance?: Inheritance;
}

export class Coordinator {
  /** Set when the run is over. */
  summary: Summary | undefined;
  /** While true the run does not end for lack of work, because more may be added. */
  expectsMore = false;
  /** The same, for tasks that requests may add. */
  awaitsRequests = false;
  readonly cancellations: Cancellations;
  readonly liveOutput: LiveOutput;
  private readonly graph: Graph;
  private readonly scheduler: Scheduler;
  private readonly roster: Roster;
  private readonly assignments: Assignments;
  private readonly prefetcher: Prefetcher;
  private readonly verdicts: Verdicts;
  private readonly intake: Intake;
  private readonly tally: Tally;
  private readonly events: Events;
  private readonly heartbeat: HeartbeatTimer;
  private readonly timers = new Timers();
  private readonly settings: WorkerSettings;
  private readonly membership: Membership | undefined;
  private unreadyWorkers: number;
  private stopReason: StopReason | undefined;
  /** Stops that were asked for before `start`, which waits with them: a worker's first message must be its welcome. */
  private earlyStops: StopReason[] | undefined = [];
  private hasHandedOver = false;
  private isSummarised = false;
  private hasMoreToDo = false;

  /** Throws a Refusal if a task fits no host. */
  constructor(private readonly options: CoordinatorOptions, private now: number) {
    const { workflow, layout, link, ledger, inheritance } = options;
    const settings = this.settings = { ...options.workerSettings, childrenAwaitOutput: ledger.writesOutputToFiles };
    this.graph = workflow.graph;
    this.tally = new Tally(this.graph, layout, now);
    this.events = broadcastTo([this.tally, ...options.listeners]);
    this.scheduler = new Scheduler(workflow, inheritance !== undefined);
    this.roster = new Roster(layout, this.scheduler, link);
    this.verdicts = new Verdicts(
      this.graph,
      this.scheduler,
      this.timers,
      this.events,
      options.tries,
      options.usesQuarantine ?? true,
    );
    this.assignments = new Assignments(workflow, this.scheduler, this.roster, ledger, this.events, this.verdicts);
    this.prefetcher = new Prefetcher(this.graph, this.scheduler, this.roster, this.assignments);
    this.liveOutput = new LiveOutput(this.roster, this.assignments);
    this.cancellations = new Cancellations({
      ...{ graph: this.graph, roster: this.roster, assignments: this.assignments, verdicts: this.verdicts },
      isBeingStored: (task) => this.intake.isBeingStored(task),
      cancelAtWorker: (task) => this.cancel(task),
      recordUnstarted: (task, reason) => this.intake.concludeUnsent(task, "cancelled", reason, this.now),
    });
    const { graph, scheduler, assignments, prefetcher, cancellations, verdicts, events } = this;
    this.intake = new Intake({
      ...{ graph, scheduler, assignments, prefetcher, cancellations, verdicts, ledger, events, review: options.review },
      onError: (error) => this.stop({ kind: "error", message: causeOf(error) }),
    });
    this.heartbeat = new HeartbeatTimer(settings.silenceLimit, now);
    this.membership = inheritance && this.createMembership(inheritance);
    this.unreadyWorkers = inheritance ? 0 : layout.workers.length;
    if (this.events.wantsQueued) this.scheduler.noteQueuedTasks();
    this.admit();
    ledger.attach({ send: (to, message) => link.send(to, message), stored: (attempt) => this.onStored(attempt) });
    if (options.deadline !== undefined) this.timers.add(options.deadline, () => this.stop({ kind: "time-limit" }));
  }

  /** Welcomes the workers. Tasks start once all are ready. */
  start(): void {
    const { options: { layout, link }, settings } = this;
    this.events.registered(layout);
    for (const { info } of this.roster.members) {
      const { address, hostRank, slots, ranks } = info;
      const runsHostScript = settings.hostScript !== undefined && hostRank === 0 && !info.host.isPrivate;
      if (runsHostScript) this.events.hostScriptStarted(info);
      const rank = Math.max(address, 0);
      link.send(address, { kind: "welcome", rank, hostRank, slots, ranks, runsHostScript, settings });
    }
    const stops = this.earlyStops!;
    this.earlyStops = undefined;
    for (const reason of stops) this.stop(reason);
  }

  /** The latest time at which `step` must be called if no message comes. */
  get nextStepAt(): number {
    if (this.mayBeReplaced) return this.options.ledger.nextStepAt;
    if (this.hasMoreToDo) return this.now;
    return Math.min(
      this.timers.nextAt,
      this.heartbeat.nextAt,
      this.options.ledger.nextStepAt,
      this.prefetcher.nextRecallAt,
      this.membership && !this.stopReason ? this.membership.nextStepAt : Infinity,
      this.events.nextTickAt(),
    );
  }

  /** Workers have as many tasks waiting as running, so none is likely to be waiting for an answer. */
  get areWorkersStocked(): boolean {
    const { count, running } = this.assignments;
    return count > running && count >= 2 * running;
  }

  /** Infinity if the input may add any number. */
  get taskCount(): number {
    return this.options.workflow.grows ? Infinity : this.graph.size;
  }

  get attemptCount(): number {
    return this.tally.attempts;
  }

  /** No rank has been lost, so MPI can be shut down in order. */
  get isWorldWhole(): boolean {
    return this.roster.isWhole;
  }

  /** Schedules the tasks that were added and analysed since the last call. Throws a Refusal if one fits no host. */
  admit(): void {
    this.hasMoreToDo = true;
    try {
      this.scheduler.checkNewTasks();
    } finally {
      this.graph.release(this.options.queuesRootsById);
    }
  }

  /** Why no host could run a task with this request, to follow the task's name. */
  objectionTo(request: Request): string | undefined {
    return this.scheduler.objectionTo(request);
  }

  /** For tasks that were added during the run and turned out to be done already. */
  countDoneEarlier(count: number): void {
    this.tally.doneEarlier += count;
  }

  resume(task: number, seconds: number): void {
    this.verdicts.resume(task, this.now + seconds);
  }

  /** Fails a task for good, ending it first if it is running. */
  cancel(task: number): void {
    const attempt = this.assignments.find(task);
    this.verdicts.cancelled.add(task);
    this.sendAssignments();
    if (attempt) this.roster.send(attempt.queue.member, { kind: "cancel", task });
    else if (this.graph.stateOf(task) !== State.done) this.graph.markFailed(task);
  }

  /**
   * The one way in which a run ends early. Only an error can change the reason later. An elastic run goes on without
   * this process, unless the reason is an error or a request.
   */
  stop(reason: StopReason): void {
    if (this.earlyStops) return void this.earlyStops.push(reason);
    const earlier = this.stopReason, { leaseLoss } = this.options.ledger;
    if (this.membership && leaseLoss) return this.handOver({ kind: "left", ...leaseLoss });
    if (this.membership && !endsWholeRun(reason)) return earlier ? undefined : this.membership.leave(reason);
    if (earlier && (reason.kind !== "error" || earlier.kind === "error")) return;
    this.stopReason = reason;
    this.events.stopping(reason);
    if (earlier) return;
    this.hasMoreToDo = true;
    this.sendAssignments();
    this.roster.broadcast({ kind: "stop" });
    this.timers.add(this.now + EARLY_SUMMARY_SECONDS, () => this.summarise());
    this.timers.add(
      this.now + this.options.workerSettings.grace + KILL_WAIT_SECONDS,
      () => this.giveUp("lost"),
    );
  }

  /** Ends a stopping run at the next step, without waiting for its tasks. */
  abandon(): void {
    if (this.membership) this.handOver({ kind: "signal", signal: Signal.interrupt });
    this.timers.add(0, () => this.giveUp("interrupted"));
  }

  /** Returns whether any message came. */
  step(now: number): boolean {
    if (this.summary) return false;
    this.now = now;
    this.hasMoreToDo = false;
    let hasHeard = true;
    try {
      this.membership?.beginStep(now);
      if (this.mayBeReplaced) this.options.ledger.step(now, true);
      if (this.mayBeReplaced) return false;
      hasHeard = this.receive();
      this.timers.runDue(now);
      if (this.heartbeat.isDue(now)) this.exchangeHeartbeats();
      this.options.ledger.step(now, this.stopReason !== undefined || this.assignments.count === 0);
      if (!this.stopReason) this.membership?.step();
      this.cancellations.step();
      this.liveOutput.step(now);
      this.dispatch();
      this.events.tick(now);
    } catch (error) {
      this.stop({ kind: "error", message: causeOf(error) });
    }
    this.sendAssignments();
    if (this.isOver()) this.finish();
    return hasHeard;
  }

  /** It has stood still for so long that another may have taken over, and reads no message until it knows. */
  get mayBeReplaced(): boolean {
    return this.membership?.mayBeReplaced === true && !this.hasHandedOver;
  }

  private createMembership(inheritance: Inheritance): Membership {
    const { options: { workflow, ledger }, settings, scheduler, roster, assignments, verdicts, events } = this;
    return new Membership(
      {
        ...{ workflow, ledger, settings, scheduler, roster, assignments, verdicts, events },
        takeBackAll: (member, reason) => this.intake.takeBackAll(member, "lost", reason, this.now),
        concludeLost: (task, reason) => this.intake.concludeUnsent(task, "lost", reason, this.now),
        runInstant: (task) => this.intake.runInstant(task, this.now),
        handOver: (reason) => this.handOver(reason),
      },
      inheritance,
      this.now,
    );
  }

  /** Takes no further result and tells the workers nothing. The term ends when what has come is on record. */
  private handOver(reason: StopReason): void {
    if (this.hasHandedOver) return;
    this.hasHandedOver = this.hasMoreToDo = true;
    this.sendAssignments();
    this.assignments.forgetAll();
    this.tally.handOver();
    this.events.stopping(this.stopReason = reason);
    this.timers.add(this.now + this.settings.grace + KILL_WAIT_SECONDS, () => this.options.ledger.abandon());
  }

  private sendAssignments(): void {
    this.roster.sendAssignments((isRemote) => this.prefetcher.paceFor(isRemote));
  }

  private receive(): boolean {
    for (let messages = 0, results = 0; messages < MESSAGES_PER_STEP && results < RESULTS_PER_STEP; messages++) {
      const envelope = this.options.link.receive();
      if (!envelope) return messages > 0;
      const { from, message } = envelope;
      if (message.kind === "report") results += message.results.length + message.returned.length;
      const member = this.roster.heardFrom(from);
      // Once the run has stopped nobody is let in, and after a hand-over only streams are still fetched.
      const isForMembership = !this.stopReason || message.kind === "gone";
      if (isForMembership && this.membership?.onMessage(from, message)) continue;
      if (member && (!this.hasHandedOver || message.kind === "chunk")) this.onMessage(member, message);
    }
    return this.hasMoreToDo = true;
  }

  private onMessage(member: Member, message: ToCoordinator): void {
    switch (message.kind) {
      case "ready":
        return this.onReady(member, message.hostScript);
      case "report":
        return this.intake.takeReport(member, message, this.now);
      case "chunk":
        return this.options.ledger.receiveChunk(member.info.address, message.held, message.bytes);
      case "peeked":
        return this.liveOutput.receive(member, message, this.now);
      case "rank-lost":
        return this.loseRelayedRank(member, message.rank);
      case "signalled":
        return this.stop({ kind: "signal", signal: message.signal });
    }
  }

  private onReady(member: Member, script: HostScriptResult | undefined): void {
    member.isReady = true;
    if (script) this.events.hostScriptEnded(member.info, script);
    let failure: string | undefined;
    if (script && script.status !== 0) {
      const { hostScript, hostScriptTimeout } = this.options.workerSettings;
      const how = script.timedOut
        ? `timed out after ${formatDuration(hostScriptTimeout)}`
        : `failed: ${script.reason ?? describeStatus(script.status)}`;
      failure = `host script ${hostScript} on ${member.info.host.name} ${how}`;
    }
    if (this.membership) return this.membership.noteReady(member, failure);
    if (failure !== undefined && !this.stopReason) this.stop({ kind: "error", message: failure });
    if (--this.unreadyWorkers === 0 && !this.stopReason) this.events.begun();
  }

  private onStored(attempt: EndedAttempt): void {
    this.intake.noteStored(attempt, this.now);
    this.membership?.noteStored(attempt);
  }

  private get reachedMaxFailures(): boolean {
    return this.options.maxFailures > 0 && this.graph.countIn(State.failed) >= this.options.maxFailures;
  }

  private get mayStartTasks(): boolean {
    return !this.stopReason && this.unreadyWorkers === 0 && !this.reachedMaxFailures;
  }

  private dispatch(): void {
    const { ledger, deadline = Infinity, maxFailures } = this.options;
    const { assignments, prefetcher, now } = this;
    prefetcher.nextRecallAt = Infinity;
    for (let pass = 0;; pass++) {
      if (!this.mayStartTasks || ledger.isFull) return;
      if (pass === PASSES_PER_STEP) return void (this.hasMoreToDo = true);
      if (this.events.wantsQueued) { for (const task of this.scheduler.takeQueuedTasks()) this.events.queued(task); }
      const decisions = this.scheduler.dispatch(
        now,
        this.membership?.secondsLeft ?? deadline - now,
        DECISIONS_PER_PASS,
      );
      for (let at = 0; at < decisions.length; at += 3) {
        const task = decisions[at]!;
        const slot = decisions[at + 1]!;
        if (slot !== NONE) prefetcher.consider(assignments.assign(task, slot, decisions[at + 2]!, now).queue);
        else this.intake.runInstant(task, this.now);
      }
      if (decisions.length === 3 * DECISIONS_PER_PASS) return void (this.hasMoreToDo = true);
      const wereInstant = decisions[1] === NONE;
      if (!wereInstant && (assignments.count > 0 || !this.verdicts.unblock())) break;
    }
    // A prefetched task starts without asking, which is too late where the failure of another must prevent it.
    if (maxFailures > 0 || ledger.mayFailAnyAttempt) return;
    if (!prefetcher.refill()) this.hasMoreToDo = true;
    prefetcher.recall(now);
  }

  /** While the file system stalls, a silent worker is probably waiting for it too, in starting a task. */
  private exchangeHeartbeats(): void {
    const extraPeriods = this.membership ? elasticExtraPeriods(this.settings.silenceLimit) : 0;
    for (const member of this.roster.exchangeHeartbeats(!this.options.ledger.isStalled, extraPeriods)) {
      if (this.membership) this.membership.lose(member, "it has been silent for too long");
      else this.loseSilent(member);
    }
  }

  private loseSilent(member: Member): void {
    this.warnOfSilence(member, member.info.address);
    this.lose(member);
  }

  private loseRelayedRank(member: Member, rank: number): void {
    this.warnOfSilence(member, rank);
    this.roster.retireSlots(member, 1);
    if (!member.isReady) this.stopForLossAtStart(member, rank);
  }

  private warnOfSilence({ info: { host } }: Member, rank: number): void {
    const silence = formatDuration(this.options.workerSettings.silenceLimit);
    this.events.warned(`rank ${rank} on ${host.name} has been silent for ${silence}; going on without it`);
  }

  private stopForLossAtStart({ info: { host } }: Member, rank: number): void {
    this.stop({ kind: "error", message: `rank ${rank} on ${host.name} was lost at the start` });
  }

  /** Waits no longer for tasks to end, or for a write that is blocked. */
  private giveUp(outcome: Outcome): void {
    this.options.ledger.abandon();
    for (const member of this.roster.members) if (member.attempts.size > 0) this.lose(member, outcome);
  }

  private lose(member: Member, outcome: Outcome = "lost"): void {
    const { address } = member.info;
    this.roster.dismiss(member);
    if (!member.isReady && !this.membership) {
      this.stopForLossAtStart(member, address);
      this.unreadyWorkers--;
    }
    this.intake.takeBackAll(member, outcome, outcome === "lost" ? `rank ${address} was lost` : undefined, this.now);
  }

  private isOver(): boolean {
    if (this.assignments.count > 0 || this.options.ledger.isBusy || this.hasMoreToDo) return false;
    if (this.stopReason || this.reachedMaxFailures) return true;
    if (this.unreadyWorkers > 0 || this.verdicts.backingOff > 0 || this.membership?.awaitsHosts) return false;
    const stuck = this.graph.countIn(State.ready);
    if (stuck > 0) {
      this.stop({ kind: "error", message: `no host is left that can run ${counted(stuck, "ready task")}` });
    }
    return stuck > 0 || !(this.expectsMore || this.awaitsRequests);
  }

  private summarise(): Summary {
    const summary = this.tally.summary(
      this.now,
      this.options.ledger.unrecorded,
      this.stopReason,
      this.reachedMaxFailures,
      this.expectsMore || this.awaitsRequests,
    );
    if (!this.isSummarised) {
      this.isSummarised = true;
      this.events.summarised(summary);
    }
    return summary;
  }

  private finish(): void {
    try {
      this.events.closed(this.summary = this.summarise());
    } catch (error) {
      this.stop({ kind: "error", message: causeOf(error) });
      this.summary = this.summarise();
    }
  }
}
