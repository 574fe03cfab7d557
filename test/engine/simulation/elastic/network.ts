// TCP between simulated processes. Messages keep their order, and wait for as long as either end is cut off.
import type { Connection, CoordinatorLink, ToCoordinator, ToWorker } from "../../../../src/engine/protocol/messages.ts";
import { Mailbox } from "../../../../src/engine/transport/mailbox.ts";
import {
  decodeToCoordinator,
  decodeToWorker,
  encodeToCoordinator,
  encodeToWorker,
} from "../../../../src/engine/transport/wire.ts";
import type { World } from "../world.ts";

const HANDSHAKE_SECONDS = 10;

export interface Endpoint {
  /** Nothing reaches it or leaves it before then. Infinity for a node that has lost power. */
  readonly cutUntil: number;
  readonly frozenUntil: number;
  wake(): void;
}

/** One direction of a connection. */
class Wire {
  private lastArrival = 0;

  constructor(private readonly world: World, private readonly from: Endpoint, private readonly to: Endpoint) {}

  carry(deliver: () => void): void {
    const { world: { agenda, random, scenario }, from, to } = this;
    const at = Math.max(agenda.now, from.cutUntil, to.cutUntil) + scenario.delay * random.fraction();
    this.lastArrival = Math.max(this.lastArrival, at);
    if (this.lastArrival === Infinity) return;
    agenda.at(this.lastArrival, () => {
      deliver();
      to.wake();
    });
  }
}

/** A coordinator's port. */
export class Port implements CoordinatorLink {
  isListening = true;
  readonly incoming: Mailbox<{ from: number; message: ToCoordinator }> = new Mailbox();
  readonly accepted: Map<number, SimulatedConnection> = new Map();
  lastAccepted = 0;

  constructor(readonly owner: Endpoint) {}

  send(worker: number, message: ToWorker): void {
    const connection = this.accepted.get(worker);
    connection?.deliver(message);
    if (message.kind !== "bye") return;
    connection?.closeFromServer();
    this.accepted.delete(worker);
  }

  receive(): { from: number; message: ToCoordinator } | undefined {
    return this.incoming.take();
  }

  close(farewell?: ToWorker): void {
    this.isListening = false;
    for (const connection of this.accepted.values()) {
      if (farewell) connection.deliver(farewell);
      connection.closeFromServer();
    }
    this.accepted.clear();
  }
}

export class SimulatedConnection implements Connection {
  isOpen = false;
  private closure: Connection["failure"];
  private isClosed = false;
  private number = 0;
  private readonly incoming = new Mailbox<ToWorker>();
  private readonly up: Wire;
  private readonly down: Wire;

  constructor(world: World, client: Endpoint, private readonly port: Port) {
    const { agenda } = world;
    [this.up, this.down] = [new Wire(world, client, port.owner), new Wire(world, port.owner, client)];
    agenda.after(HANDSHAKE_SECONDS, () => {
      if (this.isOpen || this.isClosed) return;
      this.close();
      this.closure = { cause: "no answer", isRefused: false };
      client.wake();
    });
    this.up.carry(() => agenda.at(port.owner.frozenUntil, () => this.answer()));
  }

  get failure(): Connection["failure"] {
    return this.incoming.isEmpty ? this.closure : undefined;
  }

  send(message: ToCoordinator): void {
    const bytes = encodeToCoordinator(message).slice();
    this.up.carry(() => {
      if (this.port.accepted.has(this.number)) {
        this.port.incoming.put({ from: this.number, message: decodeToCoordinator(bytes) });
      }
    });
  }

  receive(): ToWorker | undefined {
    return this.incoming.take();
  }

  close(): void {
    if (this.isClosed) return;
    this.isClosed = true;
    this.up.carry(() => {
      if (this.port.accepted.delete(this.number)) {
        this.port.incoming.put({ from: this.number, message: { kind: "gone" } });
      }
    });
  }

  deliver(message: ToWorker): void {
    const bytes = encodeToWorker(message).slice();
    this.down.carry(() => this.incoming.put(decodeToWorker(bytes)));
  }

  closeFromServer(isRefused = false): void {
    this.down.carry(() => this.closure ??= { cause: "closed", isRefused });
  }

  private answer(): void {
    if (this.isClosed) return;
    if (!this.port.isListening) return this.closeFromServer(true);
    this.port.accepted.set(this.number = ++this.port.lastAccepted, this);
    this.down.carry(() => this.isOpen = !this.isClosed);
  }
}
