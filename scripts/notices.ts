// The licences of what the executable holds besides drover's own code.
import { readFileSync } from "node:fs";
import { globSync } from "tinyglobby";
import { ROOT } from "./toolchain.ts";

interface LockEntry {
  readonly version: string;
  readonly license: string;
  readonly dev?: boolean;
  readonly optional?: boolean;
}

/** A build tool, but its allocator is compiled into the core. */
const COMPILED_IN = "node_modules/assemblyscript";

function section(title: string, files: string[]): string {
  return [`${"=".repeat(78)}\n${title}\n`, ...files.map((file) => readFileSync(file, "utf8"))].join("\n");
}

export function thirdPartyNotices(): string {
  const packages: Record<string, LockEntry> = JSON.parse(readFileSync(`${ROOT}/package-lock.json`, "utf8")).packages;
  const bundled = Object.entries(packages).filter(([path, { dev, optional }]) =>
    path === COMPILED_IN || (path !== "" && !dev && !optional)
  );
  const runtime = `The Bun runtime ${packages["node_modules/bun"]!.version}, source at https://github.com/oven-sh/bun`;
  return [
    "The drover executable holds the following software, under the licences given here.\n",
    section(runtime, [`${ROOT}/node_modules/bun-types/docs/project/license.mdx`]),
    ...bundled.map(([path, { version, license }]) => {
      const options = { cwd: `${ROOT}/${path}`, absolute: true, caseSensitiveMatch: false };
      const title = `${path.split("node_modules/").at(-1)} ${version} (${license})`;
      return section(title, globSync("{licen[cs]e,notice}*", options));
    }),
  ].join("\n");
}
