import type { Listener } from "../../engine/coordinator/events.ts";
import type { AppendFile } from "../../engine/state/disk.ts";

/** A way of telling the user, on stderr, how a run is going. */
export interface Display {
  readonly listeners: Listener[];
  warn(text: string): void;
  /** Called before tasks' output is written, which may go to the same terminal. */
  beforeOutput?(file: AppendFile, bytes: Uint8Array): void;
}
