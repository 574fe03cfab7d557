import { runtime } from "./runtime.ts";

const libc = runtime.open("libc.so.6", { clock_gettime: { args: ["int", "bytes"], returns: "int" } });

const CLOCK_THREAD_CPUTIME_ID = 3;
/** A timespec, as the low and high halves of its two fields. */
const time = new Int32Array(new ArrayBuffer(16));

/** The CPU time that this thread has used. The runtime's own figure moves only in ticks. */
export function threadSeconds(): number {
  libc.clock_gettime(CLOCK_THREAD_CPUTIME_ID, time);
  return time[0]! + time[2]! / 1e9;
}
