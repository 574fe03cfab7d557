// The shell lines that run a job description in the current folder. They know nothing of sites or the store.
//
// The script around them defines two functions. `drover_note running` is called just before the Executable starts, and
// `drover_fail REASON` when the attempt breaks; it must not return. Afterwards `$drover_code` is the exit code.
// drover's own tools are started with `command -p`, because a job may set PATH to anything.
import { posix } from "node:path";
import { shellQuote } from "../../base/shell.ts";
import type { JobDescription, JobProgram, Variable } from "../../languages/jdl/job.ts";
import type { LaunchLine } from "../../system/batch/manager.ts";
import { consoleLines } from "./console-script.ts";

export interface ProgramOptions {
  readonly id: string;
  readonly launch?: LaunchLine;
  /** Add to the files for the output streams. */
  readonly append?: boolean;
  /** The Executable gets the script's own three streams. */
  readonly keepsStreams?: boolean;
}

const FIND_PROGRAM = `drover_find() {
  case $2 in /*) drover_program=$2 ;; *) drover_program=$PWD/$2 ;; esac
  if [ "$2" != "$drover_program" ]; then
    if [ -f "$drover_program" ]; then
      [ -x "$drover_program" ] || command -p chmod u+x "$drover_program"
    else
      drover_program=$(IFS=:; set -f; for folder in $PATH; do
        if [ -f "$folder/$2" ] && [ -x "$folder/$2" ]; then printf %s "$folder/$2"; break; fi
      done)
    fi
  fi
  [ -f "$drover_program" ] || drover_fail "$1 was not found on the site"
  [ -x "$drover_program" ] || drover_fail "$1 is not executable"
}`;

// The shell says only "not found" of such a script, although it is plainly there.
const BLAME_LINE_ENDS = `drover_blame_line_ends() {
  case $drover_code in 126 | 127) ;; *) return ;; esac
  if command -p head -n 1 "$drover_program" | command -p grep -aq "^#!.*$(printf '\\r')"; then
    drover_fail "$1 cannot start: it was saved with CRLF line ends, which dos2unix mends"
  fi
}`;

function assignment({ name, value, expand }: Variable): string {
  const parts = expand ? value.split(/\$([A-Za-z_]\w*|\{[A-Za-z_]\w*\})/) : [value];
  return `export ${name}=${
    parts.map((part, index) => index % 2 ? `"$${part}"` : `''${shellQuote(part)}`.replace(/^''(?=.)/, "")).join("")
  }`;
}

/** The reason for a failure must fit on a line. */
function failure(reason: string): string {
  return shellQuote(reason.replace(/\p{Cc}/gu, " "));
}

function find(role: string, { executable }: JobProgram): string {
  return `drover_find ${failure(`${role} ${executable}`)} ${shellQuote(executable)}`;
}

function blameLineEnds(role: string, { executable }: JobProgram): string {
  return `drover_blame_line_ends ${failure(`${role} ${executable}`)}`;
}

/** The arguments reach /bin/sh as one quoted word, so it is the only shell that reads them. */
function start(program: JobProgram, launcher = ""): string {
  return `/bin/sh -c ${shellQuote(`${launcher} "$0" ${program.arguments}`.trimStart())} "$drover_program"`;
}

function helper(role: string, program: JobProgram | undefined): string[] {
  if (!program) return [];
  const fail = `${blameLineEnds(role, program)}; drover_fail "the ${role} exited with code $drover_code"`;
  return [find(role, program), `${start(program)} </dev/null || { drover_code=$?; ${fail}; }`];
}

function word(name: string): string {
  return shellQuote(posix.isAbsolute(name) ? name : `./${name}`);
}

function streams({ stdInput, stdOutput, stdError }: JobDescription, append: boolean): [string[], string] {
  const checks = [...new Set([stdOutput, stdError])].flatMap((name) => {
    if (!name) return [];
    const folder = name.includes("/") ? `command -p mkdir -p ${word(posix.dirname(name))}; ` : "";
    return `${folder}true ${append ? ">>" : ">"}${word(name)} || drover_fail ${failure(`cannot write ${name}`)}`;
  });
  if (stdInput) checks.unshift(`[ -r ${word(stdInput)} ] || drover_fail ${failure(`StdInput ${stdInput} is missing`)}`);
  const redirections = [
    `<${stdInput ? word(stdInput) : "/dev/null"}`,
    stdOutput && `>>${word(stdOutput)}`,
    stdError && `2>>${word(stdError)}`,
  ];
  return [checks, redirections.filter(Boolean).join(" ")];
}

export function programLines(
  job: JobDescription,
  { id, launch, append = false, keepsStreams }: ProgramOptions,
): string[] {
  const [checks, redirections] = keepsStreams ? [[], ""] : streams(job, append);
  const command = start(job, launch?.command);
  const copies = { stdout: job.stdOutput && word(job.stdOutput), stderr: job.stdError && word(job.stdError) };
  return [
    FIND_PROGRAM,
    BLAME_LINE_ENDS,
    `export DROVER_JOB_ID=${shellQuote(id)} GLITE_WMS_JOBID=${shellQuote(id)}`,
    ...job.environment.map(assignment),
    ...helper("Prologue", job.prologue),
    find("Executable", job),
    ...checks,
    ...launch?.prepare ? [launch.prepare] : [],
    "drover_note running",
    // In a subshell, or a shell's "Killed" would land in the job's own stderr.
    ...job.interactive && !keepsStreams
      ? consoleLines(command, copies)
      : [`(exec ${command} ${redirections})`, "drover_code=$?"],
    blameLineEnds("Executable", job),
    // A scheduler may signal the program a moment before this script, and that must not pass for the program's own end.
    "case $drover_code in 137 | 143) command -p sleep 1 ;; esac",
    ...helper("Epilogue", job.epilogue),
  ];
}
