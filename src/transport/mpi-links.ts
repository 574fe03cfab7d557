// Messages over MPI, as MessagePack.
import { Packr } from "msgpackr/pack";
import type { MpiWorld } from "../../ffi/mpi.ts";
import type { CoordinatorLink, ToCoordinator, ToWorker, WorkerLink } from "../protocol/messages.ts";

const COORDINATOR_RANK = 0;

/** Records name an object's keys once a message, so a batch of like objects is small and quick to read. */
const codec = new Packr({ useRecords: true, moreTypes: true });

export function coordinatorLink(
  world: MpiWorld,
  meters: { bytesSent: number; bytesReceived: number },
): CoordinatorLink {
  return {
    send(worker, message) {
      const bytes = codec.pack(message);
      meters.bytesSent += bytes.length;
      world.send(worker, bytes);
    },
    receive() {
      const received = world.receive();
      if (!received) return undefined;
      meters.bytesReceived += received.bytes.length;
      return { from: received.from, message: codec.unpack(received.bytes) as ToCoordinator };
    },
  };
}

export function workerLink(world: MpiWorld): WorkerLink {
  return {
    send: (message) => world.send(COORDINATOR_RANK, codec.pack(message)),
    receive() {
      const received = world.receive();
      return received && codec.unpack(received.bytes) as ToWorker;
    },
  };
}
