import process from "node:process";

let zlib: typeof import("node:zlib") | undefined;

/** The module is slow to load, and the writer's thread, which every run waits for, seldom needs it. */
export function crc32(bytes: Uint8Array, start = 0): number {
  return (zlib ??= process.getBuiltinModule("node:zlib")).crc32(bytes, start);
}
