// What threads and users' modules need from the runtime.
import { readFileSync } from "node:fs";
import { dirname } from "node:path";

/** Answers imports of `name` on this thread. Deno has no such hook, and finds the package in the usual way. */
export function provideModule(name: string, load: () => Promise<object>): void {
  if (!("Bun" in globalThis)) return;
  Bun.plugin({
    name,
    setup: (build) => void build.module(name, async () => ({ exports: { ...await load() }, loader: "object" })),
  });
}

function sourceOf(path: string): string {
  return readFileSync(path, "utf8").replace(/^#!.*/, "");
}

/** Makes `import.meta.main` true in a module that has no default export. Deno does not allow it. */
export function makeMainIfProgram(path: string): void {
  if (!("Bun" in globalThis)) return;
  try {
    const { exports } = new Bun.Transpiler({ loader: "ts" }).scan(sourceOf(path));
    if (!exports.includes("default")) Object.assign(Bun, { main: path });
  } catch {
    // Importing it says what is wrong, and where.
  }
}

/** The files that a module imports by a relative path. */
export function relativeImports(path: string): string[] {
  if (!/\.[cm]?[jt]s$/.test(path)) return [];
  if (!("Bun" in globalThis)) throw new Error("Deno cannot send functions to a site; use `drover run` or Bun");
  return new Bun.Transpiler({ loader: "ts" }).scanImports(sourceOf(path))
    .filter((found) => found.path.startsWith("."))
    .map((found) => Bun.resolveSync(found.path, dirname(path)));
}

/** Why a module could not be imported, if the fault is in its text: `file:line:column: cause`. */
export function describeSourceError(error: unknown): string | undefined {
  if (error instanceof AggregateError) return error.errors.map(describeSourceError).filter(Boolean)[0];
  const { name, message, position } = (error ?? {}) as Partial<BuildMessage>;
  if (name !== "BuildMessage" && String(name) !== "ResolveMessage") return undefined;
  return position?.file ? `${position.file}:${position.line}:${position.column}: ${message}` : message;
}
