// Starts the writer's thread, and carries batches to it. Answers come back through a pipe, because the coordinator
// sleeps on descriptors and not in the runtime's event loop. Each has its length in four bytes in front.
import { Buffer } from "node:buffer";
import { closeRaw, makeNonBlocking, openPipe, readRaw } from "../../../../ffi/descriptors.ts";
import { threadEntry } from "../../../../ffi/layout.ts";
import type { Reactor } from "../../../system/reactor.ts";
import {
  brokenAnswer,
  codec,
  type WriteAnswer,
  type WriteBatch,
  type WriterLink,
  type WriterSettings,
} from "./requests.ts";

/** Large data goes through memory that is used again, since copies would pile up faster than they are collected. */
const SHARED_BYTES = 8 << 20;
const LEAST_SHARED_BYTES = 4096;
const EXIT_WAIT_MS = 10;

/** A batch as it travels. The requests at these indexes have their bytes in a range of the shared memory. */
export interface Parcel extends WriteBatch {
  readonly places: [index: number, start: number, end: number][];
}

export interface WriterSetup {
  readonly settings: WriterSettings;
  readonly answerFd: number;
}

export class WriterThread implements WriterLink {
  /** The web's Worker starts in a third of the time of that in node:worker_threads, and every run pays for one. */
  private readonly worker = new Worker(threadEntry("engine/writer-thread"), { type: "module" });
  private readonly pipe = openPipe();
  private readonly buffer = Buffer.allocUnsafe(64 * 1024);
  private shared: Uint8Array | undefined;
  private unread = Buffer.alloc(0);
  /** What has come since. It is joined on only when an answer is whole, since a large one takes hundreds of reads. */
  private pieces: Buffer[] = [];
  private piecesBytes = 0;
  private crash: string | undefined;
  private isSetUp = false;
  private isWatched = false;

  constructor(private readonly reactor: Reactor) {
    makeNonBlocking(this.pipe.readEnd);
    this.worker.onerror = (event) => {
      event.preventDefault();
      this.crash ??= `the thread that writes the run's files has failed: ${event.message}`;
      reactor.wake();
    };
  }

  setUp(settings: WriterSettings): void {
    this.isSetUp = true;
    this.worker.postMessage(
      { settings, answerFd: this.pipe.writeEnd } satisfies WriterSetup,
    );
  }

  send(batch: WriteBatch): void {
    const places: Parcel["places"] = [];
    // The thread may still be reading the shared memory if this batch follows one that has stalled.
    let used = this.isWatched ? SHARED_BYTES : 0;
    const requests = batch.requests.map((request, index) => {
      if (!("bytes" in request)) return request;
      const { length } = request.bytes;
      if (length < LEAST_SHARED_BYTES || used + length > SHARED_BYTES) return request;
      (this.shared ??= this.shareMemory()).set(request.bytes, used);
      places.push([index, used, used += length]);
      return { ...request, bytes: undefined };
    });
    const bytes = new Uint8Array(codec.pack({ ...batch, requests, places }));
    this.worker.postMessage(bytes, [bytes.buffer]);
    this.watch(true);
  }

  receive(): WriteAnswer | undefined {
    const needed = this.unread.length >= 4 ? 4 + this.unread.readUInt32LE() : 0;
    if (this.piecesBytes > 0 && this.unread.length + this.piecesBytes >= needed) {
      this.unread = Buffer.concat([this.unread, ...this.pieces]);
      [this.pieces, this.piecesBytes] = [[], 0];
    }
    const { unread } = this;
    const end = unread.length >= 4 ? 4 + unread.readUInt32LE() : Infinity;
    if (unread.length < end && this.crash === undefined) return undefined;
    this.watch(false);
    if (unread.length < end) return brokenAnswer(this.crash!);
    this.unread = unread.subarray(end);
    return codec.unpack(unread.subarray(4, end));
  }

  /** A thread that is in the middle of a batch is left to finish, and to close its own end of the pipe. */
  close(): void {
    // Ending a thread takes milliseconds, which a command that exits straight away need not spend.
    if (!this.isWatched) setTimeout(() => this.worker.terminate(), EXIT_WAIT_MS);
    this.watch(false);
    closeRaw(this.pipe.readEnd);
    if (!this.isSetUp) closeRaw(this.pipe.writeEnd);
  }

  /** Made only when it is needed, since its size alone sets off garbage collections in both threads. */
  private shareMemory(): Uint8Array {
    const memory = new SharedArrayBuffer(SHARED_BYTES);
    this.worker.postMessage(memory);
    return new Uint8Array(memory);
  }

  /** With no descriptor to watch, the reactor can sleep in the event loop, which suits a workflow's promises. */
  private watch(isWanted: boolean): void {
    if (isWanted === this.isWatched) return;
    this.isWatched = isWanted;
    if (!isWanted) return this.reactor.unwatch(this.pipe.readEnd);
    this.reactor.watch(this.pipe.readEnd, () => {
      const count = readRaw(this.pipe.readEnd, this.buffer);
      if (count > 0) {
        this.pieces.push(Buffer.from(this.buffer.subarray(0, count)));
        this.piecesBytes += count;
      }
      this.reactor.wake();
    });
  }
}
