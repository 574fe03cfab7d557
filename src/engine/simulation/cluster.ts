// The production coordinator and workers, joined by a simulated transport on a simulated clock.
import type { Coordinator } from "../coordinator/coordinator.ts";
import type { Layout, WorkerInfo } from "../coordinator/events.ts";
import type { CoordinatorLink } from "../protocol/messages.ts";
import type { Agenda } from "./agenda.ts";
import { SimulatedProcess } from "./process.ts";
import { type Mail, type RankConditions, type SimulatedRank, SimulatedRanks } from "./ranks.ts";

export { type SimulatedRank, UNPACKED } from "./ranks.ts";

export interface Conditions<Parcel> extends RankConditions<Parcel> {
  /** Seconds until this rank sees a message from the coordinator. */
  delayTo(worker: WorkerInfo): number;
  /** Takes a step of the coordinator, and returns the seconds that it used. */
  timeStep(step: () => void): number;
}

export class Cluster<Parcel> {
  readonly link: CoordinatorLink;
  readonly leader: SimulatedProcess<Mail<Parcel>>;
  readonly ranks: Map<number, SimulatedRank<Parcel>>;
  private readonly network: SimulatedRanks<Parcel>;
  private coordinator!: Coordinator;
  /** Sent during a step, and under way from its end. */
  private readonly outbox: { to: number; bytes: Parcel }[] = [];

  constructor(private readonly agenda: Agenda, layout: Layout, private readonly conditions: Conditions<Parcel>) {
    this.leader = new SimulatedProcess(agenda, () => this.stepCoordinator());
    this.link = conditions.packaging.coordinatorLink({
      send: (to, bytes) => void this.outbox.push({ to, bytes }),
      receive: () => this.leader.inbox.take(),
    });
    this.network = new SimulatedRanks(
      agenda,
      layout,
      conditions,
      (mail, at) => agenda.at(at, () => this.leader.deliver(mail)),
    );
    this.ranks = this.network.byAddress;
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
      const { info } = this.ranks.get(to)!;
      this.network.deliver(to, { from: 0, bytes }, leader.busyUntil + (info.isRemote ? conditions.delayTo(info) : 0));
    }
    this.outbox.length = 0;
  }

  private stepCoordinator(): number {
    this.act(() => this.coordinator.step(this.agenda.now));
    return this.coordinator.summary ? Infinity : this.coordinator.nextStepAt;
  }
}
