// Fails if a folder imports from one that does not stand in a lower layer, or if `src` names a runtime.
import { readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import process from "node:process";
import { globSync } from "tinyglobby";

/** Lowest first. docs/design.md says what each folder is for. */
const LAYERS = [
  ["ffi"],
  ["base"],
  ["system", "languages"],
  ["engine", "sites", "runners", "inputs", "views"],
  ["api"],
  ["cli"],
  ["main.ts"],
];

const IMPORT = /\b(?:from |import\(|import )"([^"]+)"/g;

function folderOf(path: string): string {
  const [top, second] = path.split("/");
  return top === "src" ? second! : top!;
}

function layerOf(path: string): number {
  return LAYERS.findIndex((layer) => layer.includes(folderOf(path)));
}

function problemsIn(file: string): string[] {
  if (layerOf(file) < 0) return [`${file}: its folder has no layer in scripts/check-imports.ts`];
  return Array.from(readFileSync(file, "utf8").matchAll(IMPORT), (match) => match[1]!).flatMap((name) => {
    if (/^bun(:|$)/.test(name) && folderOf(file) !== "ffi") return `${file}: only ffi/ may import ${name}`;
    const target = join(dirname(file), name);
    if (!name.startsWith(".") || target === "package.json" || folderOf(target) === folderOf(file)) return [];
    const isLower = layerOf(target) >= 0 && layerOf(target) <= layerOf(file);
    return isLower ? [] : `${file}: ${folderOf(file)} may not import from ${folderOf(target)}`;
  });
}

const problems = globSync("{src,ffi}/**/*.ts", { ignore: "**/generated/**" }).flatMap(problemsIn);
for (const problem of problems) console.error(problem);
process.exit(problems.length > 0 ? 1 : 0);
