// A bell is a pipe through which a thread wakes the reactor, which sleeps on descriptors and not in the event loop.
import { makeNonBlocking, openPipe, type Pipe, readRaw, writeRaw } from "../../../ffi/descriptors.ts";

const ONE_BYTE = new Uint8Array(1);
const discarded = new Uint8Array(4096);

export function openBell(): Pipe {
  const bell = openPipe();
  [bell.readEnd, bell.writeEnd].forEach(makeNonBlocking);
  return bell;
}

/** The write fails if the pipe is full, which does no harm: the reactor will wake anyway. */
export function ringBell(writeEnd: number): void {
  writeRaw(writeEnd, ONE_BYTE);
}

/** Call this before taking the thread's messages, so that a later message wakes the reactor again. */
export function clearBell({ readEnd }: Pipe): void {
  readRaw(readEnd, discarded);
}
