// From the words of `drover sweep` to a sweep, and to the front end that runs it.
import { resolve } from "node:path";
import { Refusal } from "../../base/errors.ts";
import { quoted } from "../problems.ts";
import type { FrontEnd } from "../../engine/run/front-end.ts";
import { statePaths } from "../../engine/state/paths.ts";
import { digestOf } from "./ids.ts";
import { STDIN, takeStdinFromLauncher } from "./input.ts";
import { announceName, keepCopy, type Naming, SWEEP_SUFFIX } from "./kept-copy.ts";
import { inPieces } from "./print.ts";
import { globSource, linesSource, listedSource, rangeSource, type Source } from "./sources.ts";
import { sweepFileLines } from "./sweep-file.ts";
import { PATH_OPTIONS, type Pattern, Sweep } from "./sweep.ts";
import { placeholderNames } from "./template.ts";

export interface SourceOption {
  readonly flag: "range" | "values" | "each" | "lines" | "table";
  readonly text: string;
}

export interface SweepRequest extends Naming {
  readonly pattern: Pattern;
  readonly sources: readonly SourceOption[];
  readonly rescue?: string;
  readonly stdout?: string;
  readonly stderr?: string;
}

/**
 * The default name is a digest of the sweep, so the same command line resumes and any other starts afresh. A sweep that
 * names its outputs is known by those: under two names, each would take the other's files for its own.
 */
function nameOf({ name, pattern, sources }: SweepRequest): string {
  const { writes, cwd } = pattern;
  return name ?? `sweep-${digestOf(JSON.stringify([writes ? { writes, cwd } : pattern, sources]), 8)}`;
}

function readsStdin({ flag, text }: SourceOption): boolean {
  return flag === "table" ? text === STDIN : flag === "lines" && text.endsWith(`=${STDIN}`);
}

/** The names in placeholders that no source but a table can fill. */
function columnsUsed({ pattern, sources }: SweepRequest): string[] {
  const { command, cwd = "", env = {} } = pattern, paths = PATH_OPTIONS.flatMap((option) => pattern[option] ?? []);
  const others = sources.filter(({ flag }) => flag !== "table").map(({ text }) => text.split("=")[0]);
  return [...command, cwd, ...Object.values(env), ...paths].flatMap(placeholderNames)
    .filter((name) => !others.includes(name));
}

async function readSource(
  { flag, text }: SourceOption,
  ownFiles: readonly string[],
  request: SweepRequest,
): Promise<Source> {
  if (flag === "table") return (await import("./table.ts")).tableSource(text, columnsUsed(request));
  const [, name, value = ""] = /^([\p{L}_][\p{L}\d_-]*)=(.+)$/su.exec(text) ?? [];
  if (!name) throw new Refusal(`--${flag} needs a name for the command to use, as in x=..., but got ${quoted(text)}`);
  if (flag === "values") return listedSource(name, value.split(",").map((each) => each.trim()));
  if (flag === "each") return globSource(name, value, (path) => ownFiles.includes(resolve(path)));
  return flag === "range" ? rangeSource(name, value) : linesSource(name, value);
}

function refuseShellSyntax([program = "", ...args]: readonly string[]): void {
  if (/^[a-z_]\w*=[^/]*$/i.test(program)) {
    throw new Refusal(`no shell reads the command; to set a variable, put --env ${quoted(program)} before the --`);
  }
  // Users of GNU parallel quote the whole command. A real path may have a space, but hardly a placeholder after it.
  if (args.length === 0 && /\s.*\{/.test(program)) {
    throw new Refusal(
      `no shell reads the command, so ${quoted(program)} would be taken for a program's name. ` +
        `Leave out the quotes, or write: sh -c '... "$1" ...' sh {name}`,
    );
  }
}

export async function readSweep(request: SweepRequest): Promise<Sweep> {
  if (request.sources.length === 0) {
    throw new Refusal("a sweep needs values: give --range, --values, --each, --lines or --table");
  }
  refuseShellSyntax(request.pattern.command);
  const name = nameOf(request);
  const ownFiles = [name + SWEEP_SUFFIX, ...Object.values(statePaths(name, request.rescue))].map((path) =>
    resolve(path)
  );
  const sources: Source[] = [];
  for (const option of request.sources) sources.push(await readSource(option, ownFiles, request));
  for (const stream of ["stdout", "stderr"] as const) {
    const path = request[stream] ?? "";
    if (!sources.some(({ names }) => names.some((each) => path.includes(`{${each}}`) || path.includes(`{${each}:`)))) {
      continue;
    }
    throw new Refusal(
      `--${stream} is one file for all tasks and takes no placeholder; --per-task-stdio gives each its own`,
    );
  }
  return new Sweep(request.pattern, sources);
}

export function sweepFrontEnd(request: SweepRequest): FrontEnd {
  const name = nameOf(request);
  const path = name + SWEEP_SUFFIX;
  if (request.sources.some(readsStdin)) takeStdinFromLauncher(request.elastic);
  let sweep: Sweep;
  return {
    name,
    source: { kind: "sweep", path },
    load: async (defaults) => (sweep = await readSweep(request)).workflow(defaults),
    controller: {
      begin(): void {
        keepCopy(path, inPieces(sweepFileLines(sweep)));
        announceName(name, request);
      },
    },
  };
}
