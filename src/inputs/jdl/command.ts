// The command and variables that a JDL job runs with. A simple job's program is started directly, since the shells of
// a site's script would make a run of short jobs 2.7 times slower. Any other job gets that script.
import { existsSync, readFileSync } from "node:fs";
import { plainWords, shellQuote } from "../../base/shell.ts";
import type { JobDescription } from "../../languages/jdl/job.ts";
import { isExecutableFile } from "../../runners/process/lookup.ts";
import { DroverError } from "../../base/errors.ts";
import { isModule } from "../../runners/wasi/order.ts";
import { programLines } from "../../sites/jobs/program-script.ts";
import type { LaunchLine } from "../../system/batch/manager.ts";
import type { Break } from "./order.ts";

type Variables = Readonly<Record<string, string | undefined>>;

const PLAIN_FILE = /^(?:[^/]+|\/dev\/null)$/;

function isSimple(job: JobDescription): boolean {
  if (job.mpi || job.prologue || job.epilogue || job.checkpoint || job.interactive) return false;
  return [job.stdInput, job.stdOutput, job.stdError].every((name) => name === undefined || PLAIN_FILE.test(name));
}

/** `given` with the job's Environment applied. `outer` is asked for only if some value expands. */
export function withEnvironment(
  { environment }: JobDescription,
  given: Record<string, string>,
  outer: () => Variables,
): Record<string, string> {
  const variables = { ...given };
  const valueOf = (_: string, plain: string, braced: string): string => {
    const name = plain ?? braced;
    const holder = Object.hasOwn(variables, name) ? variables : outer();
    return Object.hasOwn(holder, name) ? holder[name]! : "";
  };
  for (const { name, value, expand } of environment) {
    variables[name] = expand ? value.replace(/\$(?:([A-Za-z_]\w*)|\{([A-Za-z_]\w*)\})/g, valueOf) : value;
  }
  return variables;
}

export function findExecutable({ executable }: JobDescription, work: string, searchPath: string): string | undefined {
  if (executable.startsWith("/")) return executable;
  return [work, ...searchPath.split(":")].map((folder) => `${folder}/${executable}`).find((path) => existsSync(path));
}

/** Undefined if the job needs the script. A WASI module cannot be started by one, so it must not need it. */
export function directCommand(job: JobDescription, work: string, searchPath: string): string[] | undefined {
  const [program, words] = [findExecutable(job, work, searchPath), plainWords(job.arguments)];
  if (isModule(job.executable)) {
    if (words && isSimple(job)) return [program ?? job.executable, ...words];
    throw new DroverError(
      words
        ? "a WASI module needs a Normal job with no Prologue or Epilogue, and streams in its own folder"
        : "no shell reads the Arguments of a WASI module; put $, *, > and the like in ' '",
    );
  }
  if (!isSimple(job) || !program?.startsWith("/")) return undefined;
  if (words) return [program, ...words];
  return isExecutableFile(program) ? ["/bin/sh", "-c", `"$0" ${job.arguments}`, program] : undefined;
}

/** The same shell lines as on a site. If they give up, they write the reason to `failureFile`. */
export function scriptCommand(
  job: JobDescription,
  id: string,
  failureFile: string,
  launch: LaunchLine | undefined,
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
