// `drover status` for jobs.
import { Refusal } from "../../base/errors.ts";
import { readUserFile, sizeLimit } from "../../base/read-file.ts";
import { printJson, printLine, printMessage, printWarning } from "../../base/print.ts";
import { formatTable } from "../../base/table.ts";
import { formatTime } from "../../base/time-of-day.ts";
import { formatCount } from "../../base/units.ts";
import { printCheckpoint } from "../../languages/jdl/checkpoint.ts";
import { fetchState } from "../../sites/jobs/checkpoints.ts";
import { refreshJobs } from "../../sites/jobs/control.ts";
import { topLevelJobs } from "../../sites/jobs/lookup.ts";
import type { JobRecord } from "../../sites/jobs/record.ts";
import { type JobStatus, ownStatus, statusOf } from "../../sites/jobs/status.ts";
import { History } from "../../views/history/history.ts";
import { Overview } from "../../views/status/overview.ts";
import { isFile } from "../subject.ts";
import { findSubject, requireTarget } from "../target.ts";

/** The ids on the command line and then those in a list file, once each. */
export function gatherIds(ids: readonly string[], idFile: string | undefined): string[] {
  const text = idFile === undefined ? "" : readUserFile(idFile, sizeLimit(64, "a list of jobs")).toString();
  const listed = text.split(/[\r\n]/).map((line) => line.trim()).filter((line) => line && !line.startsWith("#"));
  if (idFile !== undefined && listed.length + ids.length === 0) throw new Refusal(`${idFile} lists no job`);
  return [...new Set([...ids, ...listed])];
}

/** A file or a name stands for its current job. */
export async function jobIdsOf(words: readonly string[], idFile: string | undefined): Promise<string[]> {
  const ids = new Set<string>();
  for (const word of gatherIds(words, idFile)) {
    const { job } = await requireTarget(word, { skipsSites: true });
    if (!job) throw new Refusal(`this is for jobs, and ${word} was not submitted or has been run by hand since`);
    ids.add(job.id);
  }
  return [...ids];
}

/** How far the workflow of a job has got. Undefined if the job holds none, or is waiting for its first allocation. */
async function overviewOf(job: JobRecord): Promise<Overview | undefined> {
  if (!job.spec.workflow || !job.history.some(({ state }) => state === "Running")) return undefined;
  const subject = await findSubject(job.id, { skipsSites: true });
  // With no journal there is no run, and the file is not read: it may have been broken since.
  return new Overview(
    await History.read(
      isFile(subject.paths.journal) ? subject : { ...subject, load: () => Promise.resolve(undefined) },
    ),
  );
}

function stateText({ state, outcome }: JobStatus): string {
  return state === "Cleared" ? `Cleared, was ${outcome}` : state;
}

function countByState(nodes: readonly JobStatus[]): string {
  const groups = Map.groupBy(nodes, ({ state, outcome }) => outcome ?? state);
  return Array.from(groups, ([state, { length }]) => `${formatCount(length)} ${state}`).join(", ");
}

function nodeTable(nodes: readonly JobStatus[]): string {
  const rows = nodes.map((
    node,
  ) => [node.id, stateText(node), `${node.exitCode ?? ""}`, node.site ?? "", node.reason ?? ""]);
  return formatTable([["NODE", "STATE", "EXIT", "SITE", "REASON"], ...rows]);
}

function allocationTable(allocations: readonly JobStatus[]): string {
  const rows = allocations.map(({ id, batchId, state, reason }) => [
    id,
    batchId ?? "",
    // Leaving at the time limit gives an exit code, and is no fault.
    state.startsWith("Done") ? "Ended" : state,
    reason ?? "",
  ]);
  return formatTable([["ALLOCATION", "BATCH ID", "STATE", "REASON"], ...rows]);
}

function describe(status: JobStatus): string {
  const { jobGroup, virtualOrganisation, userTags = {} } = status.labels;
  const facts = Object.entries({
    Job: status.id,
    Name: status.name,
    Note: status.note,
    Group: jobGroup,
    Organisation: virtualOrganisation,
    Tags: Object.entries(userTags).map((pair) => pair.join("=")).join(", "),
    State: stateText(status),
    Reason: status.reason,
    "Exit code": status.exitCode?.toString(),
    Site: status.site && `${status.site} (${status.destination})`,
    Host: status.host,
    "Batch id": status.batchId,
    Folder: status.workFolder,
    Nodes: status.nodes && countByState(status.nodes),
    Attempts: status.attempts > 1 && String(status.attempts),
  }).flatMap(([name, value]) => value ? [[`${name}:`, value]] : []);
  const history = status.history.map(({ time, state, reason }) => ["", formatTime(time), state, reason ?? ""]);
  const parts = status.nodes ? nodeTable(status.nodes) : status.allocations && allocationTable(status.allocations);
  return `${formatTable(facts)}\n${formatTable(history)}${parts ? `\n${parts}` : ""}`;
}

async function listJobs(json: boolean): Promise<void> {
  const jobs = topLevelJobs(printWarning);
  const statuses = (await refreshJobs(jobs.map(({ id }) => id))).map(ownStatus);
  if (json) return printJson(statuses);
  if (statuses.length === 0) return printMessage("there are no jobs; `drover submit` makes one");
  const rows = statuses.map((status) => [
    status.id,
    status.name,
    stateText(status),
    status.exitCode?.toString() ?? "",
    status.site ?? "",
    formatTime(status.history[0]!.time),
  ]);
  printLine(formatTable([["JOB", "NAME", "STATE", "EXIT", "SITE", "SUBMITTED"], ...rows]));
}

/** With no ids, lists the user's jobs. As JSON, one id gives an object and anything else a list. */
export async function showJobStatus(
  ids: string[],
  options: { json?: boolean; idFile?: string; chkpt?: boolean; back?: number },
): Promise<void> {
  const wanted = await jobIdsOf(ids, options.idFile);
  if (options.back !== undefined && !options.chkpt) throw new Refusal("--back goes with --chkpt");
  if (options.chkpt && wanted.length !== 1) throw new Refusal("--chkpt takes one job id");
  if (wanted.length === 0) return await listJobs(options.json ?? false);
  const jobs = await refreshJobs(wanted), statuses = jobs.map(statusOf);
  if (options.chkpt) {
    const state = await fetchState(jobs[0]!, options.back);
    return options.json ? printJson(state) : printLine(printCheckpoint(state));
  }
  if (ids.length !== 1 || options.idFile !== undefined) {
    return options.json ? printJson(statuses) : printLine(statuses.map(describe).join("\n\n"));
  }
  const run = await overviewOf(jobs[0]!);
  if (options.json) printJson({ ...statuses[0], run: run?.json() });
  else printLine(describe(statuses[0]!) + (run ? `\n\n${run.text()}` : ""));
}
