import { Buffer } from "node:buffer";
import { bunRuntime } from "./bun.ts";
import { denoRuntime } from "./deno.ts";
import { ownExecutable } from "./layout.ts";
import type { Runtime } from "./native.ts";

function currentRuntime(): Runtime {
  if ("Bun" in globalThis) return bunRuntime();
  if ("Deno" in globalThis) return denoRuntime();
  throw new Error("drover's library cannot run under Node, which has no FFI; use `drover run FILE`, Bun or Deno");
}

const executable = ownExecutable();

export const runtime: Runtime = { ...currentRuntime(), ...executable && { selfCommand: () => [executable] } };

export function cString(text: string): Uint8Array {
  return Buffer.from(`${text}\0`);
}
