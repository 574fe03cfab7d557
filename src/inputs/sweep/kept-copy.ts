// A run with no file of its own keeps a copy of its input, from which other commands read the workflow again.
import { closeSync, openSync, renameSync } from "node:fs";
import { trying } from "../../base/errors.ts";
import { printMessage, writeAll } from "../../base/print.ts";

export const STDIN_SUFFIX = ".drover-stdin";
export const SWEEP_SUFFIX = ".drover-sweep";

export interface Naming {
  readonly name?: string;
  readonly quiet?: number;
  readonly elastic?: boolean;
}

/** Prints a name that drover made up, since `status` and `logs` need it. */
export function announceName(name: string, naming: Naming): void {
  if (naming.name === undefined && !naming.quiet) printMessage(`this run is named ${name}; --name chooses another`);
}

/** Call it only while holding the run's lock. A reader sees the old copy or the new. */
export function keepCopy(path: string, pieces: Iterable<string | Uint8Array>): void {
  trying(`write ${path}`, () => {
    const fd = openSync(`${path}.new`, "w");
    try {
      for (const piece of pieces) writeAll(fd, piece);
    } finally {
      closeSync(fd);
    }
    renameSync(`${path}.new`, path);
  });
}
