// Encodes the fields of the journal's rows as MessagePack. A row holds only numbers, short text and bytes, and the
// general library took a quarter of the coordinator's time for them.
//
// A function that is given a view and a position returns the position after the field. The caller makes the room.
import { Buffer } from "node:buffer";
import type { ByteWriter } from "../../base/byte-writer.ts";

export type RowField = number | string | boolean | Uint8Array | null | undefined | readonly RowField[];

/** The type bytes of MessagePack. */
const NIL = 0xc0, FALSE = 0xc2, TRUE = 0xc3, FLOAT_64 = 0xcb, UINT_16 = 0xcd, INT_32 = 0xd2;
const SHORT_ARRAY = 0x90, ARRAY_16 = 0xdc, ARRAY_32 = 0xdd;
const SHORT_TEXT = 0xa0, TEXT_8 = 0xd9, TEXT_32 = 0xdb, BYTES_8 = 0xc4, BYTES_32 = 0xc6;

/** The most that a field takes besides its text or bytes. */
export const FIELD_BYTES = 9;
export const LONG_HEADER_BYTES = 5;

function putTagged32(view: DataView, at: number, tag: number, number: number): number {
  view.setUint8(at, tag);
  view.setInt32(at + 1, number);
  return at + 5;
}

function putTagged16(view: DataView, at: number, tag: number, number: number): number {
  view.setUint8(at, tag);
  view.setUint16(at + 1, number);
  return at + 3;
}

function putByte(view: DataView, at: number, byte: number): number {
  view.setUint8(at, byte);
  return at + 1;
}

function putLength(view: DataView, at: number, tag8: number, tag32: number, length: number): number {
  return length > 255 ? putTagged32(view, at, tag32, length) : putByte(view, putByte(view, at, tag8), length);
}

export function putBoolean(view: DataView, at: number, value: boolean): number {
  return putByte(view, at, value ? TRUE : FALSE);
}

/** It must fit in 32 bits with a sign. */
export function putInteger(view: DataView, at: number, number: number): number {
  if (number >= -32 && number < 128) return putByte(view, at, number);
  return number > 0 && number < 1 << 16
    ? putTagged16(view, at, UINT_16, number)
    : putTagged32(view, at, INT_32, number);
}

export function putNumber(view: DataView, at: number, number: number): number {
  if ((number | 0) === number) return putInteger(view, at, number | 0);
  view.setUint8(at, FLOAT_64);
  view.setFloat64(at + 1, number);
  return at + 9;
}

export function putArrayHeader(view: DataView, at: number, length: number): number {
  if (length < 16) return putByte(view, at, SHORT_ARRAY | length);
  return length < 1 << 16 ? putTagged16(view, at, ARRAY_16, length) : putLongArrayHeader(view, at, length);
}

/** It has one size whatever the length, so room can be left for it. */
export function putLongArrayHeader(view: DataView, at: number, length: number): number {
  return putTagged32(view, at, ARRAY_32, length);
}

/** `length` is in bytes. */
export function putTextHeader(view: DataView, at: number, length: number): number {
  return length < 32 ? putByte(view, at, SHORT_TEXT | length) : putLength(view, at, TEXT_8, TEXT_32, length);
}

/** For a field of any type. It makes its own room. */
export function putField(out: ByteWriter, field: RowField): void {
  out.reserve(FIELD_BYTES);
  const { view, length: at } = out;
  if (typeof field === "number") out.length = putNumber(view, at, field);
  else if (field === null || field === undefined) out.length = putByte(view, at, NIL);
  else if (typeof field === "boolean") out.length = putBoolean(view, at, field);
  else if (typeof field === "string") {
    out.length = putTextHeader(view, at, Buffer.byteLength(field));
    out.putText(field);
  } else if (field instanceof Uint8Array) {
    out.length = putLength(view, at, BYTES_8, BYTES_32, field.length);
    out.putBytes(field, 0, field.length);
  } else {
    out.length = putArrayHeader(view, at, field.length);
    for (let index = 0; index < field.length; index++) putField(out, field[index]);
  }
}
