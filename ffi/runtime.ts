import { Buffer } from "node:buffer";
import { bunRuntime } from "./bun.ts";
import { denoRuntime } from "./deno.ts";
import type { Runtime } from "./native.ts";

export const runtime: Runtime = "Bun" in globalThis ? bunRuntime() : denoRuntime();

export function cString(text: string): Uint8Array {
  return Buffer.from(`${text}\0`);
}
