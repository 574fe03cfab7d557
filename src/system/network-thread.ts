// The program of the network thread; see network/network.ts.
import { workerData } from "node:worker_threads";
import type { NetworkOrder, NetworkSetup } from "./network/orders.ts";
import { Sockets } from "./network/sockets.ts";
import { ringBell } from "./threads/bell.ts";

const { port, bell } = workerData as NetworkSetup;

const sockets = new Sockets((event) => {
  port.postMessage(event, event.kind === "messages" ? event.messages.map(({ buffer }) => buffer) : []);
  ringBell(bell);
});
port.on("message", (order: NetworkOrder) => sockets.carryOut(order));
