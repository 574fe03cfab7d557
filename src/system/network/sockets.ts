// The TLS connections of one process. They need an event loop, so they live on a thread of their own; see network.ts.
import type { Buffer } from "node:buffer";
import type { AddressInfo, Socket } from "node:net";
import { connect, createServer, type SecureContextOptions, type TLSSocket } from "node:tls";
import { causeOf, errorCode } from "../../base/errors.ts";
import { FrameReader } from "./frames.ts";
import type { NetworkEvent, NetworkOrder } from "./orders.ts";
import { CERTIFICATE_NAME, type Secret } from "./secret.ts";

const HANDSHAKE_SECONDS = 10;
/** Beyond this many unfinished handshakes the oldest is dropped, so strangers cannot use up memory or descriptors. */
const MOST_STRANGERS = 512;
/** Room for every host of a large job to call at the same moment. The kernel may allow less. */
const BACKLOG = 4096;
/** The next address is tried when the last has not answered for this long. */
const NEXT_ADDRESS_SECONDS = 0.25;
/** How long a closed connection may take to deliver its last messages. */
const LINGER_SECONDS = 2;

function tlsOptions({ key, cert }: Secret): SecureContextOptions & { rejectUnauthorized: true } {
  return { key, cert, ca: cert, rejectUnauthorized: true, minVersion: "TLSv1.3" };
}

function peerOf({ remoteAddress, remotePort }: Socket): string {
  return `${remoteAddress} ${remotePort}`;
}

export class Sockets {
  private readonly open = new Map<number, TLSSocket>();
  /** What gives up each call that is under way. */
  private readonly calls = new Map<number, () => void>();
  /** By peer, oldest first: connections that have not proved the secret yet. */
  private readonly strangers = new Map<string, { socket: Socket; timer: ReturnType<typeof setTimeout> }>();
  private lastAccepted = 0;
  private stopListening: (() => void) | undefined;
  private onAllClosed: (() => void) | undefined;

  constructor(private readonly emit: (event: NetworkEvent) => void) {}

  carryOut(order: NetworkOrder): void {
    switch (order.kind) {
      case "listen":
        return this.listen(order.secret, order.address, order.descriptorLimit);
      case "dial":
        return this.dial(order.connection, order.secret, order.addresses, order.port);
      case "send":
        return void this.open.get(order.connection)?.write(order.frame);
      case "close":
        return this.close(order.connection);
      case "close-all":
        return this.closeAll(order.farewell);
    }
  }

  private listen(secret: Secret, host: string | undefined, descriptorLimit: number): void {
    const mostStrangers = Math.min(MOST_STRANGERS, Math.ceil(descriptorLimit / 8));
    const server = createServer({ ...tlsOptions(secret), requestCert: true });
    let isListening = false, isStopped = false;
    server.on("connection", (socket: Socket) => this.meetStranger(socket, mostStrangers));
    server.on("tlsClientError", (_, socket) => socket.destroy());
    server.on("secureConnection", (socket) => {
      if (!socket.authorized || isStopped) return void socket.destroy();
      this.forgetStranger(peerOf(socket));
      this.adopt(++this.lastAccepted, socket);
    });
    // Later errors are failures to accept one connection, whose caller will try again.
    server.on("error", (error) => isListening || this.emit({ kind: "not-listening", cause: causeOf(error) }));
    server.listen({ port: 0, host, backlog: BACKLOG }, () => {
      isListening = true;
      this.emit({ kind: "listening", port: (server.address() as AddressInfo).port });
    });
    this.stopListening = () => {
      isStopped = true;
      server.close();
    };
  }

  private meetStranger(socket: Socket, most: number): void {
    const peer = peerOf(socket);
    this.forgetStranger(peer)?.destroy();
    if (this.strangers.size >= most) this.forgetStranger(this.strangers.keys().next().value!)?.destroy();
    const timer = setTimeout(() => this.forgetStranger(peer)?.destroy(), HANDSHAKE_SECONDS * 1000);
    this.strangers.set(peer, { socket, timer });
    socket.once("close", () => this.strangers.get(peer)?.socket === socket && this.forgetStranger(peer));
  }

