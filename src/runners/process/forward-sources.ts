// The files that a task leaves to be forwarded. Each is opened and unlinked at once, so the next task can reuse the
// name and a kill leaves nothing behind; one that could not be delivered is written back.
import { closeSync, fstatSync, openSync, rmSync, statSync } from "node:fs";
import { crc32 } from "../../../ffi/checksum.ts";
import { causeOf, DroverError } from "../../base/errors.ts";
import { printWarning, writeAll } from "../../base/print.ts";
import { absolutePath } from "../../base/working-folder.ts";
import { CHUNK_BYTES, type Extras, INLINE_BYTES } from "../../engine/protocol/messages.ts";
import type { Stream } from "../../engine/worker/runner.ts";
import { readAt } from "./spool.ts";

/** File times can be coarser than the clock, and come from another machine. */
const CLOCK_SLACK_SECONDS = 2;

function removeQuietly(path: string): void {
  try {
    rmSync(path, { force: true });
  } catch {
    // A folder, or a file in a read-only place, stays where it is.
  }
}

export class ForwardSource implements Stream {
  readonly awaitsVerdict = true;
  readonly size: number;
  crc = 0;
  private checked = 0;
  /** A small file is read at once, so that thousands can wait without a descriptor each. */
  private readonly content: Uint8Array | number;

  constructor(readonly path: string) {
    const fd = openSync(path, "r");
    this.size = fstatSync(fd).size;
    this.content = this.size > INLINE_BYTES ? fd : readAt(fd, 0, this.size);
    if (this.content !== fd) closeSync(fd);
  }

  /** Adds one chunk to the checksum, and returns whether that was the last. */
  checkMore(): boolean {
    this.crc = crc32(this.read(this.checked, CHUNK_BYTES), this.crc);
    return (this.checked += CHUNK_BYTES) >= this.size;
  }

  read(offset: number, length: number): Uint8Array {
    const { content } = this;
    return typeof content === "number" ? readAt(content, offset, length) : content.subarray(offset, offset + length);
  }

  release(wasDelivered: boolean): void {
    if (!wasDelivered) this.restore();
    if (typeof this.content === "number") closeSync(this.content);
  }

  private restore(): void {
    try {
      const fd = openSync(this.path, "wx");
      try {
        for (let offset = 0; offset < this.size; offset += CHUNK_BYTES) writeAll(fd, this.read(offset, CHUNK_BYTES));
      } finally {
        closeSync(fd);
      }
    } catch (error) {
      printWarning(`cannot put back ${this.path}, which was not delivered: ${causeOf(error)}`);
    }
  }
}

function pathsOf({ fileForwards = [], cwd = "." }: Extras): string[] {
  return fileForwards.map(({ source }) => absolutePath(cwd, source));
}

export function removeSources(extras: Extras): void {
  pathsOf(extras).forEach(removeQuietly);
}

/** A task that appends to its source would otherwise forward an earlier attempt's data with its own. */
export function removeStaleSources(extras: Extras, since: number): void {
  for (const path of pathsOf(extras)) {
    const modified = statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;
    if (modified / 1000 >= since - CLOCK_SLACK_SECONDS) removeQuietly(path);
  }
}

/** Takes all the sources that exist or, by throwing, none. */
export function takeSources(extras: Extras): { target: string; stream: ForwardSource }[] {
  const taken: { target: string; stream: ForwardSource }[] = [];
  for (const { source, target } of extras.fileForwards ?? []) {
    try {
      const path = absolutePath(extras.cwd ?? ".", source);
      const stats = statSync(path, { throwIfNoEntry: false });
      if (stats && !stats.isFile()) throw new DroverError(`${source} is not a file`);
      if (stats) taken.push({ target, stream: new ForwardSource(path) });
    } catch (error) {
      for (const { stream } of taken) stream.release(true);
      throw error instanceof DroverError ? error : new DroverError(`cannot read ${source}: ${causeOf(error)}`);
    }
  }
  for (const { stream } of taken) removeQuietly(stream.path);
  return taken;
}
