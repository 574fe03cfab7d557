// Which front end reads a file.
import { loadDag } from "../formats/dag.ts";
import type { FrontEnd } from "../run/front-end.ts";

export function dagFrontEnd(path: string, name: string = path): FrontEnd {
  return { name, source: { kind: "dag", path }, load: (defaults) => loadDag(path, defaults) };
}

export interface InputOptions {
  readonly name?: string;
  /** Where a JDL job leaves its output sandboxes. */
  readonly dir?: string;
  /** A JDL job may run on any host. */
  readonly ignoreRequirements?: boolean;
}

export function isFlowFile(path: string): boolean {
  return /\.(ts|mts|js|mjs)$/i.test(path);
}

/** `args` are for a TypeScript workflow. */
export async function frontEndFor(path: string, options: InputOptions, args: string[] = []): Promise<FrontEnd> {
  if (isFlowFile(path)) return (await import("./flow.ts")).flowFrontEnd(path, args, options);
  if (/\.jdl$/i.test(path)) return (await import("../jdl-run/front-end.ts")).jdlFrontEnd(path, options);
  return (await import("../sweep/front-end.ts")).commandListFrontEnd(path, options) ?? dagFrontEnd(path, options.name);
}
