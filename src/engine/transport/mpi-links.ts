// Messages over MPI.
import type { MpiWorld } from "../../../ffi/mpi.ts";
import type { CoordinatorLink, WorkerLink } from "../protocol/messages.ts";
import { decodeToCoordinator, decodeToWorker, encodeToCoordinator, encodeToWorker } from "./wire.ts";

const COORDINATOR_RANK = 0;

export function coordinatorLink(
  world: MpiWorld,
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

export function workerLink(world: MpiWorld): WorkerLink {
  return {
    send: (message) => world.send(COORDINATOR_RANK, encodeToCoordinator(message)),
    receive() {
      const received = world.receive();
      return received && decodeToWorker(received.bytes);
    },
  };
}
