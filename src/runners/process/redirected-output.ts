// Lets `drover logs` read a running task whose stdout or stderr goes to a file, which may be on this host alone.
import { closeSync, openSync, statSync } from "node:fs";
import { resolve } from "node:path";
import type { StreamFiles } from "../../engine/graph/task.ts";
import { lastWindowOf, type PeekedStream, type PeekedStreams } from "../../engine/protocol/peek.ts";
import { readAt } from "./spool.ts";

/** The task may remove or replace its file at any time. There is then nothing to show, which must not end the run. */
function ifReadable<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}

function fileStream(path: string): PeekedStream | undefined {
  const stats = ifReadable(() => statSync(path));
  // Reading from a pipe or a terminal would take data from somebody else.
  if (!stats?.isFile()) return undefined;
  const read = (offset: number, length: number): Uint8Array => {
    const fd = openSync(path, "r");
    try {
      return readAt(fd, offset, length);
    } finally {
      closeSync(fd);
    }
  };
  return { size: stats.size, read: (...span) => ifReadable(() => read(...span)) ?? new Uint8Array(0) };
}

/** Relative names start at `folder`. A file that takes both streams is given once, as stdout. */
export function redirectedOutput(files: StreamFiles, folder: string): PeekedStreams {
  const [stdout, stderr] = [files.stdout, files.stderr].map((name) => name && resolve(folder, name));
  return {
    stdout: stdout ? fileStream(stdout) : undefined,
    stderr: stderr && stderr !== stdout ? fileStream(stderr) : undefined,
  };
}

function endOf(stream: PeekedStream | undefined): PeekedStream | undefined {
  if (!stream) return undefined;
  const { size, offset, bytes } = lastWindowOf(stream);
  return {
    size,
    read: (at, length) => at < offset ? new Uint8Array(0) : bytes.subarray(at - offset, at - offset + length),
  };
}

/** Copies the ends of the files, since these may be moved or removed before a follower asks again. */
export function keepEnds({ stdout, stderr }: PeekedStreams): PeekedStreams {
  return { stdout: endOf(stdout), stderr: endOf(stderr) };
}
