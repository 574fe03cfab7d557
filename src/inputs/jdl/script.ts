// Runs a job through the same shell lines as a site does.
import { existsSync, readFileSync } from "node:fs";
import { shellQuote } from "../../base/shell.ts";
import type { JobDescription } from "../../languages/jdl/job.ts";
import { programLines } from "../../sites/jobs/program-script.ts";
import type { LaunchLine } from "../../system/batch/manager.ts";
import type { Break } from "./order.ts";

/** `failureFile` is where it says why it gave up. */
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
