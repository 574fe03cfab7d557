import { accessSync, constants } from "node:fs";
import { tmpdir } from "node:os";
import { resolve } from "node:path";

function isWritableFolder(path: string): boolean {
  try {
    accessSync(`${path}/.`, constants.W_OK);
    return true;
  } catch {
    return false;
  }
}

/** A batch job often inherits a TMPDIR that exists only on the login node, so /tmp and the working folder stand in. */
export function temporaryFolder(): string {
  return resolve([tmpdir(), "/tmp"].find(isWritableFolder) ?? ".");
}
