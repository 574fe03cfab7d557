// Finds a run by its files, and reads its workflow again.
import { existsSync, statSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { Refusal } from "../base/errors.ts";
import type { Workflow } from "../engine/graph/workflow.ts";
import type { Subject } from "../views/history/history.ts";
import { withAddedTasks } from "../engine/requests/between-runs.ts";
import type { FrontEnd } from "../engine/run/front-end.ts";
import type { RunRecord } from "../engine/state/journal-records.ts";
import { TASK_SYNTAX } from "../inputs/task-syntax.ts";
import { folderOf } from "../views/history/runs.ts";
import { type StatePaths, statePaths } from "../engine/state/paths.ts";
import { commandId } from "../inputs/sweep/ids.ts";
import { STDIN_SUFFIX, SWEEP_SUFFIX } from "../inputs/sweep/kept-copy.ts";
import { dagFrontEnd, formatOfKind, frontEndFor, isFlowFile } from "./inputs.ts";
import { followLink } from "./linked-run.ts";

export interface SubjectOptions {
  readonly name?: string;
  readonly rescue?: string;
  /** What the file is, if it has not been run. */
  readonly inputFormat?: string;
  /** Allows a TypeScript workflow that has not been run to be read, which means running the user's script. */
  readonly runsScripts?: boolean;
  /** For a TypeScript workflow. */
  readonly args?: string[];
}

export function isFile(path: string | undefined): path is string {
  return path !== undefined && existsSync(path) && statSync(path).isFile();
}

/** The input that a sweep or a list from stdin has kept, if `given` is the name of such a run and not a file. */
export function keptInputOf(given: string): string | undefined {
  return isFile(given) ? undefined : [given + SWEEP_SUFFIX, given + STDIN_SUFFIX].find(isFile);
}

/** The journal has the file as it was typed, perhaps in another folder than this one. */
function sourceOf(file: string | undefined, journal: string, run: RunRecord | undefined): string | undefined {
  const recorded = run?.source.path ?? undefined;
  if (!run) return isFile(file) ? file : undefined;
  if (recorded === undefined) return undefined;
  const folder = dirname(journal);
  const named = file !== undefined && basename(file) === basename(recorded) ? file : undefined;
  const found = [named, join(folder, recorded), recorded, join(folder, basename(recorded)), file].find(isFile);
  if (found === undefined) throw new Refusal(`cannot find the file ${recorded}`);
  return found;
}

async function load(
  path: string,
  journal: string,
  run: RunRecord | undefined,
  options: SubjectOptions,
): Promise<Workflow | undefined> {
  // A run has settled what its file is, so nothing is guessed again.
  const format = formatOfKind(run?.source.kind) ?? options.inputFormat;
  if (isFlowFile(path, format) && (run || !options.runsScripts)) return undefined;
  const frontEnd = run?.source.kind === "dag" ? dagFrontEnd(path) : await frontEndFor(path, { format });
  const { cpus, memory, gpus, uses } = run?.defaults ?? {};
  const defaults = {
    cpus: cpus ?? undefined,
    memory: memory ?? undefined,
    gpus: gpus ?? undefined,
    uses: uses ?? undefined,
  };
  return await frontEnd.load({ ...defaults, folder: run && folderOf(run, journal) }, "inspect");
}

export function subjectAt(name: string, paths: StatePaths, file: string | undefined, options: SubjectOptions): Subject {
  const { args = [] } = options;
  return {
    name,
    paths,
    commandId,
    hasArguments: args.length > 0,
    withAddedTasks: (workflow, paths, withWaiting) => withAddedTasks(workflow, paths, TASK_SYNTAX, withWaiting),
    async load(run) {
      if (args.length > 0) return await (await frontEndFor(file!, {}, args)).load({}, "inspect");
      const path = sourceOf(file, paths.journal, run);
      return path === undefined ? undefined : await load(path, paths.journal, run, options);
    },
  };
}

/** `given` is a workflow's file, the name of a run, or one of its state files. Undefined if none of them exists. */
export function localSubject(given: string | undefined, options: SubjectOptions): Subject | undefined {
  const typed = given?.replace(/\.(journal|rescue)$/, "");
  const file = typed === undefined || (options.name ?? options.rescue) !== undefined ? typed : followLink(typed);
  const name = options.name ?? file ?? options.rescue?.replace(/\.rescue$/, "");
  if (name === undefined) throw new Refusal("give a workflow's file, the name of a run or a job id");
  const paths = statePaths(name, options.rescue);
  const exists = [paths.journal, paths.rescue, paths.owner, file].some(isFile);
  return exists ? subjectAt(name, paths, file, options) : undefined;
}

/** For `check` and `plan`, which show what the next run would have. */
export function withRecordedTasks(frontEnd: FrontEnd, rescue?: string): FrontEnd {
  const load = frontEnd.load.bind(frontEnd);
  frontEnd.load = async (...what) =>
    withAddedTasks(await load(...what), statePaths(frontEnd.name, rescue), TASK_SYNTAX);
  return frontEnd;
}
