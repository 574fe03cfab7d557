// A module's memory, as WASI calls see it.
import { Buffer } from "node:buffer";

export const Errno = { none: 0, badDescriptor: 8, invalid: 28, noEntry: 44, illegalSeek: 70 } as const;

/** Each returns an errno. 64-bit arguments are bigints. */
// deno-lint-ignore no-explicit-any
export type Calls = Record<string, (...args: any[]) => number>;

/** Addresses arrive as signed numbers. Views are made afresh, since the memory may grow. */
export class GuestMemory {
  memory: WebAssembly.Memory | undefined;

  view(address: number): DataView {
    return new DataView(this.memory!.buffer, address >>> 0);
  }

  bytes(address: number, length: number): Buffer {
    return Buffer.from(this.memory!.buffer, address >>> 0, length >>> 0);
  }

  /** What a list of addresses and lengths points to. */
  pieces(list: number, count: number): Buffer[] {
    const view = this.view(list);
    return Array.from(
      { length: count },
      (_, at) => this.bytes(view.getUint32(8 * at, true), view.getUint32(8 * at + 4, true)),
    );
  }

  /** The 64-bit result of a call that the host makes. It borrows the first bytes of the memory. */
  resultOf(call: (address: number) => unknown): number {
    const view = this.view(0);
    const saved = view.getBigUint64(0, true);
    call(0);
    const result = view.getBigUint64(0, true);
    view.setBigUint64(0, saved, true);
    return Number(result);
  }
}
