// Encodes the journal's rows as MessagePack, one at a time, while they are still in the processor's cache. A row holds
// only numbers, short text and bytes, and the general library took a quarter of the coordinator's time for them.
import { Buffer } from "node:buffer";
import { ByteWriter } from "../../base/byte-writer.ts";
import type { Graph } from "../graph/graph.ts";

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
  text32: 0xdb,
  array16: 0xdc,
  array32: 0xdd,
} as const;
const LIST_HEADER_BYTES = 5;
/** The most that a field takes besides its text or bytes. */
const FIELD_BYTES = 9;
const FIRST_CAPACITY = 1 << 16;

export class RowEncoder {
  count = 0;
  private readonly out = new ByteWriter(FIRST_CAPACITY);
  /** Row after row names the same program, so it is encoded once. */
  private lastText = { text: "", bytes: Buffer.alloc(0) };

  constructor() {
    this.out.length = LIST_HEADER_BYTES;
  }

  add(row: readonly RowField[]): void {
    this.put(row);
    this.count++;
  }

  /** For a row that is put field by field, which is several times quicker than `add`. */
  begin(fieldCount: number): void {
    this.putArrayHeader(fieldCount);
    this.count++;
  }

  /** The rows so far as one array. The bytes are good until the next row is begun. */
  take(): Uint8Array {
    const { out } = this;
    out.bytes[0] = Tag.array32;
    out.view.setUint32(1, this.count);
    const list = out.take();
    [this.count, out.length] = [0, LIST_HEADER_BYTES];
    return list;
  }

  put(field: RowField): void {
    if (typeof field === "number") this.putNumber(field);
    else if (typeof field === "string") this.putText(field);
    else if (field === null || field === undefined) this.out.putByte(Tag.nil);
    else if (typeof field === "boolean") this.putBoolean(field);
    else if (field instanceof Uint8Array) this.putBytes(field);
    else {
      this.putArrayHeader(field.length);
      for (let at = 0; at < field.length; at++) this.put(field[at]);
    }
  }

  putBoolean(value: boolean): void {
    this.out.putByte(value ? Tag.yes : Tag.no);
  }

  putNumber(number: number): void {
    if ((number | 0) === number) this.putInteger(number | 0);
    else this.putFloat(number);
  }

  /** It must fit in 32 bits with a sign. */
  putInteger(number: number): void {
    if (number >= -32 && number < 128) this.out.putByte(number);
    else if (number > 0 && number < 1 << 16) this.putUint16(Tag.uint16, number);
    else this.putInt32(Tag.int32, number);
  }

  putText(text: string): void {
    if (text !== this.lastText.text) this.lastText = { text, bytes: Buffer.from(text) };
    const { bytes } = this.lastText;
    this.putTextHeader(bytes.length);
    this.out.putBytes(bytes, 0, bytes.length);
  }

  /** The task's id, as text. */
  putId(graph: Graph, task: number): void {
    this.putTextHeader(graph.idLength(task));
    graph.copyId(task, this.out);
  }

  private putFloat(number: number): void {
    const { out } = this;
    out.reserve(FIELD_BYTES);
    out.bytes[out.length] = Tag.float64;
    out.view.setFloat64(out.length + 1, number);
    out.length += 9;
  }

  private putUint16(tag: number, number: number): void {
    const { out } = this;
    out.reserve(FIELD_BYTES);
    out.bytes[out.length] = tag;
    out.view.setUint16(out.length + 1, number);
    out.length += 3;
  }

  private putInt32(tag: number, number: number): void {
    const { out } = this;
    out.reserve(FIELD_BYTES);
    out.bytes[out.length] = tag;
    out.view.setInt32(out.length + 1, number);
    out.length += 5;
  }

  private putArrayHeader(length: number): void {
    if (length < 16) this.out.putByte(Tag.shortArray | length);
    else if (length < 1 << 16) this.putUint16(Tag.array16, length);
    else this.putInt32(Tag.array32, length);
  }

  private putTextHeader(length: number): void {
    if (length < 32) this.out.putByte(Tag.shortText | length);
    else this.putLength(Tag.text8, Tag.text32, length);
  }

  private putBytes(data: Uint8Array): void {
    this.putLength(Tag.bytes8, Tag.bytes32, data.length);
    this.out.putBytes(data, 0, data.length);
  }

  private putLength(tag8: number, tag32: number, length: number): void {
    if (length > 255) return this.putInt32(tag32, length);
    this.out.putByte(tag8);
    this.out.putByte(length);
  }
}
