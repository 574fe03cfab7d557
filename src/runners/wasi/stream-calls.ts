// stdout, stderr and forwarding pipes leave the module as it writes, so they have no limit and survive a timeout.
import { type Calls, Errno, type GuestMemory } from "./guest.ts";

export type Sink = (bytes: Uint8Array) => void;

const FDSTAT_BYTES = 24;
const RIGHTS_AT = 8;
const RIGHT_TO_WRITE = 1 << 6;

/** `files` answers for the descriptors that are not in `sinks`. */
export function streamCalls(files: Calls, guest: GuestMemory, sinks: Map<number, Sink>): Calls {
  return {
    fd_write(fd, list, count, written): number {
      const sink = sinks.get(fd);
      if (!sink) return files.fd_write!(fd, list, count, written);
      const pieces = guest.pieces(list, count).filter((piece) => piece.length > 0);
      pieces.forEach(sink);
      guest.view(written).setUint32(0, pieces.reduce((sum, piece) => sum + piece.length, 0), true);
      return Errno.none;
    },
    // @wasmer/wasi would call them terminals, and programs would colour their output and flush every line.
    fd_fdstat_get(fd, result): number {
      if (!sinks.has(fd)) return files.fd_fdstat_get!(fd, result);
      guest.bytes(result, FDSTAT_BYTES).fill(0)[RIGHTS_AT] = RIGHT_TO_WRITE;
      return Errno.none;
    },
    fd_seek: (fd, ...rest) => sinks.has(fd) ? Errno.illegalSeek : files.fd_seek!(fd, ...rest),
    fd_close: (fd) => sinks.delete(fd) ? Errno.none : files.fd_close!(fd),
    fd_renumber: (from, to) => (sinks.delete(to), files.fd_renumber!(from, to)),
  };
}
