// Reads the output of a task that is still running.
import type { Peek, Peeked, StreamWindow } from "./messages.ts";

const WINDOW_BYTES = 4 << 20;

export interface PeekedStream {
  readonly size: number;
  read(offset: number, length: number): Uint8Array;
}

export type PeekedStreams = Partial<Record<"stdout" | "stderr", PeekedStream>>;

interface PeekedOutput extends PeekedStreams {
  /** What has gone to the task's own files. It is shown in place of the stream, and is never stored. */
  redirected?: PeekedStreams;
}

export function windowOf(stream: PeekedStream | undefined, from: number): StreamWindow {
  const size = stream?.size ?? 0, offset = from < 0 ? Math.max(0, size + from) : from;
  const length = Math.min(size - offset, WINDOW_BYTES);
  return { size, offset, bytes: length > 0 ? stream!.read(offset, length) : new Uint8Array(0) };
}

export function lastWindowOf(stream: PeekedStream | undefined): StreamWindow {
  return windowOf(stream, -WINDOW_BYTES);
}

function shownStreams({ stdout, stderr, redirected }: PeekedOutput): PeekedStreams {
  return { stdout: redirected?.stdout ?? stdout, stderr: redirected?.stderr ?? stderr };
}

export function answerPeek({ number, task, ...from }: Peek, output: PeekedOutput = {}): Peeked {
  const { stdout, stderr } = shownStreams(output);
  return { kind: "peeked", number, task, stdout: windowOf(stdout, from.stdout), stderr: windowOf(stderr, from.stderr) };
}

/** So that whoever follows a task misses nothing that it wrote just before its end. */
export function lastPeek(task: number, output: PeekedOutput): Peeked {
  const { stdout, stderr } = shownStreams(output);
  return { kind: "peeked", number: undefined, task, stdout: lastWindowOf(stdout), stderr: lastWindowOf(stderr) };
}
