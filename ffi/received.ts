// The arguments and variables of this process as bytes. The runtime's copy of one that is not UTF-8 has U+FFFD in place
// of the bytes that it could not read.
import { Buffer, isUtf8 } from "node:buffer";
import { readFileSync } from "node:fs";

export const REPLACEMENT_CHARACTER = "\ufffd";

function entriesNotUtf8(file: string): Buffer[] {
  const bytes = readFileSync(file);
  if (isUtf8(bytes)) return [];
  return bytes.toString("latin1").split("\0").map((entry) => Buffer.from(entry, "latin1")).filter((one) =>
    !isUtf8(one)
  );
}

export function argumentsNotUtf8(): Buffer[] {
  return entriesNotUtf8("/proc/self/cmdline");
}

let variables: Map<string, Buffer> | undefined;

/** The bytes of NAME=VALUE, by the name that the runtime shows. */
export function variablesNotUtf8(): ReadonlyMap<string, Buffer> {
  return variables ??= new Map(entriesNotUtf8("/proc/self/environ").map((one) => [`${one}`.split("=")[0]!, one]));
}
