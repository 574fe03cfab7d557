// The licences of what the executable holds besides drover's own code.
import { readFileSync } from "node:fs";
import { resolve } from "node:path";
import { globSync } from "tinyglobby";
import manifest from "../package.json" with { type: "json" };
import { ROOT, THREAD_ENTRIES } from "./toolchain.ts";

/** A build tool, but its allocator is compiled into the core. */
const COMPILED_IN = `${ROOT}/node_modules/assemblyscript`;
const WASMER = `${ROOT}/node_modules/@wasmer/wasi`;

const read = (path: string): string => readFileSync(path, "utf8");

function section(title: string, texts: string[]): string {
  return [`${"=".repeat(78)}\n${title}\n`, ...texts].join("\n");
}

/** The bundler knows best which packages it takes. */
async function bundledPackages(): Promise<string[]> {
  const entrypoints = ["src/main.ts", ...THREAD_ENTRIES].map((entry) => `${ROOT}/${entry}`);
  const { metafile } = await Bun.build({ entrypoints, target: "bun", splitting: true, metafile: true });
  const folderOf = (file: string): string[] => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(resolve(file)) ?? [];
  return [...new Set([COMPILED_IN, ...Object.keys(metafile!.inputs).flatMap(folderOf)])].sort();
}

/** For a package that names the MIT licence and does not include it. The terms are the same for all. */
function mitLicence(author: string): string {
  const text = read(`${WASMER}/LICENSE`);
  return `The package has no licence file. It declares the MIT licence, and gives its author as ${author}.\n\n` +
    text.slice(text.indexOf("Permission is hereby granted"));
}

function packageSection(folder: string): string {
  const { name, version, license, author } = JSON.parse(read(`${folder}/package.json`));
  const texts = globSync("{licen[cs]e,notice}*", { cwd: folder, absolute: true, caseSensitiveMatch: false }).map(read);
  if (texts.length === 0 && license !== "MIT") throw new Error(`${name} has no licence file`);
  return section(`${name} ${version} (${license})`, texts.length > 0 ? texts : [mitLicence(author.name ?? author)]);
}

/** Its WebAssembly is built from Rust crates, whose own licence files it leaves out. */
function wasmerCrates(): string {
  const crates = read(`${WASMER}/Cargo.lock`).matchAll(/^name = "(.*)"\nversion = "(.*)"/gm);
  return section("The Rust crates that @wasmer/wasi was built with; https://crates.io gives the licence of each", [
    `${Array.from(crates, ([, name, version]) => `${name} ${version}`).join("\n")}\n`,
  ]);
}

export async function thirdPartyNotices(): Promise<string> {
  const runtime = `The Bun runtime ${manifest.devDependencies.bun}, source at https://github.com/oven-sh/bun`;
  return [
    "The drover executable holds the following software, under the licences given here.\n",
    section(runtime, [read(`${ROOT}/node_modules/bun-types/docs/project/license.mdx`)]),
    ...(await bundledPackages()).map(packageSection),
    wasmerCrates(),
  ].join("\n");
}
