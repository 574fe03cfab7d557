// The one copier, for tasks' folders and for the job store. It never moves data on the main thread, so a rank goes on
// sending heartbeats during a copy of any length. A file appears at its destination whole or not at all.
import { randomUUID } from "node:crypto";
import { chmodSync, constants, lstatSync, mkdirSync, renameSync, rmdirSync, rmSync, statSync } from "node:fs";
import { copyFile, rm } from "node:fs/promises";
import { basename, dirname, isAbsolute, join, resolve } from "node:path";
import { setImmediate } from "node:timers/promises";
import { causeOf, DroverError, errorCode } from "../base/errors.ts";
import { isFolder, listFolder, matchIn, onDisk, shownName, statIfThere } from "../base/file-names.ts";

/** What to copy, as plain data. */
export interface FileCopy {
  /** A file or folder. With a trailing slash it means the folder's contents, and `to` is a folder. */
  readonly from: string;
  /** The new path. With a trailing slash it is a folder, in which the copy keeps its base name. */
  readonly to: string;
  /** `from` is a shell glob, whose matches may be folders. A trailing slash on it means nothing. */
  readonly isGlob?: boolean;
  readonly isOptional?: boolean;
  /** The copy gets its run bit. */
  readonly isExecutable?: boolean;
}

/** A file or folder that exists, and the whole path of its copy. */
export type FilePair = Pick<FileCopy, "from" | "to" | "isExecutable">;

export interface CopyOptions {
  /** The permission bits that copies may have. */
  readonly modeMask?: number;
  /** Once it aborts, no further file reaches its destination. */
  readonly signal?: AbortSignal;
  readonly onFile?: () => void;
}

const DISCARD = "/dev/null";
/** A rename moves no data and is quicker without a thread, but a million of them would hold the rank up. */
const RENAMES_PER_TURN = 100;

/** Relative paths start at the two folders. Undefined if there is no such file, or no match. */
export function findPairs(copy: FileCopy, fromFolder: string, toFolder: string): FilePair[] | undefined {
  const { from, to, isGlob, isExecutable } = copy, base = isAbsolute(from) ? "/" : fromFolder;
  const isContents = !isGlob && from.endsWith("/");
  const paths = (isGlob ? matchIn(base, from.replace(/^\/+/, "")) : [from]).map((path) => resolve(base, path))
    .filter(isContents ? isFolder : statIfThere);
  if (paths.length === 0) return undefined;
  const sources = isContents ? listFolder(paths[0]!).map((name) => join(paths[0]!, name)) : paths;
  return sources.map((source) => ({
    from: source,
    to: resolve(toFolder, to, isContents || to.endsWith("/") ? basename(source) : ""),
    isExecutable,
  }));
}

async function copyPlainFile(from: string, to: string, mode: number, options: CopyOptions): Promise<void> {
  const draft = onDisk(join(dirname(to), `.drover-${randomUUID()}`));
  try {
    await copyFile(onDisk(from), draft, constants.COPYFILE_FICLONE);
    chmodSync(draft, mode);
    options.signal?.throwIfAborted();
    renameSync(draft, onDisk(to));
  } catch (error) {
    rmSync(draft, { force: true });
    throw error;
  }
  options.onFile?.();
}

function identityOf(path: string): string {
  const { dev, ino } = statSync(onDisk(path), { bigint: true });
  return `${dev} ${ino}`;
}

/** Copies a file or folder. Links are followed. A link at the destination is replaced, never written through. */
export async function copyTree(whole: FilePair, options: CopyOptions = {}): Promise<void> {
  const { modeMask = 0o777, signal } = options;
  /** The destination may lie inside the source, and must not be copied into itself. */
  let destination: string | undefined;
  const copy = async (from: string, to: string, above: readonly string[]): Promise<void> => {
    signal?.throwIfAborted();
    try {
      const found = statSync(onDisk(from)), identity = found.isDirectory() ? identityOf(from) : undefined;
      if (identity === undefined) {
        if (!found.isFile()) throw new Error("it is not a plain file");
        if (above.length === 0) mkdirSync(onDisk(dirname(to)), { recursive: true, mode: modeMask });
        return await copyPlainFile(from, to, found.mode & modeMask | (whole.isExecutable ? 0o700 : 0o600), options);
      }
      if (identity === destination) return;
      if (above.includes(identity)) throw new Error("it is a link to a folder that holds it");
      const names = listFolder(from);
      mkdirSync(onDisk(to), { recursive: true, mode: modeMask });
      destination ??= identityOf(to);
      for (const name of names) await copy(join(from, name), join(to, name), [...above, identity]);
    } catch (error) {
      if (error instanceof DroverError) throw error;
      throw new DroverError(shownName(`cannot copy ${from} to ${to}: ${causeOf(error)}`));
    }
  };
  if (whole.to !== DISCARD && resolve(whole.from) !== resolve(whole.to)) await copy(whole.from, whole.to, []);
}

export async function copyAll(pairs: Iterable<FilePair>, options?: CopyOptions): Promise<void> {
  for (const pair of pairs) await copyTree(pair, options);
}

/** Like `copyAll`, out of a folder that is about to be removed. A file is renamed where that is safe. */
export async function moveAllOut(folder: string, pairs: readonly FilePair[], options: CopyOptions = {}): Promise<void> {
  const lastUses = new Map(pairs.map((pair) => [pair.from, pair]));
  // Only a plain file at the top is surely the folder's own. Anything else may be reached through a link.
  const isMovable = (pair: FilePair): boolean =>
    lastUses.get(pair.from) === pair && dirname(pair.from) === folder && pair.to !== DISCARD && !pair.isExecutable &&
    lstatSync(onDisk(pair.from)).isFile();
  const { moves = [], copies = [] } = Object.groupBy(pairs, (pair) => isMovable(pair) ? "moves" : "copies");
  // Copies come first, since a link among them may point at a file that is to be moved.
  await copyAll(copies, options);
  for (const [count, pair] of moves.entries()) {
    if (count > 0 && count % RENAMES_PER_TURN === 0) await setImmediate();
    options.signal?.throwIfAborted();
    try {
      renameSync(onDisk(pair.from), onDisk(pair.to));
    } catch {
      // A copy makes the missing folder, crosses file systems, or gives the message.
      await copyTree(pair, options);
    }
  }
}

/** Most tasks leave an empty folder, and removing that is too quick to be worth a thread. */
export async function removeTree(folder: string): Promise<void> {
  try {
    rmdirSync(folder);
  } catch (error) {
    if (errorCode(error) !== "ENOENT") await rm(folder, { recursive: true, force: true });
  }
}
