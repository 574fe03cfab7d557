// Bytes that are gathered piece by piece. Most pieces are a few bytes long, and are copied here in less time than a call
// into the runtime takes.
import { Buffer } from "node:buffer";

const LONGEST_SHORT_PIECE = 64;
const MOST_BYTES_PER_CHARACTER = 3;

export class ByteWriter {
  /** Replaced when it is outgrown. */
  bytes: Buffer;
  view: DataView;
  length = 0;

  constructor(capacity: number) {
    this.bytes = Buffer.allocUnsafeSlow(capacity);
    this.view = new DataView(this.bytes.buffer);
  }

  /** Makes room for so many more. */
  reserve(count: number): void {
    if (this.length + count > this.bytes.length) this.grow(count);
  }

  putByte(byte: number): void {
    this.reserve(1);
    this.bytes[this.length++] = byte;
  }

  putBytes(source: Uint8Array, start: number, end: number): void {
    this.reserve(end - start);
    const { bytes, length } = this;
    if (end - start > LONGEST_SHORT_PIECE) bytes.set(source.subarray(start, end), length);
    else for (let from = start, to = length; from < end; from++, to++) bytes[to] = source[from]!;
    this.length = length + end - start;
  }

  /** As UTF-8. Returns how many bytes that took. */
  putText(text: string): number {
    this.reserve(MOST_BYTES_PER_CHARACTER * text.length);
    const { bytes, length } = this;
    let count = 0;
    if (text.length <= LONGEST_SHORT_PIECE) {
      for (; count < text.length && text.charCodeAt(count) < 128; count++) {
        bytes[length + count] = text.charCodeAt(count);
      }
    }
    if (count < text.length) count = bytes.write(text, length);
    this.length = length + count;
    return count;
  }

  /** What it has gathered, after which it starts again. The bytes are good only until the next piece is put. */
  take(): Buffer {
    const taken = this.bytes.subarray(0, this.length);
    this.length = 0;
    return taken;
  }

  private grow(count: number): void {
    const larger = Buffer.allocUnsafeSlow(2 * (this.length + count));
    larger.set(this.bytes.subarray(0, this.length));
    this.bytes = larger;
    this.view = new DataView(larger.buffer);
  }
}
