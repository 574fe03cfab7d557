// The ranks other than the coordinator: production workers and relays, each a simulated process.
import type { MpiMessage } from "../../../ffi/mpi.ts";
import type { Layout, WorkerInfo } from "../coordinator/events.ts";
import type { CoordinatorLink, ToCoordinator, ToWorker, Welcome, WorkerLink } from "../protocol/messages.ts";
import { type Port, splitByOrigin } from "../transport/ports.ts";
import { Relay } from "../worker/relay.ts";
import type { Runner } from "../worker/runner.ts";
import { Worker } from "../worker/worker.ts";
import type { Agenda } from "./agenda.ts";
import { SimulatedProcess } from "./process.ts";

/** How messages become the parcels that the transport carries. */
export interface Packaging<Parcel> {
  coordinatorLink(port: Port<Parcel>): CoordinatorLink;
  workerLink(port: Port<Parcel>, to?: number): WorkerLink;
}

export const UNPACKED: Packaging<ToCoordinator | ToWorker> = {
  coordinatorLink: (port) => ({
    send: port.send,
    receive() {
      const mail = port.receive();
      return mail && { from: mail.from, message: mail.bytes as ToCoordinator };
    },
  }),
  workerLink: (port, to = 0) => ({
    send: (message) => port.send(to, message),
    receive: () => port.receive()?.bytes as ToWorker | undefined,
  }),
};

export interface RankConditions<Parcel> {
  readonly packaging: Packaging<Parcel>;
  runnerFor(worker: WorkerInfo): Runner;
  /** Seconds until the receiver sees a message from this rank. Not asked for workers inside the coordinator. */
  delayFrom(worker: WorkerInfo, to: number): number;
}

export interface Mail<Parcel = MpiMessage["bytes"]> {
  readonly from: number;
  readonly bytes: Parcel;
}

export interface SimulatedRank<Parcel> {
  /** For a rank behind a relay and for the relay, this describes just the one rank. */
  readonly info: WorkerInfo;
  readonly process: SimulatedProcess<Mail<Parcel>>;
  /** Set once it has been welcomed. */
  worker: Worker | Relay | undefined;
  /** When the last message to it arrives; the next must not overtake that. */
  lastArrival: number;
}

export class SimulatedRanks<Parcel> {
  readonly byAddress: Map<number, SimulatedRank<Parcel>> = new Map();

  /** `toCoordinator` is called when a message is sent, with the time at which it arrives. */
  constructor(
    private readonly agenda: Agenda,
    layout: Layout,
    private readonly conditions: RankConditions<Parcel>,
    private readonly toCoordinator: (mail: Mail<Parcel>, at: number) => void,
  ) {
    for (const info of layout.workers) {
      const each = info.ranks?.map((address, at) => ({ ...info, address, hostRank: info.hostRank + at, slots: 1 }));
      for (const one of each ?? [info]) this.byAddress.set(one.address, this.createRank(one));
    }
  }

  deliver(to: number, mail: Mail<Parcel>, at: number): void {
    const rank = this.byAddress.get(to)!;
    rank.lastArrival = Math.max(rank.lastArrival, at);
    this.agenda.at(rank.lastArrival, () => rank.process.deliver(mail));
  }

  private createRank(info: WorkerInfo): SimulatedRank<Parcel> {
    const { agenda, conditions } = this;
    let lastArrival = 0;
    const port: Port<Parcel> = {
      send: (to, bytes) => {
        if (!process.isAlive) return;
        const at = agenda.now + (info.isRemote ? conditions.delayFrom(info, to) : 0);
        if (to !== 0) this.deliver(to, { from: info.address, bytes }, at);
        else this.toCoordinator({ from: info.address, bytes }, lastArrival = Math.max(lastArrival, at));
      },
      receive: () => process.inbox.take(),
    };
    const process: SimulatedProcess<Mail<Parcel>> = new SimulatedProcess(agenda, () => {
      const worker = rank.worker ??= this.welcome(rank, port);
      worker?.step();
      if (!worker || worker.end) process.isAlive = false;
      return worker?.nextStepAt ?? Infinity;
    });
    const rank: SimulatedRank<Parcel> = { info, process, worker: undefined, lastArrival: 0 };
    return rank;
  }

  private welcome({ info, process }: SimulatedRank<Parcel>, port: Port<Parcel>): Worker | Relay | undefined {
    const { packaging } = this.conditions;
    const welcome = packaging.workerLink(port).receive();
    if (welcome?.kind !== "welcome") return undefined;
    const tasks = this.conditions.runnerFor(info);
    const runner: Runner = {
      start: (assignment, complete) =>
        tasks.start(assignment, (completion) => {
          complete(completion);
          process.wake();
        }),
    };
    const clock = (): number => this.agenda.now;
    if (!welcome.ranks) {
      const link = packaging.workerLink(port, welcome.relay);
      return new Worker({ welcome, link, runner, isRemote: info.isRemote, clock });
    }
    const [up, down] = splitByOrigin(port, 0);
    return new Relay({
      welcome,
      link: packaging.workerLink(up),
      ranksLink: packaging.coordinatorLink(down),
      clock,
      createWorker: (welcome: Welcome, link) => new Worker({ welcome, link, runner, isRemote: false, clock }),
    });
  }
}
