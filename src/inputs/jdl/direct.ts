// Starts a simple job's program without the script, whose shells would make a run of short jobs 2.7 times slower.
// Whatever is out of the ordinary gives undefined here, and the script then handles or explains it.
import { existsSync } from "node:fs";
import { plainWords } from "../../base/shell.ts";
import type { JobDescription } from "../../languages/jdl/job.ts";
import { isExecutableFile } from "../../runners/process/lookup.ts";

type Variables = Readonly<Record<string, string | undefined>>;

const PLAIN_FILE = /^(?:[^/]+|\/dev\/null)$/;

export function isSimple(job: JobDescription): boolean {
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

export function directCommand(job: JobDescription, work: string, searchPath: string): string[] | undefined {
  const [program, text] = [findExecutable(job, work, searchPath), job.arguments];
  if (!program?.startsWith("/")) return undefined;
  const words = plainWords(text);
  if (words) return [program, ...words];
  return isExecutableFile(program) ? ["/bin/sh", "-c", `"$0" ${text}`, program] : undefined;
}
