// Reads lines from a file or stdin, and remembers a stream that cannot be read twice.
import { Buffer } from "node:buffer";
import { readSync } from "node:fs";
import { sleepSync } from "../../base/clock.ts";
import { causeOf, errorCode, Refusal } from "../../base/errors.ts";
import { wholeLinePieces } from "../../base/lines.ts";
import { limited, type OpenFile, sizeLimit, withInputFile } from "../../base/read-file.ts";
import type { Problems } from "../problems.ts";
import { checkText, WORKFLOW_LIMIT } from "../text-file.ts";
import type { Warnings } from "../warnings.ts";
import { detectLauncher } from "../../system/mpi/launcher.ts";

export const STDIN = "-";

const STREAM_LIMIT = sizeLimit(1024, "a pipe; put it in a file");
/** Linux starts no program with a longer argument. */
const LONGEST_ARGUMENT_BYTES = 128 * 1024 - 1;

function readStdin(buffer: Buffer): number {
  for (;;) {
    try {
      return readSync(0, buffer);
    } catch (error) {
      // Launchers hand out non-blocking pipes.
      if (errorCode(error) !== "EAGAIN") throw new Refusal(`cannot read stdin: ${causeOf(error)}`);
      sleepSync(0.001);
    }
  }
}

let stdin: OpenFile = { name: "stdin", size: 0, read: readStdin };

/**
 * srun sends its stdin to every rank, and stalls if one does not read it. So each rank reads all of it before MPI
 * starts: rank 0 keeps it, and the others throw it away. In an elastic run every process keeps it.
 */
export function takeStdinFromLauncher(isElastic = false): void {
  const launcher = detectLauncher();
  if (launcher?.kind !== "batch") return;
  if (launcher.rank === 0 || isElastic) {
    const recording = new Recording(stdin);
    recording.finish();
    stdin = recording.rewound();
  } else {
    const discarded = Buffer.allocUnsafe(1 << 16);
    while (readStdin(discarded) > 0);
  }
}

export function withInput<T>(path: string, use: (input: OpenFile) => T, limit = WORKFLOW_LIMIT): T {
  return path === STDIN ? use(limited(stdin, limit)) : withInputFile(path, limit, use);
}

/** The lines that are not blank, trimmed, each with its number. */
export function* filledLines(
  input: OpenFile,
  problems: Problems,
  warnings?: Warnings,
  hasComments = true,
): Generator<[text: string, line: number]> {
  let line = 1;
  for (const piece of wholeLinePieces(input.read)) {
    checkText(piece, line, problems, hasComments);
    warnings?.findPasted(piece, line);
    for (const text of piece.toString().split("\n")) {
      const trimmed = text.trim();
      if (trimmed !== "") yield [trimmed, line];
      line++;
    }
    line--;
  }
}

export function checkArgument(text: string, line: number, problems: Problems): void {
  if (text.length * 3 > LONGEST_ARGUMENT_BYTES && Buffer.byteLength(text) > LONGEST_ARGUMENT_BYTES) {
    problems.add(line, "this is longer than 128 KiB, the most that Linux passes to a program as one argument");
  }
}

export class Recording {
  private readonly chunks: Buffer[] = [];
  private readonly source: OpenFile;
  private hasEnded = false;

  constructor(source: OpenFile) {
    this.source = limited(source, STREAM_LIMIT);
  }

  /** The stream from its start. */
  rewound(): OpenFile {
    let [chunk, offset] = [0, 0];
    const read = (buffer: Buffer): number => {
      if (chunk === this.chunks.length && !this.record(buffer)) return 0;
      const count = this.chunks[chunk]!.copy(buffer, 0, offset);
      offset += count;
      if (offset === this.chunks[chunk]!.length) [chunk, offset] = [chunk + 1, 0];
      return count;
    };
    return { ...this.source, read };
  }

  finish(): void {
    const buffer = Buffer.allocUnsafe(1 << 20);
    while (this.record(buffer));
  }

  all(): Buffer {
    this.finish();
    return Buffer.concat(this.chunks);
  }

  private record(buffer: Buffer): boolean {
    // A terminal would wait for a second end of input.
    const count = this.hasEnded ? 0 : this.source.read(buffer);
    if (count > 0) this.chunks.push(Buffer.from(buffer.subarray(0, count)));
    this.hasEnded = count === 0;
    return count > 0;
  }
}
