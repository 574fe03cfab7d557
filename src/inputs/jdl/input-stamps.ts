// Lets a resumed run see that a job's StdInput or InputSandbox has changed.
import { isAbsolute } from "node:path";
import { crc32 } from "node:zlib";
import type { JobDescription } from "../../languages/jdl/job.ts";
import { stampOf } from "../file-stamp.ts";

/** Gives a job's `TaskSpec.inputsStamp`. A file that many nodes share is looked at once. */
export function inputStamper(): (job: JobDescription) => number {
  const stamps = new Map<string, string>();
  const stampOnce = (path: string): string => stamps.get(path) ?? stamps.set(path, stampOf(path)).get(path)!;
  return ({ inputs, stdInput }) => {
    // Paths are left out, so that the job's folder can be moved.
    const parts = inputs.map((input) =>
      input.kind === "file" ? [input.name, stampOnce(input.path)] : [input.nodeName, input.pattern]
    );
    // A relative StdInput is one of the sandbox's files.
    if (stdInput) parts.push([stdInput, isAbsolute(stdInput) ? stampOnce(stdInput) : ""]);
    return parts.length === 0 ? 0 : crc32(JSON.stringify(parts)) | 0;
  };
}
