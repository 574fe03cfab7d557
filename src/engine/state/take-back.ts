// After a kill: removes forwarded blocks whose task is not on record as done, so that its rerun adds them once.
// A block is cut only from the end of its file, and only when its bytes are recognisably ours.
import { Buffer } from "node:buffer";
import { trying } from "../../base/errors.ts";
import { absolutePath } from "../../base/working-folder.ts";
import { CHUNK_BYTES, HEAD_BYTES } from "../protocol/messages.ts";
import { crc32 } from "../../../ffi/checksum.ts";
import type { Disk, ReadableFile } from "./disk.ts";
import type { BlockRow } from "./journal-records.ts";

/** A write that is cut short by a kill, a crash or a full disk ends on a multiple of this. */
const SECTOR_BYTES = 512;
/** So much of a block's start is worth a warning. */
const TELLING_BYTES = 32;

/** Whole blocks that had to stay because other data follows them. A rerun that brings the same bytes adds nothing. */
export class StandingBlocks {
  private readonly blocks = new Map<string, BlockRow[]>();

  add(block: BlockRow): void {
    this.blocks.set(block[0], [...this.blocks.get(block[0]) ?? [], block]);
  }

  of(id: string): readonly BlockRow[] {
    return this.blocks.get(id) ?? [];
  }
}

/** The blocks of undone tasks that the journal says were, or were about to be, in each file. */
export class OpenBlocks {
  private readonly byPath = new Map<string, BlockRow[]>();
  private readonly folder = absolutePath();

  constructor(private readonly isDone: (id: string) => boolean) {}

  clear(): void {
    this.byPath.clear();
  }

  note(block: BlockRow): void {
    const [id, name, offset, length] = block;
    const path = name.startsWith("/") ? name : `${this.folder}/${name}`;
    const stack = this.byPath.get(path) ?? [];
    // The file ended at this offset, so whatever was planned beyond it was never written or has been cut.
    while (stack.length > 0 && stack.at(-1)![2] + stack.at(-1)![3] > offset) stack.pop();
    if (length > 0 && !this.isDone(id)) this.byPath.set(path, (stack.push(block), stack));
  }

  /** Cuts what it can. `cut` is told each file's name and new size, and must put them on record. */
  takeBack(disk: Disk, cut: (name: string, size: number) => void, warn: (text: string) => void): StandingBlocks {
    const standing = new StandingBlocks();
    for (const [path, blocks] of this.byPath) {
      const file = blocks.length > 0 && trying(`read ${path}`, () => disk.openToRead(path));
      if (!file) continue;
      const oldSize = file.size();
      let size = oldSize;
      for (const block of blocks.reverse()) {
        const [id, , offset, length] = block;
        const found = offset < size ? recognise(file, block, Math.min(length, size - offset)) : "foreign";
        if (found !== "foreign" && found !== "begun" && size <= offset + length) size = offset;
        else if (found === "whole") standing.add(block.with(1, path) as BlockRow);
        else if (found !== "foreign") {
          warn(`${path}: an unfinished block of task ${id} at byte ${offset} stays, because other data may follow it`);
        }
      }
      file.close();
      if (size === oldSize) continue;
      trying(`take back an unfinished append to ${path}`, () => {
        const target = disk.openToAppend(path);
        target.truncate(size);
        target.sync();
        target.close();
      });
      cut(blocks[0]![1], size);
    }
    return standing;
  }
}

/** What the `present` bytes at the block's place are: all of it, a torn start, a start followed by who knows what, or not it. */
export function recognise(
  file: ReadableFile,
  block: BlockRow,
  present: number,
): "whole" | "torn" | "begun" | "foreign" {
  const [, , offset, length, expectedCrc, head] = block;
  const buffer = Buffer.allocUnsafe(Math.min(present, CHUNK_BYTES));
  const start = buffer.subarray(0, Math.min(present, HEAD_BYTES));
  file.read(start, offset);
  const matches = (count: number): boolean => start.subarray(0, count).equals(head.subarray(0, count));
  if (!matches(start.length)) return matches(TELLING_BYTES) ? "begun" : "foreign";
  if (present < length) {
    const endsWhereWritesDo = (offset + present) % SECTOR_BYTES === 0 || present % CHUNK_BYTES === 0;
    return present <= HEAD_BYTES || endsWhereWritesDo ? "torn" : "begun";
  }
  let crc = 0;
  for (let done = 0; done < length; done += buffer.length) {
    const part = buffer.subarray(0, Math.min(buffer.length, length - done));
    file.read(part, offset + done);
    crc = crc32(part, crc);
  }
  return crc === expectedCrc ? "whole" : "begun";
}
