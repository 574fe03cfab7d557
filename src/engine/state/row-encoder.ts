// Encodes the journal's rows as MessagePack, one at a time, while they are still in the processor's cache. A row holds
// only numbers, short text and bytes, and the general library took a quarter of the coordinator's time for them.
import { pack } from "msgpackr/pack";

export type RowField = number | string | boolean | Uint8Array | null | undefined | readonly RowField[];

/** The type bytes of MessagePack. */
const Tag = {
  shortArray: 0x90,
  shortText: 0xa0,
  nil: 0xc0,
  no: 0xc2,
  yes: 0xc3,
  bytes8: 0xc4,
  bytes32: 0xc6,
  float64: 0xcb,
  uint16: 0xcd,
  int32: 0xd2,
  text8: 0xd9,
  array16: 0xdc,
  array32: 0xdd,
} as const;
const LIST_HEADER_BYTES = 5;
/** The most that a field takes besides its text or bytes. */
const FIELD_BYTES = 9;
const FIRST_CAPACITY = 1 << 16;

export class RowEncoder {
  count = 0;
  private bytes = new Uint8Array(FIRST_CAPACITY);
  private view = new DataView(this.bytes.buffer);
  private length = LIST_HEADER_BYTES;

  add(row: readonly RowField[]): void {
    this.putArray(row);
    this.count++;
  }

  /** The rows so far as one array. The bytes are good until the next `add`. */
  take(): Uint8Array {
    this.bytes[0] = Tag.array32;
    this.view.setUint32(1, this.count);
    const list = this.bytes.subarray(0, this.length);
    [this.count, this.length] = [0, LIST_HEADER_BYTES];
    return list;
  }

  private reserve(count: number): void {
    if (this.length + count <= this.bytes.length) return;
    const larger = new Uint8Array(2 * (this.length + count));
    larger.set(this.bytes);
    this.bytes = larger;
    this.view = new DataView(larger.buffer);
  }

  private putArray(fields: readonly RowField[]): void {
    this.reserve(FIELD_BYTES);
    if (fields.length < 16) this.bytes[this.length++] = Tag.shortArray | fields.length;
    else if (fields.length < 1 << 16) this.putUint16(Tag.array16, fields.length);
    else this.putInt32(Tag.array32, fields.length);
    for (let at = 0; at < fields.length; at++) {
      const field = fields[at];
      this.reserve(FIELD_BYTES);
      if (typeof field === "number") this.putNumber(field);
      else if (typeof field === "string") this.putText(field);
      else if (field === null || field === undefined) this.bytes[this.length++] = Tag.nil;
      else if (typeof field === "boolean") this.bytes[this.length++] = field ? Tag.yes : Tag.no;
      else if (field instanceof Uint8Array) this.putBytes(field);
      else this.putArray(field);
    }
  }

  private putNumber(number: number): void {
    if ((number | 0) !== number) {
      this.bytes[this.length] = Tag.float64;
      this.view.setFloat64(this.length + 1, number);
      this.length += 9;
    } else if (number >= -32 && number < 128) this.bytes[this.length++] = number;
    else if (number > 0 && number < 1 << 16) this.putUint16(Tag.uint16, number);
    else this.putInt32(Tag.int32, number);
  }

  private putUint16(tag: number, number: number): void {
    this.bytes[this.length] = tag;
    this.view.setUint16(this.length + 1, number);
    this.length += 3;
  }

  private putInt32(tag: number, number: number): void {
    this.bytes[this.length] = tag;
    this.view.setInt32(this.length + 1, number);
    this.length += 5;
  }

  /** Short ASCII is copied as it is. The library encodes all other text. */
  private putText(text: string): void {
    if (text.length > 255) return this.append(pack(text));
    this.reserve(FIELD_BYTES + text.length);
    const { bytes } = this;
    let at = this.length;
    if (text.length >= 32) bytes[at++] = Tag.text8;
    bytes[at++] = text.length >= 32 ? text.length : Tag.shortText | text.length;
    for (let index = 0; index < text.length; index++) {
      const code = text.charCodeAt(index);
      if (code > 127) return this.append(pack(text));
      bytes[at++] = code;
    }
    this.length = at;
  }

  private putBytes(data: Uint8Array): void {
    if (data.length > 255) this.putInt32(Tag.bytes32, data.length);
    else {
      this.bytes[this.length++] = Tag.bytes8;
      this.bytes[this.length++] = data.length;
    }
    this.append(data);
  }

  private append(data: Uint8Array): void {
    this.reserve(data.length);
    this.bytes.set(data, this.length);
    this.length += data.length;
  }
}
