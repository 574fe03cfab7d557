// What `drover init --python` writes.
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { ownExecutable } from "../../ffi/layout.ts";
import { Refusal, trying } from "../base/errors.ts";
import { printMessage } from "../base/print.ts";
import { PYTHON_MODULE } from "./generated/python-module.ts";

const FILE = "drover.py";
const OWN_PATH = /^_WRITTEN_BY = .*$/m;

export function writePythonModule(): void {
  if (existsSync(FILE) && !OWN_PATH.test(trying(`read ${FILE}`, () => readFileSync(FILE, "utf8")))) {
    throw new Refusal(`${FILE} exists and is not drover's module; rename it first`);
  }
  const text = PYTHON_MODULE.replace(OWN_PATH, () => `_WRITTEN_BY = ${JSON.stringify(ownExecutable() ?? "")}`);
  trying(`write ${FILE}`, () => writeFileSync(FILE, text));
  printMessage(`wrote ${FILE}; a script in this folder can now \`import drover\``);
}
