// Messages over TLS connections. A worker's address is the number of its connection.
import { causeOf } from "../../base/errors.ts";
import type { Network, Receiver } from "../../system/network/network.ts";
import type { Secret } from "../../system/network/secret.ts";
import type { Connection, CoordinatorLink, ToCoordinator, ToWorker } from "../protocol/messages.ts";
import { Mailbox } from "./mailbox.ts";
import { decodeToCoordinator, decodeToWorker, encodeToCoordinator, encodeToWorker } from "./wire.ts";

/** Undefined for bytes that are no message. The peer knows the secret, so that is a fault and no attack. */
function decoded<Message extends { kind: string }>(decode: () => Message): Message | undefined {
  try {
    const message = decode();
    return typeof message.kind === "string" ? message : undefined;
  } catch {
    return undefined;
  }
}

export class TcpCoordinatorLink implements CoordinatorLink, Receiver {
  /** Without bytes, the connection has closed. */
  private readonly incoming = new Mailbox<{ from: number; bytes: Uint8Array | undefined }>();

  constructor(
    private readonly network: Network,
    private readonly meters: { bytesSent: number; bytesReceived: number },
  ) {}

  received(from: number, bytes: Uint8Array): void {
    this.meters.bytesReceived += bytes.length;
    this.incoming.put({ from, bytes });
  }

  closed(from: number): void {
    this.incoming.put({ from, bytes: undefined });
  }

  send(worker: number, message: ToWorker): void {
    const bytes = encodeToWorker(message);
    this.meters.bytesSent += bytes.length;
    this.network.send(worker, bytes);
    if (message.kind === "bye") this.network.close(worker);
  }

  receive(): { from: number; message: ToCoordinator } | undefined {
    const next = this.incoming.take();
    if (!next) return undefined;
    const { from, bytes } = next;
    const message = bytes && decoded(() => decodeToCoordinator(bytes));
    if (bytes && !message) this.network.close(from);
    return { from, message: message ?? { kind: "gone" } };
  }
}

export class TcpConnection implements Connection, Receiver {
  isOpen = false;
  private closure: Connection["failure"];
  private readonly incoming = new Mailbox<Uint8Array>();
  private readonly number: number | undefined;

  /** `secret` may throw, which fails the connection. */
  constructor(private readonly network: Network, secret: () => Secret, addresses: readonly string[], port: number) {
    try {
      this.number = network.dial(secret(), addresses, port, this);
    } catch (error) {
      this.closure = { cause: causeOf(error), isRefused: false };
    }
  }

  get failure(): Connection["failure"] {
    return this.incoming.isEmpty ? this.closure : undefined;
  }

  opened(): void {
    this.isOpen = true;
  }

  received(_: number, bytes: Uint8Array): void {
    this.incoming.put(bytes);
  }

  closed(_: number, cause: string, isRefused: boolean): void {
    this.closure ??= { cause, isRefused };
  }

  send(message: ToCoordinator): void {
    this.network.send(this.number!, encodeToCoordinator(message));
  }

  receive(): ToWorker | undefined {
    const bytes = this.incoming.take();
    const message = bytes && decoded(() => decodeToWorker(bytes));
    if (!bytes || message) return message;
    while (this.incoming.take());
    this.closure = { cause: "it sent bytes that are no message", isRefused: false };
  }

  close(): void {
    if (this.number !== undefined) this.network.close(this.number);
  }
}
