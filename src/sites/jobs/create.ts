// Puts a new job into the store, whole or not at all.
import { existsSync, renameSync, rmSync, statSync } from "node:fs";
import { basename, join } from "node:path";
import process from "node:process";
import { variablesNotUtf8 } from "../../../ffi/received.ts";
import { printWarning } from "../../base/print.ts";
import { Refusal, trying } from "../../base/errors.ts";
import { BATCH_SYSTEMS } from "../../system/batch/systems.ts";
import type { Environment } from "../../system/system.ts";
import { isValidId, newJobId, randomName } from "./ids.ts";
import { type JobRecord, type JobSpec, type JobState, moveTo, now, STORE_VERSION } from "./record.ts";
import { matchIn } from "../../base/file-names.ts";
import { copyAll, type FilePair, removeTree } from "../../system/copy.ts";
import {
  fetchedFolder,
  findJob,
  jobPath,
  makePrivateFolder,
  namesIn,
  readJob,
  storePath,
  touch,
  writeJson,
} from "./store.ts";

export interface EarlyEnd {
  readonly state: Extract<JobState, "Aborted" | "Cancelled">;
  readonly reason: string;
}

export interface CreateOptions {
  /** If the store has this job already, that job is the result and nothing changes. */
  readonly id?: string;
  /** In place of the description's inputs. Each `to` is a path in the working folder. */
  readonly inputs?: readonly FilePair[];
  /** Called last with the folder of inputs, to change or add to them. */
  readonly prepareInputs?: (folder: string) => void | Promise<void>;
  readonly environment?: Environment;
  /** Warnings to keep for `output`. */
  readonly warnings?: readonly string[];
  /** Further JSON files for the job's folder, by name. */
  readonly documents?: Readonly<Record<string, unknown>>;
  /** For a node: when the whole job was submitted. */
  readonly submittedAt?: number;
  /** The job is over before it began. */
  readonly ending?: EarlyEnd;
}

// These describe the job that the submitter runs in, and would mislead the new one.
const OUTER_JOB = new RegExp(
  `^(${BATCH_SYSTEMS.map(({ jobVariables }) => jobVariables).join("|")}|PMIX?_.*|OMPI_COMM_.*|DROVER_ATTEMPT)$`,
);

export function withoutOuterJob(environment: Environment): Environment {
  return Object.fromEntries(Object.entries(environment).filter(([name]) => !OUTER_JOB.test(name)));
}

const reportedVariables = new Set<string>();

/** A variable that is not UTF-8 would reach the job with other bytes, so it is left out. */
function storable(environment: Environment): Environment {
  const names = [...variablesNotUtf8().keys()].filter((name) =>
    name in environment && environment[name] === process.env[name]
  );
  for (const name of names.filter((name) => !reportedVariables.has(name))) {
    printWarning(`the variable ${name} is not UTF-8, so jobs do not get it`);
    reportedVariables.add(name);
  }
  return Object.fromEntries(Object.entries(environment).filter(([name]) => !names.includes(name)));
}

/** What a finished job produced under one entry of its OutputSandbox. Empty if it produced nothing there. */
export function outputsAsInputs(id: string, pattern: string): FilePair[] {
  const folder = join(fetchedFolder(readJob(id)), "work");
  return matchIn(folder, pattern).map((path) => ({ from: join(folder, path), to: basename(path) }));
}

function removeAbandonedDrafts(folder: string): void {
  for (const path of namesIn(folder).map((name) => join(folder, name))) {
    const changed = statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? Infinity;
    if (Date.now() - changed > 86_400_000) rmSync(path, { recursive: true, force: true });
  }
}

export function newRecord(id: string, spec: JobSpec, options: CreateOptions = {}): JobRecord {
  const { warnings = [], submittedAt = now(), ending } = options;
  const job: JobRecord = {
    version: STORE_VERSION,
    id,
    token: randomName(6),
    state: "Submitted",
    history: [{ state: "Submitted", time: submittedAt }],
    attempts: [],
    diagnostics: warnings.map((text) => ({ stage: "submission", text })),
    retries: { deep: 0, shallow: 0 },
    spec,
  };
  if (ending) moveTo(job, ending.state, ending.reason);
  return job;
}

async function gatherFiles(draft: string, spec: JobSpec, options: CreateOptions): Promise<void> {
  const folder = makePrivateFolder(join(draft, "input"));
  const inputs = options.inputs ??
    spec.description.inputs.flatMap((input) => input.kind === "file" ? { from: input.path, to: input.name } : []);
  await copyAll(inputs.map(({ from, to }) => ({ from, to: join(folder, to) })), { modeMask: 0o700 });
  await options.prepareInputs?.(folder);
  writeJson(join(draft, "environment.json"), storable(withoutOuterJob(options.environment ?? process.env)));
  for (const [name, value] of Object.entries(options.documents ?? {})) writeJson(join(draft, name), value);
}

/** The job is Submitted. Nothing more happens until `advanceJobs` or the watcher takes it up. */
export async function createJob(spec: JobSpec, options: CreateOptions = {}): Promise<JobRecord> {
  const id = options.id ?? newJobId();
  if (!isValidId(id)) throw new Refusal(`'${id}' cannot be a job id: use up to 200 letters, digits and _ . + = @ -`);
  const existing = findJob(id);
  if (existing) return existing;
  removeAbandonedDrafts(makePrivateFolder(storePath("drafts")));
  const draft = storePath("drafts", randomName(12));
  try {
    makePrivateFolder(draft);
    if (!options.ending) await gatherFiles(draft, spec, options);
    writeJson(join(draft, "job.json"), newRecord(id, spec, options));
    makePrivateFolder(storePath("jobs"));
    // The job is listed as active first, so that a crash here cannot leave a job that the watcher does not see.
    if (!options.ending) touch(storePath("active", id));
    trying(`store job ${id}`, () => {
      try {
        renameSync(draft, jobPath(id));
      } catch (error) {
        if (!existsSync(jobPath(id, "job.json"))) throw error;
      }
    });
    return readJob(id);
  } finally {
    await removeTree(draft);
  }
}

/** Ends a node before its turn. If it has a record already, that is the result and nothing changes. */
export function createEndedNode(id: string, ending: EarlyEnd): Promise<JobRecord> {
  const { spec, history } = readJob(id);
  return createJob(spec, { id, ending, submittedAt: history[0]!.time });
}
