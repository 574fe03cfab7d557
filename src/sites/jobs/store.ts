// The job store: plain files under $DROVER_HOME, private to their owner, replaced only by renaming.
//
//   jobs/ID/job.json           the record
//   jobs/ID/environment.json   the submitter's environment, until the job ends
//   jobs/ID/input/             the input sandbox
//   jobs/ID/attempt-N/         what came back from the site: the streams, and the outputs under work/
//   jobs/ID/cancel             present when the job is to be cancelled
//   jobs/ID/plan.json          a composite job's JDL, and in nodes.json the names of its nodes
//   jobs/ID/fleet.json         a fleet's allocations, and how they have fared
//   jobs/ID.NODE/              a node, from when it is ready or has been given up; or an allocation of a fleet
//   jobs/ID/shown.json         how much of an Interactive job's output was read; attached.json says by whom
//   active/ID                  present until the job has ended and been tidied up
//   sites/                     what the sites said last, when they were asked, and who has a place there
import type { Buffer } from "node:buffer";
import {
  closeSync,
  existsSync,
  fsyncSync,
  mkdirSync,
  openSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { dirname, join } from "node:path";
import process from "node:process";
import { causeOf, DroverError, errorCode, Refusal, trying } from "../../base/errors.ts";
import { droverHome } from "../home.ts";
import type { Environment } from "../../system/system.ts";
import { isValidId, nodeJobId, randomName, wholeJobId } from "./ids.ts";
import { isFinished, isFleet, type JobRecord, STORE_VERSION } from "./record.ts";

export const NAMES_FILE = "nodes.json";
export const FLEET_FILE = "fleet.json";

/** For each composite job, its nodes' names by their ids. They never change. */
const knownNodes = new Map<string, Map<string, string>>();

export function storePath(...parts: string[]): string {
  return join(droverHome(), ...parts);
}

export function jobPath(id: string, ...parts: string[]): string {
  return storePath("jobs", id, ...parts);
}

/** Where the store keeps what the latest attempt left. */
export function fetchedFolder(job: JobRecord): string {
  return jobPath(job.id, `attempt-${job.attempts.length}`);
}

export function makePrivateFolder(path: string): string {
  trying(`make ${path}`, () => mkdirSync(path, { recursive: true, mode: 0o700 }));
  return path;
}

export function namesIn(folder: string): string[] {
  try {
    return readdirSync(folder);
  } catch (error) {
    if (errorCode(error) === "ENOENT") return [];
    throw new DroverError(`cannot read ${folder}: ${causeOf(error)}`);
  }
}

/** Undefined if there is no such file. */
export function readBytes(path: string): Buffer | undefined {
  try {
    return readFileSync(path);
  } catch (error) {
    if (errorCode(error) === "ENOENT") return undefined;
    throw new DroverError(`cannot read ${path}: ${causeOf(error)}`);
  }
}

export function readText(path: string): string | undefined {
  return readBytes(path)?.toString();
}

export function writeJson(path: string, value: unknown): void {
  const draft = `${path}.${randomName(6)}`;
  trying(`write ${path}`, () => {
    const fd = openSync(draft, "wx", 0o600);
    try {
      writeFileSync(fd, `${JSON.stringify(value, null, 1)}\n`);
      fsyncSync(fd);
      renameSync(draft, path);
    } finally {
      closeSync(fd);
      rmSync(draft, { force: true });
    }
  });
}

export function touch(path: string): void {
  makePrivateFolder(dirname(path));
  trying(`write ${path}`, () => writeFileSync(path, "\n", { mode: 0o600 }));
}

export function findJob(id: string): JobRecord | undefined {
  const path = jobPath(id, "job.json"), text = isValidId(id) ? readText(path) : undefined;
  if (text === undefined) return undefined;
  const job: JobRecord | null = trying(`read ${path}`, () => JSON.parse(text));
  if (job && job.version > STORE_VERSION) {
    throw new DroverError(
      `${id} was stored by a newer drover (format ${job.version}; this one reads ${STORE_VERSION})`,
    );
  }
  if (!job?.spec || !job.history?.length) throw new DroverError(`cannot read ${path}: it is not a job record`);
  return job;
}

function nodeNames(id: string): Map<string, string> {
  if (!knownNodes.has(id)) {
    const path = jobPath(id, NAMES_FILE), names: string[] = trying(`read ${path}`, () => JSON.parse(readText(path)!));
    knownNodes.set(id, new Map(names.map((name) => [nodeJobId(id, name), name])));
  }
  return knownNodes.get(id)!;
}

/** A node has no record until its turn comes. Till then it is Submitted, or shares the end of the whole job. */
function unstoredNode(whole: JobRecord, id: string, name: string): JobRecord {
  const { version, token, spec } = whole, description = { ...spec.description, name, labels: {} };
  const history = [whole.history[0]!, ...isFinished(whole) ? [whole.history.at(-1)!] : []];
  const { state, reason } = history.at(-1)!;
  return {
    ...{ version, id, token, state, reason, history, attempts: [], diagnostics: [], retries: { deep: 0, shallow: 0 } },
    spec: { description, resources: spec.resources, parent: whole.id, node: name },
  };
}

/** In the order of the file. None for a job that is not composite. */
export function readNodes(whole: JobRecord): JobRecord[] {
  if (!whole.spec.composite) return [];
  return Array.from(nodeNames(whole.id), ([id, name]) => findJob(id) ?? unstoredNode(whole, id, name));
}

/** Unlike `findJob`, it also knows the nodes that have no record yet. */
export function findJobOrNode(id: string): JobRecord | undefined {
  const stored = findJob(id), whole = stored ? undefined : findJob(wholeJobId(id) ?? "");
  const name = whole?.spec.composite && nodeNames(whole.id).get(id);
  return name === undefined ? stored : unstoredNode(whole!, id, name);
}

export function readJob(id: string): JobRecord {
  const job = findJobOrNode(id);
  if (!job) throw new Refusal(`there is no job '${id}' in ${droverHome()}`);
  return job;
}

/** The caller must hold the job's lock. */
export function saveJob(job: JobRecord): void {
  writeJson(jobPath(job.id, "job.json"), job);
}

/** Oldest first. One unreadable record does not hide the others. */
export function readJobs(ids: readonly string[], complain: (text: string) => void = () => {}): JobRecord[] {
  const jobs = ids.flatMap((id) => {
    try {
      return findJob(id) ?? [];
    } catch (error) {
      complain(causeOf(error));
      return [];
    }
  });
  // The nodes of a job are all of one age, and Node_2 should go before Node_10.
  return jobs.sort((one, other) =>
    one.history[0]!.time - other.history[0]!.time || one.id.length - other.id.length || (one.id < other.id ? -1 : 1)
  );
}

export function storedIds(): string[] {
  return namesIn(storePath("jobs"));
}

export function activeJobs(): JobRecord[] {
  return readJobs(namesIn(storePath("active")));
}

export function isActive(id: string): boolean {
  return existsSync(storePath("active", id));
}

export function isNodeId(id: string): boolean {
  const whole = wholeJobId(id);
  return whole !== undefined && [NAMES_FILE, FLEET_FILE].some((name) => existsSync(jobPath(whole, name)));
}

/** Cancelling a composite job or a fleet reaches every node at once, even one that is being created. */
export function isCancelWanted(id: string): boolean {
  return existsSync(jobPath(id, "cancel")) || (isNodeId(id) && isCancelWanted(wholeJobId(id)!));
}

/** Whichever process acts for a job uses the submitter's PATH, modules and cluster settings, not its own. */
export function environmentOf(id: string): Environment {
  const text = readText(jobPath(id, "environment.json"));
  return text === undefined ? process.env : JSON.parse(text);
}

/** The error that keeps drover from moving the job on, or one of its nodes. */
export function whyStalled(job: JobRecord): string | undefined {
  if (job.trouble !== undefined || !(job.spec.composite || isFleet(job.spec))) return job.trouble;
  return activeJobs().find(({ spec, trouble }) => spec.parent === job.id && trouble)?.trouble;
}
