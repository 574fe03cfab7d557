// Arrays of C strings, as exec takes them.
import { Buffer } from "node:buffer";
import process from "node:process";
import { REPLACEMENT_CHARACTER, variablesNotUtf8 } from "./received.ts";
import { runtime } from "./runtime.ts";

const HALF = 2 ** 32;

/** Stores an address in two elements. A 64-bit array would need a bigint for each, which is slow to make. */
export function setAddress(halves: Int32Array | Uint32Array, at: number, address: number): void {
  halves[at] = address >>> 0;
  halves[at + 1] = address / HALF;
}

/** Reused from call to call, so that starting a process allocates nothing native. */
class StringArray {
  /** Each address as two 32-bit halves. The array is filled from its end, where `tail` stays in place. */
  private pointers = new Uint32Array(0);
  private pointersAddress = 0;
  private text = Buffer.alloc(0);
  private textAddress = 0;

  /** `tail` is what follows the strings of each `fill`: by default the closing null alone. */
  constructor(private readonly tail: Uint32Array = new Uint32Array(2)) {}

  /** Where the first string of the last `fill` is. */
  get firstAddress(): number {
    return this.textAddress;
  }

  /** Returns the address of the array, which is valid until the next call. */
  fill(strings: readonly string[]): number {
    const joined = `${strings.join("\0")}\0`;
    this.reserve(strings.length, 3 * joined.length);
    const isAscii = this.text.write(joined) === joined.length;
    const first = this.pointers.length - this.tail.length - 2 * strings.length;
    for (let at = 0, address = this.textAddress; at < strings.length; at++) {
      setAddress(this.pointers, first + 2 * at, address);
      address += 1 + (isAscii ? strings[at]!.length : Buffer.byteLength(strings[at]!));
    }
    return this.pointersAddress + 4 * first;
  }

  /** The pointers of a `fill` with this many strings. */
  lastPointers(count: number): Uint32Array {
    return this.pointers.subarray(this.pointers.length - this.tail.length - 2 * count);
  }

  private reserve(count: number, bytes: number): void {
    if (bytes > this.text.length) {
      this.text = Buffer.from(new ArrayBuffer(bytes + 1024));
      this.textAddress = runtime.addressOf(this.text);
    }
    if (2 * count + this.tail.length <= this.pointers.length) return;
    this.pointers = new Uint32Array(new ArrayBuffer(4 * (2 * count + 32 + this.tail.length)));
    this.pointers.set(this.tail, this.pointers.length - this.tail.length);
    this.pointersAddress = runtime.addressOf(this.pointers);
  }
}

/** Variables that every task shares, encoded once. */
export class EncodedEnvironment {
  /** The addresses of the strings, and the closing null. */
  readonly pointers: Uint32Array;
  private readonly shared = new StringArray();
  /** Inherited variables that are not UTF-8, as drover received them. */
  private readonly received: Uint8Array[] = [];

  constructor(readonly variables: Readonly<Record<string, string>>) {
    const entries = Object.entries(variables).map(([name, value]) => `${name}=${value}`);
    this.shared.fill(entries);
    this.pointers = this.shared.lastPointers(entries.length);
    Object.entries(variables).forEach(([name, value], at) => {
      const isInherited = entries[at]!.includes(REPLACEMENT_CHARACTER) && value === process.env[name];
      const bytes = isInherited ? variablesNotUtf8().get(name) : undefined;
      if (!bytes) return;
      const copy = new Uint8Array(new ArrayBuffer(bytes.length + 1));
      copy.set(bytes);
      this.received.push(copy);
      setAddress(this.pointers, 2 * at, runtime.addressOf(copy));
    });
  }
}

/** The two arrays that execve takes. Each address is valid until the next call of the method that gave it. */
export class ExecArguments {
  private readonly words = new StringArray();
  private last: { environment: EncodedEnvironment; variables: StringArray } | undefined;

  argv(words: readonly string[]): number {
    return this.words.fill(words);
  }

  /** `additions` are NAME=VALUE for names that the environment lacks. */
  envp(environment: EncodedEnvironment, additions: readonly string[]): number {
    if (this.last?.environment !== environment) {
      this.last = { environment, variables: new StringArray(environment.pointers) };
    }
    return this.last.variables.fill(additions);
  }
}

/** One string that native code may keep the address of. */
export class NativeString {
  readonly address: number;
  private readonly array = new StringArray();

  constructor(readonly text: string) {
    this.array.fill([text]);
    this.address = this.array.firstAddress;
  }
}
