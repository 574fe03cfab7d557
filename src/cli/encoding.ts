// drover holds names and arguments as UTF-8 text. Other bytes would turn into another name, so they are refused here.
import { Buffer, isUtf8 } from "node:buffer";
import { existsSync, readlinkSync } from "node:fs";
import { argumentsNotUtf8, REPLACEMENT_CHARACTER, variablesNotUtf8 } from "../../ffi/received.ts";
import { Refusal } from "../base/errors.ts";

/** The variables that drover reads itself. Tasks get all others byte for byte. */
const OWN_VARIABLE = /^(HOME|DROVER_\w+|PMC_HOST_SCRIPT)$/;

/** The bytes are shown as `ls -b` shows them in the C locale. */
function refusal(what: string, bytes: Buffer, advice: string): Refusal {
  const shown = bytes.toString("latin1").replace(
    /[^ -~]/g,
    (byte) => `\\${byte.charCodeAt(0).toString(8).padStart(3, "0")}`,
  );
  return new Refusal(`${what} is not UTF-8: ${shown}; ${advice}`);
}

function checkSearchPath(entry: Buffer): void {
  const folders = entry.toString("latin1").slice("PATH=".length).split(":").map((one) => Buffer.from(one, "latin1"));
  const folder = folders.find((one) => !isUtf8(one) && existsSync(one));
  if (folder) throw refusal("the name of a folder on PATH", folder, "rename it, or put a link to it on PATH instead");
}

export function refuseOtherEncodings(args: readonly string[]): void {
  const [argument] = args.some((word) => word.includes(REPLACEMENT_CHARACTER)) ? argumentsNotUtf8() : [];
  if (argument) throw refusal("an argument", argument, "rename the file, or pass the bytes in a variable");
  const folder = readlinkSync("/proc/self/cwd", { encoding: "buffer" });
  if (!isUtf8(folder)) throw refusal("the name of the working folder", folder, "rename it, or work in another");
  for (const [name, entry] of variablesNotUtf8()) {
    if (name === "PATH") checkSearchPath(entry);
    else if (OWN_VARIABLE.test(name)) throw refusal("a variable", entry, "rename the file that it names");
  }
}
