// The two compilers: AssemblyScript for the core, Bun for the executable.
import { spawnSync } from "node:child_process";
import { closeSync, mkdirSync, openSync, readFileSync, writeFileSync, writeSync } from "node:fs";
import { resolve } from "node:path";
import process from "node:process";

export const ROOT: string = resolve(import.meta.dirname, "..");
/** The names that an executable imports stand near its start, before this offset. */
const IMPORT_NAMES_END = 1 << 20;

/** Runs a tool from node_modules with its output on stderr, and ends the script if it fails. */
export function runTool(name: string, args: string[]): void {
  const { status } = spawnSync(`${ROOT}/node_modules/.bin/${name}`, args, { cwd: ROOT, stdio: ["ignore", 2, 2] });
  if (status !== 0) process.exit(status ?? 1);
}

/** The core becomes a module of base64 text, which Bun and Deno import alike. */
export function buildCore(): void {
  const folder = `${ROOT}/src/engine/graph/generated`;
  mkdirSync(folder, { recursive: true });
  runTool("asc", [
    "core-as/index.ts",
    `--outFile=${folder}/core.wasm`,
    "--runtime=stub",
    "--optimizeLevel=3",
    "--shrinkLevel=0",
  ]);
  const base64 = readFileSync(`${folder}/core.wasm`).toString("base64");
  writeFileSync(`${folder}/core.ts`, `export const CORE_WASM: string = "${base64}";\n`);
}

export function compile(entry: string, output: string, extraFlags: string[] = []): void {
  runTool("bun", [
    "build",
    entry,
    "--compile",
    `--outfile=${output}`,
    // Split bytecode chunks keep the start fast: a command loads only the modules that it uses.
    "--format=esm",
    "--splitting",
    "--bytecode",
    // Otherwise the file obeys .env and bunfig.toml in the user's folder.
    "--no-compile-autoload-dotenv",
    "--no-compile-autoload-bunfig",
    ...extraFlags,
  ]);
}

/** The programs that threads run; see `threadEntry` in ffi/layout.ts. */
export const THREAD_ENTRIES: string[] = [
  "src/api/thread.ts",
  "src/engine/writer-thread.ts",
  "src/runners/wasi-thread.ts",
  "src/system/network-thread.ts",
  "src/system/stamp-thread.ts",
];

/**
 * Before any of our code runs, Bun raises its limit on open files and forgets the old one, which tasks must get back.
 * No option turns that off, so its import of `setrlimit` from libc is renamed to `getrlimit`, which takes the same
 * arguments and changes nothing. drover then raises the limit itself; see ffi/limits.ts.
 */
function keepUserLimits(executable: string): void {
  const bytes = readFileSync(executable);
  const at = bytes.subarray(0, IMPORT_NAMES_END).indexOf("\0setrlimit\0");
  if (at < 0) throw new Error(`${executable} does not import setrlimit; check that tasks get the user's ulimit -n`);
  const fd = openSync(executable, "r+");
  writeSync(fd, "getrlimit", at + 1);
  closeSync(fd);
}

export function compileDrover(output: string, extraFlags: string[] = []): void {
  compile("src/main.ts", output, [...THREAD_ENTRIES, ...extraFlags]);
  keepUserLimits(resolve(ROOT, output));
}
