// Finds, checks and compiles modules. A rank compiles each once, and shares it with all its threads.
import { Buffer } from "node:buffer";
import { createHash } from "node:crypto";
import { readFileSync, statSync } from "node:fs";
import { causeOf, DroverError } from "../../base/errors.ts";
import { someOf } from "../../base/wording.ts";
import { LARGEST_MEGABYTES, WASI_NAMESPACE } from "./order.ts";
import { makeStoppable } from "./stoppable.ts";

const MOST_KEPT = 64;

function remember<T>(kept: Map<string, T>, key: string, make: () => T): T {
  const value = kept.get(key) ?? make();
  kept.delete(key);
  if (kept.set(key, value).size > MOST_KEPT) kept.delete(kept.keys().next().value!);
  return value;
}

export function missingImports(imports: WebAssembly.ModuleImportDescriptor[]): DroverError {
  const names = someOf(imports.map(({ module, name }) => `${module}.${name}`));
  return new DroverError(`it imports ${names}, which WASI preview 1 does not provide`);
}

function compileAsItIs(bytes: Uint8Array<ArrayBuffer>): WebAssembly.Module {
  if (Buffer.from(bytes.subarray(0, 4)).toString() !== "\0asm") throw new DroverError("it is not a WebAssembly module");
  if (bytes[6] === 1) throw new DroverError("it is a component; build it for WASI preview 1 (wasm32-wasip1)");
  try {
    return new WebAssembly.Module(bytes);
  } catch (error) {
    throw new DroverError(
      `it is not a valid module: ${causeOf(error).replace(/^WebAssembly\.Module\S* | \(eval.*/g, "")}`,
    );
  }
}

function compile(bytes: Uint8Array<ArrayBuffer>): WebAssembly.Module {
  const original = compileAsItIs(bytes);
  const imports = WebAssembly.Module.imports(original);
  const foreign = imports.filter(({ module, kind }) => module !== WASI_NAMESPACE || kind !== "function");
  if (foreign.length > 0) throw missingImports(foreign);
  for (const [name, kind] of [["_start", "function"], ["memory", "memory"]]) {
    if (!WebAssembly.Module.exports(original).some((each) => each.name === name && each.kind === kind)) {
      throw new DroverError(`it does not export ${name}, so it is not a WASI command`);
    }
  }
  const stoppable = makeStoppable(bytes, imports.length);
  if (WebAssembly.validate(stoppable)) return new WebAssembly.Module(stoppable);
  throw new DroverError("its _start takes or returns values, or it uses instructions newer than WebAssembly 3.0");
}

export class Modules {
  private readonly byFile = new Map<string, WebAssembly.Module>();
  /** Each JDL job and workflow node has its own copy of the file. */
  private readonly byContent = new Map<string, WebAssembly.Module>();

  get(path: string): WebAssembly.Module {
    const stats = statSync(path, { bigint: true });
    if (!stats.isFile()) throw new DroverError("it is not a file");
    if (stats.size > LARGEST_MEGABYTES * 2 ** 20) throw new DroverError(`it is larger than ${LARGEST_MEGABYTES} MB`);
    return remember(this.byFile, [path, stats.ino, stats.size, stats.ctimeNs].join(), () => {
      const bytes = readFileSync(path);
      return remember(this.byContent, createHash("sha256").update(bytes).digest("hex"), () => compile(bytes));
    });
  }
}
