// Hands the user a job's output sandbox and diagnostics.
import { Buffer } from "node:buffer";
import { closeSync, existsSync, fstatSync, mkdirSync, openSync, readSync, rmSync } from "node:fs";
import { join } from "node:path";
import { trying } from "../../base/errors.ts";
import { markCleared } from "./control.ts";
import { fetchAttempt } from "./ending.ts";
import { nodeFolderName, randomName } from "./ids.ts";
import { type Diagnostic, folderInPlace, isFinished, isHandedOver, isStagedFleet, type JobRecord } from "./record.ts";
import { findOutputs, pairsInto } from "./sandbox.ts";
import { fetchedFolder, jobPath, readNodes } from "./store.ts";
import { shownName } from "../../base/file-names.ts";
import { copyAll } from "../../system/copy.ts";

export interface FetchedOutput {
  id: string;
  dir: string;
  files: string[];
  diagnostics: Diagnostic[];
  /** For a composite job, whose `files` are those of all its nodes. */
  nodes?: FetchedOutput[];
}

const TAIL_BYTES = 4096;

/** The size of a file and its last bytes. A missing file counts as empty. */
export function tailOf(path: string): { size: number; bytes: Buffer } {
  if (!existsSync(path)) return { size: 0, bytes: Buffer.alloc(0) };
  const fd = openSync(path, "r"), { size } = fstatSync(fd), bytes = Buffer.alloc(Math.min(size, TAIL_BYTES));
  readSync(fd, bytes, 0, bytes.length, size - bytes.length);
  closeSync(fd);
  return { size, bytes };
}

function streamDiagnostics(job: JobRecord, folder: string): Diagnostic[] {
  const { workflow, description } = job.spec, work = folderInPlace(job) ?? join(folder, "work");
  const paths = {
    stdout: join(folder, "stdout"),
    stderr: join(folder, "stderr"),
    ...workflow && { "the run's messages": join(work, description.stdError!) },
    "the scheduler's log": join(folder, "batch.log"),
  };
  return Object.entries(paths).flatMap(([name, path]) => {
    const { size, bytes } = tailOf(path), text = bytes.toString().trimEnd(), isCut = size > bytes.length;
    const heading = isCut ? `the end of ${name}${isFinished(job) ? ` (all of it is in ${path})` : ""}` : name;
    return text ? [{ stage: "execution", text: `${heading}:\n${text}` }] : [];
  });
}

/** What happened to the job, with the ends of the streams that are in `folder`. */
export function diagnosticsOf(job: JobRecord, folder: string = fetchedFolder(job)): Diagnostic[] {
  return [
    ...job.diagnostics.filter(({ stage }) => stage !== "output"),
    ...streamDiagnostics(job, folder),
    ...job.diagnostics.filter(({ stage }) => stage === "output"),
  ];
}

async function fetchNodes(job: JobRecord, dir: string): Promise<FetchedOutput> {
  trying(`make ${dir}`, () => mkdirSync(dir, { recursive: true }));
  const nodes: FetchedOutput[] = [], files: string[] = [];
  for (const node of readNodes(job)) {
    const { id, diagnostics, attempts } = node, name = nodeFolderName(node.spec.node!), folder = join(dir, name);
    nodes.push(attempts.length > 0 ? await fetchOutput(node, folder) : { id, dir: folder, files: [], diagnostics });
    for (const file of nodes.at(-1)!.files) files.push(join(name, file));
  }
  if (isFinished(job)) await markCleared(job.id);
  return { id: job.id, dir, files, diagnostics: job.diagnostics, nodes };
}

/** Copies a job's output sandbox into `dir`: from the store if the job has ended, and else from its site. */
export async function fetchOutput(job: JobRecord, dir: string): Promise<FetchedOutput> {
  if (job.spec.composite) return await fetchNodes(job, dir);
  const folder = isFinished(job) ? fetchedFolder(job) : jobPath(job.id, `partial-${randomName(6)}`);
  const work = folderInPlace(job) ?? join(folder, "work");
  try {
    if (isHandedOver(job) || (isStagedFleet(job) && !isFinished(job))) await fetchAttempt(job, folder);
    const found = [
      ...job.spec.deliversStreams ? findOutputs(folder, [{ pattern: "stdout" }, { pattern: "stderr" }]).found : [],
      ...findOutputs(work, job.spec.description.outputs).found,
    ];
    trying(`make ${dir}`, () => mkdirSync(dir, { recursive: true }));
    await copyAll(pairsInto(dir, found));
    if (isFinished(job)) await markCleared(job.id);
    const diagnostics = diagnosticsOf(job, folder);
    return { id: job.id, dir, files: found.map(({ name }) => shownName(name)), diagnostics };
  } finally {
    if (!isFinished(job)) rmSync(folder, { recursive: true, force: true });
  }
}
