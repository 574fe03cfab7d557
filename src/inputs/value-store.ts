// The values of a workflow's nodes, in one file that a run only appends to. After the header, each record is
//
//   CRC-32 of the rest (4 bytes), value length (4), fingerprint (8, a double), version (4), id length (2), id, value
//
// with little-endian numbers. The last record of an id counts. A record's place says when it was made, so a value
// that stands before that of one of its parents is known to be stale.
import { Buffer } from "node:buffer";
import {
  closeSync,
  existsSync,
  fdatasyncSync,
  fstatSync,
  ftruncateSync,
  openSync,
  readSync,
  realpathSync,
  renameSync,
  rmSync,
} from "node:fs";
import { crc32 } from "../../ffi/checksum.ts";
import { DroverError, Refusal, trying } from "../base/errors.ts";
import { writeAll } from "../base/print.ts";
import type { QueuedLog, WriteQueue } from "../engine/state/writer/queue.ts";

const HEADER = "drover values 1\n";
const At = { length: 4, fingerprint: 8, version: 16, idLength: 20, id: 22 } as const;
const BUFFER_BYTES = 1 << 20;
const READ_AHEAD_BYTES = 4096;

/** Where a value is. */
export interface Stored {
  readonly offset: number;
  readonly length: number;
}

export interface PastValue extends Stored {
  /** Of the node's arguments and parents, and of its code and input files. */
  readonly fingerprint: number;
  readonly version: number;
}

/** The key of the store at `path`, if there is one. Its record comes first. */
export function storedKey(path: string): number | undefined {
  if (!existsSync(path)) return undefined;
  const [fd, head] = [trying(`read ${path}`, () => openSync(path, "r")), Buffer.alloc(HEADER.length + At.id)];
  const isWhole = readSync(fd, head) === head.length && head.toString("latin1").startsWith(HEADER);
  closeSync(fd);
  return isWhole ? head.readDoubleLE(HEADER.length + At.fingerprint) : undefined;
}

export class ValueStore {
  /** What earlier runs left, by id. */
  readonly past = new Map<string, PastValue>();
  /** Random, and the same until the workflow starts afresh. It is kept in a record with no id. */
  readonly key: number;
  private fd: number;
  private readonly pending = Buffer.allocUnsafe(BUFFER_BYTES);
  private pendingLength = 0;
  private fileSize = 0;
  /** The bytes of the records that a later one has replaced. */
  private replacedBytes = 0;
  private window = { start: 0, bytes: Buffer.alloc(0) };
  private writer: { readonly queue: WriteQueue; readonly log: QueuedLog } | undefined;
  /** What the writer has been given and has not confirmed, in order. It is read from here meanwhile. */
  private readonly unwritten = new Set<{ readonly start: number; readonly bytes: Uint8Array }>();

  constructor(readonly path: string, isResumed: boolean, warn: (text: string) => void, isReadOnly = false) {
    this.fd = isReadOnly
      ? trying(`read ${path}`, () => openSync(existsSync(path) ? path : "/dev/null", "r"))
      : trying(`write ${path}`, () => openSync(path, "a+"));
    const size = fstatSync(this.fd).size;
    if (isResumed && size >= HEADER.length) this.fileSize = this.scan(size);
    if (isResumed && this.fileSize < size) {
      warn(`${path} is torn or damaged from byte ${this.fileSize} on; the nodes stored there will run again`);
    }
    this.window.bytes = Buffer.alloc(0);
    this.key = this.past.get("")?.fingerprint ?? Math.floor(Math.random() * Number.MAX_SAFE_INTEGER);
  }

  /** A third of the file is replaced records. A copy at that point costs no more than twice what they took to write. */
  get isWasteful(): boolean {
    return 3 * this.replacedBytes > this.fileSize;
  }

  /** Before `begin`: replaces the file, in one step, by a copy of the records that count. They keep their order. */
  compact(): void {
    trying(`write ${this.path}`, () => {
      const target = realpathSync(this.path), copy = `${target}.new`;
      const fd = openSync(copy, "w", fstatSync(this.fd).mode);
      try {
        for (const [start, end] of this.currentStretches()) {
          for (let at = start; at < end; at += BUFFER_BYTES) {
            writeAll(fd, this.load(at, Math.min(BUFFER_BYTES, end - at), 0));
          }
        }
        fdatasyncSync(fd);
        renameSync(copy, target);
      } finally {
        closeSync(fd);
        rmSync(copy, { force: true });
      }
      closeSync(this.fd);
      this.fd = openSync(target, "a+");
    });
    this.past.clear();
    this.replacedBytes = 0;
    this.window.bytes = Buffer.alloc(0);
    this.fileSize = this.scan(fstatSync(this.fd).size);
    this.window.bytes = Buffer.alloc(0);
  }

  /** Call once nothing can refuse the run any more. Only this discards what a fresh start does not want. */
  begin(writes: WriteQueue): void {
    trying(`write ${this.path}`, () => ftruncateSync(this.fd, this.fileSize));
    if (this.fileSize === 0) this.write(Buffer.from(HEADER));
    if (!this.past.delete("")) this.add("", this.key, 0, new Uint8Array());
    this.flush();
    // A record lost in a crash only makes its node run again, so DONE lines need not wait for a sync of this file.
    this.writer = { queue: writes, log: writes.openLog(this.path, "values", () => this.flush()) };
  }

