// The calls on files that need more than @wasmer/wasi does. Left alone, it sets no limit, inserts where it should
// overwrite, and closes up the hole after a seek past the end.
import { Buffer } from "node:buffer";
import { join } from "node:path";
import type { JSVirtualFile } from "@wasmer/wasi";
import type { Folder } from "./folder.ts";
import { type Calls, Errno, type GuestMemory } from "./guest.ts";

const Open = { create: 1, exclusive: 4, truncate: 8 } as const;
const APPEND = 1;
const RIGHT_TO_WRITE = 1n << 6n;
const FROM_START = 0;

interface Opened {
  readonly path: string;
  /** Only for a file that may be written. */
  readonly file?: JSVirtualFile;
  readonly appends: boolean;
}

function overwrite(file: JSVirtualFile, offset: number, bytes: Uint8Array): void {
  const end = offset + bytes.length;
  const tail = end < file.size() ? (file.seek(end), file.read()) : undefined;
  file.setLength(BigInt(offset));
  file.seek(offset);
  file.write(bytes);
  if (tail) file.write(tail);
}

export function fileCalls(wasmer: Calls, guest: GuestMemory, folder: Folder): Calls {
  const opened = new Map<number, Opened>();
  const pathOf = (fd: number, name: number, length: number): string =>
    join(opened.get(fd)?.path ?? "/", guest.bytes(name, length).toString());
  const growTo = (fd: number, size: bigint): void => {
    const file = opened.get(fd)?.file;
    if (file && size > file.size()) folder.claim(Number(size - file.size()));
  };
  const noteMissing = (errno: number, path: string): number => {
    if (errno === Errno.noEntry) folder.noteMissing(path);
    return errno;
  };
  const writeAt = (fd: number, file: JSVirtualFile, offset: number, pieces: Buffer[], written: number): number => {
    const bytes = Buffer.concat(pieces);
    if (bytes.length > 0) {
      growTo(fd, BigInt(offset + bytes.length));
      overwrite(file, offset, bytes);
      // It keeps a size of its own.
      wasmer.fd_filestat_set_size!(fd, file.size());
    }
    guest.view(written).setUint32(0, bytes.length, true);
    return offset + bytes.length;
  };
  const forget = (fd: number): void => {
    opened.get(fd)?.file?.free();
    opened.delete(fd);
  };
  return {
    path_open(parent, lookup, name, length, how, rights, inherited, flags, result): number {
      const path = pathOf(parent, name, length);
      if (how & Open.create) folder.beforeCreating(path, !(how & (Open.truncate | Open.exclusive)));
      const errno = wasmer.path_open!(parent, lookup, name, length, how, rights, inherited, flags, result);
      if (errno !== Errno.none) return noteMissing(errno, path);
      const isWritable = rights & RIGHT_TO_WRITE && folder.isFile(path);
      const file = isWritable ? folder.fs.open(path, { write: true }) : undefined;
      opened.set(guest.view(result).getUint32(0, true), { path, file, appends: Boolean(flags & APPEND) });
      return errno;
    },
    path_filestat_get: (parent, lookup, name, length, result) =>
      noteMissing(wasmer.path_filestat_get!(parent, lookup, name, length, result), pathOf(parent, name, length)),
    fd_write(fd, list, count, written): number {
      const { file, appends } = opened.get(fd) ?? {};
      if (!file) return Errno.badDescriptor;
      const offset = appends ? Number(file.size()) : guest.resultOf((result) => wasmer.fd_tell!(fd, result));
      const end = writeAt(fd, file, offset, guest.pieces(list, count), written);
      guest.resultOf((result) => wasmer.fd_seek!(fd, BigInt(end), FROM_START, result));
      return Errno.none;
    },
    fd_pwrite(fd, list, count, offset, written): number {
      const file = opened.get(fd)?.file;
      if (!file || offset < 0) return file ? Errno.invalid : Errno.badDescriptor;
      writeAt(fd, file, Number(offset), guest.pieces(list, count), written);
      return Errno.none;
    },
    fd_filestat_set_size: (fd, size) => (growTo(fd, size), wasmer.fd_filestat_set_size!(fd, size)),
    fd_allocate(fd, offset, length): number {
      const file = opened.get(fd)?.file;
      if (file && offset + length <= file.size()) return Errno.none;
      growTo(fd, offset + length);
      return wasmer.fd_allocate!(fd, offset, length);
    },
    fd_close: (fd) => (forget(fd), wasmer.fd_close!(fd)),
    fd_renumber(from, to): number {
      const [errno, moved] = [wasmer.fd_renumber!(from, to), opened.get(from)];
      if (errno !== Errno.none || !moved || from === to) return errno;
      forget(to);
      opened.set(to, moved).delete(from);
      return errno;
    },
  };
}
