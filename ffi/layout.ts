// Where drover's own files are: in the source tree, in the package's dist/lib, or inside the compiled file.
import process from "node:process";
import { fileURLToPath } from "node:url";

const COMPILED_ROOT = "/$bunfs/root";

export const isCompiled: boolean = import.meta.url.includes(COMPILED_ROOT);
/** Every file of the packaged library is one folder below dist/lib; see scripts/package.ts. */
const isPackaged = !isCompiled && import.meta.url.endsWith(".js");

/** Where a thread's program is. `name` is its path under src/ with no ending, as listed in scripts/toolchain.ts. */
export function threadEntry(name: string): string | URL {
  if (isCompiled) return `${COMPILED_ROOT}/${name}.js`;
  return new URL(isPackaged ? `../${name}.js` : `../src/${name}.ts`, import.meta.url);
}

/** The words that start a program under src/ as a process. The compiled file knows it by `flag`. Undefined under Deno. */
export function ownProgram(name: string, flag: string): string[] | undefined {
  if (isCompiled) return [process.execPath, flag];
  if (!("Bun" in globalThis)) return undefined;
  // Options such as --preload apply to users' modules there too, but a debugger or a watcher is for this process alone.
  const options = process.execArgv.filter((word) => !/^--(inspect|watch|hot)/.test(word));
  const isInline = options.some((word) => /^(-e|-p|--eval|--print)(=|$)/.test(word));
  return [process.execPath, ...isInline ? [] : options, fileURLToPath(threadEntry(name))];
}

/** The drover executable, unless this is the source. */
export function ownExecutable(): string | undefined {
  if (isCompiled) return process.execPath;
  return isPackaged ? fileURLToPath(new URL("../../drover", import.meta.url)) : undefined;
}
