// Puts a new job into the store, whole or not at all.
import { existsSync, renameSync, rmSync, statSync } from "node:fs";
import { basename, join } from "node:path";
import process from "node:process";
import { Refusal, trying } from "../base/errors.ts";
import type { Environment } from "../sites/session.ts";
import { isValidId, newJobId, randomName } from "./ids.ts";
import { type JobRecord, type JobSpec, now, STORE_VERSION } from "./record.ts";
import { copyTree, matchIn } from "./sandbox.ts";
import { findJob, jobPath, makePrivateFolder, namesIn, readJob, storePath, touch, writeJson } from "./store.ts";

export interface InputFile {
  readonly path: string;
  /** Its path in the working folder. */
  readonly name: string;
}

export interface CreateOptions {
  /** If the store has this job already, that job is the result and nothing changes. */
  readonly id?: string;
  /** In place of the description's file inputs. Inputs from other nodes must be given here: see `outputsAsInputs`. */
  readonly inputs?: readonly InputFile[];
  /** Called last with the folder of inputs, to change or add to them. */
  readonly prepareInputs?: (folder: string) => void;
  readonly environment?: Environment;
  /** Warnings to keep for `output`. */
  readonly warnings?: readonly string[];
}

// These describe the job that the submitter runs in, and would mislead the new one.
const OUTER_JOB = /^(SLURM_(?!CONF|CLUSTERS|MPI_TYPE)|SLURMD_|PMIX?_|OMPI_COMM_|PBS_(JOB|NODE|O_)|DROVER_ATTEMPT$)/;

export function withoutOuterJob(environment: Environment): Environment {
  return Object.fromEntries(Object.entries(environment).filter(([name]) => !OUTER_JOB.test(name)));
}

/** What a finished job produced under one entry of its OutputSandbox. Empty if it produced nothing there. */
export function outputsAsInputs(id: string, pattern: string): InputFile[] {
  const folder = jobPath(id, `attempt-${readJob(id).attempts.length}`, "work");
  return matchIn(folder, pattern).map((path) => ({ path: join(folder, path), name: basename(path) }));
}

function removeAbandonedDrafts(folder: string): void {
  for (const path of namesIn(folder).map((name) => join(folder, name))) {
    const changed = statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? Infinity;
    if (Date.now() - changed > 86_400_000) rmSync(path, { recursive: true, force: true });
  }
}

export function newRecord(id: string, spec: JobSpec, warnings: readonly string[] = []): JobRecord {
  return {
    version: STORE_VERSION,
    id,
    token: randomName(6),
    state: "Submitted",
    history: [{ state: "Submitted", time: now() }],
    attempts: [],
    diagnostics: warnings.map((text) => ({ stage: "submission", text })),
    retries: { deep: 0, shallow: 0 },
    spec,
  };
}

/** The job is Submitted. Nothing more happens until `advanceJobs` or the watcher takes it up. */
export function createJob(spec: JobSpec, options: CreateOptions = {}): JobRecord {
  const id = options.id ?? newJobId();
  if (!isValidId(id)) throw new Refusal(`'${id}' cannot be a job id: use up to 200 letters, digits and _ . + = @ -`);
  const existing = findJob(id);
  if (existing) return existing;
  removeAbandonedDrafts(makePrivateFolder(storePath("drafts")));
  const draft = storePath("drafts", randomName(12));
  try {
    const folder = makePrivateFolder(join(draft, "input"));
    const inputs = options.inputs ?? spec.description.inputs.filter((input) => input.kind === "file");
    for (const { path, name } of inputs) copyTree(path, join(folder, name), 0o700);
    options.prepareInputs?.(folder);
    writeJson(join(draft, "environment.json"), withoutOuterJob(options.environment ?? process.env));
    writeJson(join(draft, "job.json"), newRecord(id, spec, options.warnings));
    makePrivateFolder(storePath("jobs"));
    // The mark comes first, so that there is never a job that no watcher knows of.
    touch(storePath("active", id));
    trying(`store job ${id}`, () => {
      try {
        renameSync(draft, jobPath(id));
      } catch (error) {
        if (!existsSync(jobPath(id, "job.json"))) throw error;
      }
    });
    return readJob(id);
  } finally {
    rmSync(draft, { recursive: true, force: true });
  }
}
