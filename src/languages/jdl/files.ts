// All disk reads made while loading JDL. They are recorded, so that a snapshot can replay the load without the files.
import { type Buffer, isUtf8 } from "node:buffer";
import { lstatSync } from "node:fs";
import { isAbsolute, join, resolve } from "node:path";
import { readUserFile, sizeLimit, Unreadable } from "../../base/read-file.ts";
import { MAX_TEXT_BYTES } from "../classad/limits.ts";
import type { PlanSnapshot } from "./job.ts";
import { isFolder, listFolder, matchIn, onDisk, statIfThere } from "../../base/file-names.ts";

export type Recorded = Pick<PlanSnapshot, "sources" | "found" | "inputBytes">;

const TEXT_LIMIT = sizeLimit(MAX_TEXT_BYTES / 2 ** 20, "all the JDL of one job");

export function isGlob(entry: string): boolean {
  return /[*?[]/.test(entry);
}

/** A link to a folder or to nothing counts as empty here. If it is faulty, the copy names it. */
function bytesIn(path: string): number {
  if (!lstatSync(onDisk(path)).isDirectory()) return isFolder(path) ? 0 : statIfThere(path)?.size ?? 0;
  return listFolder(path).reduce((sum, name) => sum + bytesIn(join(path, name)), 0);
}

/** Throws the cause alone, since the caller names the file as the user wrote it. */
function readBytes(path: string, bytesLeft: number): Buffer {
  try {
    return readUserFile(path, { ...TEXT_LIMIT, bytes: bytesLeft });
  } catch (error) {
    throw error instanceof Unreadable ? new Error(error.cause) : error;
  }
}

export class Files {
  inputBytes: number;
  /** The files whose text has U+FFFD in place of bytes that are not UTF-8. */
  readonly notUtf8: Set<string> = new Set();
  private readonly sources: Map<string, string>;
  private readonly found: Map<string, readonly string[]>;
  private readonly measured = new Set<string>();
  private textBytes = 0;

  /** If `sealed`, every answer comes from `recorded` and the disk is never read. */
  constructor(recorded: Recorded, readonly sealed: boolean) {
    this.sources = new Map(Object.entries(recorded.sources));
    this.found = new Map(Object.entries(recorded.found));
    this.inputBytes = recorded.inputBytes;
  }

  text(path: string): string {
    let text = this.sources.get(path);
    if (text === undefined) {
      if (this.sealed) throw new Error("the stored job has no copy of it");
      const bytes = readBytes(path, TEXT_LIMIT.bytes - this.textBytes);
      if (!isUtf8(bytes)) this.notUtf8.add(path);
      text = bytes.toString();
      this.textBytes += text.length;
      this.sources.set(path, text);
    }
    return text;
  }

  /** The file called `entry`, or else those that it matches as a glob, in order of name. */
  find(folder: string, entry: string, { withFolders = false } = {}): readonly string[] {
    const key = `${folder}\0${entry}`;
    let paths = this.found.get(key);
    if (paths || this.sealed) return paths ?? [];
    const path = resolve(folder, entry);
    const base = isAbsolute(entry) ? "/" : folder;
    const isWanted = (found: string): boolean => statIfThere(found)?.isFile() || (withFolders && isFolder(found));
    if (isWanted(path)) paths = [path];
    else if (isGlob(entry)) {
      paths = matchIn(base, entry, { isExtended: true }).map((match) => join(base, match)).filter(isWanted).sort();
    }
    if (paths) this.found.set(key, paths);
    return paths ?? [];
  }

  countAsInput(path: string): void {
    if (this.sealed || this.measured.has(path)) return;
    this.measured.add(path);
    this.inputBytes += bytesIn(isFolder(path) ? `${path}/` : path);
  }

  get recorded(): Recorded {
    const { inputBytes } = this;
    return { sources: Object.fromEntries(this.sources), found: Object.fromEntries(this.found), inputBytes };
  }
}
