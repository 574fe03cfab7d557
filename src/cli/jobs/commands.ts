// The work of `drover output`, and the arguments and results that it shares with `wait` and `cancel`.
import { join } from "node:path";
import { Refusal } from "../../base/errors.ts";
import { printJson, printLine } from "../../base/print.ts";
import { printable } from "../../base/table.ts";
import { counted } from "../../base/units.ts";
import { refreshJobs } from "../../sites/jobs/control.ts";
import { isJobId } from "../../sites/jobs/ids.ts";
import { fetchOutput } from "../../sites/jobs/output.ts";
import { type Diagnostic, isFinished, type JobRecord } from "../../sites/jobs/record.ts";
import { readJob } from "../../sites/jobs/store.ts";
import { describeJobState, formatDiagnostics } from "../../views/status/job.ts";
import type { SubjectOptions } from "../subject.ts";
import { requireTarget, type Target } from "../target.ts";
import { gatherIds, jobIdsOf } from "./status.ts";

export interface IdOptions extends SubjectOptions {
  idFile?: string;
  json?: boolean;
}

const NOTHING_GIVEN = "give a job id, a file, a name or --id-file; `drover status` lists your jobs";

export async function targetsOf(words: string[], options: IdOptions): Promise<Target[]> {
  const all = gatherIds(words, options.idFile), isNamed = (options.name ?? options.rescue) !== undefined;
  if (isNamed && all.length > 1) throw new Refusal("--name and --rescue go with one run");
  if (isNamed) return [await requireTarget(all[0], options)];
  if (all.length === 0) throw new Refusal(NOTHING_GIVEN);
  const targets = [];
  // The sites are asked about all the ids together, by whoever acts on them.
  for (const word of all) targets.push(await requireTarget(word, { skipsSites: isJobId(word) }));
  return targets;
}

export function printResults(results: unknown[], words: string[], { idFile }: IdOptions): void {
  printJson(words.length <= 1 && idFile === undefined ? results[0] : results);
}

export function oneLine(job: JobRecord): string {
  return `${job.id}: ${describeJobState(job)}`;
}

function printDiagnostics(diagnostics: readonly Diagnostic[], indent: string): void {
  for (const text of formatDiagnostics(diagnostics, indent)) printLine(text);
}

export async function outputCommand(
  ids: string[],
  options: IdOptions & { dir?: string; partial?: boolean },
): Promise<void> {
  const wanted = await jobIdsOf(ids, options.idFile);
  if (wanted.length === 0) throw new Refusal(NOTHING_GIVEN);
  const jobs = await refreshJobs(wanted), results = [];
  const open = jobs.find((job) => !isFinished(job));
  if (open && !options.partial) {
    throw new Refusal(`${open.id} is ${open.state} and has not ended; --partial fetches what it has written so far`);
  }
  for (const job of jobs) {
    const { dir } = options, result = await fetchOutput(job, dir && jobs.length === 1 ? dir : join(dir ?? ".", job.id));
    results.push(result);
    if (options.json) continue;
    printLine(oneLine(job));
    printDiagnostics(result.diagnostics, "  ");
    for (const { id, diagnostics } of result.nodes ?? []) {
      printLine(`  ${oneLine(readJob(id))}`);
      printDiagnostics(diagnostics, "    ");
    }
    printLine(`  ${counted(result.files.length, "file")} in ${printable(result.dir)}`);
  }
  if (options.json) printResults(results, ids, options);
}
