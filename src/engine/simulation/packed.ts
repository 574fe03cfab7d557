import { coordinatorLink, workerLink } from "../transport/mpi-links.ts";
import type { Packaging } from "./ranks.ts";

/** Messages are packed as they are for MPI, so they cost as much, and the two sides share no objects. */
export const PACKED: Packaging<Uint8Array> = {
  coordinatorLink: (port) => coordinatorLink(port, { bytesSent: 0, bytesReceived: 0 }),
  workerLink,
};
