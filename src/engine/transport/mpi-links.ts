// Messages over MPI.
import type { CoordinatorLink, WorkerLink } from "../protocol/messages.ts";
import type { Port } from "./ports.ts";
import { decodeToCoordinator, decodeToWorker, encodeToCoordinator, encodeToWorker } from "./wire.ts";

const COORDINATOR_RANK = 0;

export function coordinatorLink(
  world: Port,
  meters: { bytesSent: number; bytesReceived: number },
): CoordinatorLink {
  return {
    send(worker, message) {
      const bytes = encodeToWorker(message);
      meters.bytesSent += bytes.length;
      world.send(worker, bytes);
    },
    receive() {
      const received = world.receive();
      if (!received) return undefined;
      meters.bytesReceived += received.bytes.length;
      return { from: received.from, message: decodeToCoordinator(received.bytes) };
    },
  };
}

/** `to` is the coordinator, or the relay that stands in for it. */
export function workerLink(world: Port, to: number = COORDINATOR_RANK): WorkerLink {
  return {
    send: (message) => world.send(to, encodeToCoordinator(message)),
    receive() {
      const received = world.receive();
      return received && decodeToWorker(received.bytes);
    },
  };
}
