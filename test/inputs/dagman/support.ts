import { scratch } from "../../support/drover.ts";

/** `say CODE WORD...` adds its words to the file `log`, and exits with CODE. */
export const SAY = '#!/bin/sh\ncode=$1; shift; echo "$*" >> "$(dirname "$0")/log"; exit $code\n';
/** The node says its name, and `$(say)`, and exits with `$(code)`. */
export const SAY_SUB = "executable = say\narguments = $(code:0) $(JOB) $(say)\nqueue\n";

/** A folder with w.dag, `say` and s.sub. `go` runs w.dag, and gives what was logged meanwhile as `log`. */
export function dagman(dag, files = {}) {
  const folder = scratch({ "w.dag": dag, say: SAY, "s.sub": SAY_SUB, ...files });
  async function go(...flags) {
    folder.write("log", "");
    const result = await folder.drover(["run", "w.dag", ...flags.includes("-j") ? [] : ["-j", "1"], ...flags]);
    return { ...result, log: folder.lines("log") };
  }
  return { ...folder, go, json: async (...args) => JSON.parse((await folder.drover([...args, "--json"])).stdout) };
}
