// Which files go into a JDL node's working folder, and where its outputs go.
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { DroverError } from "../../base/errors.ts";
import { matchIn } from "../../base/file-names.ts";
import { ensureFolder } from "../../base/folders.ts";
import type { JobDescription, NodeInput } from "../../languages/jdl/job.ts";
import { nodeFolderName } from "../../sites/jobs/ids.ts";
import { copyToDestinations, findOutputs, pairsInto } from "../../sites/jobs/sandbox.ts";
import { type CopyOptions, type FileCopy, moveAllOut } from "../../system/copy.ts";
import type { RunFolders } from "./folders.ts";
import type { NodeOrder } from "./order.ts";

/** A producer's list of the files that it delivered, as pairs of an OutputSandbox entry and their names. */
const LIST_FILE = "outputs.json";

export class NotProduced extends DroverError {}

function producedFiles({ nodeName, pattern }: NodeInput, folders: RunFolders): string[] {
  const id = nodeFolderName(nodeName);
  const list = join(folders.keptFor(id), LIST_FILE);
  const names = existsSync(list) ? new Map<string, string[]>(JSON.parse(readFileSync(list, "utf8"))).get(pattern) : [];
  if (!names?.length) throw new NotProduced(`node ${nodeName} did not produce ${pattern}`);
  return names.map((name) => join(folders.outputsOf(id), name));
}

/** `work` is the working folder, relative to the attempt's own. */
export function inputsOf(job: JobDescription, work: string, folders: RunFolders): FileCopy[] {
  return job.inputs.flatMap((input): FileCopy[] => {
    if (input.kind === "node") return producedFiles(input, folders).map((from) => ({ from, to: `${work}/` }));
    // `*` also matches the folder that this run writes to.
    if (input.path === folders.outputs) return [];
    return [{ from: input.path, to: join(work, input.name), isExecutable: input.name === basename(job.executable) }];
  });
}

/** Gives warnings. Rejects if an output is there and cannot be kept. */
export async function deliverOutputs(
  { job, isAlone, isProducer }: NodeOrder,
  { id, work, folders }: { id: string; work: string; folders: RunFolders },
  options: CopyOptions,
): Promise<string[]> {
  const { found, warnings } = findOutputs(work, job.outputs);
  if (isProducer) {
    const names = new Map(found.map(({ from, name }) => [from, name]));
    const namesOf = (pattern: string): unknown[] => matchIn(work, pattern).map((path) => names.get(join(work, path)));
    const list = job.outputs.map(({ pattern }) => [pattern, namesOf(pattern)]);
    mkdirSync(folders.keptFor(id), { recursive: true });
    writeFileSync(join(folders.keptFor(id), LIST_FILE), JSON.stringify(list));
  }
  if (found.length === 0) return warnings;
  const folder = isAlone ? folders.outputs : folders.outputsOf(id);
  ensureFolder(folder);
  for (const cause of await copyToDestinations(job, found, options)) warnings.push(`${cause}; it is kept in ${folder}`);
  await moveAllOut(work, pairsInto(folder, found), options);
  return warnings;
}
