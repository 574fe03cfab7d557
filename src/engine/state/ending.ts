// How the last run or term ended. Only the tail of the journal is read, so every process of a large run may ask.
import { trying } from "../../base/errors.ts";
import type { Disk } from "./disk.ts";
import { type FrameHandlers, scanJournal } from "./journal-frames.ts";
import { Frame, type FrameContents } from "./journal-records.ts";

/** Far more than the frame of an end takes. */
const TAIL_BYTES = 16 << 10;

export type EndRecord = FrameContents[typeof Frame.end];

/** Undefined unless an end is the last thing in the journal. */
export function readEnding(disk: Disk, path: string): EndRecord | undefined {
  const file = trying(`read ${path}`, () => disk.openToRead(path));
  if (!file) return undefined;
  const from = Math.max(0, file.size() - TAIL_BYTES);
  file.close();
  let ending: EndRecord | undefined;
  const handlers: FrameHandlers = {};
  for (const kind of Object.values(Frame)) handlers[kind] = () => ending = undefined;
  handlers[Frame.end] = (contents) => ending = contents;
  scanJournal(disk, path, handlers, { from });
  return ending;
}
