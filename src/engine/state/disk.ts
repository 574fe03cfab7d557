// The little that a run needs from a file system. The simulator has a version that loses what was not synced.
import {
  type BigIntStats,
  closeSync,
  constants,
  fdatasyncSync,
  fstatSync,
  ftruncateSync,
  mkdirSync,
  openSync,
  readSync,
  realpathSync,
  renameSync,
  statSync,
} from "node:fs";
import { writeAll } from "../../base/print.ts";
import { absolutePath, hasFolderName } from "../../base/working-folder.ts";
import { syncFolderOf, syncIfPossible } from "../../system/sync.ts";

export interface ReadableFile {
  size(): number;
  /** Returns how much of the buffer it filled. */
  read(buffer: Uint8Array, offset: number): number;
  close(): void;
}

/** Writes go to the end. */
export interface AppendFile extends ReadableFile {
  /** Absolute, with links resolved. */
  readonly path: string;
  /** Only a regular file has a size, and can be synced or cut. */
  readonly isRegular: boolean;
  /** Tells it from every other file, whatever its name. */
  readonly identity: string;
  /** The last output written to it did not end in a line feed. */
  isMidLine?: boolean;
  append(bytes: Uint8Array | string): void;
  truncate(size: number): void;
  /** The first call also makes a new file's name last. */
  sync(): void;
}

/** Methods throw the system's errors. */
export interface Disk {
  /** Undefined if there is no such file, or only a device or pipe, which keeps nothing. */
  openToRead(path: string): ReadableFile | undefined;
  /** Creates the file if need be. Only with `mayRead` can it be read as well. */
  openToAppend(path: string, mayRead?: boolean): AppendFile;
  /** That of the file that has this name, if any. */
  identityOf(path: string): string | undefined;
  /** Makes a network file system look the name up again, in case another host has changed it. */
  refresh(path: string): void;
  makeFolder(path: string): void;
  /** Lasts once it returns. */
  rename(from: string, to: string): void;
}

function identityFrom({ dev, ino }: BigIntStats): string {
  return `${dev}:${ino}`;
}

class RealFile implements AppendFile {
  readonly isRegular: boolean;
  readonly identity: string;

  constructor(readonly path: string, private readonly fd: number, private isNew: boolean) {
    const stats = fstatSync(fd, { bigint: true });
    this.isRegular = stats.isFile();
    this.identity = identityFrom(stats);
  }

  size(): number {
    return fstatSync(this.fd).size;
  }

  read(buffer: Uint8Array, offset: number): number {
    return readSync(this.fd, buffer, 0, buffer.length, offset);
  }

  append(bytes: Uint8Array | string): void {
    writeAll(this.fd, bytes);
  }

  truncate(size: number): void {
    ftruncateSync(this.fd, size);
  }

  sync(): void {
    if (this.isRegular) syncIfPossible(() => fdatasyncSync(this.fd));
    if (this.isNew) syncFolderOf(this.path);
    this.isNew = false;
  }

  close(): void {
    if (this.fd > 2) closeSync(this.fd);
  }
}

/** Opening these again would give a second offset into a redirected file, and fails for a socket. */
const OWN_STREAMS: Record<string, 1 | 2> = { "/dev/stdout": 1, "/dev/stderr": 2 };

function ownStream(fd: 1 | 2): AppendFile {
  return new RealFile(fd === 1 ? "stdout" : "stderr", fd, false);
}

export function isOwnStream(file: AppendFile): boolean {
  return !file.path.startsWith("/");
}

export const realDisk: Disk = {
  openToRead(path) {
    const stats = statSync(path, { throwIfNoEntry: false });
    if (!stats || stats.isCharacterDevice() || stats.isFIFO()) return undefined;
    const fd = openSync(path, "r");
    return {
      size: () => fstatSync(fd).size,
      read: (buffer, offset) => readSync(fd, buffer, 0, buffer.length, offset),
      close: () => closeSync(fd),
    };
  },
  openToAppend(path, mayRead) {
    if (Object.hasOwn(OWN_STREAMS, path)) return ownStream(OWN_STREAMS[path]!);
    const before = statSync(path, { throwIfNoEntry: false });
    const fd = openSync(path, mayRead && before?.isFile() !== false ? "a+" : "a");
    const followsLinks = (!before || before.isFile()) && hasFolderName();
    return new RealFile(followsLinks ? realpathSync(path) : absolutePath(path), fd, !before);
  },
  identityOf(path) {
    const stats = statSync(path, { bigint: true, throwIfNoEntry: false });
    return stats && identityFrom(stats);
  },
  refresh(path) {
    try {
      closeSync(openSync(path, constants.O_RDONLY | constants.O_NONBLOCK));
    } catch {
      // The attempt has made the lookup. If something is wrong with the name, the next use of it says so.
    }
  },
  makeFolder: (path) => void mkdirSync(path, { recursive: true }),
  rename(from, to) {
    renameSync(from, to);
    syncFolderOf(to);
  },
};

/** Reads what `disk` has, and discards every change. */
export function withoutWrites(disk: Disk): Disk {
  const ignore = (): void => {};
  const changes = { append: ignore, truncate: ignore, sync: ignore, close: ignore };
  return {
    ...disk,
    openToAppend: (path) => ({ ...changes, path, identity: path, isRegular: false, size: () => 0, read: () => 0 }),
    makeFolder: ignore,
    rename: ignore,
  };
}
