// Builds the Wasm core, then dist/drover around it. With --if-stale, only when a source is newer than the file.
import { existsSync, statSync } from "node:fs";
import process from "node:process";
import { globSync } from "tinyglobby";
import { buildDeclarations } from "./declarations.ts";
import { buildCore, compileDrover, ROOT } from "./toolchain.ts";

const OUTPUT = `${ROOT}/dist/drover`;

function isStale(): boolean {
  if (!existsSync(OUTPUT)) return true;
  const sources = globSync(["{src,ffi,core-as}/**", "package-lock.json"], { cwd: ROOT, absolute: true });
  return sources.some((source) => statSync(source).mtimeMs > statSync(OUTPUT).mtimeMs);
}

if (!process.argv.includes("--if-stale") || isStale()) {
  buildCore();
  buildDeclarations();
  compileDrover(OUTPUT);
}