  private forgetStranger(peer: string): Socket | undefined {
    const stranger = this.strangers.get(peer);
    this.strangers.delete(peer);
    clearTimeout(stranger?.timer);
    return stranger?.socket;
  }

  /** A host has several addresses, and some lead nowhere from here. The first that proves the secret is used. */
  private dial(connection: number, secret: Secret, addresses: readonly string[], port: number): void {
    const sockets: TLSSocket[] = [];
    const errors = new Map<string, unknown>();
    let nextTimer: ReturnType<typeof setTimeout> | undefined;
    const end = (winner?: TLSSocket): void => {
      this.calls.delete(connection);
      [nextTimer, lastTimer].forEach(clearTimeout);
      for (const socket of sockets) if (socket !== winner) socket.destroy();
    };
    const fail = (): void => {
      end();
      const causes = addresses.map((host) => `${host}: ${errors.has(host) ? causeOf(errors.get(host)) : "no answer"}`);
      const isRefused = addresses.every((host) => errorCode(errors.get(host)) === "ECONNREFUSED");
      this.emit({ kind: "closed", connection, cause: causes.join("; "), isRefused });
    };
    const tryNext = (): void => {
      clearTimeout(nextTimer);
      const host = addresses[sockets.length];
      if (host === undefined) return errors.size === addresses.length ? fail() : undefined;
      nextTimer = setTimeout(tryNext, NEXT_ADDRESS_SECONDS * 1000);
      const socket = connect({ ...tlsOptions(secret), host, port, servername: CERTIFICATE_NAME }, () => {
        if (!this.calls.has(connection)) return;
        end(socket);
        this.adopt(connection, socket);
        this.emit({ kind: "opened", connection });
      });
      sockets.push(socket.on("error", (error) => {
        errors.set(host, error);
        if (this.calls.has(connection)) tryNext();
      }));
    };
    const lastTimer = setTimeout(fail, HANDSHAKE_SECONDS * 1000);
    this.calls.set(connection, end);
    tryNext();
  }

  private adopt(connection: number, socket: TLSSocket): void {
    const reader = new FrameReader();
    let cause = "the other side closed the connection";
    this.open.set(connection, socket);
    socket.setNoDelay(true);
    socket.on("error", (error) => cause = causeOf(error));
    socket.on("data", (chunk: Buffer) => {
      try {
        const messages = reader.read(chunk);
        if (messages.length > 0) this.emit({ kind: "messages", connection, messages });
      } catch (error) {
        socket.destroy(error as Error);
      }
    });
    socket.on("close", () => {
      this.open.delete(connection);
      this.emit({ kind: "closed", connection, cause, isRefused: false });
      if (this.open.size === 0) this.onAllClosed?.();
    });
  }

  private close(connection: number): void {
    this.calls.get(connection)?.();
    const socket = this.open.get(connection);
    if (!socket || socket.writableEnded) return;
    const timer = setTimeout(() => socket.destroy(), LINGER_SECONDS * 1000);
    socket.once("close", () => clearTimeout(timer)).end();
  }

  private closeAll(farewell: Uint8Array | undefined): void {
    this.stopListening?.();
    this.stopListening = undefined;
    for (const peer of this.strangers.keys()) this.forgetStranger(peer)?.destroy();
    for (const giveUp of this.calls.values()) giveUp();
    for (const [connection, socket] of this.open) {
      if (farewell && !socket.writableEnded) socket.write(farewell);
      this.close(connection);
    }
    this.onAllClosed = () => {
      this.onAllClosed = undefined;
      this.emit({ kind: "all-closed" });
    };
    if (this.open.size === 0) this.onAllClosed();
  }
}
