// Cuts a stream into messages. Each has its length in four bytes in front.
import { Buffer } from "node:buffer";

const HEADER_BYTES = 4;
/** A peer's first message only introduces it. */
const LARGEST_FIRST_BYTES = 16 << 20;
/** As much as MPI carries, since a function's arguments may take up to 1.5 GB. */
const LARGEST_BYTES = 2 ** 31 - 1;

/** A copy that has its memory to itself, so that it can be handed to another thread. */
export function frameOf(message: Uint8Array): Uint8Array<ArrayBuffer> {
  const frame = new Uint8Array(HEADER_BYTES + message.length);
  new DataView(frame.buffer).setUint32(0, message.length, true);
  frame.set(message, HEADER_BYTES);
  return frame;
}

/** It holds only the bytes that have come, whatever length was announced. */
export class FrameReader {
  private chunks: Buffer[] = [];
  private size = 0;
  private needed = HEADER_BYTES;
  private largest = LARGEST_FIRST_BYTES;

  /** Returns the messages that the chunk completes, each with memory of its own. Throws if one is too large. */
  read(chunk: Buffer): Uint8Array<ArrayBuffer>[] {
    this.chunks.push(chunk);
    if ((this.size += chunk.length) < this.needed) return [];
    const messages: Uint8Array<ArrayBuffer>[] = [];
    let rest = this.chunks.length === 1 ? chunk : Buffer.concat(this.chunks);
    for (;;) {
      const length = rest.length < HEADER_BYTES ? 0 : rest.readUInt32LE();
      if (length > this.largest) throw new Error(`a message of ${length} bytes is too large`);
      this.needed = HEADER_BYTES + length;
      if (rest.length < this.needed) break;
      messages.push(new Uint8Array(rest.subarray(HEADER_BYTES, this.needed)));
      rest = rest.subarray(this.needed);
      this.largest = LARGEST_BYTES;
    }
    [this.chunks, this.size] = [rest.length > 0 ? [rest] : [], rest.length];
    return messages;
  }
}
