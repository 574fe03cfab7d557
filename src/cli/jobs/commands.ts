// The work of `drover wait`, `cancel` and `output`.
import { join } from "node:path";
import process from "node:process";
import { ExitCode, Refusal } from "../../base/errors.ts";
import { printJson, printLine, printMessage } from "../../base/print.ts";
import { printable } from "../../base/table.ts";
import { counted } from "../../base/units.ts";
import { cancelJobs, refreshJobs, waitForJobs } from "../../sites/jobs/control.ts";
import { fetchOutput } from "../../sites/jobs/output.ts";
import { type Diagnostic, isFinished, type JobRecord, outcomeOf, resourceOf } from "../../sites/jobs/record.ts";
import { ownStatus, statusOf } from "../../sites/jobs/status.ts";
import { gatherIds } from "./status.ts";
import { readJob, troubleOf } from "../../sites/jobs/store.ts";

interface IdOptions {
  idFile?: string;
  json?: boolean;
}

function requireIds(ids: string[], { idFile }: IdOptions): string[] {
  const all = gatherIds(ids, idFile);
  if (all.length === 0) throw new Refusal("give a job id or --id-file; `drover status` lists your jobs");
  return all;
}

function printResults(results: unknown[], ids: string[], { idFile }: IdOptions): void {
  printJson(ids.length === 1 && idFile === undefined ? results[0] : results);
}

function oneLine(job: JobRecord): string {
  const { id, state, outcome, exitCode, reason } = ownStatus(job);
  const facts = [outcome ?? state, exitCode && `exit code ${exitCode}`, state !== "Cancelled" && reason];
  return printable(`${id}: ${facts.filter(Boolean).join(", ")}`);
}

export async function waitCommand(ids: string[], options: IdOptions & { timeout?: number }): Promise<void> {
  const wanted = requireIds(ids, options), told = new Set<string>();
  const limits = wanted.map(readJob).map((job) =>
    job.attempts.length > 0 && resourceOf(job).manager.waitTimeout || Infinity
  );
  const jobs = await waitForJobs(wanted, {
    timeout: options.timeout ?? limits.reduce((one, other) => Math.max(one, other)),
    onLook(jobs) {
      for (const trouble of jobs.map(troubleOf)) {
        if (trouble && !told.has(trouble)) printMessage(`${trouble}; still waiting`);
        if (trouble) told.add(trouble);
      }
    },
  });
  if (options.json) printResults(jobs.map(statusOf), ids, options);
  else jobs.forEach((job) => printLine(oneLine(job)));
  if (!jobs.every(isFinished)) {
    printMessage("the time to wait is over; the jobs go on");
    process.exitCode = ExitCode.stopped;
  } else if (jobs.some((job) => outcomeOf(job) !== "Done (Success)")) process.exitCode = ExitCode.failed;
}

export async function cancelCommand(ids: string[], options: IdOptions): Promise<void> {
  const wanted = requireIds(ids, options), wasOpen = wanted.map((id) => !isFinished(readJob(id)));
  const jobs = await cancelJobs(wanted);
  for (const [index, job] of jobs.entries()) {
    if (!isFinished(job)) {
      printMessage(`${job.id} is not cancelled yet, and drover keeps trying: ${troubleOf(job)}`);
      process.exitCode = ExitCode.failed;
    } else if (!wasOpen[index] || job.state !== "Cancelled") {
      printMessage(`${job.id} has already finished: ${outcomeOf(job)}`);
    } else if (!options.json) printLine(`${job.id}: Cancelled`);
  }
  if (options.json) printResults(jobs.map(statusOf), ids, options);
}

function printDiagnostics(diagnostics: readonly Diagnostic[], indent: string): void {
  for (const { stage, text } of diagnostics) {
    const lines = text.split("\n").map((line) => line.split("\t").map(printable).join("\t"));
    printLine(`${indent}${stage}: ${lines.join(`\n${indent}  `)}`);
  }
}

export async function outputCommand(
  ids: string[],
  options: IdOptions & { dir?: string; partial?: boolean },
): Promise<void> {
  const jobs = await refreshJobs(requireIds(ids, options)), results = [];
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
