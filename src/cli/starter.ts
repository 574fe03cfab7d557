// What `drover init` writes.
import { existsSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { Refusal, trying } from "../base/errors.ts";
import { ensureFolder } from "../base/folders.ts";
import { printMessage } from "../base/print.ts";
import { shellQuote } from "../base/shell.ts";
import { DECLARATIONS } from "./generated/declarations.ts";

const TYPES = `// The types of "drover", for editors. \`drover init\` writes this file anew; nothing reads it in a run.

// Node's modules work in a workflow. Their types come from @types/node, if that is installed.
declare module "node:*";
interface ImportMeta {
  main: boolean;
  dirname: string;
  filename: string;
}

${DECLARATIONS}`;

const COMPILER_OPTIONS = {
  target: "esnext",
  module: "preserve",
  moduleDetection: "force",
  lib: ["esnext", "dom"],
  types: ["*"],
  allowImportingTsExtensions: true,
  noEmit: true,
  skipLibCheck: true,
  strict: true,
};

function starter(name: string): string {
  return `/// <reference path="./drover.d.ts" />
import { tasks, workflow } from "drover";

// Every thread imports this file, so its top level should only define things.
const t = tasks(import.meta.url, {
  strip(from: number, to: number, steps: number) {
    const width = (to - from) / steps;
    let sum = 0;
    for (let step = 0; step < steps; step++) sum += 4 / (1 + (from + (step + 0.5) * width) ** 2);
    return sum * width;
  },
  sum: (parts: number[]) => parts.reduce((total, part) => total + part, 0),
});

// A node that is passed as an argument stands for its value, and links the two nodes.
export default workflow(${JSON.stringify(name)}, (g) => {
  const strips = g.fork("strips", [0, 1, 2, 3], (k) => g.call(t.strip, [k / 4, (k + 1) / 4, 1e6]));
  const pi = g.call(t.sum, [strips]);
  const report = g.sh(["sh", "-c", 'printf "pi is about %.6f" "$0" > report.txt', pi]);
  return report.file("report.txt").text();
});
`;
}

export function writeStarter(file: string): void {
  if (!/\.m?ts$/.test(file) || file.endsWith(".d.ts")) {
    throw new Refusal(`the workflow's name must end in .ts, as in flow.ts`);
  }
  const folder = dirname(file);
  ensureFolder(folder);
  const write = (path: string, text: string, mayReplace = false): void => {
    if (!mayReplace && existsSync(path)) return printMessage(`kept ${path}, which exists`);
    trying(`write ${path}`, () => writeFileSync(path, text));
    printMessage(`wrote ${path}`);
  };
  write(file, starter(basename(file).replace(/\.m?ts$/, "")));
  write(join(folder, "drover.d.ts"), TYPES, true);
  write(join(folder, "tsconfig.json"), `${JSON.stringify({ compilerOptions: COMPILER_OPTIONS }, null, 2)}\n`);
  printMessage(`run it with: drover run ${shellQuote(file)}`);
}
