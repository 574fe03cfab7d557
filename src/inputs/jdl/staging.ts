// Fills an attempt's working folder, and delivers what the attempt leaves in it.
import {
  chmodSync,
  copyFileSync,
  existsSync,
  lstatSync,
  mkdirSync,
  readFileSync,
  renameSync,
  writeFileSync,
} from "node:fs";
import { basename, join } from "node:path";
import { causeOf, DroverError, trying } from "../../base/errors.ts";
import type { NodeInput } from "../../languages/jdl/job.ts";
import { nodeFolderName } from "../../sites/jobs/ids.ts";
import { copyTree, type Delivery, destinationOf, findOutputs, matchIn } from "../../sites/jobs/sandbox.ts";
import type { RunFolders } from "./folders.ts";
import type { Order } from "./order.ts";

/** A producer's list of the files that it delivered, as pairs of an OutputSandbox entry and their names. */
const LIST_FILE = "outputs.json";

export class NotProduced extends DroverError {}

function takeFromNode({ nodeName, pattern }: NodeInput, work: string, folders: RunFolders): void {
  const id = nodeFolderName(nodeName);
  const list = join(folders.keptFor(id), LIST_FILE);
  const names = existsSync(list) ? new Map<string, string[]>(JSON.parse(readFileSync(list, "utf8"))).get(pattern) : [];
  if (!names?.length) throw new NotProduced(`node ${nodeName} did not produce ${pattern}`);
  for (const name of names) copyTree(join(folders.outputsOf(id), name), join(work, basename(name)));
}

export function stageInputs({ job }: Order, work: string, folders: RunFolders): void {
  for (const input of job.inputs) {
    if (input.kind === "node") takeFromNode(input, work, folders);
    else trying(`copy ${input.path}`, () => copyFileSync(input.path, `${work}/${input.name}`));
    if (input.kind === "file" && input.name === basename(job.executable)) chmodSync(`${work}/${input.name}`, 0o700);
  }
}

/** Only a plain file at the top is surely the attempt's own. Anything else may be reached through a link. */
function moveOrCopy({ from, name }: Delivery, work: string, folder: string): void {
  const to = `${folder}/${name}`;
  if (from === `${work}/${basename(from)}` && lstatSync(from).isFile()) {
    try {
      return renameSync(from, to);
    } catch {
      // Copying works across file systems, or else gives the message.
    }
  }
  copyTree(from, to);
}

/** Returns warnings. Throws if an output is there and cannot be kept. */
export function deliverOutputs(
  { job, isAlone, isProducer }: Order,
  id: string,
  work: string,
  folders: RunFolders,
): string[] {
  const { found, missing } = findOutputs(work, job.outputs);
  const warnings = missing.map((pattern) => `the output ${pattern} is missing`);
  if (isProducer) {
    const names = new Map(found.map(({ from, name }) => [from, name]));
    const list = job.outputs.map((
      { pattern },
    ) => [pattern, matchIn(work, pattern).map((path) => names.get(join(work, path)))]);
    mkdirSync(folders.keptFor(id), { recursive: true });
    writeFileSync(join(folders.keptFor(id), LIST_FILE), JSON.stringify(list));
  }
  if (found.length === 0) return warnings;
  const folder = isAlone ? folders.outputs : folders.outputsOf(id);
  trying(`make ${folder}`, () => mkdirSync(folder, { recursive: true }));
  // A link among the outputs may point at a file that is about to be moved.
  const linksFirst = found.length === 1
    ? found
    : found.toSorted((a, b) => Number(lstatSync(a.from).isFile()) - Number(lstatSync(b.from).isFile()));
  for (const delivery of linksFirst) {
    try {
      const destination = destinationOf(job, delivery);
      if (destination) copyTree(delivery.from, destination);
    } catch (error) {
      warnings.push(`${causeOf(error)}; it is kept in ${folder}`);
    }
    moveOrCopy(delivery, work, folder);
  }
  return warnings;
}
