// posix_spawn sets no limits, so for --strict-limits drover starts itself, sets them and becomes the task.
import { resolve } from "node:path";
import { execWithMemoryLimit } from "../../../ffi/process.ts";
import { runtime } from "../../../ffi/runtime.ts";
import { DroverError } from "../../base/errors.ts";
import { LIMITED_COMMAND } from "../../base/internal.ts";
import { findProgram, isExecutableFile } from "./lookup.ts";

export function limitedCommand(argv: string[], megabytes: number, fdCount: number, path?: string, cwd = "."): string[] {
  const program = findProgram(argv[0]!, path, cwd);
  // One that cannot be run is left to fail in the usual way, with the usual message.
  if (program === undefined || !isExecutableFile(resolve(cwd, program))) return argv;
  return [...runtime.selfCommand(), LIMITED_COMMAND, `${megabytes}`, `${fdCount}`, program, ...argv];
}

export function becomeLimited([megabytes, fdCount, program, ...argv]: string[]): never {
  try {
    return execWithMemoryLimit(program!, argv, Number(megabytes), Number(fdCount));
  } catch (error) {
    throw new DroverError(`Unable to exec command ${program}: ${(error as Error).message}`);
  }
}
