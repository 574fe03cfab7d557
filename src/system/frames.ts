// Messages over a pair of pipes. A frame is the length of its head (4 bytes, little-endian), the length of its body (4),
// the head and the body.
import { Buffer } from "node:buffer";
import { closeRaw, makeNonBlocking, poll, readRaw, wouldBlock, WRITABLE, writeRaw } from "../../ffi/descriptors.ts";
import type { Reactor } from "./reactor.ts";

const LENGTHS_BYTES = 8;
/** A body up to this size is copied behind its head, so that the frame takes one write. */
const JOINED_BYTES = 32 * 1024;
/** A flood gets this many reads before other descriptors have a turn. */
const READS_PER_TURN = 16;
/** Lengths that add up to more are taken for garbage, which ends the stream. */
const LARGEST_BYTES = 2 ** 31;
const chunk = Buffer.allocUnsafe(64 * 1024);

export type FrameHandler = (head: Buffer, body: Buffer) => void;

/** The pieces to write, in order. */
export function encodeFrame(head: string, body: readonly Uint8Array[]): Uint8Array[] {
  const [headBytes, bodyBytes] = [Buffer.byteLength(head), body.reduce((sum, part) => sum + part.length, 0)];
  const isJoined = bodyBytes <= JOINED_BYTES;
  const first = Buffer.allocUnsafe(LENGTHS_BYTES + headBytes + (isJoined ? bodyBytes : 0));
  first.writeUInt32LE(headBytes, 0);
  first.writeUInt32LE(bodyBytes, 4);
  let at = LENGTHS_BYTES + first.write(head, LENGTHS_BYTES);
  if (!isJoined) return [first, ...body.filter((part) => part.length > 0)];
  for (const part of body) {
    first.set(part, at);
    at += part.length;
  }
  return [first];
}

/** The head and body of bytes that are exactly one frame. */
export function splitFrame(bytes: Buffer): [head: Buffer, body: Buffer] | undefined {
  if (bytes.length < LENGTHS_BYTES) return undefined;
  const bodyAt = LENGTHS_BYTES + bytes.readUInt32LE(0);
  if (bodyAt + bytes.readUInt32LE(4) !== bytes.length) return undefined;
  return [bytes.subarray(LENGTHS_BYTES, bodyAt), bytes.subarray(bodyAt)];
}

/** Puts frames together from whatever reads give. The handler may keep the bytes. */
export class PipeFrameReader {
  private readonly lengths = Buffer.alloc(LENGTHS_BYTES);
  /** What is being filled: the lengths, or the rest of the frame. */
  private target: Buffer = this.lengths;
  private filled = 0;

  constructor(private readonly fd: number, private readonly onFrame: FrameHandler) {}

  /** Reads once. "full" means that more is likely to be waiting. */
  read(): "full" | "drained" | "ended" {
    const count = readRaw(this.fd, chunk);
    if (count <= 0) return count < 0 && wouldBlock() ? "drained" : "ended";
    // The handlers come last, since one may read another descriptor into the same chunk.
    const frames: [Buffer, Buffer][] = [];
    for (let at = 0; at < count;) {
      const copied = chunk.copy(this.target, this.filled, at, count);
      at += copied;
      this.filled += copied;
      if (this.isTooLarge) return "ended";
      while (this.filled === this.target.length) this.advance(frames);
    }
    for (const [head, body] of frames) this.onFrame(head, body);
    return count === chunk.length ? "full" : "drained";
  }

  private get isTooLarge(): boolean {
    const { lengths, target, filled } = this;
    return target === lengths && filled === LENGTHS_BYTES &&
      lengths.readUInt32LE(0) + lengths.readUInt32LE(4) > LARGEST_BYTES;
  }

  private advance(frames: [Buffer, Buffer][]): void {
    const { lengths, target } = this, headBytes = lengths.readUInt32LE(0);
    if (target !== lengths) frames.push([target.subarray(0, headBytes), target.subarray(headBytes)]);
    this.target = target === lengths ? Buffer.allocUnsafe(headBytes + lengths.readUInt32LE(4)) : lengths;
    this.filled = 0;
  }
}

/** Never blocks: what the other side has no room for waits here. It takes over the two descriptors, which must differ. */
export class FrameStream {
  private readonly reader: PipeFrameReader;
  private unsent: Uint8Array[] = [];
  private awaitsRoom = false;
  private isOpen = true;

  /** `onEnd` is called when the other side has closed its end. The stream is closed by then. */
  constructor(
    private readonly reactor: Reactor,
    private readonly readFd: number,
    private readonly writeFd: number,
    onFrame: FrameHandler,
    private readonly onEnd: () => void,
  ) {
    [readFd, writeFd].forEach(makeNonBlocking);
    this.reader = new PipeFrameReader(readFd, onFrame);
    reactor.watch(readFd, () => this.receive());
  }

  get hasUnsent(): boolean {
    return this.unsent.length > 0;
  }

  /** The body must not change until it is sent. */
  send(head: string, body: readonly Uint8Array[] = []): void {
    if (!this.isOpen) return;
    for (const piece of encodeFrame(head, body)) this.unsent.push(piece);
    if (!this.awaitsRoom) this.flush();
  }

  /** Hands over the frames that have arrived. */
  receive(): void {
    for (let reads = 0; reads < READS_PER_TURN && this.isOpen; reads++) {
      const state = this.reader.read();
      if (state === "drained") return;
      if (state === "full") continue;
      this.close();
      this.onEnd();
    }
  }

  /** This blocks, for as long as the other side makes room at least every `seconds`. */
  closeWhenSent(seconds: number): void {
    while (this.hasUnsent && poll(Int32Array.of(this.writeFd, WRITABLE), 1, seconds) !== 0) this.flush();
    this.close();
  }

  close(): void {
    if (!this.isOpen) return;
    this.isOpen = false;
    this.unsent = [];
    this.reactor.unwatch(this.readFd);
    if (this.awaitsRoom) this.reactor.unwatch(this.writeFd);
    [this.readFd, this.writeFd].forEach(closeRaw);
  }

  private flush(): void {
    const { unsent, reactor, writeFd } = this;
    let sent = 0;
    for (; sent < unsent.length; sent++) {
      const count = writeRaw(writeFd, unsent[sent]!);
      // With its reader gone the rest is dropped, and the end of the other pipe tells of it.
      if (count < 0 && !wouldBlock()) sent = unsent.length;
      else if (count < unsent[sent]!.length) {
        unsent[sent] = unsent[sent]!.subarray(Math.max(0, count));
        break;
      }
    }
    unsent.splice(0, sent);
    if (this.hasUnsent === this.awaitsRoom) return;
    this.awaitsRoom = this.hasUnsent;
    if (this.awaitsRoom) reactor.watch(writeFd, () => this.flush(), WRITABLE);
    else reactor.unwatch(writeFd);
  }
}
