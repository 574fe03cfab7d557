// Builds the Wasm core, then dist/drover around it. With --if-stale, only when a source is newer than the file.
import { existsSync, readFileSync, statSync, writeFileSync } from "node:fs";
import process from "node:process";
import { globSync } from "tinyglobby";
import { buildDeclarations } from "./declarations.ts";
import { buildCore, compileDrover, ROOT } from "./toolchain.ts";

const OUTPUT = `${ROOT}/dist/drover`;

function isStale(): boolean {
  if (!existsSync(OUTPUT)) return true;
  const sources = globSync(["{src,ffi,core-as}/**", "python/drover/*.py", "package-lock.json"], {
    cwd: ROOT,
    absolute: true,
  });
  return sources.some((source) => statSync(source).mtimeMs > statSync(OUTPUT).mtimeMs);
}

/** For `drover init --python`. */
function embedPythonModule(): void {
  const text = JSON.stringify(readFileSync(`${ROOT}/python/drover/__init__.py`, "utf8"));
  writeFileSync(`${ROOT}/src/cli/generated/python-module.ts`, `export const PYTHON_MODULE: string = ${text};\n`);
}

if (!process.argv.includes("--if-stale") || isStale()) {
  buildCore();
  buildDeclarations();
  embedPythonModule();
  compileDrover(OUTPUT);
}
