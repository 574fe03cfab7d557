// A stamp is a 53-bit hash of a file's path, size and time, and a checksum one of its path and content. Those of a
// folder cover everything inside it. The journal stores both, so a change here is a change of format.
import { Buffer } from "node:buffer";
import { closeSync, constants, existsSync, fstatSync, lstatSync, openSync, readSync, type Stats } from "node:fs";
import { dirname, join } from "node:path";
import process from "node:process";
import { causeOf } from "../../base/errors.ts";
import { listFolder, onDisk, statIfThere } from "../../base/file-names.ts";
import { Fingerprint } from "../../base/fingerprint.ts";

/** How much is wanted of a path. Each includes those before it. */
export const Detail = { existence: 1, stamp: 2, checksum: 3 } as const;
/** The stamp and checksum of a path that does not exist. */
export const MISSING = 0;
/** The checksum of a file that changed while it was read. It equals nothing, not even itself. */
export const UNSTABLE = NaN;

const READ_BYTES = 1 << 20;
/** A smaller file is read again as quickly as it is looked up. */
const LEAST_CACHED_BYTES = 1 << 16;
/** File times may be whole seconds, so a file this young could change again and keep its time. */
const SETTLED_MS = 2000;

export interface StampRequest {
  /** Where relative paths start, if not in the current folder. */
  readonly folder?: string;
  /** With a NUL between each two, since one text passes between threads much faster than many. */
  readonly paths: string;
  /** A `Detail` for each path. */
  readonly details: readonly number[];
  /** Another host may just have written them. */
  readonly bypassesCaches?: boolean;
}

/** By path. Where only existence was asked for, a stamp says only whether it is MISSING. */
export interface Stamps {
  readonly stamps: number[];
  /** Empty unless some were asked for. */
  readonly checksums: number[];
}

export type StampAnswer = Stamps | { readonly error: string };

/** Of large files, which many tasks may share, by `versionOf`. */
const digests = new Map<string, Uint8Array>();
let buffer: Buffer | undefined;

function versionOf({ dev, ino, size, mtimeMs, ctimeMs }: Stats): string {
  return `${dev} ${ino} ${size} ${mtimeMs} ${ctimeMs}`;
}

function digestOf(path: string): Uint8Array {
  const fd = openSync(onDisk(path), "r");
  try {
    const stats = fstatSync(fd), known = digests.get(versionOf(stats));
    if (known) return known;
    const isSettled = stats.ctimeMs < Date.now() - SETTLED_MS;
    const hash = process.getBuiltinModule("node:crypto").createHash("sha256");
    buffer ??= Buffer.allocUnsafe(READ_BYTES);
    for (let count; (count = readSync(fd, buffer)) > 0;) hash.update(buffer.subarray(0, count));
    const digest = hash.digest();
    if (isSettled && stats.size >= LEAST_CACHED_BYTES) digests.set(versionOf(stats), digest);
    return digest;
  } finally {
    closeSync(fd);
  }
}

/** A device or pipe counts by its name alone, as does a link to a folder that is met inside a folder. */
function addEntry(print: Fingerprint, path: string, stats: Stats | undefined, byContent: boolean): void {
  if (stats?.isFile()) {
    if (byContent) print.bytes(digestOf(path));
    else print.number(stats.size).number(Math.round(stats.mtimeMs * 1000));
  } else if (stats?.isDirectory()) {
    const names = listFolder(path);
    print.word(names.length);
    for (const name of names) {
      const inner = join(path, name), own = lstatSync(onDisk(inner), { throwIfNoEntry: false });
      const target = own?.isSymbolicLink() ? statIfThere(inner) : own;
      addEntry(print.text(name), inner, target !== own && target?.isDirectory() ? undefined : target, byContent);
    }
  }
}

function hashOf(name: string, path: string, stats: Stats | undefined, byContent: boolean): number {
  if (!stats) return MISSING;
  const print = new Fingerprint().text(name);
  addEntry(print, path, stats, byContent);
  return print.value || 1;
}

/** NFS answers `stat` from a cache, also about names that did not exist, and asks its server when something is opened. */
function statAnew(path: string): Stats | undefined {
  const cached = statIfThere(path);
  // Opening a pipe or a device could disturb whoever else uses it.
  if (cached && !cached.isFile() && !cached.isDirectory()) return cached;
  try {
    closeSync(openSync(onDisk(cached ? path : dirname(path)), constants.O_RDONLY | constants.O_NONBLOCK));
  } catch {
    // The attempt has asked the server. If something is wrong with the path, `stat` says so.
  }
  return statIfThere(path);
}

/** It blocks, so it belongs on a thread of its own; see `Stamper`. */
export function takeStamps({ folder, paths: joined, details, bypassesCaches }: StampRequest): StampAnswer {
  const paths = joined.split("\0");
  const stamps: number[] = [], checksums = details.includes(Detail.checksum) ? paths.map(() => MISSING) : [];
  for (let at = 0; at < paths.length; at++) {
    const name = paths[at]!, path = folder === undefined || name.startsWith("/") ? name : join(folder, name);
    try {
      // This is the quickest way to a yes. For a no, `stat` tells a missing file from an error.
      if (details[at] === Detail.existence && existsSync(onDisk(path))) {
        stamps.push(1);
        continue;
      }
      const stats = bypassesCaches ? statAnew(path) : statIfThere(path);
      stamps.push(stats && details[at] === Detail.existence ? 1 : hashOf(name, path, stats, false));
      if (details[at] !== Detail.checksum) continue;
      checksums[at] = hashOf(name, path, stats, true);
      if (hashOf(name, path, statIfThere(path), false) !== stamps[at]) checksums[at] = UNSTABLE;
    } catch (error) {
      return { error: `cannot read ${name}: ${causeOf(error)}` };
    }
  }
  return { stamps, checksums };
}
