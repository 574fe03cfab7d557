import type * as BunFfi from "bun:ffi";
import type * as BunJsc from "bun:jsc";
import { Buffer } from "node:buffer";
import { closeSync, writeFileSync } from "node:fs";
import process from "node:process";
import { fitAddressSpace } from "./address-space.ts";
import type { CompiledC, NativeFunction, Runtime, Signature } from "./native.ts";
import { reachableCode } from "./reachable-code.ts";

const TYPES = { int: "i32", word: "i64_fast", bytes: "ptr", void: "void" } as const;
const MEMFD_CREATE = process.arch === "arm64" ? 279 : 319;

// Loaded by name at run time, so that Deno never has to resolve it.
const loadFfi = (): typeof BunFfi => process.getBuiltinModule("bun:ffi") as typeof BunFfi;
const loadEngine = (): typeof BunJsc => process.getBuiltinModule("bun:jsc") as typeof BunJsc;

function definitionsOf(symbols: Record<string, Signature>): Record<string, BunFfi.FFIFunction> {
  const entries = Object.entries(symbols);
  return Object.fromEntries(entries.map(([name, { args, returns }]) => [
    name,
    { args: args.map((type) => TYPES[type]), returns: TYPES[returns] } as BunFfi.FFIFunction,
  ]));
}

function open<Name extends string>(library: string, symbols: Record<Name, Signature>): Record<Name, NativeFunction> {
  const bound: object = loadFfi().dlopen(library, definitionsOf(symbols)).symbols;
  return bound as Record<Name, NativeFunction>;
}

function addressIn(library: string, name: string): number {
  const bound: object = open(library, { [name]: { args: [], returns: "void" } })[name]!;
  return (bound as { ptr: number }).ptr;
}

/** The compiler reads only files, so the source goes into one that lives in memory. */
function compileC<Name extends string>(source: string, symbols: Record<Name, Signature>): CompiledC<Name> | undefined {
  const libc = open("libc.so.6", {
    syscall: { args: ["word", "bytes", "word"], returns: "int" },
    setenv: { args: ["bytes", "bytes", "int"], returns: "int" },
    unsetenv: { args: ["bytes"], returns: "int" },
  });
  const fd = libc.syscall(MEMFD_CREATE, Buffer.from("source\0"), 0);
  // Before Linux 3.17 there are no such files.
  if (fd < 0) return undefined;
  // Given a temporary folder, the compiler leaves a dozen headers there, from every rank of every run.
  const temporaryFolder = Buffer.from("BUN_TMPDIR\0");
  libc.setenv(temporaryFolder, Buffer.from("/dev/null\0"), 0);
  try {
    writeFileSync(fd, source);
    const options = { source: `/proc/self/fd/${fd}`, flags: ["-nostdlib"], symbols: definitionsOf(symbols) };
    const bound: object = loadFfi().cc(options).symbols;
    return { functions: bound as Record<Name, NativeFunction>, addressIn };
  } catch (error) {
    // A security policy may forbid code that is made at run time. The caller has another way.
    if (process.env.DROVER_DEBUG) console.error(error);
    return undefined;
  } finally {
    if (process.env.BUN_TMPDIR === undefined) libc.unsetenv(temporaryFolder);
    closeSync(fd);
  }
}

export function bunRuntime(): Runtime {
  if (Bun.isMainThread) fitAddressSpace();
  const ffi = loadFfi();
  return {
    name: `Bun ${Bun.version}`,
    open,
    compileC,
    addressOf: (view) => Number(ffi.ptr(view as Uint8Array)),
    readInt: (address) => ffi.read.i32(address as BunFfi.Pointer),
    readString: (address) => new ffi.CString(address as BunFfi.Pointer).toString(),
    skipBestCompiler: (roots) => reachableCode(roots).forEach((code) => loadEngine().noFTL(code)),
    collectGarbage: (what) => loadEngine()[what === "all" ? "fullGC" : "edenGC"](),
    selfCommand: () => [process.execPath, Bun.main],
  };
}
