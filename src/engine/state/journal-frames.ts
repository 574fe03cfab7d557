// The journal is a sequence of frames: magic (4 bytes), CRC-32 of the rest (4), payload length (4), format version (1),
// kind (1), MessagePack payload. It is only ever appended to. A reader that meets damage looks for the next magic,
// so a torn frame costs its own rows and no more.
import { Buffer } from "node:buffer";
import { Packr } from "msgpackr/pack";
import { Refusal, trying } from "../../base/errors.ts";
import { crc32 } from "../../../ffi/checksum.ts";
import type { Disk } from "./disk.ts";
import { type FrameContents, type FrameKind, versionOfFrame } from "./journal-records.ts";

const MAGIC = Buffer.from([0xc1, 0x44, 0x52, 0x4a]);
const MAGIC_NUMBER = MAGIC.readUInt32LE();
const At = { crc: 4, length: 8, version: 12, kind: 13, payload: 14 } as const;
const WINDOW_BYTES = 1 << 20;
/** Far above any real frame. A damaged length must not make a reader load gigabytes. */
const LARGEST_FRAME_BYTES = 256 << 20;

/** Plain MessagePack, which any library can read. */
const codec = new Packr({ useRecords: false, encodeUndefinedAsNil: true });

export function encodeFrame<Kind extends FrameKind>(kind: Kind, contents: FrameContents[Kind]): Buffer {
  return frameOf(kind, codec.pack(contents));
}

/** For contents that are MessagePack already. */
export function frameOf(kind: FrameKind, payload: Uint8Array): Buffer {
  const frame = Buffer.allocUnsafe(At.payload + payload.length);
  frame.writeUInt32LE(MAGIC_NUMBER, 0);
  frame.writeUInt32LE(payload.length, At.length);
  frame[At.version] = versionOfFrame(kind);
  frame[At.kind] = kind;
  frame.set(payload, At.payload);
  frame.writeUInt32LE(crc32(frame.subarray(At.length)), At.crc);
  return frame;
}

/** Frames of other kinds are skipped without being decoded or checked. Bytes in the contents are the reader's to keep. */
export type FrameHandlers = { [Kind in FrameKind]?: (contents: FrameContents[Kind]) => void };

export interface JournalScan {
  readonly size: number;
  /** Where the last whole frame ends. A reader that follows a live run goes on from here. */
  readonly end: number;
  /** Where each stretch that is not a frame begins. */
  readonly damagedAt: number[];
}

/** Undefined if there is no journal. With `checksAll`, damage is found in frames that no handler wants too. */
export function scanJournal(
  disk: Disk,
  path: string,
  handlers: FrameHandlers,
  { from = 0, checksAll = true } = {},
): JournalScan | undefined {
  const file = trying(`read ${path}`, () => disk.openToRead(path));
  if (!file) return undefined;
  const size = file.size();
  const damagedAt: number[] = [];
  let [buffer, window, windowStart, end] = [Buffer.allocUnsafe(Math.min(size, WINDOW_BYTES)), Buffer.alloc(0), 0, from];

  /** Where the bytes from `offset` on stand in the window, or -1 if the file has fewer than `length` of them. */
  const load = (offset: number, length: number): number => {
    if (offset + length > size) return -1;
    if (offset + length > windowStart + window.length) {
      if (length > buffer.length) buffer = Buffer.allocUnsafe(length);
      window = buffer.subarray(0, trying(`read ${path}`, () => file.read(buffer, windowStart = offset)));
    }
    return offset + length > windowStart + window.length ? -1 : offset - windowStart;
  };

  /** The length of the frame at `offset`, or 0 if there is none. */
  const readFrame = (offset: number): number => {
    let at = load(offset, At.payload);
    if (at < 0 || window.readUInt32LE(at) !== MAGIC_NUMBER) return 0;
    const length = At.payload + window.readUInt32LE(at + At.length);
    // The next magic is loaded too, if there is one.
    if (
      length > LARGEST_FRAME_BYTES || (at = load(offset, Math.max(length, Math.min(length + 4, size - offset)))) < 0
    ) return 0;
    const handler = handlers[window[at + At.kind] as FrameKind] as ((contents: unknown) => void) | undefined;
    const isFollowed = at + length + 4 <= window.length && window.readUInt32LE(at + length) === MAGIC_NUMBER;
    if (!handler && !checksAll && isFollowed) return length;
    if (crc32(window.subarray(at + At.length, at + length)) !== window.readUInt32LE(at + At.crc)) return 0;
    if (window[at + At.version]! > versionOfFrame(window[at + At.kind] as FrameKind)) {
      throw new Refusal(`${path} was written by a newer drover (format ${window[at + At.version]}); use that one`);
    }
    handler?.(codec.unpack(Buffer.from(window.subarray(at + At.payload, at + length))));
    return length;
  };

  try {
    for (let offset = from; offset < size;) {
      const length = readFrame(offset);
      if (length > 0) {
        end = offset += length;
        continue;
      }
      if (offset === end) damagedAt.push(offset);
      const at = load(++offset, MAGIC.length);
      if (at < 0) break;
      const found = window.indexOf(MAGIC, at);
      offset = windowStart + (found >= 0 ? found : window.length - MAGIC.length);
    }
  } finally {
    file.close();
  }
  return { size, end, damagedAt };
}