  /** Returns the value's offset. */
  add(id: string, fingerprint: number, version: number, value: Uint8Array): number {
    const isLarge = value.length > BUFFER_BYTES / 2;
    if (this.pendingLength + At.id + 3 * id.length + (isLarge ? 0 : value.length) > BUFFER_BYTES) this.flush();
    const { pending, pendingLength: start } = this;
    const idLength = pending.write(id, start + At.id);
    pending.writeUInt32LE(value.length, start + At.length);
    pending.writeDoubleLE(fingerprint, start + At.fingerprint);
    pending.writeUInt32LE(version, start + At.version);
    pending.writeUInt16LE(idLength, start + At.idLength);
    const valueAt = start + At.id + idLength;
    const offset = this.fileSize + valueAt;
    if (!isLarge) pending.set(value, valueAt);
    this.pendingLength = isLarge ? valueAt : valueAt + value.length;
    const crc = crc32(pending.subarray(start + At.length, this.pendingLength));
    pending.writeUInt32LE(isLarge ? crc32(value, crc) : crc, start);
    if (isLarge) {
      this.flush();
      this.write(value);
    }
    return offset;
  }

  /** The bytes stay valid. */
  read({ offset, length }: Stored): Uint8Array {
    const within = (bytes: Uint8Array, start: number): Uint8Array =>
      bytes.subarray(offset - start, offset - start + length);
    if (offset >= this.fileSize || length === 0) return Buffer.from(within(this.pending, this.fileSize));
    for (const { start, bytes } of this.unwritten) {
      if (offset < start) break;
      if (offset < start + bytes.length) return within(bytes, start);
    }
    return this.load(offset, length, READ_AHEAD_BYTES);
  }

  close(): void {
    closeSync(this.fd);
  }

  private flush(): void {
    if (this.pendingLength > 0) this.write(this.pending.subarray(0, this.pendingLength));
    this.pendingLength = 0;
  }

  private write(bytes: Uint8Array): void {
    if (this.writer) {
      const piece = { start: this.fileSize, bytes: Buffer.from(bytes) };
      this.unwritten.add(piece);
      this.writer.log.append(piece.bytes);
      this.writer.queue.afterWritten((isInFile) => isInFile && this.unwritten.delete(piece), false);
    } else trying(`write ${this.path}`, () => writeAll(this.fd, bytes));
    this.fileSize += bytes.length;
  }

  private load(offset: number, length: number, readAhead: number): Buffer {
    const { start, bytes } = this.window;
    if (offset >= start && offset + length <= start + bytes.length) {
      return bytes.subarray(offset - start, offset - start + length);
    }
    const buffer = Buffer.allocUnsafe(Math.max(length, readAhead));
    const count = trying(`read ${this.path}`, () => {
      const first = readSync(this.fd, buffer, 0, buffer.length, offset);
      if (first >= length) return first;
      // If the file was removed, the writer has gone on in a copy.
      const old = this.fd;
      this.fd = openSync(this.path, "r");
      closeSync(old);
      return readSync(this.fd, buffer, 0, buffer.length, offset);
    });
    if (count < length) throw new DroverError(`cannot read ${this.path}: it has been cut short`);
    if (length <= readAhead) this.window = { start: offset, bytes: buffer.subarray(0, count) };
    return buffer.subarray(0, length);
  }

  /** Returns where the last sound record ends. */
  private scan(size: number): number {
    const header = this.load(0, HEADER.length, BUFFER_BYTES).toString("latin1");
    if (header !== HEADER && header.startsWith(HEADER.slice(0, -2))) {
      throw new Refusal(`${this.path} was written by a newer drover; use that one, or start afresh with --skip-rescue`);
    }
    if (header !== HEADER) return 0;
    let start = HEADER.length;
    while (start + At.id <= size) {
      const head = this.load(start, At.id, BUFFER_BYTES);
      const [length, offset] = [head.readUInt32LE(At.length), start + At.id + head.readUInt16LE(At.idLength)];
      if (offset + length > size || this.crcOf(start + At.length, offset + length) !== head.readUInt32LE(0)) break;
      const id = this.load(start + At.id, offset - start - At.id, BUFFER_BYTES).toString();
      const [fingerprint, version] = [head.readDoubleLE(At.fingerprint), head.readUInt32LE(At.version)];
      this.replacedBytes += this.past.has(id) ? offset - start + this.past.get(id)!.length : 0;
      this.past.set(id, { offset, length, fingerprint, version });
      start = offset + length;
    }
    return start;
  }

  /** Where the header and the records that count are. Neighbours are joined. */
  private currentStretches(): [start: number, end: number][] {
    const stretches: [number, number][] = [[0, HEADER.length]];
    for (const [id, { offset, length }] of [...this.past].sort(([, left], [, right]) => left.offset - right.offset)) {
      const start = offset - Buffer.byteLength(id) - At.id;
      if (stretches.at(-1)![1] === start) stretches.at(-1)![1] = offset + length;
      else stretches.push([start, offset + length]);
    }
    return stretches;
  }

  private crcOf(start: number, end: number): number {
    let crc = 0;
    for (let at = start; at < end; at += BUFFER_BYTES) {
      crc = crc32(this.load(at, Math.min(BUFFER_BYTES, end - at), BUFFER_BYTES), crc);
    }
    return crc;
  }
}
