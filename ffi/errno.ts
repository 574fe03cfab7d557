import { runtime } from "./runtime.ts";

const libc = runtime.open("libc.so.6", {
  __errno_location: { args: [], returns: "word" },
  strerror: { args: ["int"], returns: "word" },
});
const errnoAddress = libc.__errno_location();

/** The errno of the last failed libc call on this thread. Read it before making another. */
export function lastErrno(): number {
  return runtime.readInt(errnoAddress);
}

/** Words such as "No space left on device", for an errno of either sign. */
export function errnoText(errno: number): string {
  return runtime.readString(libc.strerror(Math.abs(errno)));
}

export class SystemError extends Error {
  constructor(readonly errno: number) {
    super(errnoText(errno));
  }
}
