// Where the tasks' stdout and stderr go, as the coordinator's thread sees it.
import { Refusal, trying } from "../../base/errors.ts";
import type { EndedAttempt } from "../coordinator/events.ts";
import { type AppendFile, type Disk, isOwnStream } from "./disk.ts";
import type { StreamName } from "./writer/requests.ts";

export interface Outputs {
  /** Undefined if each attempt has files of its own, even if it printed nothing. */
  readonly merged: MergedOutputs | undefined;
  /** A line to add after the attempt's stdout. */
  recordOf?(attempt: EndedAttempt): string;
  /** Called before each write, for whatever shares a terminal with the output. */
  beforeWrite?(file: AppendFile, bytes: Uint8Array): void;
}

/**
 * All tasks' output in two files, or in one. They are opened here so that a bad path is found before any task runs,
 * and are written by the writer. The words "stdout" and "stderr" stand for drover's own.
 */
export class MergedOutputs {
  readonly stdout: AppendFile;
  readonly stderr: AppendFile;
  /** For the writer to open; equal if the two are one file. */
  readonly names: Record<StreamName, string>;

  constructor(disk: Disk, stdoutPath: string, stderrPath: string) {
    const open = (path: string): AppendFile => trying(`write ${path}`, () => disk.openToAppend(path), Refusal);
    this.names = {
      stdout: stdoutPath === "stdout" ? "/dev/stdout" : stdoutPath,
      stderr: stderrPath === "stderr" ? "/dev/stderr" : stderrPath,
    };
    this.stdout = open(this.names.stdout);
    this.stderr = open(this.names.stderr);
    if (this.stderr.path !== this.stdout.path) return;
    this.stderr.close();
    [this.stderr, this.names.stderr] = [this.stdout, this.names.stdout];
  }

  /** Those that a task could open by name. */
  get namedFiles(): AppendFile[] {
    return [...new Set([this.stdout, this.stderr])].filter((file) => file.isRegular && !isOwnStream(file));
  }

  /** For a run that starts afresh; a resumed one adds to what is there. */
  clear(): void {
    for (const file of this.namedFiles) trying(`write ${file.path}`, () => file.truncate(0));
  }

  /** Call it only once the writer has the files open, or the reader of a named pipe would see the end. */
  close(): void {
    for (const file of new Set([this.stdout, this.stderr])) trying(`write ${file.path}`, () => file.close());
  }
}
