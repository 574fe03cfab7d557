// Links jobs to the files that were submitted, and to the runs that they hold.
import { resolve } from "node:path";
import { folderInPlace, type JobRecord, type JobSpec } from "./record.ts";
import { fetchedFolder, isNodeId, jobPath, readJobs, storedIds } from "./store.ts";

/** The arguments for `statePaths`, as absolute paths on this machine. */
export interface RunLocation {
  readonly name: string;
  readonly rescue?: string;
}

/** Without the words after `--`, which are the workflow's own. */
function runWordsOf({ workflow }: JobSpec): readonly string[] {
  const all = workflow!.arguments;
  return all.includes("--") ? all.slice(0, all.indexOf("--")) : all;
}

/** The value that a workflow's job gives to an option of `drover run`, as it was typed. */
export function runOptionOf(spec: JobSpec, flag: string): string | undefined {
  const words = runWordsOf(spec);
  return words.includes(flag) ? words[words.lastIndexOf(flag) + 1] : undefined;
}

export function runArgumentsOf(spec: JobSpec): { file: string; name?: string; rescue?: string } {
  return { file: runWordsOf(spec).at(-1)!, name: runOptionOf(spec, "--name"), rescue: runOptionOf(spec, "--rescue") };
}

/** The absolute path of the submitted file. Older records have no `file`, but a workflow's can be worked out. */
export function submittedFile(spec: JobSpec): string | undefined {
  if (spec.file !== undefined || !spec.workflow) return spec.file;
  const { file } = runArgumentsOf(spec), [sent] = spec.description.inputs;
  return sent?.kind === "file" && sent.name === file ? sent.path : resolve(spec.workFolder ?? "/", file);
}

/**
 * Where the state of the job's run is, or will be once it starts. That of a workflow on another machine is a copy,
 * which arrives when an allocation ends. Undefined for a job that holds no run.
 */
export function runOf(job: JobRecord): RunLocation | undefined {
  const { id, spec, attempts } = job;
  if (spec.composite) return { name: jobPath(id, "run") };
  if (!spec.workflow) return undefined;
  const { file, name = file, rescue } = runArgumentsOf(spec);
  const fetched = resolve(fetchedFolder(job), "work");
  const folder = folderInPlace(job) ?? (attempts.length === 0 ? spec.workFolder : undefined) ?? fetched;
  return { name: resolve(folder, name), rescue: rescue && resolve(folder, rescue) };
}

/** The jobs of a file, of a run's `--name` or of a job's name, oldest first. Their sites are not asked. */
export function jobsOf(fileOrName: string, among: readonly JobRecord[] = topLevelJobs()): JobRecord[] {
  const path = resolve(fileOrName);
  return among.filter((job) =>
    job.spec.parent === undefined &&
    (submittedFile(job.spec) === path || runOf(job)?.name === path ||
      job.spec.description.labels.jobName === fileOrName)
  );
}

/** Without the jobs that are tasks of a run. */
export function topLevelJobs(complain?: (text: string) => void): JobRecord[] {
  return readJobs(storedIds().filter((id) => !isNodeId(id)), complain).filter(({ spec }) => spec.parent === undefined);
}
