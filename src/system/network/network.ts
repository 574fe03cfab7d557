// Messages over TLS, for a process that sleeps in its reactor and not in the runtime's event loop. A thread holds the
// sockets, and rings through a pipe when it has news. Handshakes, and whatever strangers send, cost only that thread.
import { Buffer } from "node:buffer";
import { MessageChannel, type MessagePort, receiveMessageOnPort, Worker } from "node:worker_threads";
import { threadEntry } from "../../../ffi/layout.ts";
import { descriptorLimit } from "../../../ffi/limits.ts";
import { causeOf, DroverError } from "../../base/errors.ts";
import type { Reactor } from "../reactor.ts";
import { clearBell, openBell } from "../threads/bell.ts";
import { frameOf } from "./frames.ts";
import type { NetworkEvent, NetworkOrder, NetworkSetup } from "./orders.ts";
import type { Secret } from "./secret.ts";

/** Hears of one dialled connection, or of all accepted ones. It is called while the reactor waits. */
export interface Receiver {
  opened?(): void;
  received(connection: number, message: Uint8Array): void;
  closed(connection: number, cause: string, isRefused: boolean): void;
}

export class Network {
  private readonly thread: Worker;
  private readonly port: MessagePort;
  private readonly bell = openBell();
  private readonly dialled = new Map<number, Receiver>();
  private accepted: Receiver | undefined;
  private lastDialled = 0;
  private answer: NetworkEvent | undefined;
  private crash: string | undefined;

  constructor(private readonly reactor: Reactor) {
    const { port1, port2: port } = new MessageChannel();
    const workerData: NetworkSetup = { port, bell: this.bell.writeEnd };
    this.port = port1;
    this.thread = new Worker(threadEntry("system/network-thread"), { workerData, transferList: [port] });
    this.thread.on("error", (error) => this.crash ??= causeOf(error));
    reactor.watch(this.bell.readEnd, () => this.collect());
  }

  /** Throws if the thread has failed. */
  check(): void {
    if (this.crash !== undefined) throw new DroverError(`the network thread has failed: ${this.crash}`);
  }

  /** Opens a port that the system chooses, on one address or on all, and returns its number. */
  async listen(secret: Secret, address: string | undefined, receiver: Receiver): Promise<number> {
    this.accepted = receiver;
    const answer = await this.ask({ kind: "listen", secret, address, descriptorLimit: descriptorLimit() });
    if (answer.kind === "listening") return answer.port;
    throw new DroverError(`cannot open a port: ${answer.kind === "not-listening" ? answer.cause : answer.kind}`);
  }

  /** Nothing can be sent before the receiver has heard `opened`. */
  dial(secret: Secret, addresses: readonly string[], port: number, receiver: Receiver): number {
    const connection = --this.lastDialled;
    this.dialled.set(connection, receiver);
    this.order({ kind: "dial", connection, secret, addresses: [...new Set(addresses)], port });
    return connection;
  }

  send(connection: number, message: Uint8Array): void {
    const frame = frameOf(message);
    this.port.postMessage({ kind: "send", connection, frame } satisfies NetworkOrder, [frame.buffer]);
  }

  /** What has been sent is still delivered. */
  close(connection: number): void {
    this.dialled.delete(connection);
    this.order({ kind: "close", connection });
  }

  /** Closes the port and every connection, after sending each the farewell. */
  async closeAll(farewell?: Uint8Array): Promise<void> {
    this.accepted = undefined;
    await this.ask({ kind: "close-all", farewell: farewell && frameOf(farewell) });
  }

  /** The bell stays open, since the thread may ring once more and its number must not be another file's by then. */
  async end(): Promise<void> {
    if (this.crash === undefined) await this.closeAll();
    this.reactor.unwatch(this.bell.readEnd);
    this.port.close();
    void this.thread.terminate();
  }

  private order(order: NetworkOrder): void {
    this.port.postMessage(order);
  }

  private async ask(order: NetworkOrder): Promise<NetworkEvent> {
    this.answer = undefined;
    for (this.order(order); !this.answer; this.check()) await this.reactor.wait(Infinity);
    return this.answer;
  }

  private collect(): void {
    clearBell(this.bell);
    for (let posted = receiveMessageOnPort(this.port); posted; posted = receiveMessageOnPort(this.port)) {
      this.deliver(posted.message);
    }
    this.reactor.wake();
  }

  private deliver(event: NetworkEvent): void {
    if (!("connection" in event)) return void (this.answer = event);
    const { connection } = event;
    const receiver = connection > 0 ? this.accepted : this.dialled.get(connection);
    if (event.kind === "opened") receiver?.opened?.();
    else if (event.kind === "messages") {
      for (const { buffer } of event.messages) receiver?.received(connection, Buffer.from(buffer));
    } else {
      this.dialled.delete(connection);
      receiver?.closed(connection, event.cause, event.isRefused);
    }
  }
}
