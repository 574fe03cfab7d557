// Builds the Wasm core, then dist/drover around it. With --if-stale, only when a source is newer than the file.
import { existsSync, statSync } from "node:fs";
import process from "node:process";
import { globSync } from "tinyglobby";
import { buildDeclarations } from "./declarations.ts";
import { buildCore, compile, ROOT } from "./toolchain.ts";

const OUTPUT = `${ROOT}/dist/drover`;
/** The programs that threads run; see `threadEntry` in ffi/threads.ts. */
const THREAD_ENTRIES = ["src/api/thread.ts"];

function isStale(): boolean {
  if (!existsSync(OUTPUT)) return true;
  const sources = globSync(["{src,ffi,core-as}/**", "package-lock.json"], { cwd: ROOT, absolute: true });
  return sources.some((source) => statSync(source).mtimeMs > statSync(OUTPUT).mtimeMs);
}

if (!process.argv.includes("--if-stale") || isStale()) {
  buildCore();
  buildDeclarations();
  compile("src/main.ts", OUTPUT, THREAD_ENTRIES);
}
