import process from "node:process";
import type { NativeFunction, Runtime, Signature } from "./native.ts";

type Pointer = object | null;

declare const Deno: {
  version: { deno: string };
  build: { standalone?: boolean };
  mainModule: string;
  dlopen(library: string, symbols: object): { symbols: Record<string, NativeFunction> };
  UnsafePointer: { of(view: ArrayBufferView): Pointer; value(pointer: Pointer): bigint; create(at: bigint): Pointer };
  UnsafePointerView: new (pointer: Pointer) => { getInt32(): number; getCString(): string };
};

const TYPES = { int: "i32", word: "i64", bytes: "buffer", void: "void" } as const;

export function denoRuntime(): Runtime {
  const viewAt = (address: number) => new Deno.UnsafePointerView(Deno.UnsafePointer.create(BigInt(address)));
  return {
    name: `Deno ${Deno.version.deno}`,
    open<Name extends string>(library: string, symbols: Record<Name, Signature>): Record<Name, NativeFunction> {
      const entries = Object.entries<Signature>(symbols);
      const definitions = entries.map(([name, { args, returns }]) => [
        name,
        { parameters: args.map((type) => TYPES[type]), result: TYPES[returns] },
      ]);
      const bound = Deno.dlopen(library, Object.fromEntries(definitions)).symbols;
      return Object.fromEntries(entries.map(([name, { returns }]) => {
        const call = bound[name]!;
        // Deno returns 64-bit values as bigints.
        return [name, returns === "word" ? (...args: Parameters<NativeFunction>) => Number(call(...args)) : call];
      })) as Record<Name, NativeFunction>;
    },
    addressOf: (view) => Number(Deno.UnsafePointer.value(Deno.UnsafePointer.of(view))),
    readInt: (address) => viewAt(address).getInt32(),
    readString: (address) => viewAt(address).getCString(),
    // V8 collects young objects at a pace of its own.
    collectGarbage: () => 0,
    skipBestCompiler: () => {},
    selfCommand: () => Deno.build.standalone ? [process.execPath] : [process.execPath, "run", "-A", Deno.mainModule],
  };
}
