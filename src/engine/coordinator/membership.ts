// The roster of an elastic run: processes join, leave and are lost, and the coordinator itself is one of them.
// Each process is a host to the scheduler, even where two share a machine.
import { ExitCode } from "../../base/errors.ts";
import { counted, formatDuration } from "../../base/units.ts";
import { NONE } from "../graph/core.ts";
import { State } from "../graph/graph.ts";
import type { Host } from "../graph/workflow.ts";
import { type Dismissal, type Join, processKey } from "../protocol/elastic.ts";
import { elasticSilenceLimit } from "../protocol/heartbeat.ts";
import type { ToCoordinator } from "../protocol/messages.ts";
import { DemandSurvey } from "./demand.ts";
import type { EndedAttempt, StopReason, WorkerInfo } from "./events.ts";
import { Guest } from "./guest.ts";
import type { CoordinatorParts } from "./parts.ts";
import type { Member } from "./worker-queue.ts";
import { type Inheritance, Takeover } from "./takeover.ts";
import { describeStop } from "./wording.ts";

/** The address of the worker in the coordinator's own process. */
export const OWN_ADDRESS = 0;
/** Beyond the grace, for a leaving process to kill its tasks and have its results recorded. */
export const LEAVE_SECONDS = 5;
/** Results are confirmed and idleness is looked for this often, and less often in a large run. */
const ROUND_SECONDS = { least: 0.05, most: 1, perProcess: 0.0005 } as const;
const QUIET_ROUND_SECONDS = 1;
const SIBLINGS_SECONDS = 0.3;
/** The coordinator's own process is the first to join. Private hosts have the allocation 0. */
const OWN_ALLOCATION = 1;
const DEMAND_SECONDS = 2;
/** Well below the time after which another process may take over. */
const LONGEST_PAUSE_SECONDS = 3;
/** A group whose host has gone waits at most this long for the run to fall quiet. */
const STRANDED_SECONDS = 60;

export class Membership {
  /** The coordinator has stood still, and must do nothing until its writer has found the run still its own. */
  mayBeReplaced = false;
  nextStepAt = 0;
  private readonly guests = new Map<number, Guest>();
  private readonly allocations = new Map<string, number>();
  private readonly takeover: Takeover;
  private readonly demand: DemandSurvey;
  /** Guests with stored results that no round has set out to confirm. */
  private readonly unconfirmed = new Set<Guest>();
  private readonly leavers = new Set<Guest>();
  private ownDeparture: StopReason | undefined;
  private handOverAt = Infinity;
  private hasBegun = false;
  private hasChanged = false;
  private latestDeadline = Infinity;
  private roundAt = 0;
  private demandAt = 0;
  private giveUpAbsentAt = Infinity;
  private stranded: { groups: number; dueAt: number } | undefined;

  constructor(
    private readonly parts: CoordinatorParts,
    private readonly inheritance: Inheritance,
    private now: number,
  ) {
    this.takeover = new Takeover(parts, inheritance, this.guests, now);
    this.demand = new DemandSurvey(parts);
    for (const { info } of parts.roster.members) parts.scheduler.setHostReady(info.host, false);
  }

  /** The time that the longest-lived host has left. */
  get secondsLeft(): number {
    return this.latestDeadline - this.now;
  }

  /** Work is waiting for a host that may yet come, so the run is not over. */
  get awaitsHosts(): boolean {
    const { graph } = this.parts.workflow;
    return !this.takeover.isOver || this.takeover.isWithholding ||
      graph.countIn(State.ready) + graph.countIn(State.deferred) > 0;
  }

  beginStep(now: number): void {
    if (now - this.now > LONGEST_PAUSE_SECONDS && !this.mayBeReplaced) {
      this.mayBeReplaced = true;
      this.parts.ledger.afterWritten(() => this.mayBeReplaced = false);
    }
    this.now = now;
    this.nextStepAt = now + ROUND_SECONDS.most;
  }

