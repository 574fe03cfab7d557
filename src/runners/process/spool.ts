// Holds a stream in memory while it is small, and in an unlinked local file once it is not.
import { Buffer } from "node:buffer";
import { closeSync, openSync, readSync, unlinkSync } from "node:fs";
import process from "node:process";
import { crc32 } from "../../../ffi/checksum.ts";
import { causeOf } from "../../base/errors.ts";
import { writeAll } from "../../base/print.ts";
import { INLINE_BYTES } from "../../engine/protocol/messages.ts";
import type { Stream } from "../../engine/worker/runner.ts";
import { temporaryFolder } from "../../system/temporary-folder.ts";

function openUnlinkedFile(): number {
  const path = `${temporaryFolder()}/.drover-${process.pid}-${Math.random().toString(36).slice(2)}`;
  const fd = openSync(path, "wx+", 0o600);
  unlinkSync(path);
  return fd;
}

export function readAt(fd: number, offset: number, length: number): Uint8Array {
  const bytes = Buffer.allocUnsafe(length);
  return bytes.subarray(0, readSync(fd, bytes, 0, length, offset));
}

export class Spool implements Stream {
  size = 0;
  crc = 0;
  /** Why the rest could not be kept. */
  problem: string | undefined;
  private pieces: Uint8Array[] = [];
  private fd: number | undefined;

  constructor(private readonly needsCrc: boolean) {}

  /** Copies the bytes. */
  append(bytes: Uint8Array): void {
    if (this.problem) return;
    try {
      if (this.size + bytes.length <= INLINE_BYTES) this.pieces.push(Buffer.from(bytes));
      else writeAll(this.fd ?? this.spill(), bytes);
    } catch (error) {
      this.problem = `cannot keep its output in ${temporaryFolder()}: ${
        causeOf(error)
      }; set TMPDIR to a folder with room`;
      return;
    }
    this.size += bytes.length;
    if (this.needsCrc) this.crc = crc32(bytes, this.crc);
  }

  read(offset: number, length: number): Uint8Array {
    if (this.size > INLINE_BYTES) return readAt(this.fd!, offset, length);
    return (this.pieces.length === 1 ? this.pieces[0]! : Buffer.concat(this.pieces)).subarray(offset, offset + length);
  }

  release(): void {
    if (this.fd !== undefined) closeSync(this.fd);
    this.fd = undefined;
  }

  private spill(): number {
    this.fd = openUnlinkedFile();
    writeAll(this.fd, Buffer.concat(this.pieces));
    return this.fd;
  }
}
