// Where the tasks' stdout and stderr go.
import { Refusal, trying } from "../../base/errors.ts";
import type { EndedAttempt } from "../coordinator/events.ts";
import { type AppendFile, type Disk, isOwnStream } from "./disk.ts";

export interface Destination {
  readonly stdout: AppendFile;
  readonly stderr: AppendFile;
}

export class NoDestination extends Error {}

export interface Outputs {
  /** Each attempt has files of its own, even if it printed nothing. They are closed after it. */
  readonly isPerAttempt: boolean;
  /** Throws NoDestination, which fails the attempt, if such files cannot be made. */
  destinationOf(attempt: EndedAttempt): Destination;
  /** A line to add after the attempt's stdout. */
  recordOf?(attempt: EndedAttempt): string | undefined;
  /** Called before each write, for whatever shares a terminal with the output. */
  beforeWrite?(file: AppendFile, bytes: Uint8Array): void;
}

function open(disk: Disk, path: string, own: "stdout" | "stderr"): AppendFile {
  return trying(`write ${path}`, () => disk.openToAppend(path === own ? `/dev/${own}` : path), Refusal);
}

/** All tasks' output in two files, or in one. The words "stdout" and "stderr" stand for drover's own. */
export class MergedOutputs implements Outputs, Destination {
  readonly isPerAttempt = false;
  readonly stdout: AppendFile;
  readonly stderr: AppendFile;

  constructor(disk: Disk, stdoutPath: string, stderrPath: string) {
    this.stdout = open(disk, stdoutPath, "stdout");
    const stderr = open(disk, stderrPath, "stderr");
    this.stderr = stderr.path === this.stdout.path ? this.stdout : stderr;
    if (this.stderr !== stderr) stderr.close();
  }

  /** For a run that starts afresh; a resumed one adds to what is there. */
  clear(): void {
    for (const file of [this.stdout, this.stderr]) {
      if (file.isRegular && !isOwnStream(file)) trying(`write ${file.path}`, () => file.truncate(0));
    }
  }

  destinationOf(): Destination {
    return this;
  }
}
