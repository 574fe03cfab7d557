// Reads the output of a task that is still running.
import type { Peek, Peeked, StreamWindow } from "./messages.ts";

const WINDOW_BYTES = 4 << 20;

interface PeekedStream {
  readonly size: number;
  read(offset: number, length: number): Uint8Array;
}

export type PeekedStreams = Partial<Record<"stdout" | "stderr", PeekedStream>>;

export function windowOf(stream: PeekedStream | undefined, from: number): StreamWindow {
  const size = stream?.size ?? 0, offset = from < 0 ? Math.max(0, size + from) : from;
  const length = Math.min(size - offset, WINDOW_BYTES);
  return { size, offset, bytes: length > 0 ? stream!.read(offset, length) : new Uint8Array(0) };
}

export function answerPeek({ number, task, ...from }: Peek, { stdout, stderr }: PeekedStreams = {}): Peeked {
  return { kind: "peeked", number, task, stdout: windowOf(stdout, from.stdout), stderr: windowOf(stderr, from.stderr) };
}

/** So that whoever follows a task misses nothing that it wrote just before its end. */
export function lastPeek(task: number, streams: PeekedStreams): Peeked {
  const [stdout, stderr] = [windowOf(streams.stdout, -WINDOW_BYTES), windowOf(streams.stderr, -WINDOW_BYTES)];
  return { kind: "peeked", number: undefined, task, stdout, stderr };
}
