// What the rest of ffi/ needs from a runtime. Addresses are plain numbers: user space fits in 53 bits.

/** "word" is any 64-bit integer or address; "bytes" passes the address of a typed array, or null. */
export type NativeType = "int" | "word" | "bytes" | "void";
export type Signature = { readonly args: readonly NativeType[]; readonly returns: "int" | "word" | "void" };
export type NativeFunction = (...args: (number | ArrayBufferView | null)[]) => number;

export interface CompiledC<Name extends string> {
  readonly functions: Record<Name, NativeFunction>;
  /** The address of a library's own function, and not of a preloaded one with its name. */
  addressIn(library: string, name: string): number;
}

export interface Runtime {
  readonly name: string;
  /** Binds the symbols of a library, and throws if the library or one of them is missing. */
  open<Name extends string>(library: string, symbols: Record<Name, Signature>): Record<Name, NativeFunction>;
  /** Compiles C that needs no header or library. Undefined if this system does not allow it. */
  compileC?<Name extends string>(source: string, symbols: Record<Name, Signature>): CompiledC<Name> | undefined;
  /** The view must stay referenced for as long as native code may use the address. */
  addressOf(view: ArrayBufferView): number;
  readInt(address: number): number;
  readString(address: number): string;
  /** "young" looks only at the objects made since the last collection, and is quick however many are alive. */
  /** Returns the bytes that the heap holds afterwards, or 0 where that is not known. */
  collectGarbage(what: "young" | "all"): number;
  /** Keeps the code of these objects and their parts from the runtime's slowest and best compiler. Only speed changes. */
  skipBestCompiler(roots: readonly object[]): void;
  /** The command that starts this same program again. */
  selfCommand(): string[];
}