  /** Returns whether the message has been dealt with. */
  onMessage(from: number, message: ToCoordinator): boolean {
    const guest = this.guests.get(from);
    if (message.kind === "join") {
      if (!guest) this.admit(from, message);
    } else if (!guest) return false;
    else if (message.kind === "gone") this.lose(guest.member, "its connection closed");
    else if (message.kind === "ping") this.parts.roster.send(guest.member, { kind: "pong", number: message.number });
    else if (message.kind !== "leaving") return false;
    else if (from === OWN_ADDRESS) this.leave(message.reason);
    else this.beginLeaving(guest, describeStop(message.reason));
    return true;
  }

  /** `failure` is what went wrong with its host script. That costs the run only this process. */
  noteReady(member: Member, failure: string | undefined): void {
    const guest = this.guests.get(member.info.address);
    if (!guest || failure === undefined) return this.openIfReady(member);
    if (member.info.address === OWN_ADDRESS) this.leave({ kind: "left", message: failure, isFailure: true });
    else this.beginLeaving(guest, failure, { exitCode: ExitCode.failed, message: failure });
  }

  noteStored({ worker }: EndedAttempt): void {
    const guest = worker && this.guests.get(worker.address);
    if (!guest) return;
    guest.storedResults++;
    this.unconfirmed.add(guest);
    this.nextStepAt = Math.min(this.nextStepAt, this.roundAt);
  }

  /** The coordinator's own process is to leave. It goes on coordinating until its own tasks have ended. */
  leave(reason: StopReason): void {
    if (this.ownDeparture) return;
    this.ownDeparture = reason;
    this.handOverAt = this.now + SIBLINGS_SECONDS;
    const own = this.guests.get(OWN_ADDRESS);
    if (own) this.beginLeaving(own, describeStop(reason));
    for (const member of this.parts.roster.members) if (member.info.host.isPrivate) this.stopTasks(member);
  }

  /** `cause` says how it was lost. */
  lose(member: Member, cause: string): void {
    const guest = this.guests.get(member.info.address)!;
    const { host, pid } = guest.process;
    // If the run has been taken over, the process has only gone to the new coordinator.
    const isNews = !guest.leaving && !this.parts.ledger.leaseLoss;
    if (isNews) this.parts.events.warned(`process ${pid} on ${host} is lost: ${cause}; going on without it`);
    this.remove(guest, guest.leaving?.cause ?? "lost", guest.leaving?.dismissal);
  }

  step(): void {
    const { now, takeover, parts: { events, roster, settings } } = this;
    if (this.hasChanged) this.refreshHosts();
    const hasAdopted = !takeover.isOver && takeover.step(now);
    if (takeover.isOver && !this.hasBegun) {
      this.hasBegun = true;
      this.giveUpAbsentAt = now + elasticSilenceLimit(settings.silenceLimit);
      events.begun();
      for (const member of roster.members) this.openIfReady(member);
    }
    if (now >= this.giveUpAbsentAt) {
      this.giveUpAbsentAt = Infinity;
      takeover.giveUpAbsent();
      const own = this.guests.get(OWN_ADDRESS);
      if (own) own.member.info.recordsStartsFirst = false;
    }
    if (now >= this.roundAt) this.makeRound();
    for (const guest of this.leavers) this.dismissIfDone(guest);
    if (this.ownDeparture && this.mayHandOver) this.parts.handOver(this.ownDeparture);
    const isQuiet = takeover.isOver && this.unconfirmed.size + this.leavers.size === 0 && !this.ownDeparture;
    this.nextStepAt = hasAdopted ? now : isQuiet ? Math.max(this.roundAt, now + QUIET_ROUND_SECONDS) : this.roundAt;
  }

  /** The other processes of its batch job are probably about to leave too, and it waits a moment for their results. */
  private get mayHandOver(): boolean {
    if (this.leavers.size > 0 || this.hasPrivateWork) return false;
    return this.now >= this.handOverAt || !this.guests.values().some(({ allocation }) => allocation === OWN_ALLOCATION);
  }

