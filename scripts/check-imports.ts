// Fails if a folder imports from one that is not in a lower layer, if `src` names a runtime, if files import each other
// in a circle, or if a type's name is declared twice. Type-only and dynamic imports count like any other.
import { readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import process from "node:process";
import { globSync } from "tinyglobby";

/** Lowest first. docs/design.md says what each folder is for. */
const LAYERS = [
  ["ffi"],
  ["base"],
  ["system", "languages"],
  ["engine"],
  ["sites"],
  ["runners"],
  ["inputs"],
  ["views"],
  ["api"],
  ["cli"],
  ["main.ts"],
];

const IMPORT = /\b(?:from |import\(\s*|import )"([^"]+)"/g;
const TYPE_DECLARATION = /^(?:export )?(?:declare |abstract )?(?:interface|type|class|enum) (\w+)/gm;

const texts = new Map(
  globSync("{src,ffi}/**/*.ts", { ignore: "**/generated/**" }).sort().map((file) => [file, readFileSync(file, "utf8")]),
);

function captures(file: string, pattern: RegExp): string[] {
  return Array.from(texts.get(file)!.matchAll(pattern), (match) => match[1]!);
}

function importedFiles(file: string): string[] {
  return captures(file, IMPORT).filter((name) => name.startsWith(".")).map((name) => join(dirname(file), name));
}

function folderOf(path: string): string {
  const [top, second] = path.split("/");
  return top === "src" ? second! : top!;
}

function layerOf(path: string): number {
  return LAYERS.findIndex((layer) => layer.includes(folderOf(path)));
}

function layerProblems(file: string): string[] {
  if (layerOf(file) < 0) return [`${file}: its folder has no layer in scripts/check-imports.ts`];
  const runtimes = folderOf(file) === "ffi" ? [] : captures(file, IMPORT).filter((name) => /^bun(:|$)/.test(name));
  const isAllowed = (target: string): boolean =>
    target === "package.json" || folderOf(target) === folderOf(file) ||
    (layerOf(target) >= 0 && layerOf(target) < layerOf(file));
  return [
    ...runtimes.map((name) => `${file}: only ffi/ may import ${name}`),
    ...importedFiles(file).filter((target) => !isAllowed(target))
      .map((target) => `${file}: ${folderOf(file)} may not import ${target}`),
  ];
}

function circles(): string[] {
  const [found, path, visited] = [new Set<string>(), new Array<string>(), new Set<string>()];
  const visit = (file: string): void => {
    if (path.includes(file)) {
      found.add(`a circle of imports: ${[...path.slice(path.indexOf(file)), file].join(" -> ")}`);
    }
    if (visited.has(file) || !texts.has(file)) return;
    visited.add(file);
    path.push(file);
    importedFiles(file).forEach(visit);
    path.pop();
  };
  texts.keys().forEach(visit);
  return [...found];
}

function repeatedTypeNames(): string[] {
  const declared = texts.keys().flatMap((file) => captures(file, TYPE_DECLARATION).map((name) => ({ name, file })));
  return [...Map.groupBy(declared, ({ name }) => name)].filter(([, places]) => places.length > 1)
    .map(([name, places]) => `the type ${name} is declared in ${places.map(({ file }) => file).join(" and ")}`);
}

const problems = [...texts.keys().flatMap(layerProblems), ...circles(), ...repeatedTypeNames()];
for (const problem of problems) console.error(problem);
process.exit(problems.length > 0 ? 1 : 0);
