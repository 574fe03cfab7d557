import process from "node:process";

/** As in node:zlib. Under Bun, loading that module and the streams behind it would add a fifth to a short run. */
export const crc32: (data: Uint8Array | string, start?: number) => number = "Bun" in globalThis
  ? Bun.hash.crc32
  : process.getBuiltinModule("node:zlib").crc32;
