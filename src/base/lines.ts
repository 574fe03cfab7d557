// Reads a file of any size in pieces that end at a line's end.
import { Buffer } from "node:buffer";

const PIECE_BYTES = 1 << 20;

export const LINE_FEED = 10;
export const LONGEST_LINE_BYTES = 16 << 20;

/** Fills as much of `buffer` as it can and returns the count; 0 is the end. */
export type ReadMore = (buffer: Buffer) => number;

/**
 * Each piece is valid until the next is asked for. Only two kinds lack a final line feed: the last, and one of
 * LONGEST_LINE_BYTES that is all one line.
 */
export function* wholeLinePieces(read: ReadMore): Generator<Buffer> {
  let buffer = Buffer.allocUnsafe(PIECE_BYTES);
  let filled = 0;
  for (let count = read(buffer); count > 0; count = read(buffer.subarray(filled))) {
    filled += count;
    let end = buffer.lastIndexOf(LINE_FEED, filled - 1) + 1;
    if (end === 0 && filled === LONGEST_LINE_BYTES) end = filled;
    if (end > 0) {
      yield buffer.subarray(0, end);
      filled = buffer.copy(buffer, 0, end, filled);
    } else if (filled === buffer.length) buffer = Buffer.concat([buffer], buffer.length * 2);
  }
  if (filled > 0) yield buffer.subarray(0, filled);
}
