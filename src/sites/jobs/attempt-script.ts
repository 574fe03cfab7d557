// job.sh, which a manager starts for one attempt, and the notes that it leaves in the file `status`.
//
// The script begins by making the folder `started`, which only one process can do. So however often an attempt is
// handed over, it runs once; and whoever makes that folder first keeps it from running at all.
import { shellJoin, shellQuote } from "../../base/shell.ts";
import { COMMAND_FILE } from "./checkpoint-files.ts";
import type { JobDescription } from "../../languages/jdl/job.ts";
import type { LaunchLine, Queue } from "../../system/batch/manager.ts";
import type { Resource } from "../resource.ts";
import { managerOf } from "../site.ts";
import { runArgumentsOf } from "./lookup.ts";
import { programLines } from "./program-script.ts";
import { type JobRecord, type JobSpec, requestOf, resourceOf } from "./record.ts";

/** What the script has noted so far. */
export interface Notes {
  started?: { time: number; host: string; batchId: string };
  /** Whether the Executable was started, which makes a failure deep. */
  running?: boolean;
  ended?: { time: number; exitCode?: number; failure?: string };
}

/** Whether the script was ended from outside, as by a cancellation or a time limit. */
export function wasSignalled({ ended }: Notes): boolean {
  return ended?.failure?.endsWith("by a signal") ?? false;
}

/** A note ends in ` .`, so that one which is still being written is passed over. */
export function parseNotes(text: string): Notes {
  const notes: Notes = {};
  for (const [, seconds, event, detail = ""] of text.matchAll(/^(\d+(?:\.\d+)?)\S* (\w+) (?:(.*) )?\.$/gm)) {
    const time = Number(seconds), [host = "", batchId = ""] = detail.split(" ");
    if (event === "started") notes.started = { time, host, batchId };
    else if (event === "running") notes.running = true;
    else notes.ended ??= event === "exited" ? { time, exitCode: Number(detail) } : { time, failure: detail };
  }
  return notes;
}

/** `module` is a shell function, which a script that is no login shell may lack. */
export function withModules(lines: readonly string[]): string[] {
  const usesModules = lines.some((line) => /\b(module|ml) /.test(line));
  return [...usesModules ? ["command -v module >/dev/null || . /etc/profile"] : [], ...lines];
}

function hooks(spec: JobSpec, { manager, application }: Resource): { before: string[]; after: string[] } {
  const given = (lines: (string | undefined)[]): string[] => lines.filter((line): line is string => Boolean(line));
  return {
    before: given([manager.initJobCmd, application?.prefix, ...spec.setup ?? []]),
    after: given([application?.postfix, manager.endJobCmd]),
  };
}

function launchOf(id: string, spec: JobSpec, resource: Resource): LaunchLine | undefined {
  const request = requestOf(id, spec), { description, workflow } = spec, manager = managerOf(resource);
  if (workflow) return (request.hosts ?? 1) > 1 ? manager.launch(request, "per-host", workflow.mpiType) : undefined;
  if (description.mpi) return manager.launch(request, "per-cpu");
  // With more CPUs, srun would start the program once on each.
  const serial = manager.kind === "slurm" && request.cpus === 1 ? resource.manager.slurmCmdSerial : undefined;
  return serial ? { prepare: "", command: serial } : undefined;
}

function heading(id: string, spec: JobSpec, resource: Resource, queue: Queue): string[] {
  const { before, after } = hooks(spec, resource);
  // Set-up lines are written for bash, as `source` and `module` show.
  const shell = before.length + after.length > 0 ? "/bin/bash" : "/bin/sh";
  return [`#!${shell}`, ...managerOf(resource).directives(requestOf(id, spec), queue)];
}

function workflowWords({ workflow }: JobSpec, drover: readonly string[], summary: string | undefined): string[] {
  return [...drover, "run", ...summary === undefined ? [] : ["--summary", summary], ...workflow!.arguments];
}

/** The command that tells how the run of a workflow's job is doing. It is given in the working folder. */
export function demandWords(spec: JobSpec, drover: readonly string[], ...flags: string[]): string[] {
  const { file, name = file, rescue } = runArgumentsOf(spec);
  return [...drover, "show-demand", ...rescue === undefined ? [] : ["--rescue", rescue], ...flags, "--", name];
}

