// A thrown thing as the user needs to see it: with the frames of their own files, and none of ours.
import { relative, resolve } from "node:path";
import process from "node:process";
import { fileURLToPath } from "node:url";
import { inspect } from "node:util";
import { describeSourceError } from "../../../ffi/threads.ts";
import { DroverError } from "../../base/errors.ts";

const OWN_FOLDERS = ["/$bunfs/", resolve(import.meta.dirname, "../..") + "/", "/node_modules/msgpackr/"];
const PLACE = /(?<=\(|at |at async )(?:file:\/\/)?\/.*(?=(:\d+:\d+)\)?$)/;
const LONGEST_SUMMARY = 300;
const CAUSES_SHOWN = 5;

export interface Thrown {
  /** One line. */
  readonly summary: string;
  /** The whole message, the stack and the causes. */
  readonly text: string;
}

function usersFrames({ stack = "" }: Error): string[] {
  return stack.split("\n").filter((line) =>
    /^\s+at /.test(line) && PLACE.test(line) && !OWN_FOLDERS.some((folder) => line.includes(folder))
  );
}

/** `file:line:column` of the innermost frame that is the user's. */
export function placeOf(error: Error): string | undefined {
  const [file, position] = PLACE.exec(usersFrames(error)[0] ?? "") ?? [];
  const path = file?.startsWith("file:") ? fileURLToPath(file) : file;
  return path && (path.startsWith(`${process.cwd()}/`) ? relative(".", path) : path) + position;
}

export function describeThrown(error: unknown, causes: number = CAUSES_SHOWN): Thrown {
  const inSource = describeSourceError(error);
  const isError = error instanceof Error && inSource === undefined;
  const message = !isError
    ? inSource ?? `threw ${inspect(error)}`
    : error instanceof DroverError
    ? error.message
    : `${error.name}: ${error.message}`;
  const place = isError ? placeOf(error) : undefined;
  const lines = [message, ...isError ? usersFrames(error) : []];
  if (isError && error.cause !== undefined && causes > 0) {
    lines.push(`caused by: ${describeThrown(error.cause, causes - 1).text}`);
  }
  const firstLine = message.split("\n", 1)[0]!.slice(0, LONGEST_SUMMARY);
  return { summary: place ? `${firstLine} (${place})` : firstLine, text: lines.join("\n") };
}
