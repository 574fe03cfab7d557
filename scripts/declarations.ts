// The library's types as one file of ambient modules, which `drover init` carries and writes out.
import { mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { posix } from "node:path";
import { ROOT, runTool } from "./toolchain.ts";

const ENTRY = "src/api/index";
const RELATIVE_IMPORT = /(from |import\()"(\.[^"]*)\.ts"/g;

function moduleName(path: string): string {
  return path === ENTRY ? "drover" : `drover:${path}`;
}

export function buildDeclarations(): void {
  const folder = `${ROOT}/src/cli/generated`;
  const emitted = `${ROOT}/dist/declarations`;
  runTool("tsc", [
    `${ENTRY}.ts`,
    "--ignoreConfig",
    "--declaration",
    "--emitDeclarationOnly",
    "--noCheck",
    ...["--target", "esnext", "--module", "preserve", "--lib", "esnext", "--rootDir", ".", "--outDir", emitted],
  ]);
  const paths = new Set([ENTRY]);
  const modules: string[] = [];
  for (const path of paths) {
    const text = readFileSync(`${emitted}/${path}.d.ts`, "utf8").replace(RELATIVE_IMPORT, (_, before, relative) => {
      const imported = posix.join(posix.dirname(path), relative);
      paths.add(imported);
      return `${before}"${moduleName(imported)}"`;
    });
    modules.push(`declare module "${moduleName(path)}" {\n${text.replace(/^(export )?declare /gm, "$1")}}\n`);
  }
  rmSync(emitted, { recursive: true });
  mkdirSync(folder, { recursive: true });
  writeFileSync(
    `${folder}/declarations.ts`,
    `export const DECLARATIONS: string = ${JSON.stringify(modules.join("\n"))};\n`,
  );
}
