import { mkdirSync } from "node:fs";
import { trying } from "./errors.ts";

/** Makes the folder and any that are missing above it. A failure names the folder and the cause. */
export function ensureFolder(path: string, mode = 0o777): void {
  trying(`make ${path}`, () => mkdirSync(path, { recursive: true, mode }));
}
