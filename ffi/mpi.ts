// Messages between ranks. No call waits for a peer, because the peer may be busy, asleep or dead.
//
// Once a message to or from a peer has failed, nothing more passes between the two, because later messages would make
// no sense without it. Each then finds the other silent, which a run handles like any other lost rank.
import { Buffer } from "node:buffer";
import process from "node:process";
import { exposeSymbols, MPI_SUCCESS, type MpiAbi, type MpiLibrary } from "./mpi-library.ts";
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
  /** Copies the bytes. Messages to one rank arrive in order, with no gaps. */
  send(to: number, bytes: Uint8Array): void;
  /** The next whole message, if there is one. Its bytes are the caller's. */
  receive(): MpiMessage | undefined;
  /** Finishes the pending sends, then waits for every other rank to call it too. */
  finalize(): void;
}

/** Where the library's errors go. */
export interface MpiErrors {
  /** For an error after which the rank can still talk to others. */
  warn(text: string): void;
  fail(text: string): never;
}

const TAG = 1;
/** Above MPI_MAX_ERROR_STRING in every library. */
const ERROR_TEXT_BYTES = 4096;
/** A message that cannot be received may stay first in line, where it would hide all others for ever. */
const MAX_FAILED_RECEIVES = 100;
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
  private readonly disconnected = new Set<number>();
  private failedReceives = 0;
  private hasProbeFailed = false;
  private isFinalized = false;

  constructor({ calls, abi, version, path }: MpiLibrary, private readonly errors: MpiErrors) {
    this.calls = calls;
    this.abi = abi;
    this.description = `${version} (${path})`;
    this.require("MPI_Comm_set_errhandler", calls.MPI_Comm_set_errhandler(abi.commWorld, abi.errorsReturn));
    this.require("MPI_Comm_rank", calls.MPI_Comm_rank(abi.commWorld, this.answer));
    this.rank = this.answer[0]!;
    this.require("MPI_Comm_size", calls.MPI_Comm_size(abi.commWorld, this.answer));
    this.size = this.answer[0]!;
  }

  send(to: number, bytes: Uint8Array): void {
    if (bytes.length > LARGEST_MESSAGE) this.errors.fail(`a message of ${bytes.length} bytes is too long for MPI`);
    if (this.isFinalized || this.disconnected.has(to)) return;
    const transfer = newTransfer(bytes.length);
    transfer.bytes.set(bytes);
    const { byte, commWorld } = this.abi;
    const result = this.calls.MPI_Isend(transfer.bytes, bytes.length, byte, to, TAG, commWorld, transfer.request);
    if (result !== MPI_SUCCESS) return this.disconnect(to, "MPI_Isend", result);
    if (!this.outgoing.has(to) && this.isOver(transfer, to)) return;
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
      if (this.incoming.has(from) || !this.isOver(transfer, from)) enqueue(this.incoming, from, transfer);
      else if (!this.disconnected.has(from)) return { from, bytes: transfer.bytes };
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
    const result = this.calls.MPI_Finalize();
    if (result !== MPI_SUCCESS) this.errors.warn(`rank ${this.rank}: ${this.describe("MPI_Finalize", result)}`);
    // Newer MPICH reports its clean end to the launcher in an atexit handler, which Bun's own exit skips.
    // The launcher would take that for a crash and kill the ranks that are still running.
    process.once("exit", (code) => libc.exit(code));
  }

  /** MPICH follows the cause with a stack of many lines, which is left out. */
  private describe(call: string, code: number): string {
    const text = Buffer.alloc(ERROR_TEXT_BYTES);
    const isKnown = this.calls.MPI_Error_string(code, text, new Int32Array(1)) === MPI_SUCCESS;
    const cause = isKnown && text.toString().split(/[\0\n]|, error stack/, 1)[0];
    return `${call} failed: ${cause || `error ${code}`}`;
  }

  private require(call: string, result: number): void {
    if (result !== MPI_SUCCESS) this.errors.fail(this.describe(call, result));
  }

  private disconnect(peer: number, call: string, code: number): void {
    if (this.disconnected.has(peer)) return;
    this.disconnected.add(peer);
    this.errors.warn(`rank ${this.rank} has lost contact with rank ${peer}: ${this.describe(call, code)}`);
  }

  /** Whether the library has finished with the transfer. If it failed, the peer is disconnected. */
  private isOver(transfer: MpiTransfer, peer: number): boolean {
    const result = this.calls.MPI_Test(transfer.request, this.answer, this.status);
    if (result === MPI_SUCCESS) return this.answer[0] !== 0;
    this.disconnect(peer, "MPI_Test", result);
    return true;
  }

  private probe(): boolean {
    const { anySource, commWorld } = this.abi;
    // Some libraries look first and read the network afterwards, so only a second look sees what has just come.
    for (let look = 0; look < 2; look++) {
      const result = this.calls.MPI_Iprobe(anySource, TAG, commWorld, this.answer, this.status);
      if (result === MPI_SUCCESS && this.answer[0]) return true;
      // A probe takes no message, so none is lost. It may fail merely because some other rank has died.
      if (result === MPI_SUCCESS || this.hasProbeFailed) continue;
      this.hasProbeFailed = true;
      this.errors.warn(`rank ${this.rank}: ${this.describe("MPI_Iprobe", result)}`);
    }
    return false;
  }

  /** Starts on the message just probed. A long one arrives only as its sender keeps polling. */
  private startReceive(from: number): MpiTransfer | undefined {
    const { byte, commWorld } = this.abi;
    this.require("MPI_Get_count", this.calls.MPI_Get_count(this.status, byte, this.answer));
    const transfer = newTransfer(this.answer[0]!);
    const { bytes, request } = transfer;
    const result = this.calls.MPI_Irecv(bytes, bytes.length, byte, from, TAG, commWorld, request);
    this.failedReceives = result === MPI_SUCCESS ? 0 : this.failedReceives + 1;
    if (result === MPI_SUCCESS) return transfer;
    if (this.failedReceives >= MAX_FAILED_RECEIVES) this.require("MPI_Irecv", result);
    this.disconnect(from, "MPI_Irecv", result);
    return undefined;
  }

  private takeFinished(): MpiMessage | undefined {
    for (const [from, queue] of this.incoming) {
      if (!this.isOver(queue[0]!, from)) continue;
      const { bytes } = queue.shift()!;
      if (queue.length === 0) this.incoming.delete(from);
      if (!this.disconnected.has(from)) return { from, bytes };
    }
    return undefined;
  }

  private advanceSends(): void {
    for (const [to, queue] of this.outgoing) {
      while (queue.length > 0 && this.isOver(queue[0]!, to)) {
        queue.shift();
        this.pendingSends--;
      }
      if (queue.length === 0) this.outgoing.delete(to);
    }
  }
}

export function initializeMpi(library: MpiLibrary, errors: MpiErrors): MpiWorld {
  exposeSymbols(library);
  // The runtime has threads of its own, but only this one calls MPI.
  const result = library.calls.MPI_Init_thread(null, null, library.abi.threadFunneled, new Int32Array(1));
  if (result !== MPI_SUCCESS) throw new Error(`MPI_Init_thread returned ${result}`);
  return new World(library, errors);
}
