// Waits until what was written is on the disk.
import { closeSync, fsyncSync, openSync } from "node:fs";
import { dirname } from "node:path";
import { errorCode } from "../base/errors.ts";

/** Some file systems and devices have nothing to sync, and say so with an error. */
export function syncIfPossible(sync: () => void, harmless = ["EINVAL", "ENOTSUP"]): void {
  try {
    sync();
  } catch (error) {
    if (!harmless.includes(errorCode(error) ?? "")) throw error;
  }
}

/** Makes a new or renamed file's name survive a crash. A folder that is unreadable, or was removed, is passed over. */
export function syncFolderOf(path: string): void {
  syncIfPossible(() => {
    const fd = openSync(dirname(path), "r");
    try {
      fsyncSync(fd);
    } finally {
      closeSync(fd);
    }
  }, ["EINVAL", "ENOTSUP", "EACCES", "ENOENT"]);
}
