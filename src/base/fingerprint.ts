// A quick 53-bit hash. Stored values and the stamps of files are made with it, so a change here is a change of format.

const ID_LETTERS = 8;

export class Fingerprint {
  private low = 0x2545f491;
  private high = 0x1b873593;

  word(word: number): this {
    this.low = Math.imul(this.low ^ word, 0x9e3779b1);
    this.low ^= this.low >>> 15;
    this.high = Math.imul(this.high + word + this.low | 0, 0x85ebca6b);
    this.high ^= this.high >>> 13;
    return this;
  }

  /** A whole number of up to 53 bits. */
  number(value: number): this {
    return this.word(value >>> 0).word(value / 2 ** 32 | 0);
  }

  text(text: string): this {
    for (let at = 0; at < text.length; at++) this.word(text.charCodeAt(at));
    return this.word(~text.length);
  }

  bytes(bytes: Uint8Array): this {
    for (let at = 0; at < bytes.length; at++) this.word(bytes[at]!);
    return this.word(~bytes.length);
  }

  get value(): number {
    this.word(0);
    return (this.high >>> 11) * 2 ** 32 + (this.low >>> 0);
  }
}

export function shortForm(fingerprint: number): string {
  return (fingerprint % 36 ** ID_LETTERS).toString(36).padStart(ID_LETTERS, "0");
}
