// Pipes, polling and locks on raw file descriptors. Constants are Linux's, the same on x86-64 and arm64.
import { lastErrno, SystemError } from "./errno.ts";
import { cString, runtime } from "./runtime.ts";

const libc = runtime.open("libc.so.6", {
  pipe2: { args: ["bytes", "int"], returns: "int" },
  close: { args: ["int"], returns: "int" },
  read: { args: ["int", "bytes", "word"], returns: "word" },
  write: { args: ["int", "bytes", "word"], returns: "word" },
  open: { args: ["bytes", "int"], returns: "int" },
  fcntl: { args: ["int", "int", "word"], returns: "int" },
  flock: { args: ["int", "int"], returns: "int" },
  ppoll: { args: ["bytes", "word", "bytes", "word"], returns: "int" },
});

const O_WRONLY = 1;
const O_RDWR = 2;
const O_NONBLOCK = 0x800;
const O_ASYNC = 0x2000;
const O_CLOEXEC = 0x80000;
const Fcntl = {
  getFlags: 1,
  setFlags: 2,
  setStatus: 4,
  setOwner: 8,
  setSignal: 10,
  setOfdLock: 37,
  duplicate: 1030,
} as const;
const LOCK_EXCLUSIVE_NOW = 2 | 4;
const EINTR = 4;
const EBADF = 9;
const EAGAIN = 11;
const EACCES = 13;
const SIGKILL = 9;

export const READABLE = 1;
export const WRITABLE = 4;

const pipeEnds = new Int32Array(2);
const timeout = new Int32Array(4);

export interface Pipe {
  readonly readEnd: number;
  readonly writeEnd: number;
}

/** Both ends close on exec. */
export function openPipe(): Pipe {
  if (libc.pipe2(pipeEnds, O_CLOEXEC) !== 0) throw new SystemError(lastErrno());
  return { readEnd: pipeEnds[0]!, writeEnd: pipeEnds[1]! };
}

/** A descriptor, or -1. The runtimes' own descriptors are not always ones that libc knows. */
export function openRaw(path: Uint8Array, forWriting: boolean): number {
  return libc.open(path, O_CLOEXEC | (forWriting ? O_WRONLY : 0));
}

export function closeRaw(fd: number): void {
  libc.close(fd);
}

/** The count; 0 at the end, and -1 when there is nothing to read yet. */
export function readRaw(fd: number, buffer: Uint8Array): number {
  return libc.read(fd, buffer, buffer.length);
}

export function writeRaw(fd: number, bytes: Uint8Array): number {
  return libc.write(fd, bytes, bytes.length);
}

/** Whether the last read or write that gave -1 may succeed later. */
export function wouldBlock(): boolean {
  return [EAGAIN, EINTR].includes(lastErrno());
}

export function makeNonBlocking(fd: number): void {
  libc.fcntl(fd, Fcntl.setStatus, O_NONBLOCK);
}

export function isCloseOnExec(fd: number): boolean {
  return libc.fcntl(fd, Fcntl.getFlags, 0) === 1;
}

export function setCloseOnExec(fd: number): void {
  libc.fcntl(fd, Fcntl.setFlags, 1);
}

export function duplicateAbove(fd: number, least: number): number {
  const copy = libc.fcntl(fd, Fcntl.duplicate, least);
  if (copy < 0) throw new SystemError(lastErrno());
  return copy;
}

/** `entries` holds pairs of a descriptor and its events; the events seen come back in the upper half of the second. */
export function poll(entries: Int32Array, count: number, seconds: number): number {
  timeout[0] = Math.floor(seconds);
  timeout[2] = Math.floor((seconds % 1) * 1e9);
  return libc.ppoll(entries, count, timeout, 0);
}

/**
 * Kills a process group when this process ends, however it ends. The kernel closes one end of the pipe first, and
 * tells the owner of the other end with the signal that was set for it.
 */
export class Lifeline {
  readonly ends: readonly number[];

  constructor() {
    const { readEnd, writeEnd } = openPipe();
    this.ends = [readEnd, writeEnd];
    for (const end of this.ends) {
      libc.fcntl(end, Fcntl.setSignal, SIGKILL);
      libc.fcntl(end, Fcntl.setStatus, O_ASYNC);
    }
  }

  tieTo(group: number): void {
    for (const end of this.ends) libc.fcntl(end, Fcntl.setOwner, -group);
  }
}

function isTaken(status: number): boolean {
  return status !== 0 && [EAGAIN, EACCES].includes(lastErrno());
}

/**
 * Takes both kinds of kernel lock on a file, where its file system has them, until the descriptor is closed.
 * The file is opened for writing only if that is needed, since it may be read-only or about to be executed.
 */
export function lockFile(path: string): number | "taken" {
  let fd = libc.open(cString(path), O_CLOEXEC);
  let status = libc.flock(fd, LOCK_EXCLUSIVE_NOW);
  if (status !== 0 && lastErrno() === EBADF) {
    // NFS grants an exclusive lock only on a descriptor that can write.
    const writable = libc.open(cString(path), O_CLOEXEC | O_RDWR);
    if (writable >= 0) {
      closeRaw(fd);
      status = libc.flock(fd = writable, LOCK_EXCLUSIVE_NOW);
    } else status = 0;
  }
  // All zeros ask for a read lock on the whole file. It belongs to this descriptor, so closing another keeps it.
  const range = new Uint8Array(new ArrayBuffer(32));
  if (!isTaken(status) && !isTaken(libc.fcntl(fd, Fcntl.setOfdLock, runtime.addressOf(range)))) return fd;
  closeRaw(fd);
  return "taken";
}
