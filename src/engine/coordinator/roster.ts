// The workers of a run: their slots and tasks, the messages about to go to them, and whether they are still alive.
import type { Scheduler } from "../graph/scheduler.ts";
import type { Dismissal } from "../protocol/elastic.ts";
import { isTooSilent } from "../protocol/heartbeat.ts";
import type { CoordinatorLink, QueuedAssignment, ReportPace, ToWorker } from "../protocol/messages.ts";
import type { Layout, WorkerInfo } from "./events.ts";
import { type Hold, Member, type WorkerQueue } from "./worker-queue.ts";

export class Roster {
  readonly members: Member[] = [];
  /** No member has been lost. */
  isWhole = true;
  private readonly byAddress = new Map<number, Member>();
  private readonly bySlot: Member[] = [];
  private readonly addressed: Member[] = [];

  constructor(layout: Layout, private readonly scheduler: Scheduler, private readonly link: CoordinatorLink) {
    for (const info of layout.workers) this.add(info);
  }

  /** The workers of a host must be added one after the other. */
  add(info: WorkerInfo): Member {
    if (info.hostRank === 0) this.scheduler.addHost(info.host);
    const gpuReach = info.gpuNames.reduce((bits, name, device) => name === undefined ? bits : bits | 1 << device, 0);
    const member = new Member(info, this.scheduler.addSlots(info.slots, gpuReach));
    for (let slot = 0; slot < info.slots; slot++) this.bySlot.push(member);
    this.members.push(member);
    this.byAddress.set(info.address, member);
    return member;
  }

  ofSlot(slot: number): Member {
    return this.bySlot[slot]!;
  }

  /** The sender of a message, unless it has been given up as lost. */
  heardFrom(address: number): Member | undefined {
    const member = this.byAddress.get(address);
    if (!member?.isAlive) return undefined;
    member.silentPeriods = 0;
    return member;
  }

  send(member: Member, message: ToWorker): void {
    if (member.held.length > 0 && message.kind !== "heartbeat") {
      member.held.push(message);
      return this.sendHeld(member, ["stop", "cancel", "bye"].includes(message.kind));
    }
    member.wasSentToThisPeriod = true;
    this.link.send(member.info.address, message);
  }

  /** Keeps later messages to the member back until the returned function is called, or until a task must be ended. */
  hold(member: Member): () => void {
    const hold: Hold = { kind: "hold", isReleased: false };
    member.held.push(hold);
    return () => {
      hold.isReleased = true;
      this.sendHeld(member, false);
    };
  }

  broadcast(message: ToWorker): void {
    for (const member of this.members) if (member.isAlive) this.send(member, message);
  }

  /** Call once in each heartbeat period. Returns the members that have been silent for too long. */
  exchangeHeartbeats(countsSilence: boolean, extraPeriods: number): Member[] {
    const watched = this.members.filter((member) => member.isAlive && member.info.isRemote);
    for (const member of watched) {
      if (!member.wasSentToThisPeriod) this.send(member, { kind: "heartbeat" });
      member.wasSentToThisPeriod = false;
    }
    return watched.filter((member) => countsSilence && isTooSilent(++member.silentPeriods - extraPeriods));
  }

  /** In case it was only stalled, it is told to leave. */
  dismiss(member: Member, dismissal?: Dismissal): void {
    member.isAlive = false;
    this.retireAll(member);
    this.send(member, { kind: "bye", isWorldWhole: false, dismissal });
  }

  /** For a dismissed member of a run in which others may come for ever. */
  forget(member: Member): void {
    this.members.splice(this.members.indexOf(member), 1);
    this.byAddress.delete(member.info.address);
  }

  retireAll(member: Member): void {
    this.retireSlots(member, member.info.slots - member.retiredSlots);
  }

  retireSlots(member: Member, count: number): void {
    this.isWhole = false;
    for (let left = count; left > 0; left--) this.scheduler.retireSlot(member.firstSlot + member.retiredSlots++);
  }

  assign(queue: WorkerQueue, assignment: QueuedAssignment): void {
    const { member } = queue;
    if (member.outgoing.push(assignment) === 1) this.addressed.push(member);
    if (!queue.isInMessage) member.outgoingQueues.push(queue);
    queue.isInMessage = true;
  }

  /** One message a worker, however many tasks it was given. */
  sendAssignments(paceFor: (isRemote: boolean) => ReportPace): void {
    if (this.addressed.length === 0) return;
    for (const member of this.addressed.splice(0)) {
      const { outgoing: assignments, outgoingQueues } = member;
      member.outgoing = [];
      member.outgoingQueues = [];
      for (const queue of outgoingQueues) queue.isInMessage = false;
      const queues = outgoingQueues.map(({ number, width }) => ({ queue: number, width }));
      this.send(member, { kind: "run", assignments, queues, pace: paceFor(member.info.isRemote) });
    }
  }

  private sendHeld({ held, info }: Member, ignoresHolds: boolean): void {
    const end = ignoresHolds ? -1 : held.findIndex((item) => item.kind === "hold" && !item.isReleased);
    for (const item of held.splice(0, end < 0 ? held.length : end)) {
      if (item.kind !== "hold") this.link.send(info.address, item);
    }
  }
}
