// The work of `drover wait`, `cancel` and `output`.
import { closeSync, existsSync, fstatSync, mkdirSync, openSync, readSync, rmSync } from "node:fs";
import { Buffer } from "node:buffer";
import { join } from "node:path";
import process from "node:process";
import { ExitCode, Refusal, trying } from "../base/errors.ts";
import { printJson, printLine, printMessage } from "../base/print.ts";
import { printable } from "../base/table.ts";
import { counted } from "../base/units.ts";
import { cancelJobs, markCleared, refreshJobs, waitForJobs } from "./control.ts";
import { fetchAttempt, fetchedFolder } from "./ending.ts";
import { randomName } from "./ids.ts";
import { type Diagnostic, isFinished, isHandedOver, type JobRecord, outcomeOf, resourceOf } from "./record.ts";
import { copyTree, findOutputs } from "./sandbox.ts";
import { gatherIds, statusOf } from "./status.ts";
import { jobPath, readJob } from "./store.ts";

interface IdOptions {
  idFile?: string;
  json?: boolean;
}

const TAIL_BYTES = 4096;

function requireIds(ids: string[], { idFile }: IdOptions): string[] {
  const all = gatherIds(ids, idFile);
  if (all.length === 0) throw new Refusal("give a job id or --id-file; `drover status` lists your jobs");
  return all;
}

function printResults(results: unknown[], ids: string[], { idFile }: IdOptions): void {
  printJson(ids.length === 1 && idFile === undefined ? results[0] : results);
}

function oneLine(job: JobRecord): string {
  const { id, state, outcome, exitCode, reason } = statusOf(job);
  return printable(
    `${id}: ${[outcome ?? state, exitCode && `exit code ${exitCode}`, reason].filter(Boolean).join(", ")}`,
  );
}

export async function waitCommand(ids: string[], options: IdOptions & { timeout?: number }): Promise<void> {
  const wanted = requireIds(ids, options), told = new Set<string>();
  const limits = wanted.map(readJob).map((job) =>
    job.attempts.length > 0 && resourceOf(job).manager.waitTimeout || Infinity
  );
  const jobs = await waitForJobs(wanted, {
    timeout: options.timeout ?? limits.reduce((one, other) => Math.max(one, other)),
    onLook(jobs) {
      for (const { trouble } of jobs) {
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
      printMessage(`${job.id} is not cancelled yet, and drover keeps trying: ${job.trouble}`);
      process.exitCode = ExitCode.failed;
    } else if (!wasOpen[index] || job.state !== "Cancelled") {
      printMessage(`${job.id} has already finished: ${outcomeOf(job)}`);
    } else if (!options.json) printLine(`${job.id}: Cancelled`);
  }
  if (options.json) printResults(jobs.map(statusOf), ids, options);
}

function tailOf(path: string): { text: string; isCut: boolean } {
  if (!existsSync(path)) return { text: "", isCut: false };
  const fd = openSync(path, "r"), { size } = fstatSync(fd), bytes = Buffer.alloc(Math.min(size, TAIL_BYTES));
  readSync(fd, bytes, 0, bytes.length, size - bytes.length);
  closeSync(fd);
  return { text: bytes.toString().trimEnd(), isCut: size > TAIL_BYTES };
}

function streamDiagnostics(folder: string, isKept: boolean): Diagnostic[] {
  return Object.entries({ stdout: "stdout", stderr: "stderr", "batch.log": "the scheduler's log" }).flatMap(
    ([file, name]) => {
      const path = join(folder, file), { text, isCut } = tailOf(path);
      const heading = isCut ? `the end of ${name}${isKept ? ` (all of it is in ${path})` : ""}` : name;
      return text ? [{ stage: "execution", text: `${heading}:\n${text}` }] : [];
    },
  );
}

export interface FetchedOutput {
  id: string;
  dir: string;
  files: string[];
  diagnostics: Diagnostic[];
}

/** Copies a job's output sandbox into `dir`: from the store if the job has ended, and else from its site. */
export async function fetchOutput(job: JobRecord, dir: string): Promise<FetchedOutput> {
  const folder = isFinished(job) ? fetchedFolder(job) : jobPath(job.id, `partial-${randomName(6)}`);
  try {
    if (isHandedOver(job)) await fetchAttempt(job, folder);
    const found = [
      ...job.spec.deliversStreams ? findOutputs(folder, [{ pattern: "stdout" }, { pattern: "stderr" }]).found : [],
      ...findOutputs(join(folder, "work"), job.spec.description.outputs).found,
    ];
    trying(`make ${dir}`, () => mkdirSync(dir, { recursive: true }));
    for (const { from, name } of found) copyTree(from, join(dir, name));
    if (isFinished(job)) await markCleared(job.id);
    const [late, early] = [true, false].map((isLate) =>
      job.diagnostics.filter(({ stage }) => (stage === "output") === isLate)
    );
    const diagnostics = [...early!, ...streamDiagnostics(folder, isFinished(job)), ...late!];
    return { id: job.id, dir, files: found.map(({ name }) => name), diagnostics };
  } finally {
    if (!isFinished(job)) rmSync(folder, { recursive: true, force: true });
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
    for (const { stage, text } of result.diagnostics) {
      printLine(
        `  ${stage}: ${text.split("\n").map((line) => line.split("\t").map(printable).join("\t")).join("\n    ")}`,
      );
    }
    printLine(`  ${counted(result.files.length, "file")} in ${printable(result.dir)}`);
  }
  if (options.json) printResults(results, ids, options);
}
