// A thread takes one request at a time. Small messages go through shared memory, which costs a fraction of what a
// message port does; large ones, and notes sent before the answer, go through the port.
import { Buffer } from "node:buffer";
import type { MessagePort } from "node:worker_threads";
import { Packr } from "msgpackr/pack";

const WORDS = 4;
const CAPACITY_BYTES = 64 * 1024;

export const Word = { turn: 0, length: 1, posted: 2 } as const;
export const Turn = { idle: 0, asked: 1, askedByPort: 2, answered: 3 } as const;

export interface ThreadSetup {
  readonly memory: SharedArrayBuffer;
  readonly port: MessagePort;
  /** A descriptor to write a byte to after each message, for a parent that sleeps outside its event loop. */
  readonly bell: number | undefined;
}

export interface Posted {
  readonly isAnswer: boolean;
  readonly bytes: Uint8Array;
  /** What only a port can carry, such as shared memory or a compiled module. */
  readonly shared?: unknown;
}

export const messageCodec: Packr = new Packr({ useRecords: false });

export class Channel {
  readonly words: Int32Array;
  private readonly bytes: Uint8Array;

  constructor(readonly port: MessagePort, readonly memory = new SharedArrayBuffer(4 * WORDS + CAPACITY_BYTES)) {
    this.words = new Int32Array(memory, 0, WORDS);
    this.bytes = new Uint8Array(memory, 4 * WORDS);
  }

  /** Returns whether the message went into shared memory. */
  send(message: unknown, isAnswer: boolean, mustPost: boolean, shared?: unknown): boolean {
    const packed = messageCodec.pack(message);
    if (mustPost || packed.length > CAPACITY_BYTES) {
      const bytes = new Uint8Array(packed);
      this.port.postMessage({ isAnswer, bytes, shared } satisfies Posted, [bytes.buffer]);
      return false;
    }
    this.bytes.set(packed);
    this.words[Word.length] = packed.length;
    return true;
  }

  /** The posted message, or else the one in shared memory. */
  read<T>(posted?: Posted): T {
    if (posted) return messageCodec.unpack(Buffer.from(posted.bytes.buffer));
    const copy = Buffer.allocUnsafe(this.words[Word.length]!);
    copy.set(this.bytes.subarray(0, copy.length));
    return messageCodec.unpack(copy);
  }
}
