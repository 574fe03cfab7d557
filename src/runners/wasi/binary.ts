// Just enough of WebAssembly's binary format to walk the code of a module that is known to be valid.
import { Buffer } from "node:buffer";

export const Op = { loop: 0x03, firstCall: 0x10, lastCall: 0x15 } as const;

function span(first: number, last: number): number[] {
  return Array.from({ length: last - first + 1 }, (_, at) => first + at);
}

/** For each opcode, how many numbers follow it. */
function operandCounts(one: number[], two: number[]): Uint8Array {
  return Uint8Array.from({ length: 256 }, (_, code) => two.includes(code) ? 2 : Number(one.includes(code)));
}

const PLAIN = operandCounts(
  [...span(0x07, 0x09), 0x0c, 0x0d, 0x10, 0x12, 0x14, 0x15, 0x18, ...span(0x20, 0x26), ...span(0x3f, 0x42)]
    .concat(0xd0, 0xd2, 0xd5, 0xd6),
  [0x11, 0x13],
);
const GARBAGE_COLLECTED = operandCounts(
  [0, 1, 6, 7, ...span(11, 14), 16, ...span(20, 23)],
  [...span(2, 5), ...span(8, 10), ...span(17, 19)],
);
const BULK = operandCounts([9, 11, 13, ...span(15, 17)], [8, 10, 12, 14]);

export function unsigned(value: number): number[] {
  return value < 0x80 ? [value] : [value & 0x7f | 0x80, ...unsigned(value >>> 7)];
}

export function sized(bytes: Uint8Array): Uint8Array {
  return Buffer.concat([Uint8Array.from(unsigned(bytes.length)), bytes]);
}

export class Reader {
  at = 0;

  constructor(readonly bytes: Uint8Array) {}

  get isAtEnd(): boolean {
    return this.at >= this.bytes.length;
  }

  byte(): number {
    return this.bytes[this.at++]!;
  }

  /** Only an unsigned one of 32 bits has the right value, but any is passed over. */
  number(): number {
    let value = 0;
    for (let shift = 0;; shift += 7) {
      const byte = this.byte();
      value |= (byte & 0x7f) << shift;
      if (!(byte & 0x80)) return value >>> 0;
    }
  }

  sized(): Uint8Array {
    const length = this.number();
    return this.bytes.subarray(this.at, this.at += length);
  }

  /** Of a value or a block. A reference has a second part. */
  skipType(): void {
    if (this.bytes[this.at] === 0x63 || this.bytes[this.at] === 0x64) this.at++;
    this.number();
  }

  /** Returns its first byte. */
  skipInstruction(): number {
    const code = this.byte();
    if (PLAIN[code]) this.skipNumbers(PLAIN[code]);
    else if (code >= 0x28 && code <= 0x3e) this.skipAddress();
    else if ((code >= 0x02 && code <= 0x04) || code === 0x06) this.skipType();
    else if (code === 0x0e) this.skipNumbers(this.number() + 1);
    else if (code === 0x43 || code === 0x44) this.at += code === 0x43 ? 4 : 8;
    else if (code === 0x1c) { for (let types = this.number(); types > 0; types--) this.skipType(); }
    else if (code === 0x1f) this.skipTryTable();
    else if (code >= 0xfb) this.skipPrefixed(code, this.number());
    return code;
  }

  skipNumbers(count: number): void {
    while (count-- > 0) this.number();
  }

  /** The alignment, the memory if it is not the first, and the offset. */
  private skipAddress(): void {
    this.skipNumbers(this.number() & 0x40 ? 2 : 1);
  }

  private skipTryTable(): void {
    this.skipType();
    for (let catches = this.number(); catches > 0; catches--) this.skipNumbers(this.byte() < 2 ? 2 : 1);
  }

  private skipPrefixed(prefix: number, code: number): void {
    if (prefix === 0xfb) return this.skipNumbers(code === 24 || code === 25 ? 4 : GARBAGE_COLLECTED[code]!);
    if (prefix === 0xfc) return this.skipNumbers(BULK[code]!);
    // Atomic instructions, of which only the fence has no address.
    if (prefix === 0xfe) return code === 3 ? this.skipNumbers(1) : this.skipAddress();
    // Vector instructions may have an address, a constant or a lane.
    if (code <= 11 || (code >= 84 && code <= 93)) this.skipAddress();
    if (code === 12 || code === 13) this.at += 16;
    if ((code >= 21 && code <= 34) || (code >= 84 && code <= 91)) this.at++;
  }
}
