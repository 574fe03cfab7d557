// Finds the file that a program name stands for.
import { accessSync, constants, existsSync, statSync } from "node:fs";
import { absolutePath } from "../../base/working-folder.ts";

const DEFAULT_PATH = "/usr/local/bin:/usr/bin:/bin";

export function isExecutableFile(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}

/** Where a shell finds a program. An empty entry of PATH means the working folder. */
export function findOnPath(name: string, searchPath: string | undefined, cwd: string = "."): string | undefined {
  if (name.includes("/")) return name;
  return searchPath?.split(":").map((folder) => `${folder || "."}/${name}`)
    .find((path) => isExecutableFile(absolutePath(cwd, path)));
}

/** A name with a slash stands as it is. Others are sought along PATH, and in the working folder last. */
export function findProgram(name: string, searchPath: string = DEFAULT_PATH, cwd: string = "."): string | undefined {
  if (name.includes("/")) return name;
  const candidates = [...searchPath.split(":").filter(Boolean), "."].map((folder) => absolutePath(cwd, folder, name));
  // A file that is there but cannot be run gives a more useful error than "not found".
  return candidates.find(isExecutableFile) ?? candidates.find((path) => existsSync(path));
}
