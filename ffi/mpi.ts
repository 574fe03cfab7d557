// Messages between ranks. No call waits for a peer, because the peer may be busy, asleep or dead.
import process from "node:process";
import { exposeSymbols, type MpiAbi, type MpiLibrary } from "./mpi-library.ts";
import { runtime } from "./runtime.ts";

const libc = runtime.open("libc.so.6", { exit: { args: ["int"], returns: "void" } });

export interface MpiMessage {
  from: number;
  bytes: Uint8Array;
}

export interface MpiWorld {
  readonly rank: number;
  readonly size: number;
  readonly description: string;
  /** Sends that the library has not finished with. Only `receive` moves them on. One to a dead peer may stay for ever. */
  readonly pendingSends: number;
  /** Copies the bytes. Messages to one rank arrive in order; one that fails is dropped. */
  send(to: number, bytes: Uint8Array): void;
  /** The next whole message, if there is one. Its bytes are the caller's. */
  receive(): MpiMessage | undefined;
  /** Finishes the pending sends, then waits for every other rank to call it too. */
  finalize(): void;
}

const TAG = 1;
const SUCCESS = 0;
const LAST_SENDS_MS = 10_000;
const LARGEST_MESSAGE = 2 ** 31 - 1;

/** Holding the bytes keeps the collector from freeing them while the library uses them. */
interface MpiTransfer {
  bytes: Uint8Array;
  /** Room for an MPI_Request of any interface. */
  request: Int32Array;
}

/** Unfinished transfers by peer, oldest first. */
type Queues = Map<number, MpiTransfer[]>;

function newTransfer(length: number): MpiTransfer {
  // A small array without a buffer of its own lives in the heap, where it may move.
  return { bytes: new Uint8Array(new ArrayBuffer(length)), request: new Int32Array(2) };
}

function enqueue(queues: Queues, peer: number, transfer: MpiTransfer): void {
  const queue = queues.get(peer);
  if (queue) queue.push(transfer);
  else queues.set(peer, [transfer]);
}

class World implements MpiWorld {
  readonly rank: number;
  readonly size: number;
  readonly description: string;
  pendingSends = 0;
  private readonly calls: MpiLibrary["calls"];
  private readonly abi: MpiAbi;
  private readonly outgoing: Queues = new Map();
  private readonly incoming: Queues = new Map();
  private readonly answer = new Int32Array(new ArrayBuffer(4));
  private readonly status = new Int32Array(new ArrayBuffer(64));
  private isFinalized = false;

  constructor({ calls, abi, version, path }: MpiLibrary) {
    this.calls = calls;
    this.abi = abi;
    this.description = `${version} (${path})`;
    calls.MPI_Comm_set_errhandler(abi.commWorld, abi.errorsReturn);
    calls.MPI_Comm_rank(abi.commWorld, this.answer);
    this.rank = this.answer[0]!;
    calls.MPI_Comm_size(abi.commWorld, this.answer);
    this.size = this.answer[0]!;
  }

  send(to: number, bytes: Uint8Array): void {
    if (bytes.length > LARGEST_MESSAGE) throw new RangeError(`a message of ${bytes.length} bytes is too long for MPI`);
    if (this.isFinalized) return;
    const transfer = newTransfer(bytes.length);
    transfer.bytes.set(bytes);
    const { byte, commWorld } = this.abi;
    if (this.calls.MPI_Isend(transfer.bytes, bytes.length, byte, to, TAG, commWorld, transfer.request) !== SUCCESS) {
      return;
    }
    if (!this.outgoing.has(to) && this.test(transfer) !== "pending") return;
    enqueue(this.outgoing, to, transfer);
    this.pendingSends++;
  }

  receive(): MpiMessage | undefined {
    if (this.isFinalized) return undefined;
    if (this.pendingSends > 0) this.advanceSends();
    const finished = this.incoming.size > 0 ? this.takeFinished() : undefined;
    if (finished) return finished;
    while (this.probe()) {
      const from = this.status[this.abi.sourceIndex]!;
      const transfer = this.startReceive(from);
      if (!transfer) break;
      const state = this.incoming.has(from) ? "pending" : this.test(transfer);
      if (state === "done") return { from, bytes: transfer.bytes };
      if (state === "pending") enqueue(this.incoming, from, transfer);
    }
    return undefined;
  }

  finalize(): void {
    if (this.isFinalized) return;
    // Open MPI does not deliver them from inside MPI_Finalize, and the peer would wait for ever.
    const pause = new Int32Array(new SharedArrayBuffer(4));
    for (const deadline = Date.now() + LAST_SENDS_MS; this.pendingSends > 0 && Date.now() < deadline;) {
      if (!this.receive()) Atomics.wait(pause, 0, 0, 1);
    }
    this.isFinalized = true;
    this.calls.MPI_Finalize();
    // Newer MPICH takes leave of its launcher in an atexit handler, which Bun's own way out skips.
    // The launcher would take that for a crash and kill the ranks that are still running.
    process.once("exit", (code) => libc.exit(code));
  }

  private test(transfer: MpiTransfer): "done" | "pending" | "failed" {
    if (this.calls.MPI_Test(transfer.request, this.answer, this.status) !== SUCCESS) return "failed";
    return this.answer[0] ? "done" : "pending";
  }

  private probe(): boolean {
    const { anySource, commWorld } = this.abi;
    // Some libraries look first and read the network afterwards, so only a second look sees what has just come.
    for (let look = 0; look < 2; look++) {
      if (this.calls.MPI_Iprobe(anySource, TAG, commWorld, this.answer, this.status) !== SUCCESS) return false;
      if (this.answer[0]) return true;
    }
    return false;
  }

  /** Starts on the message just probed. A long one arrives only as its sender keeps polling. */
  private startReceive(from: number): MpiTransfer | undefined {
    const { byte, commWorld } = this.abi;
    this.calls.MPI_Get_count(this.status, byte, this.answer);
    const transfer = newTransfer(this.answer[0]!);
    const { bytes, request } = transfer;
    const result = this.calls.MPI_Irecv(bytes, bytes.length, byte, from, TAG, commWorld, request);
    return result === SUCCESS ? transfer : undefined;
  }

  private takeFinished(): MpiMessage | undefined {
    for (const [from, queue] of this.incoming) {
      const state = this.test(queue[0]!);
      if (state === "pending") continue;
      const { bytes } = queue.shift()!;
      if (queue.length === 0) this.incoming.delete(from);
      if (state === "done") return { from, bytes };
    }
    return undefined;
  }

  private advanceSends(): void {
    for (const [to, queue] of this.outgoing) {
      while (queue.length > 0 && this.test(queue[0]!) !== "pending") {
        queue.shift();
        this.pendingSends--;
      }
      if (queue.length === 0) this.outgoing.delete(to);
    }
  }
}

export function initializeMpi(library: MpiLibrary): MpiWorld {
  exposeSymbols(library);
  // The runtime has threads of its own, but only this one calls MPI.
  const result = library.calls.MPI_Init_thread(null, null, library.abi.threadFunneled, new Int32Array(1));
  if (result !== SUCCESS) throw new Error(`MPI_Init_thread returned ${result}`);
  return new World(library);
}
