// FILE.requests, through which other processes reach a live run. It exists only while a request is under way.
// This is the writer's side of it; docs/protocol.md describes the client's.
import type { Buffer } from "node:buffer";
import {
  chmodSync,
  lstatSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  type Stats,
  statSync,
  writeFileSync,
} from "node:fs";
import { dirname, join } from "node:path";
import process from "node:process";
import { currentTime } from "../../base/clock.ts";
import { causeOf, errorCode } from "../../base/errors.ts";
import { removeIfEmpty } from "../../base/folders.ts";
import { type Holder, thisProcess } from "../../system/lock/holder.ts";
import { realDisk } from "./disk.ts";

export const [REQUEST_SUFFIX, ANSWER_SUFFIX] = [".request", ".answer"];

const Mode = {
  user: 0o700,
  group: 0o070,
  others: 0o007,
  reading: 0o444,
  writing: 0o222,
  sticky: 0o1000,
  setGroup: 0o2000,
} as const;
/** A client that is killed leaves its files behind. */
const ABANDONED_SECONDS = 600;

export interface FoundRequest {
  /** Without the suffix. */
  readonly name: string;
  readonly message: Buffer;
}

/** How the names of the requests to this process begin. */
export function addressOf({ pid, started }: Holder): string {
  return `${pid}-${started}.`;
}

/** At most, the folder is open to those who may write in the one above, and not even to them if that is like /tmp. */
export function folderModeIn({ mode }: Stats): number {
  if (mode & Mode.sticky) return Mode.user;
  const shared = [Mode.group, Mode.others].filter((bits) => mode & bits & Mode.writing);
  return shared.reduce((sum: number, bits) => sum | bits, Mode.user) | mode & Mode.setGroup;
}

/** A reader sees all of it or nothing. The folder's mode decides who may, so the umask must not. */
export function publish(path: string, message: Uint8Array): void {
  const draft = `${path}.new`;
  rmSync(draft, { force: true });
  writeFileSync(draft, message, { flag: "wx" });
  if (process.umask() & Mode.reading) chmodSync(draft, Mode.reading | (Mode.writing & Mode.user));
  renameSync(draft, path);
}

/** Why requests in the folder could come from somebody who has no say in the run. */
export function whyUntrusted(folder: string, stats: Stats): string | undefined {
  const above = statSync(dirname(folder));
  if (!stats.isDirectory()) return "it is not a folder";
  if (above.mode & Mode.sticky && ![process.getuid!(), 0].includes(stats.uid)) return "it belongs to another user";
  const allowed = folderModeIn(above), isOpenToAll = (allowed & Mode.others) !== 0;
  const isTooOpen = stats.mode & Mode.writing & ~(stats.gid === above.gid || isOpenToAll ? allowed : Mode.user);
  return isTooOpen ? "more users may write to it than to the folder above" : undefined;
}

export class RequestFolder {
  /** Requests stay until their client removes them, so that a run that dies loses none. */
  private taken = new Set<string>();
  private lastWarning: string | undefined;

  constructor(private readonly path: string, private readonly warn: (text: string) => void) {}

  /** The requests to this process that have come since the last call. */
  look(): FoundRequest[] {
    return this.tolerating(() => {
      // NFS remembers that a name was missing until the folder above is opened again.
      realDisk.refresh(dirname(this.path));
      const stats = lstatSync(this.path, { throwIfNoEntry: false });
      if (!stats) return [];
      const objection = whyUntrusted(this.path, stats);
      if (objection) throw new Error(objection);
      const [files, address, earlier] = [readdirSync(this.path), addressOf(thisProcess()), this.taken];
      this.taken = new Set(files.filter((file) => file.startsWith(address) && file.endsWith(REQUEST_SUFFIX)));
      const found = [...this.taken.difference(earlier)].flatMap((file) => this.read(file) ?? []);
      if (found.length === 0) this.removeAbandoned(files);
      return found;
    }) ?? [];
  }

  answer(name: string, message: Uint8Array): void {
    this.tolerating(() => {
      const stem = join(this.path, name);
      if (lstatSync(stem + REQUEST_SUFFIX, { throwIfNoEntry: false })) publish(stem + ANSWER_SUFFIX, message);
    });
  }

  private read(file: string): FoundRequest | undefined {
    return this.tolerating(() => {
      const path = join(this.path, file);
      // Reading a named pipe would block the writer for good.
      if (!lstatSync(path).isFile()) throw new Error(`${file} is not a file`);
      return { name: file.slice(0, -REQUEST_SUFFIX.length), message: readFileSync(path) };
    });
  }

  private removeAbandoned(files: readonly string[]): void {
    const paths = files.map((file) => join(this.path, file));
    const old = paths.filter((path) => lstatSync(path).mtimeMs / 1000 < currentTime() - ABANDONED_SECONDS);
    for (const path of old) rmSync(path, { force: true });
    if (old.length > 0) removeIfEmpty(this.path);
  }

  /** No trouble with a request may end the run. A file that has gone is that of a client who has given up. */
  private tolerating<T>(action: () => T): T | undefined {
    try {
      return action();
    } catch (error) {
      if (["ENOENT", "ESTALE"].includes(errorCode(error) ?? "")) return undefined;
      const warning = `cannot take requests from ${this.path}: ${causeOf(error)}`;
      if (warning !== this.lastWarning) this.warn(this.lastWarning = warning);
      return undefined;
    }
  }
}
