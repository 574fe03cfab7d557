import { lstatSync } from "node:fs";
import { join } from "node:path";
import { Refusal, trying } from "../base/errors.ts";
import { isFolder, listFolder, onDisk, statIfThere } from "../base/file-names.ts";

function stampOfEntry(path: string): string {
  const stats = statIfThere(path);
  return stats?.isFile() ? `${stats.size} ${stats.mtimeMs}` : "";
}

/** Links to folders are not followed. */
function namesUnder(folder: string): string[] {
  return listFolder(folder).flatMap((name) => {
    const path = join(folder, name);
    return [name, ...lstatSync(onDisk(path)).isDirectory() ? namesUnder(path).map((each) => join(name, each)) : []];
  });
}

/** Text that changes when the file does, or any file in the folder. It is empty for a device or a missing file. */
export function stampOf(path: string): string {
  return trying(`read ${path}`, () => {
    if (!isFolder(path)) return stampOfEntry(path);
    const names = namesUnder(path).sort();
    return names.map((name) => `${name} ${stampOfEntry(join(path, name))}`).join("\n");
  }, Refusal);
}
