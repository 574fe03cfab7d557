// Arrays of C strings, as exec takes them.
import { Buffer } from "node:buffer";
import { runtime } from "./runtime.ts";

/** Reused from call to call, so that starting a process allocates nothing native. */
export class StringArray {
  /** Each address as two 32-bit halves, ending in a null one. */
  pointers: Uint32Array = new Uint32Array(2);
  private text: Buffer = Buffer.alloc(0);
  private address = 0;

  /** `tail` holds the pointers of another array, which are added after these strings. */
  fill(strings: readonly string[], tail?: Uint32Array): Uint32Array {
    const mostBytes = strings.reduce((sum, string) => sum + 3 * string.length + 1, 1);
    if (mostBytes > this.text.length) {
      this.text = Buffer.from(new ArrayBuffer(Math.max(4096, 2 * mostBytes)));
      this.address = runtime.addressOf(this.text);
    }
    const halves = 2 * strings.length + (tail?.length ?? 2);
    if (halves > this.pointers.length) this.pointers = new Uint32Array(halves);
    let [offset, half] = [0, 0];
    for (const string of strings) {
      this.pointers[half++] = (this.address + offset) % 2 ** 32;
      this.pointers[half++] = (this.address + offset) / 2 ** 32;
      offset += this.text.write(string, offset);
      this.text[offset++] = 0;
    }
    if (tail) this.pointers.set(tail, half);
    else this.pointers.fill(0, half, half + 2);
    return this.pointers;
  }
}

/** Variables that every task shares, encoded once. */
export class Environment {
  private readonly shared = new StringArray();
  private readonly combined = new StringArray();

  constructor(readonly variables: Readonly<Record<string, string>>) {
    this.shared.fill(Object.entries(variables).map(([name, value]) => `${name}=${value}`));
  }

  /** `additions` are NAME=VALUE for names that the environment lacks. Valid until the next call. */
  pointersWith(additions: readonly string[]): Uint32Array {
    return this.combined.fill(additions, this.shared.pointers);
  }
}