  /** Tasks that run inside the coordinator's process and on no guest, such as jobs on a site. */
  private get hasPrivateWork(): boolean {
    return this.parts.roster.members.some(({ info, attempts }) => info.host.isPrivate && attempts.size > 0);
  }

  private admit(
    address: number,
    { process, offer, secondsLeft, idleTimeout, hasWorked, continues, inherited }: Join,
  ): void {
    const { now, parts: { scheduler, roster, ledger, events, settings } } = this;
    const key = processKey(process);
    const earlier = this.guests.values().find((guest) =>
      guest.process.pid === process.pid && processKey(guest.process) === key
    );
    if (earlier) this.lose(earlier.member, "it has connected again");
    const { gpuNames, ...size } = offer;
    const host: Host = { ...size, index: scheduler.hostCount };
    const info: WorkerInfo = {
      address,
      host,
      hostRank: 0,
      slots: host.slots,
      gpuNames,
      isRemote: address !== OWN_ADDRESS,
    };
    const member = roster.add(info);
    const allocationName = process.jobId ?? key;
    if (!this.allocations.has(allocationName)) this.allocations.set(allocationName, this.allocations.size + 1);
    const guest = new Guest(
      member,
      process,
      this.allocations.get(allocationName)!,
      now + secondsLeft,
      idleTimeout,
      now,
    );
    // A task that kills the coordinator with its host would do so again and again, unless its start is on record.
    if (address === OWN_ADDRESS && this.inheritance.hasCrashed) info.recordsStartsFirst = true;
    this.guests.set(address, guest);
    scheduler.describeHost(host, guest.deadline, guest.allocation);
    scheduler.setHostReady(host, false);
    this.hasChanged = true;
    events.joined(info, process, { deadline: guest.deadline, continues: continues && this.takeover.isGathering });
    ledger.afterWritten(() => {
      guest.isOnRecord = true;
      this.openIfReady(member);
    });
    const runsHostScript = settings.hostScript !== undefined && !hasWorked;
    if (runsHostScript) events.hostScriptStarted(info);
    const { slots } = host;
    roster.send(member, {
      kind: "welcome",
      rank: address,
      hostRank: 0,
      slots,
      runsHostScript,
      settings,
      isElastic: true,
    });
    this.takeover.noteJoin(guest, continues, inherited, now);
  }

  private openIfReady({ info, isReady }: Member): void {
    const guest = this.guests.get(info.address);
    if (!this.takeover.isOver || !isReady || guest?.isOnRecord === false) return;
    if (guest) guest.lastBusyAt = this.now;
    this.parts.scheduler.setHostReady(info.host, true);
    this.nextStepAt = this.now;
  }

  /** Once for all the joins and departures of a step. */
  private refreshHosts(): void {
    const { scheduler, roster } = this.parts;
    const present = roster.members.filter(({ info }) => !this.guests.get(info.address)?.leaving);
    const deadlines = present.flatMap(({ info }) => this.guests.get(info.address)?.deadline ?? []);
    const latest = deadlines.reduce((most, deadline) => Math.max(most, deadline), -Infinity);
    if (latest > this.latestDeadline) scheduler.undefer();
    this.latestDeadline = latest;
    this.hasChanged = false;
    scheduler.refreshPools(present.map(({ info }) => info.host));
  }

  private beginLeaving(guest: Guest, cause: string, dismissal: Dismissal = { exitCode: ExitCode.stopped }): void {
    if (guest.leaving) return;
    guest.leaving = { cause, dismissal, dueAt: this.now + this.parts.settings.grace + LEAVE_SECONDS };
    this.leavers.add(guest);
    this.hasChanged = true;
    this.stopTasks(guest.member);
  }

  private stopTasks(member: Member): void {
    this.parts.roster.retireAll(member);
    this.parts.roster.send(member, { kind: "stop" });
  }

  private dismissIfDone(guest: Guest): void {
    const { member, leaving } = guest;
    const isDone = member.isReady && member.attempts.size === 0 && guest.recordedResults === member.reportedResults;
    if (isDone || this.now >= leaving!.dueAt) this.remove(guest, leaving!.cause, leaving!.dismissal);
  }

