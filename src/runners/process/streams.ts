// Gives a process other streams than the usual pipes.
import { closeSync, openSync } from "node:fs";
import { closeRaw, openRaw } from "../../../ffi/descriptors.ts";
import { cString } from "../../../ffi/runtime.ts";
import { trying } from "../../base/errors.ts";
import { absolutePath } from "../../base/working-folder.ts";
import type { StreamFiles } from "../../engine/graph/task.ts";
import type { Extras } from "../../engine/protocol/messages.ts";
import type { Launch } from "./children.ts";

export type Descriptors = NonNullable<Extras["streams"]>;

/** Relative names start at `folder`. The files for output are emptied. Close the result with `closeStreams`. */
export function openStreams({ stdin, stdout, stderr }: StreamFiles, folder: string): Descriptors {
  const streams: Descriptors = {};
  const open = (name: string, isOutput: boolean): number =>
    trying(`${isOutput ? "write" : "read"} ${name}`, () => {
      // The runtime creates the file, or says why it cannot. Only libc's descriptors can be given to a process.
      closeSync(openSync(absolutePath(folder, name), isOutput ? "w" : "r"));
      const fd = openRaw(cString(absolutePath(folder, name)), isOutput);
      if (fd < 0) throw new Error("it cannot be opened");
      return fd;
    });
  try {
    if (stdin) streams.stdin = open(stdin, false);
    if (stdout) streams.stdout = open(stdout, true);
    const isShared = stdout && stderr && absolutePath(folder, stderr) === absolutePath(folder, stdout);
    if (stderr) streams.stderr = isShared ? streams.stdout : open(stderr, true);
    return streams;
  } catch (error) {
    closeStreams(streams);
    throw error;
  }
}

export function closeStreams(streams: Descriptors): void {
  for (const fd of new Set(Object.values(streams))) closeRaw(fd);
}

export function withStreams(launch: Launch, { stdin, stdout, stderr }: Descriptors): Launch {
  const [ownStdout, ownStderr, ...others] = launch.outputs;
  return { ...launch, input: stdin, outputs: [stdout ?? ownStdout!, stderr ?? ownStderr!, ...others] };
}
