// The workers of a run: their slots, the tasks about to be sent to them, and whether they are still alive.
import type { Scheduler } from "../graph/scheduler.ts";
import type { Assignment, CoordinatorLink, ToWorker } from "../protocol/messages.ts";
import { isTooSilent } from "../protocol/silence.ts";
import type { Layout, WorkerInfo } from "./events.ts";

export interface Member {
  readonly info: WorkerInfo;
  readonly firstSlot: number;
  isAlive: boolean;
  isReady: boolean;
  missedBeats: number;
  outgoing: Assignment[];
  patience: number;
}

export class Roster {
  readonly members: Member[] = [];
  readonly slotCount: number;
  isWhole = true;
  private readonly byAddress = new Map<number, Member>();
  private readonly memberOfSlot: Int32Array;
  private addressed: Member[] = [];

  constructor(layout: Layout, scheduler: Scheduler, private readonly link: CoordinatorLink) {
    this.slotCount = layout.workers.reduce((sum, worker) => sum + worker.slots, 0);
    this.memberOfSlot = new Int32Array(this.slotCount);
    for (const info of layout.workers) {
      if (info.hostRank === 0) scheduler.addHost(info.host);
      const gpuReach = info.gpuNames.reduce((bits, name, device) => name === undefined ? bits : bits | 1 << device, 0);
      const firstSlot = scheduler.addSlots(info.slots, gpuReach, !info.host.isPrivate);
      const member = { info, firstSlot, isAlive: true, isReady: false, missedBeats: 0, outgoing: [], patience: 0 };
      this.memberOfSlot.fill(this.members.length, firstSlot, firstSlot + info.slots);
      this.members.push(member);
      this.byAddress.set(info.address, member);
    }
  }

  ofSlot(slot: number): Member {
    return this.members[this.memberOfSlot[slot]!]!;
  }

  /** The sender of a message, unless it has been given up for dead. */
  heardFrom(address: number): Member | undefined {
    const member = this.byAddress.get(address);
    if (!member?.isAlive) return undefined;
    member.missedBeats = 0;
    return member;
  }

  broadcast(message: ToWorker): void {
    for (const { info, isAlive } of this.members) if (isAlive) this.link.send(info.address, message);
  }

  /** Sends a heartbeat, and returns the members that have been silent for too long. */
  beat(): Member[] {
    const watched = this.members.filter((member) => member.isAlive && member.info.isRemote);
    for (const { info } of watched) this.link.send(info.address, { kind: "beat" });
    return watched.filter((member) => isTooSilent(++member.missedBeats));
  }

  /** In case it was only stalled, it is told to leave. */
  dismiss(member: Member): void {
    member.isAlive = this.isWhole = false;
    this.link.send(member.info.address, { kind: "bye", isWorldWhole: false });
  }

  assign(member: Member, assignment: Assignment): void {
    if (member.outgoing.push(assignment) === 1) this.addressed.push(member);
  }

  /** One message a worker, however many tasks it was given. */
  sendAssignments(): void {
    if (this.addressed.length === 0) return;
    for (const member of this.addressed) {
      this.link.send(member.info.address, { kind: "run", assignments: member.outgoing, patience: member.patience });
      member.outgoing = [];
    }
    this.addressed = [];
  }
}
