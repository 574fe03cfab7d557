// Which front end reads a file.
import { Refusal } from "../base/errors.ts";
import { shellQuote } from "../base/shell.ts";
import { loadDag } from "../inputs/dag/dag.ts";
import type { DefaultRequest } from "../engine/graph/graph.ts";
import type { Workflow } from "../engine/graph/workflow.ts";
import type { FrontEnd } from "../engine/run/front-end.ts";
import type { InputFormat } from "../inputs/sweep/front-end.ts";

export function dagFrontEnd(path: string, name: string = path): FrontEnd {
  return { name, source: { kind: "dag", path }, load: (defaults) => loadDag(path, defaults) };
}

export interface InputOptions {
  readonly name?: string;
  readonly format?: InputFormat;
  /** Where a JDL job leaves its output sandboxes. */
  readonly dir?: string;
  /** A JDL job may run on any host. */
  readonly ignoreRequirements?: boolean;
}

export function isFlowFile(path: string, format?: InputFormat): boolean {
  return format === undefined && /\.(ts|mts|js|mjs)$/i.test(path);
}

export function isJdlFile(path: string, format?: InputFormat): boolean {
  return format === undefined ? /\.jdl$/i.test(path) : format === "jdl";
}

/** For a file named without `run`: a slip there must never run a text file as shell commands. */
export function dagOnlyFrontEnd(path: string, name: string | undefined): FrontEnd {
  const advice = `write: drover run ${shellQuote(path)}`;
  if (isFlowFile(path) || isJdlFile(path)) throw new Refusal(`${path} is not a DAG; ${advice}`);
  const load = (defaults: DefaultRequest): Workflow => {
    try {
      return loadDag(path, defaults);
    } catch (error) {
      const mayBeList = error instanceof Refusal && !/\.dag$/i.test(path) && error.message.startsWith(`${path}:`);
      if (mayBeList) error.message += `\n${path} was read as a DAG; if it is a list of commands, ${advice}`;
      throw error;
    }
  };
  return { ...dagFrontEnd(path, name), load };
}

/** Only a TypeScript workflow takes arguments. */
export function refuseArguments(command: string, path: string, args: readonly string[], format?: InputFormat): void {
  if (args.length === 0 || isFlowFile(path, format)) return;
  throw new Refusal(`Invalid argument '${args[0]}': ${command} takes one file`);
}

/** `args` are for a TypeScript workflow. */
export async function frontEndFor(path: string, options: InputOptions, args: string[] = []): Promise<FrontEnd> {
  if (isFlowFile(path, options.format)) return (await import("./flow.ts")).flowFrontEnd(path, args, options);
  if (isJdlFile(path, options.format)) return (await import("../inputs/jdl/front-end.ts")).jdlFrontEnd(path, options);
  return (await import("../inputs/sweep/front-end.ts")).commandListFrontEnd(path, options) ??
    dagFrontEnd(path, options.name);
}
