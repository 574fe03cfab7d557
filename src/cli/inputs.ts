// Every kind of input, and which one reads a file. Each is loaded only when it is needed.
import { Refusal } from "../base/errors.ts";
import { shellQuote } from "../base/shell.ts";
import { requireFolderName } from "../base/working-folder.ts";
import type { DefaultRequest } from "../engine/graph/graph.ts";
import type { Workflow } from "../engine/graph/workflow.ts";
import type { FrontEnd } from "../engine/run/front-end.ts";
import { orCondor } from "../inputs/dagman/recognise.ts";

export interface InputOptions {
  readonly name?: string;
  /** One of `FORMATS`. It says what a file is, where drover would otherwise guess. */
  readonly format?: string;
  /** Where a JDL job leaves its output sandboxes. */
  readonly dir?: string;
  /** A JDL job may run on any host. */
  readonly ignoreRequirements?: boolean;
}

interface InputKind {
  /** As the journal and `check --json` name it. */
  readonly kind: string;
  /** As `--format` names it. */
  readonly format?: string;
  recognises(path: string): boolean;
  open(path: string, options: InputOptions, args: string[]): Promise<FrontEnd>;
}

/** Without `--format`, the first that recognises a file reads it. */
const INPUTS: readonly InputKind[] = [
  {
    kind: "flow",
    recognises: (path) => /\.(ts|mts|js|mjs)$/i.test(path),
    open: async (path, options, args) => (await import("./flow.ts")).flowFrontEnd(path, args, options),
  },
  {
    kind: "jdl",
    format: "jdl",
    recognises: (path) => /\.jdl$/i.test(path),
    open: async (path, options) => (await import("../inputs/jdl/front-end.ts")).jdlFrontEnd(path, options),
  },
  // Their content tells these two from a DAG or a list, whatever their name.
  ...(["dagman", "condor-submit"] as const).map((kind): InputKind => ({
    kind,
    format: kind,
    recognises: () => false,
    open: (path, { name }) => Promise.resolve(orCondor(path, dagFrontEnd(path, name), kind)),
  })),
  { kind: "dag", format: "dag", recognises: (path) => /\.dag$/i.test(path), open: openText },
  { kind: "commands", format: "list", recognises: () => true, open: openText },
];

export const FORMATS: readonly string[] = INPUTS.flatMap(({ format }) => format ?? []).sort();

function inputFor(path: string, format: string | undefined): InputKind {
  return INPUTS.find((input) => format === undefined ? input.recognises(path) : input.format === format)!;
}

/** The format that reads a file again as an earlier run of this kind did. */
export function formatOfKind(kind: string | undefined): string | undefined {
  return INPUTS.find((input) => input.kind === kind)?.format;
}

export function isFlowFile(path: string, format?: string): boolean {
  return inputFor(path, format).kind === "flow";
}

export function isJdlFile(path: string, format?: string): boolean {
  return inputFor(path, format).kind === "jdl";
}

export function dagFrontEnd(path: string, name: string = path): FrontEnd {
  const load = async (defaults: DefaultRequest): Promise<Workflow> =>
    (await import("../inputs/dag/dag.ts")).loadDag(path, defaults);
  return { name, source: { kind: "dag", path }, load };
}

/** A list and a DAG may have any name or come from a pipe, so their content tells them apart. */
async function openText(path: string, options: InputOptions): Promise<FrontEnd> {
  const frontEnd = (await import("../inputs/sweep/front-end.ts")).commandListFrontEnd(path, options) ??
    dagFrontEnd(path, options.name);
  return options.format === undefined ? orCondor(path, frontEnd) : frontEnd;
}

/** For a file named without `run`: a slip there must never run a text file as shell commands. */
export function dagOnlyFrontEnd(path: string, name: string | undefined): FrontEnd {
  const advice = `write: drover run ${shellQuote(path)}`;
  if (isFlowFile(path) || isJdlFile(path)) throw new Refusal(`${path} is not a DAG; ${advice}`);
  const dag = dagFrontEnd(path, name);
  const load: FrontEnd["load"] = async (...what) => {
    try {
      return await dag.load(...what);
    } catch (error) {
      const mayBeList = error instanceof Refusal && !/\.dag$/i.test(path) && error.message.startsWith(`${path}:`);
      if (mayBeList) error.message += `\n${path} was read as a DAG; if it is a list of commands, ${advice}`;
      throw error;
    }
  };
  return orCondor(path, { ...dag, load });
}

/** Only a TypeScript workflow takes arguments. */
export function refuseArguments(command: string, path: string, args: readonly string[], format?: string): void {
  if (args.length === 0 || isFlowFile(path, format)) return;
  throw new Refusal(`Invalid argument '${args[0]}': ${command} takes one file`);
}

/** `args` are for a TypeScript workflow. */
export function frontEndFor(path: string, options: InputOptions, args: string[] = []): Promise<FrontEnd> {
  const input = inputFor(path, options.format);
  if (input.open !== openText) requireFolderName();
  return input.open(path, options, args);
}
