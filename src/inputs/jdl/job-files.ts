// Lets a resumed run see that what a job is given has changed.
import { isAbsolute } from "node:path";
import { crc32 } from "../../../ffi/checksum.ts";
import type { FileOptions } from "../../engine/graph/task.ts";
import type { JobDescription } from "../../languages/jdl/job.ts";

/** The local files of its InputSandbox and StdInput. A relative StdInput is one of the sandbox's. */
export function filesOf({ inputs, stdInput }: JobDescription): FileOptions {
  const reads = inputs.flatMap((input) => input.kind === "file" ? [input.path] : []);
  if (stdInput && isAbsolute(stdInput)) reads.push(stdInput);
  return reads.length > 0 ? { reads, warnsOfChanges: true } : {};
}

/** Its `TaskSpec.inputsStamp`, for what `filesOf` does not cover. */
export function inputNamesHash({ inputs, stdInput }: JobDescription): number {
  const names = inputs.flatMap((input) => input.kind === "node" ? [[input.nodeName, input.pattern]] : []);
  if (stdInput && !isAbsolute(stdInput)) names.push([stdInput]);
  return names.length === 0 ? 0 : crc32(JSON.stringify(names)) | 0;
}
