// The one way to read a file that the user names. A size limit is checked before any of the file is read. A pipe or a
// device does not tell its size, so reading one stops as soon as it passes the limit.
import { Buffer } from "node:buffer";
import { closeSync, fstatSync, openSync, readSync } from "node:fs";
import { causeOf, Refusal } from "./errors.ts";
import type { ReadMore } from "./lines.ts";

const CHUNK_BYTES = 1 << 16;

export interface SizeLimit {
  readonly bytes: number;
  /** Completes "it is larger than", as in "4 MiB, the limit for a resources file". */
  readonly text: string;
}

/** A file or stream that is open for reading. */
export interface OpenFile {
  readonly name: string;
  /** 0 if unknown, as for a pipe. */
  readonly size: number;
  readonly read: ReadMore;
}

/** `what` completes "the limit for", as in "a resources file". */
export function sizeLimit(mebibytes: number, what: string): SizeLimit {
  const size = mebibytes < 1024 ? `${mebibytes} MiB` : `${mebibytes / 1024} GiB`;
  return { bytes: mebibytes * 2 ** 20, text: `${size}, the limit for ${what}` };
}

/** `cause` is for a caller that names the file in its own way. */
export class Unreadable extends Refusal {
  constructor(name: string, override readonly cause: string) {
    super(`cannot read ${name}: ${cause}`);
  }
}

function checkSize(name: string, bytes: number, limit: SizeLimit): void {
  if (bytes > limit.bytes) throw new Unreadable(name, `it is larger than ${limit.text}`);
}

/** The same input, refused once it is known to be larger than the limit. */
export function limited(input: OpenFile, limit: SizeLimit): OpenFile {
  checkSize(input.name, input.size, limit);
  let total = 0;
  const read: ReadMore = (buffer) => {
    const count = input.read(buffer);
    checkSize(input.name, total += count, limit);
    return count;
  };
  return { ...input, read };
}

function reading<T>(path: string, action: () => T): T {
  try {
    return action();
  } catch (error) {
    throw new Unreadable(path, causeOf(error));
  }
}

/** For a file that is read piece by piece. */
export function withInputFile<T>(path: string, limit: SizeLimit, use: (input: OpenFile) => T): T {
  const fd = reading(path, () => openSync(path, "r"));
  try {
    const stats = fstatSync(fd);
    if (stats.isDirectory()) throw new Unreadable(path, "it is a folder, not a file");
    const read: ReadMore = (buffer) => reading(path, () => readSync(fd, buffer));
    return use(limited({ name: path, size: stats.size, read }, limit));
  } finally {
    closeSync(fd);
  }
}

export function readToEnd({ size, read }: OpenFile): Buffer {
  const chunks: Buffer[] = [];
  let [chunk, filled] = [Buffer.allocUnsafe(size + CHUNK_BYTES), 0];
  for (let count; (count = read(chunk.subarray(filled))) > 0;) {
    filled += count;
    if (filled < chunk.length) continue;
    chunks.push(chunk);
    [chunk, filled] = [Buffer.allocUnsafe(CHUNK_BYTES), 0];
  }
  return chunks.length === 0 ? chunk.subarray(0, filled) : Buffer.concat([...chunks, chunk.subarray(0, filled)]);
}

export function readUserFile(path: string, limit: SizeLimit): Buffer {
  return withInputFile(path, limit, readToEnd);
}
