import type { MpiWorld } from "../../../ffi/mpi.ts";
import { coordinatorLink, workerLink } from "../transport/mpi-links.ts";
import type { Packaging } from "./cluster.ts";

/** Messages are packed as they are for MPI, so they cost as much, and the two sides share no objects. */
export const PACKED: Packaging<Uint8Array> = {
  coordinatorLink: (port) => coordinatorLink(port as MpiWorld, { bytesSent: 0, bytesReceived: 0 }),
  workerLink: (port) => workerLink(port as MpiWorld),
};
