import { mkdirSync, rmdirSync } from "node:fs";
import { errorCode, trying } from "./errors.ts";

/** Makes the folder and any that are missing above it. A failure names the folder and the cause. */
export function ensureFolder(path: string, mode = 0o777): void {
  trying(`make ${path}`, () => mkdirSync(path, { recursive: true, mode }));
}

/** Leaves a folder that holds something, is in use, is a link, or is not there. */
export function removeIfEmpty(folder: string): void {
  try {
    rmdirSync(folder);
  } catch (error) {
    if (!["ENOTEMPTY", "ENOENT", "ENOTDIR", "EBUSY", "EEXIST"].includes(errorCode(error) ?? "")) throw error;
  }
}
