// The production coordinator and workers, joined by a simulated transport on a simulated clock.
import type { MpiMessage } from "../../../ffi/mpi.ts";
import type { Coordinator } from "../coordinator/coordinator.ts";
import type { Layout, WorkerInfo } from "../coordinator/events.ts";
import type { CoordinatorLink, ToCoordinator, ToWorker, Welcome, WorkerLink } from "../protocol/messages.ts";
import type { Runner } from "../worker/runner.ts";
import { Worker } from "../worker/worker.ts";
import type { Agenda } from "./agenda.ts";
import { SimulatedProcess } from "./process.ts";

/** One rank's end of the transport. */
export interface Port<Parcel = MpiMessage["bytes"]> {
  send(to: number, bytes: Parcel): void;
  receive(): { from: number; bytes: Parcel } | undefined;
}

/** How messages become the parcels that the transport carries. */
export interface Packaging<Parcel> {
  coordinatorLink(port: Port<Parcel>): CoordinatorLink;
  workerLink(port: Port<Parcel>): WorkerLink;
}

export const UNPACKED: Packaging<ToCoordinator | ToWorker> = {
  coordinatorLink: (port) => ({
    send: port.send,
    receive() {
      const mail = port.receive();
      return mail && { from: mail.from, message: mail.bytes as ToCoordinator };
    },
  }),
  workerLink: (port) => ({
    send: (message) => port.send(0, message),
    receive: () => port.receive()?.bytes as ToWorker | undefined,
  }),
};

export interface Conditions<Parcel> {
  readonly packaging: Packaging<Parcel>;
  runnerFor(worker: WorkerInfo): Runner;
  /** Seconds until the receiver sees a message, in each direction. Not asked for workers inside the coordinator. */
  delayTo(worker: WorkerInfo): number;
  delayFrom(worker: WorkerInfo): number;
  /** Takes a step of the coordinator, and returns the seconds that it used. */
  timeStep(step: () => void): number;
}

type Mail<Parcel> = { from: number; bytes: Parcel };

export interface SimulatedRank<Parcel> {
  readonly info: WorkerInfo;
  readonly process: SimulatedProcess<Mail<Parcel>>;
  /** Set once it has been welcomed. */
  worker: Worker | undefined;
  /** When the last message to it arrives; the next must not overtake that. */
  lastArrival: number;
}

export class Cluster<Parcel> {
  readonly link: CoordinatorLink;
  readonly leader: SimulatedProcess<Mail<Parcel>>;
  readonly ranks: Map<number, SimulatedRank<Parcel>> = new Map();
  private coordinator!: Coordinator;
  /** Sent during a step, and under way from its end. */
  private readonly outbox: { to: number; bytes: Parcel }[] = [];

  constructor(private readonly agenda: Agenda, layout: Layout, private readonly conditions: Conditions<Parcel>) {
    this.leader = new SimulatedProcess(agenda, () => this.stepCoordinator());
    this.link = conditions.packaging.coordinatorLink({
      send: (to, bytes) => void this.outbox.push({ to, bytes }),
      receive: () => this.leader.inbox.take(),
    });
    for (const info of layout.workers) this.ranks.set(info.address, this.createRank(info));
  }

  /** The coordinator must have been made with this cluster's `link`. Advancing the agenda then runs it. */
  start(coordinator: Coordinator): void {
    this.coordinator = coordinator;
    this.act(() => coordinator.start());
    this.leader.wake();
  }

  /** Does something as the coordinator's process, and sends what that leaves to send. */
  act(action: () => void): void {
    const { agenda, conditions, leader } = this;
    leader.busyUntil = Math.max(leader.busyUntil, agenda.now) + conditions.timeStep(action);
    for (const { to, bytes } of leader.isAlive ? this.outbox : []) {
      const rank = this.ranks.get(to)!;
      const delay = rank.info.isRemote ? conditions.delayTo(rank.info) : 0;
      rank.lastArrival = Math.max(rank.lastArrival, leader.busyUntil + delay);
      agenda.at(rank.lastArrival, () => rank.process.deliver({ from: 0, bytes }));
    }
    this.outbox.length = 0;
  }

  private stepCoordinator(): number {
    this.act(() => this.coordinator.step(this.agenda.now));
    return this.coordinator.summary ? Infinity : this.coordinator.nextStepAt;
  }

  private createRank(info: WorkerInfo): SimulatedRank<Parcel> {
    const { agenda, conditions, leader } = this;
    let lastArrival = 0;
    const link = conditions.packaging.workerLink({
      send(_, bytes) {
        if (!process.isAlive) return;
        lastArrival = Math.max(lastArrival, agenda.now + (info.isRemote ? conditions.delayFrom(info) : 0));
        agenda.at(lastArrival, () => leader.deliver({ from: info.address, bytes }));
      },
      receive: () => process.inbox.take(),
    });
    const process: SimulatedProcess<Mail<Parcel>> = new SimulatedProcess(agenda, () => {
      const worker = rank.worker ??= this.becomeWorker(rank, link);
      worker.step();
      if (worker.end) process.isAlive = false;
      return worker.nextStepAt;
    });
    const rank: SimulatedRank<Parcel> = { info, process, worker: undefined, lastArrival: 0 };
    return rank;
  }

  private becomeWorker({ info, process }: SimulatedRank<Parcel>, link: WorkerLink): Worker {
    const tasks = this.conditions.runnerFor(info);
    const runner: Runner = {
      start: (assignment, complete) =>
        tasks.start(assignment, (completion) => {
          complete(completion);
          process.wake();
        }),
    };
    const welcome = link.receive() as Welcome;
    return new Worker({ welcome, link, runner, isRemote: info.isRemote, clock: () => this.agenda.now });
  }
}
