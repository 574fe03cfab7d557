// Drover's stderr, which it may share with the tasks' output.
import type { Stats } from "node:fs";
import type { Listener } from "../../engine/coordinator/events.ts";
import type { AppendFile } from "../../engine/state/disk.ts";

export interface Reading {
  readonly total: number;
  readonly done: number;
  readonly running: number;
  readonly failed: number;
  readonly blocked: number;
  readonly elapsed: number;
  readonly rate: number | undefined;
  readonly secondsLeft: number | undefined;
}

export interface Screen extends Listener {
  /** Starts on a line of its own. */
  print(line: string): void;
  beforeOutput(file: AppendFile, bytes: Uint8Array): void;
  /** When to show progress next. It was last shown at `shownAt`, `elapsed` seconds into the run. */
  progressDueAt(shownAt: number, elapsed: number, hasChanged: boolean): number;
  showProgress(reading: Reading): void;
  hideProgress(): void;
}

export function isSameFile(left: Stats, right: Stats): boolean {
  return left.dev === right.dev && left.ino === right.ino;
}
