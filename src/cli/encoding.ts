// drover holds names and arguments as UTF-8 text. Other bytes would turn into another name, so they are refused here.
import { Buffer, isUtf8 } from "node:buffer";
import { existsSync } from "node:fs";
import { argumentsNotUtf8, REPLACEMENT_CHARACTER, variablesNotUtf8 } from "../../ffi/received.ts";
import { notUtf8 } from "../base/errors.ts";

/** The variables that drover reads itself. Tasks get all others byte for byte. */
const OWN_VARIABLE = /^(HOME|DROVER_\w+|PMC_HOST_SCRIPT)$/;

function checkSearchPath(entry: Buffer): void {
  const folders = entry.toString("latin1").slice("PATH=".length).split(":").map((one) => Buffer.from(one, "latin1"));
  const folder = folders.find((one) => !isUtf8(one) && existsSync(one));
  if (folder) throw notUtf8("the name of a folder on PATH", folder, "rename it, or put a link to it on PATH instead");
}

export function refuseOtherEncodings(args: readonly string[]): void {
  const [argument] = args.some((word) => word.includes(REPLACEMENT_CHARACTER)) ? argumentsNotUtf8() : [];
  if (argument) throw notUtf8("an argument", argument, "rename the file, or pass the bytes in a variable");
  for (const [name, entry] of variablesNotUtf8()) {
    if (name === "PATH") checkSearchPath(entry);
    else if (OWN_VARIABLE.test(name)) throw notUtf8("a variable", entry, "rename the file that it names");
  }
}
