// Which CPUs and memory a thread may use. A thread id of 0 means the calling thread.
import process from "node:process";
import { runtime } from "./runtime.ts";

const libc = runtime.open("libc.so.6", {
  sched_getaffinity: { args: ["int", "word", "bytes"], returns: "int" },
  sched_setaffinity: { args: ["int", "word", "bytes"], returns: "int" },
  syscall: { args: ["word", "word", "word", "word"], returns: "word" },
});

// The kernel refuses a mask smaller than its own, and glibc's fixed one stops at 1,024 CPUs.
const MASK_SIZES = [128, 1024, 65536];
const SET_MEMPOLICY: Record<string, number> = { x64: 238, arm64: 237 };
const MPOL_DEFAULT = 0;

/** Empty when the thread is gone or the kernel will not say. */
export function getAffinity(thread = 0): number[] {
  for (const size of MASK_SIZES) {
    const mask = new Uint8Array(size);
    if (libc.sched_getaffinity(thread, size, mask) !== 0) continue;
    const cpus: number[] = [];
    for (let byte = 0; byte < size; byte++) {
      for (let bit = 0; mask[byte]! >> bit; bit++) if (mask[byte]! >> bit & 1) cpus.push(byte * 8 + bit);
    }
    return cpus;
  }
  return [];
}

/** The kernel leaves out CPUs that are absent or outside the cgroup, and fails only if none is left. */
export function setAffinity(cpus: number[], thread = 0): boolean {
  const highest = cpus.reduce((a, b) => Math.max(a, b), 0);
  const mask = new Uint8Array(((highest >> 6) + 1) * 8);
  for (const cpu of cpus) mask[cpu >> 3]! |= 1 << (cpu & 7);
  return libc.sched_setaffinity(thread, mask.length, mask) === 0;
}

/** Lets the calling thread run on every CPU that its cgroup allows. */
export function clearAffinity(): boolean {
  const mask = new Uint8Array(MASK_SIZES.at(-1)!).fill(0xff);
  return libc.sched_setaffinity(0, mask.length, mask) === 0;
}

/**
 * Lets the calling thread take memory from any NUMA node. libc has no wrapper for this call. It fails only in a kernel
 * or container without NUMA policies, where there is none to clear.
 */
export function clearMemoryPolicy(): void {
  const call = SET_MEMPOLICY[process.arch];
  if (call !== undefined) libc.syscall(call, MPOL_DEFAULT, 0, 0);
}
