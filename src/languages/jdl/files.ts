// Everything that loading reads from the disk, remembered so that a snapshot can stand in for it later.
import { type Stats, statSync } from "node:fs";
import { resolve } from "node:path";
import { globSync } from "tinyglobby";
import { errorCode } from "../../base/errors.ts";
import { readUserFile, sizeLimit, Unreadable } from "../../base/read-file.ts";
import { MAX_TEXT_BYTES } from "../classad/limits.ts";
import type { PlanSnapshot } from "./job.ts";

export type Recorded = Pick<PlanSnapshot, "sources" | "found" | "inputBytes">;

const TEXT_LIMIT = sizeLimit(MAX_TEXT_BYTES / 2 ** 20, "all the JDL of one job");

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

/** Throws the cause alone, since the caller names the file as the user wrote it. */
function readText(path: string, bytesLeft: number): string {
  try {
    return readUserFile(path, { ...TEXT_LIMIT, bytes: bytesLeft }).toString();
  } catch (error) {
    throw error instanceof Unreadable ? new Error(error.cause) : error;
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
      text = readText(path, TEXT_LIMIT.bytes - this.textBytes);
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
