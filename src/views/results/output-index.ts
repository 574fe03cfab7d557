// Finds the stdout of each task's last successful attempt, so that it can be read in any order. Memory grows by 20
// bytes a task, whatever the tasks print: the text that the journal holds is copied to a temporary file.
import { Buffer } from "node:buffer";
import { basename, dirname, join } from "node:path";
import { DroverError, trying } from "../../base/errors.ts";
import { counted, formatCount } from "../../base/units.ts";
import { type ReadableFile, realDisk } from "../../engine/state/disk.ts";
import type { OutputRow } from "../../engine/state/journal-records.ts";
import { Spool } from "../../runners/process/spool.ts";

const CHUNK_BYTES = 1 << 18;
/** Tasks end in nearly the order of the input, so one read usually serves several. */
const READ_AHEAD_BYTES = 1 << 14;

/** What the `files` column holds, besides positions in `paths` from 1 on. */
const [NO_RECORD, IN_SPOOL, LOST] = [0, -1, -2];

function readAt(file: ReadableFile, offset: number, length: number): Buffer {
  const buffer = Buffer.allocUnsafe(length);
  return buffer.subarray(0, file.read(buffer, offset));
}

/** A file may have been removed, or written anew, since the journal pointed into it. */
function endsWithTail(path: string, [size, tail, , offset]: OutputRow): boolean {
  const file = trying(`read ${path}`, () => realDisk.openToRead(path));
  if (!file) return false;
  try {
    return trying(`read ${path}`, () => readAt(file, offset! + size - tail.length, tail.length)).equals(tail);
  } finally {
    file.close();
  }
}

function whyLost([size, , path, offset]: OutputRow): string {
  const place = path === null
    ? "nowhere"
    : offset === null
    ? `${path}, and no copy was kept`
    : `${path}, which no longer holds them`;
  return `its ${formatCount(size)} bytes went to ${place}`;
}

export class OutputIndex {
  private files = new Int32Array(0);
  private offsets = new Float64Array(0);
  private sizes = new Float64Array(0);
  private readonly paths = [""];
  private readonly spool = new Spool(false);
  private unspooled: Uint8Array[] = [];
  private spooledBytes = 0;
  /** Enough to explain a failure. */
  private readonly reasons = new Map<number, string>();
  private open: { file: number; handle: ReadableFile } | undefined;
  private window: { file: number; offset: number; bytes: Uint8Array } | undefined;

  constructor(private readonly journalPath: string) {}

  /** Notes a successful attempt from the journal. `row` is undefined if it printed nothing. */
  addRecord(task: number, row: OutputRow | undefined): void {
    if (!row) return this.set(task, IN_SPOOL, 0, 0);
    const [size, tail, path, offset] = row;
    if (size === tail.length) {
      this.set(task, IN_SPOOL, this.spooledBytes, size);
      this.unspooled.push(tail);
      this.spooledBytes += size;
      if (this.spooledBytes - this.spool.size >= CHUNK_BYTES) this.flushSpool();
      return;
    }
    // The journal's paths are absolute, and the folder may have been moved.
    const candidates = path === null || offset === null ? [] : [path, join(dirname(this.journalPath), basename(path))];
    const found = candidates.find((each) => endsWithTail(each, row));
    if (found !== undefined) return this.addStretch(task, found, offset!, size);
    this.set(task, LOST, 0, size);
    if (this.reasons.size < 1000) this.reasons.set(task, whyLost(row));
  }

  /** Notes output that is known to stand in this file. */
  addStretch(task: number, path: string, offset: number, size: number): void {
    if (this.paths.at(-1) !== path) this.paths.push(path);
    this.set(task, this.paths.length - 1, offset, size);
  }

  hasRecord(task: number): boolean {
    return (this.files[task] ?? NO_RECORD) !== NO_RECORD;
  }

  sizeOf(task: number): number {
    return this.sizes[task] ?? 0;
  }

  /** The file that has the only copy of the task's output, if there is one. */
  pathOf(task: number): string | undefined {
    return this.files[task]! > 0 ? this.paths[this.files[task]!] : undefined;
  }

  /** Why the output of this done task cannot be read whole, if it cannot. */
  problemOf(task: number): string | undefined {
    if (!this.hasRecord(task)) return `it is done, but ${this.journalPath} has no record of it`;
    return this.files[task] === LOST ? this.reasons.get(task) ?? "only its end was kept" : undefined;
  }

  *piecesOf(task: number): Generator<Uint8Array> {
    const [file, offset, size] = [this.files[task]!, this.offsets[task]!, this.sizeOf(task)];
    for (let at = 0; at < size; at += CHUNK_BYTES) yield this.read(file, offset + at, Math.min(CHUNK_BYTES, size - at));
  }

  close(): void {
    this.open?.handle.close();
    this.open = undefined;
    this.spool.release();
  }

  private set(task: number, file: number, offset: number, size: number): void {
    if (task >= this.files.length) {
      const length = Math.max(1024, 2 * task);
      const larger = [new Int32Array(length), new Float64Array(length), new Float64Array(length)] as const;
      [this.files, this.offsets, this.sizes].forEach((column, at) => larger[at]!.set(column));
      [this.files, this.offsets, this.sizes] = larger;
    }
    this.files[task] = file;
    this.offsets[task] = offset;
    this.sizes[task] = size;
  }

  private flushSpool(): void {
    if (this.unspooled.length === 0) return;
    this.spool.append(Buffer.concat(this.unspooled));
    this.unspooled = [];
    if (this.spool.problem) throw new DroverError(this.spool.problem);
  }

  private read(file: number, offset: number, length: number): Uint8Array {
    let { window } = this;
    if (window?.file !== file || offset < window.offset || offset + length > window.offset + window.bytes.length) {
      const bytes = this.readUpTo(file, offset, Math.max(length, READ_AHEAD_BYTES));
      if (bytes.length < length) throw new DroverError(`${this.paths[file]} was cut short while it was being read`);
      window = this.window = { file, offset, bytes };
    }
    return window.bytes.subarray(offset - window.offset, offset - window.offset + length);
  }

  private readUpTo(file: number, offset: number, length: number): Uint8Array {
    if (file === IN_SPOOL) {
      this.flushSpool();
      return this.spool.read(offset, length);
    }
    const path = this.paths[file]!;
    return trying(`read ${path}`, () => {
      if (this.open?.file !== file) {
        const handle = realDisk.openToRead(path);
        if (!handle) throw new DroverError(`${path} was removed while it was being read`);
        this.open?.handle.close();
        this.open = { file, handle };
      }
      return readAt(this.open.handle, offset, length);
    });
  }
}

/** Lists the first few tasks whose output is missing. Undefined if `problemOf` finds none. */
export function describeLosses(
  count: number,
  problemOf: (task: number) => string | undefined,
  idOf: (task: number) => string,
): string | undefined {
  const examples: string[] = [];
  let lost = 0;
  for (let task = 0; task < count; task++) {
    const problem = problemOf(task);
    if (problem !== undefined && lost++ < 3) examples.push(`\n  ${idOf(task)}: ${problem}`);
  }
  return lost === 0 ? undefined : `the whole output of ${counted(lost, "task")} was not kept:${examples.join("")}`;
}
