// Files on their way into and out of a working folder. Everything here is on this machine.
import { chmodSync, copyFileSync, existsSync, mkdirSync, readdirSync, renameSync, statSync } from "node:fs";
import { basename, dirname, join, posix } from "node:path";
import picomatch from "picomatch";
import { trying } from "../../base/errors.ts";
import type { JobDescription, SandboxOutput } from "../../languages/jdl/job.ts";
import { randomName } from "./ids.ts";

/** Copies a file or folder. Links are followed. A link at the destination is replaced, never written through. */
export function copyTree(from: string, to: string, modeMask = 0o777): void {
  trying(`copy ${from} to ${to}`, () => {
    const found = statSync(from);
    mkdirSync(found.isDirectory() ? to : dirname(to), { recursive: true, mode: modeMask });
    if (found.isDirectory()) {
      return readdirSync(from).forEach((name) => copyTree(join(from, name), join(to, name), modeMask));
    }
    if (!found.isFile()) throw new Error("it is not a plain file");
    const draft = join(dirname(to), `.drover-${randomName(8)}`);
    copyFileSync(from, draft);
    chmodSync(draft, found.mode & modeMask | 0o600);
    renameSync(draft, to);
  });
}

/** The paths under `folder` that a name or a shell glob gives, relative to it. */
export function matchIn(folder: string, pattern: string): string[] {
  const clean = posix.normalize(pattern).replace(/\/$/, "");
  let paths = [""];
  for (const part of clean.split("/")) {
    // Only what the shell on the site takes for special may be special here.
    const glob = part.split(/(\*+|\?|\[!?[\w.-]+\])/)
      .map((piece, index) => index % 2 ? piece.replace("[!", "[^") : piece.replace(/[^\w\s.]/g, "\\$&")).join("");
    const matches = /[*?[]/.test(part) ? picomatch(glob, { noglobstar: true, flags: "s" }) : undefined;
    paths = paths.filter((path) => statSync(join(folder, path), { throwIfNoEntry: false })?.isDirectory())
      .flatMap((path) => {
        const names = matches
          ? readdirSync(join(folder, path)).filter((name) => name === part || matches(name))
          : [part];
        return names.sort().map((name) => join(path, name));
      });
  }
  return paths.filter((path) => existsSync(join(folder, path)));
}

export interface Delivery {
  readonly from: string;
  /** The base name, or the whole relative path if two base names collide. */
  readonly name: string;
  readonly output: SandboxOutput;
}

export function findOutputs(
  folder: string,
  outputs: readonly SandboxOutput[],
): { found: Delivery[]; missing: string[] } {
  const byPath = new Map<string, SandboxOutput>(), missing: string[] = [];
  for (const output of outputs) {
    const paths = matchIn(folder, output.pattern);
    if (paths.length === 0) missing.push(output.pattern);
    for (const path of paths) if (!byPath.has(path)) byPath.set(path, output);
  }
  const uses = Map.groupBy(byPath.keys(), (path) => basename(path));
  const found = [...byPath].map(([path, output]) => ({
    from: join(folder, path),
    name: uses.get(basename(path))!.length > 1 ? path : basename(path),
    output,
  }));
  return { found, missing };
}

/** Where OutputSandboxDestURI or OutputSandboxBaseDestURI sends a file, if anywhere. */
export function destinationOf({ outputFolder }: JobDescription, { name, output }: Delivery): string | undefined {
  const { destination, pattern } = output;
  if (destination === undefined) return outputFolder && join(outputFolder, name);
  const isFolder = destination.endsWith("/") || /[*?]/.test(pattern) ||
    statSync(destination, { throwIfNoEntry: false })?.isDirectory();
  return isFolder ? join(destination, name) : destination;
}