  private remove(guest: Guest, cause: string, dismissal: Dismissal | undefined): void {
    const { roster, events } = this.parts;
    const { member, member: { info }, process } = guest;
    this.guests.delete(info.address);
    this.leavers.delete(guest);
    this.hasChanged = true;
    roster.dismiss(member, dismissal);
    roster.forget(member);
    this.parts.takeBackAll(member, `process ${process.pid} on ${process.host} was lost`);
    events.left(process, info, cause);
    this.freeGroups(info.host);
  }

  /** The done tasks of a group have left their files on the host, so they must run again wherever the rest does. */
  private freeGroups(host: Host): void {
    const { workflow: { graph }, scheduler } = this.parts;
    for (const { tasks } of graph.groups.values()) {
      if (scheduler.groupHostOf(tasks[0]!) !== host.index) continue;
      const states = tasks.map((task) => graph.stateOf(task));
      if (states.every((state) => state === State.done)) continue;
      if (!states.includes(State.done) && !this.parts.ledger.isBusy) scheduler.setGroupHost(tasks[0]!, NONE);
      else (this.stranded ??= { groups: 0, dueAt: this.now + STRANDED_SECONDS }).groups++;
    }
    if (graph.groups.size > 0) scheduler.stopAwaitingHost(host);
  }

  private makeRound(): void {
    const { now, parts: { assignments, ledger, workflow: { graph } }, stranded } = this;
    const { least, most, perProcess } = ROUND_SECONDS;
    this.roundAt = now + Math.min(most, Math.max(least, this.guests.size * perProcess));
    if (this.takeover.isOver) this.dismissIdleAllocations();
    this.confirmResults();
    // While even the coordinator's own host is closed, every task would seem to lack one.
    const own = this.guests.get(OWN_ADDRESS);
    if (this.hasBegun && own?.isOnRecord && own.member.isReady && !own.leaving && now >= this.demandAt) {
      this.demandAt = now + DEMAND_SECONDS;
      this.demand.publish();
    }
    const isStuck = assignments.count === 0 && !ledger.isBusy && graph.countIn(State.ready) > 0;
    if (!stranded || this.ownDeparture || (!isStuck && now < stranded.dueAt)) return;
    // Only the start of a term can take tasks off the record and cut their forwarded data back.
    const message = `starting ${counted(stranded.groups, "group")} of tasks afresh, whose host has gone`;
    this.parts.handOver({ kind: "left", message, staysInRun: true });
  }

  private confirmResults(): void {
    if (this.unconfirmed.size === 0) return;
    const counts = Array.from(this.unconfirmed, (guest) => [guest, guest.storedResults] as const);
    this.unconfirmed.clear();
    this.parts.ledger.afterCommitted(() => {
      for (const [guest, count] of counts) {
        guest.recordedResults = count;
        if (guest.member.isAlive) this.parts.roster.send(guest.member, { kind: "recorded", count });
      }
    });
  }

  /** A batch job is given back only when all its processes have gone, so they go together. */
  private dismissIdleAllocations(): void {
    const busy = new Set<number>();
    for (const guest of this.guests.values()) {
      const { member, member: { info } } = guest;
      const hasWork = member.attempts.size > 0 || this.unconfirmed.has(guest) || !member.isReady;
      if (hasWork || (info.address === OWN_ADDRESS && this.hasPrivateWork)) guest.lastBusyAt = this.now;
      if (this.now < guest.lastBusyAt + guest.idleTimeout) busy.add(guest.allocation);
    }
    for (const guest of this.guests.values()) {
      if (busy.has(guest.allocation) || guest.leaving) continue;
      const message = `nothing to do for ${formatDuration(guest.idleTimeout)}`;
      if (guest.member.info.address === OWN_ADDRESS) this.leave({ kind: "left", message });
      else this.beginLeaving(guest, message, { exitCode: ExitCode.stopped, message: `left the run: ${message}` });
    }
  }
}
