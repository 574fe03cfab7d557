// The process that runs a job: the script that sites run too, or for a simple job its program alone.
import { closeSync, existsSync, openSync, readFileSync } from "node:fs";
import { closeRaw, openRaw } from "../../ffi/descriptors.ts";
import { cString } from "../../ffi/runtime.ts";
import { shellQuote } from "../base/shell.ts";
import type { JobDescription } from "../jdl/job.ts";
import { programLines } from "../jobs/program-script.ts";
import { isExecutableFile } from "../processes/lookup.ts";
import type { Extras } from "../protocol/messages.ts";
import type { Launch } from "../sites/manager.ts";
import type { Break } from "./order.ts";

/** Text that /bin/sh would only split at blanks. */
const PLAIN_WORDS = /^[\w@%+=:,./ \t-]*$/;
const PLAIN_FILE = /^[^/]+$/;

export type Streams = NonNullable<Extras["streams"]>;

/** The script's three shells cost more than a short program does. Such a job can do without them. */
export function isSimple(job: JobDescription): boolean {
  if (job.mpi || job.prologue || job.epilogue || job.checkpoint || job.interactive) return false;
  return [job.stdInput, job.stdOutput, job.stdError].every((name) => name === undefined || PLAIN_FILE.test(name)) &&
    job.environment.every(({ value, expand }) => !expand || !value.includes("$"));
}

/** For a simple job. Undefined if the program is not plainly there, which is for the script to mend or explain. */
export function directCommand(job: JobDescription, work: string, searchPath = ""): string[] | undefined {
  const { executable, arguments: text } = job;
  const program = executable.startsWith("/")
    ? executable
    : [work, ...searchPath.split(":")].map((folder) => `${folder}/${executable}`).find((path) => existsSync(path));
  if (!program?.startsWith("/")) return undefined;
  if (PLAIN_WORDS.test(text)) return [program, ...text.split(/[ \t]+/).filter(Boolean)];
  return isExecutableFile(program) ? ["/bin/sh", "-c", `"$0" ${text}`, program] : undefined;
}

/** For a simple job. The caller closes them. Undefined if one cannot be opened. */
export function openStreams({ stdInput, stdOutput, stdError }: JobDescription, work: string): Streams | undefined {
  const streams: Streams = {};
  const create = (name: string): number => {
    closeSync(openSync(`${work}/${name}`, "w"));
    return openRaw(cString(`${work}/${name}`), true);
  };
  try {
    if (stdInput) streams.stdin = openRaw(cString(`${work}/${stdInput}`), false);
    if (stdOutput) streams.stdout = create(stdOutput);
    if (stdError) streams.stderr = stdError === stdOutput ? streams.stdout : create(stdError);
    if (!Object.values(streams).includes(-1)) return streams;
  } catch {
    // The script will say why.
  }
  return void closeStreams(streams);
}

export function closeStreams(streams: Streams): void {
  for (const fd of new Set(Object.values(streams))) closeRaw(fd);
}

/** `failureFile` is where it says why it gave up. */
export function scriptCommand(
  job: JobDescription,
  id: string,
  failureFile: string,
  launch: Launch | undefined,
): string[] {
  const script = [
    `drover_break=shallow`,
    `drover_note() { drover_break=deep; }`,
    `drover_fail() { printf '%s %s' $drover_break "$1" >${shellQuote(failureFile)}; exit 1; }`,
    ...programLines(job, { id, launch, keepsStreams: job.interactive }),
    `exit $drover_code`,
  ];
  return ["/bin/sh", "-c", script.join("\n")];
}

/** Why the script gave up, if it did. */
export function scriptFailure(path: string): { broke: Break; reason: string } | undefined {
  const [, broke, reason] = existsSync(path) && /^(shallow|deep) (.*)/s.exec(readFileSync(path, "utf8")) || [];
  return broke ? { broke: broke as Break, reason: reason! } : undefined;
}
