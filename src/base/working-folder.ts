// The runtime knows the working folder by a name in UTF-8. If the real name has other bytes, that one leads nowhere.
import { isUtf8 } from "node:buffer";
import { readlinkSync } from "node:fs";
import { isAbsolute, resolve } from "node:path";
import process from "node:process";
import { notUtf8 } from "./errors.ts";

const LINK = `/proc/${process.pid}/cwd`;

export function hasFolderName(): boolean {
  return !process.cwd().includes("\ufffd") || isUtf8(readlinkSync(LINK, "buffer"));
}

/** Call before anything that stores the working folder's name, hands it to another host, or makes folders by it. */
export function requireFolderName(): void {
  if (hasFolderName()) return;
  throw notUtf8("the name of the working folder", readlinkSync(LINK, "buffer"), "rename it, or work in another");
}

/** Like `resolve`. In a folder with no name, the result holds only on this host and while this process lives. */
export function absolutePath(...parts: string[]): string {
  if (hasFolderName()) return resolve(...parts);
  // `resolve` would take `..` to lead out of the link, and not out of the folder.
  return parts.reduce((path, part) => isAbsolute(part) ? part : part === "." ? path : `${path}/${part}`, LINK);
}
