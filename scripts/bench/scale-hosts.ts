// The hosts of a simulated run, on a thread of their own. Their objects would otherwise share the coordinator's heap,
// and it would be charged for collecting their garbage. The workers' logic is real; their processes and network are not.
import { Buffer } from "node:buffer";
import { isMainThread, parentPort, workerData } from "node:worker_threads";
import type { Layout } from "../../src/engine/coordinator/events.ts";
import type { ToCoordinator, ToWorker } from "../../src/engine/protocol/messages.ts";
import type { Port } from "../../src/engine/transport/ports.ts";
import { LONGEST_SLEEP_SECONDS } from "../../src/engine/run/pacer.ts";
import { Agenda } from "../../src/engine/simulation/agenda.ts";
import { equalNodes, withRankPerCore, withRankZeroIdle } from "../../src/engine/simulation/machine.ts";
import { type Packaging, SimulatedRanks, UNPACKED } from "../../src/engine/simulation/ranks.ts";
import { TimedRunner } from "../../src/engine/simulation/timed-runner.ts";
import { decodeToWorker, encodeToCoordinator } from "../../src/engine/transport/wire.ts";
import { successWithOutput } from "./workloads.ts";

export const HOST_CPUS = 128;
const NETWORK_SECONDS = 0.00005;
/** A worker sleeps between polls. The two threads take turns this long, so that no message can arrive in the past. */
export const DELAY_TO_WORKER_SECONDS: number = NETWORK_SECONDS + LONGEST_SLEEP_SECONDS / 2;
/** Between a relay and its ranks, which poll often because they hear from each other often. */
const DELAY_IN_HOST_SECONDS = 0.001;
const GOLDEN_RATIO = (1 + Math.sqrt(5)) / 2;

export interface SimulatedMachine {
  readonly hosts: number;
  /** One rank on each host, or one on each core: behind a relay as in a real run, or not, to show what that gains. */
  readonly ranks: "host" | "core" | "core-direct";
}

export interface TrialPlan extends SimulatedMachine {
  readonly meanSeconds: number;
  /** Utilisation is measured between the starts of the tasks with these two numbers. */
  readonly from: number;
  readonly to: number;
}

/** Messages, as three numbers each (the other rank, the time of arrival, the length) and their bytes. */
export interface Parcels {
  readonly numbers: Float64Array;
  readonly bytes: Uint8Array;
}

export interface HostsAnswer extends Parcels {
  readonly started: number;
  readonly utilization: number | undefined;
}

export class ParcelWriter {
  private numbers: number[] = [];
  private parts: Uint8Array[] = [];

  add(rank: number, at: number, bytes: Uint8Array): void {
    this.numbers.push(rank, at, bytes.length);
    this.parts.push(bytes);
  }

  take(): Parcels {
    const parcels = { numbers: Float64Array.from(this.numbers), bytes: new Uint8Array(Buffer.concat(this.parts)) };
    [this.numbers, this.parts] = [[], []];
    return parcels;
  }
}

export function readParcels(
  { numbers, bytes }: Parcels,
  take: (rank: number, at: number, bytes: Uint8Array) => void,
): void {
  for (let at = 0, offset = 0; at < numbers.length; at += 3) {
    take(numbers[at]! | 0, numbers[at + 1]!, bytes.slice(offset, offset += numbers[at + 2]!));
  }
}

/** Rank 0 only coordinates, so that its own tasks need no modelling. */
export function layoutOf({ hosts, ranks }: SimulatedMachine): Layout {
  const layout = equalNodes(hosts, { cpus: HOST_CPUS, memory: 1 << 18, gpus: 0 });
  return ranks === "host" ? withRankZeroIdle(layout) : withRankPerCore(layout, ranks === "core");
}

/** From half the mean to one and a half times it. A slot's first task is part done, as on a machine long at work. */
export function durationOf(turn: number, slots: number, meanSeconds: number): number {
  const spread = (turn * GOLDEN_RATIO) % 1;
  const remainder = spread < 0.5 ? spread : 1.5 - Math.sqrt(2 * (1 - spread));
  return meanSeconds * (turn < slots ? remainder : 0.5 + spread);
}

/** The share of the slots that are busy from the start of task number `from` to the last start. */
export function utilizationOf(
  starts: Float64Array,
  secondsOf: (turn: number) => number,
  slots: number,
  from: number,
): number {
  const [begin, end] = [starts[from]!, starts.at(-1)!];
  const busy = starts.reduce((sum, start, turn) => {
    return sum + Math.max(0, Math.min(end, start + secondsOf(turn)) - Math.max(begin, start));
  }, 0);
  return busy / (slots * (end - begin));
}

/** Messages within a host are not the coordinator's work, and packing them would take most of a trial's time. */
const PACKED_BETWEEN_HOSTS: Packaging<Uint8Array | ToCoordinator | ToWorker> = {
  coordinatorLink: (port) => UNPACKED.coordinatorLink(port as Port<ToCoordinator | ToWorker>),
  workerLink: (port, to = 0) => ({
    send: (message) => port.send(to, to === 0 ? encodeToCoordinator(message) : message),
    receive() {
      const parcel = port.receive()?.bytes;
      return parcel instanceof Uint8Array ? decodeToWorker(parcel) : parcel as ToWorker | undefined;
    },
  }),
};

function serve(plan: TrialPlan): void {
  const [agenda, outgoing, slots] = [new Agenda(), new ParcelWriter(), plan.hosts * HOST_CPUS];
  const starts = new Float64Array(plan.to);
  const secondsOf = (turn: number): number => durationOf(turn, slots, plan.meanSeconds);
  let [started, utilization] = [0, undefined as number | undefined];
  const noteStart = (_: number, start: number): number => {
    if (started < plan.to) starts[started] = start;
    return secondsOf(started++);
  };
  const ranks = new SimulatedRanks(agenda, layoutOf(plan), {
    packaging: PACKED_BETWEEN_HOSTS,
    runnerFor: () => new TimedRunner(agenda, noteStart, successWithOutput),
    delayFrom: (_, to) => to === 0 ? NETWORK_SECONDS : DELAY_IN_HOST_SECONDS,
  }, ({ from, bytes }, at) => outgoing.add(from, at, bytes as Uint8Array));
  parentPort!.on("message", ({ parcels, until }: { parcels: Parcels; until: number }) => {
    readParcels(parcels, (to, at, bytes) => ranks.deliver(to, { from: 0, bytes }, at));
    agenda.advanceTo(until);
    if (started >= plan.to) utilization ??= utilizationOf(starts, secondsOf, slots, plan.from);
    parentPort!.postMessage({ ...outgoing.take(), started, utilization } satisfies HostsAnswer);
  });
}

if (!isMainThread) serve(workerData);