/** A queued allocation may get the very nodes that the run has just freed, and would retry its failed tasks. */
function skipIfEnded(spec: JobSpec, drover: readonly string[]): string[] {
  const time = spec.workflow?.skipsIfEndedAfter;
  if (time === undefined) return [];
  const hasEnded = shellJoin(demandWords(spec, drover, "--ended-after", String(time)));
  return [`if ${hasEnded}; then (drover_after); drover_note exited 0; exit 0; fi`];
}

/** A job that resumes must not undo what the one before it has done. Words after `--` are the workflow's own. */
function withoutReruns(words: readonly string[]): string[] {
  const end = words.includes("--") ? words.indexOf("--") : words.length;
  return words.filter((word, at) =>
    at >= end || !(word === "--skip-rescue" || [word, words[at - 1]].includes("--rerun"))
  );
}

/** `drover` is the command for drover on the site, which only a workflow needs. */
export function attemptScript(job: JobRecord, drover: readonly string[]): string {
  const { id, spec } = job, { folder, workFolder, queue } = job.attempts.at(-1)!, resource = resourceOf(job);
  const manager = managerOf(resource), { before, after } = hooks(spec, resource);
  let description: JobDescription = spec.description;
  if (spec.workflow) {
    const isResuming = job.history.some(({ state }) => state === "Running");
    const line = workflowWords(spec, drover, `${folder}/summary.json`);
    const [executable, ...words] = isResuming ? withoutReruns(line) : line;
    description = { ...description, executable: executable!, arguments: words.map(shellQuote).join(" ") };
  }
  const enter = `cd ${shellQuote(workFolder)} || drover_fail "cannot enter the working folder"`;
  return [
    ...heading(id, spec, resource, queue),
    `drover_folder=${shellQuote(folder)}`,
    `cd "$drover_folder" && mkdir started 2>/dev/null || exit 0`,
    `exec >>stdout 2>>stderr`,
    `drover_note() { printf '%s %s .\\n' "$(command -p date +%s.%N)" "$*" >>"$drover_folder/status"; }`,
    `drover_after() {\n  :\n${after.map((line) => `  ${line}\n`).join("")}}`,
    `drover_fail() { (drover_after); drover_note failed "$1"; exit 1; }`,
    `trap 'drover_note failed "it was stopped by a signal"; exit 143' TERM HUP`,
    `trap : USR1`,
    `drover_note started "$(uname -n)" "${manager.ownId}"`,
    `export DROVER_NODEFILE="$drover_folder/hosts"`,
    ...description.checkpoint ? [`export DROVER_CHKPT="$drover_folder/${COMMAND_FILE}"`] : [],
    `{ ${manager.listHosts(requestOf(id, spec))}; } >"$DROVER_NODEFILE"`,
    enter,
    ...withModules(before).map((line) => `{ ${line}\n} || drover_fail "a set-up line exited with code $?"`),
    ...before.length > 0 ? ["set +eu", enter] : [],
    ...skipIfEnded(spec, drover),
    ...programLines(description, { id, launch: launchOf(id, spec, resource), append: Boolean(spec.workflow) }),
    ...spec.workflow?.summary ? [`cp -- "$drover_folder/summary.json" ${shellQuote(spec.workflow.summary)}`] : [],
    `(drover_after)`,
    `drover_note exited $drover_code`,
    `exit $drover_code\n`,
  ].join("\n");
}

/** A workflow's script without the lines that keep drover informed: fit to be read, or submitted by hand. */
export function plainScript(
  spec: JobSpec,
  { resource, queue, workFolder }: { resource: Resource; queue: Queue; workFolder: string },
  drover: readonly string[],
): string {
  const { before, after } = hooks(spec, resource), launch = launchOf("drover", spec, resource);
  return [
    ...heading("drover", spec, resource, queue),
    "",
    ...withModules(before),
    `cd ${shellQuote(workFolder)} || exit`,
    ...launch?.prepare ? [launch.prepare] : [],
    `${launch?.command ?? ""} ${shellJoin(workflowWords(spec, drover, spec.workflow!.summary))}`.trim(),
    ...after.length > 0 ? ["drover_code=$?", ...after, "exit $drover_code"] : [],
  ].join("\n");
}
