// Everything that loading reads from the disk, remembered so that a snapshot can stand in for it later.
import { Buffer } from "node:buffer";
import { closeSync, openSync, readSync, type Stats, statSync } from "node:fs";
import { resolve } from "node:path";
import { globSync } from "tinyglobby";
import { errorCode } from "../../base/errors.ts";
import { formatSize } from "../../base/units.ts";
import { MAX_TEXT_BYTES } from "../classad/limits.ts";
import type { PlanSnapshot } from "./job.ts";

export type Recorded = Pick<PlanSnapshot, "sources" | "found" | "inputBytes">;

const CHUNK_BYTES = 64 * 1024;

export function isGlob(entry: string): boolean {
  return /[*?[]/.test(entry);
}

export function statIfThere(path: string): Stats | undefined {
  try {
    return statSync(path, { throwIfNoEntry: false });
  } catch (error) {
    if (errorCode(error) === "ENOTDIR") return undefined;
    throw error;
  }
}

/** Reads in pieces, because a pipe or device does not tell its size. */
function readAtMost(path: string, bytes: number): string {
  const fd = openSync(path, "r");
  try {
    const chunks: Buffer[] = [];
    const chunk = Buffer.allocUnsafe(CHUNK_BYTES);
    for (let total = 0, length; (length = readSync(fd, chunk, 0, CHUNK_BYTES, null)) > 0;) {
      total += length;
      if (total > bytes) throw new Error(`a job's JDL is limited to ${formatSize(MAX_TEXT_BYTES / 2 ** 20)} in all`);
      chunks.push(Buffer.from(chunk.subarray(0, length)));
    }
    return Buffer.concat(chunks).toString();
  } finally {
    closeSync(fd);
  }
}

export class Files {
  inputBytes: number;
  private readonly sources: Map<string, string>;
  private readonly found: Map<string, readonly string[]>;
  private readonly measured = new Set<string>();
  private textBytes = 0;

  /** A `sealed` one answers from its record alone. */
  constructor(recorded: Recorded, readonly sealed: boolean) {
    this.sources = new Map(Object.entries(recorded.sources));
    this.found = new Map(Object.entries(recorded.found));
    this.inputBytes = recorded.inputBytes;
  }

  text(path: string): string {
    let text = this.sources.get(path);
    if (text === undefined) {
      if (this.sealed) throw new Error("the stored job has no copy of it");
      text = readAtMost(path, MAX_TEXT_BYTES - this.textBytes);
      this.textBytes += text.length;
      this.sources.set(path, text);
    }
    return text;
  }

  /** The file called `entry`, or else those that it matches as a glob, in order of name. */
  find(folder: string, entry: string): readonly string[] {
    const key = `${folder}\0${entry}`;
    let paths = this.found.get(key);
    if (paths || this.sealed) return paths ?? [];
    const path = resolve(folder, entry);
    const shellLike = { cwd: folder, absolute: true, expandDirectories: false, braceExpansion: false, extglob: false };
    if (statIfThere(path)?.isFile()) paths = [path];
    else if (isGlob(entry)) paths = globSync(entry, shellLike).sort();
    if (paths) this.found.set(key, paths);
    return paths ?? [];
  }

  countAsInput(path: string): void {
    if (this.sealed || this.measured.has(path)) return;
    this.measured.add(path);
    this.inputBytes += statSync(path).size;
  }

  get recorded(): Recorded {
    const { inputBytes } = this;
    return { sources: Object.fromEntries(this.sources), found: Object.fromEntries(this.found), inputBytes };
  }
}
