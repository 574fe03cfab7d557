// The program of the network thread; see network/network.ts.
import { workerData } from "node:worker_threads";
import { writeRaw } from "../../ffi/descriptors.ts";
import type { NetworkOrder, NetworkSetup } from "./network/orders.ts";
import { Sockets } from "./network/sockets.ts";

const RING = new Uint8Array(1);
const { port, bell } = workerData as NetworkSetup;

const sockets = new Sockets((event) => {
  port.postMessage(event, event.kind === "messages" ? event.messages.map(({ buffer }) => buffer) : []);
  // If the pipe is full, the bell is ringing already.
  writeRaw(bell, RING);
});
port.on("message", (order: NetworkOrder) => sockets.carryOut(order));
