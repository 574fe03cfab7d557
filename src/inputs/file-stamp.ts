import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { Refusal, trying } from "../base/errors.ts";

function stampOfEntry(path: string): string {
  const stats = statSync(path, { throwIfNoEntry: false });
  return stats?.isFile() ? `${stats.size} ${stats.mtimeMs}` : "";
}

/** Text that changes when the file does, or any file in the folder. It is empty for a device or a missing file. */
export function stampOf(path: string): string {
  return trying(`read ${path}`, () => {
    if (!statSync(path, { throwIfNoEntry: false })?.isDirectory()) return stampOfEntry(path);
    const names = readdirSync(path, { recursive: true, encoding: "utf8" }).sort();
    return names.map((name) => `${name} ${stampOfEntry(join(path, name))}`).join("\n");
  }, Refusal);
}
