import type * as BunFfi from "bun:ffi";
import type * as BunJsc from "bun:jsc";
import process from "node:process";
import type { NativeFunction, Runtime, Signature } from "./native.ts";

const TYPES = { int: "i32", word: "i64_fast", bytes: "ptr", void: "void" } as const;

export function bunRuntime(): Runtime {
  // Loaded by name at run time, so that Deno never has to resolve it.
  const ffi = process.getBuiltinModule("bun:ffi") as typeof BunFfi;
  return {
    name: `Bun ${Bun.version}`,
    open<Name extends string>(library: string, symbols: Record<Name, Signature>): Record<Name, NativeFunction> {
      const definitions = Object.entries<Signature>(symbols).map(([name, { args, returns }]) => [
        name,
        { args: args.map((type) => TYPES[type]), returns: TYPES[returns] },
      ]);
      const bound: object = ffi.dlopen(library, Object.fromEntries(definitions)).symbols;
      return bound as Record<Name, NativeFunction>;
    },
    addressOf: (view) => Number(ffi.ptr(view as Uint8Array)),
    readInt: (address) => ffi.read.i32(address as BunFfi.Pointer),
    readString: (address) => new ffi.CString(address as BunFfi.Pointer).toString(),
    collectGarbage: () => void (process.getBuiltinModule("bun:jsc") as typeof BunJsc).fullGC(),
    selfCommand: () => [process.execPath, Bun.main],
  };
}
