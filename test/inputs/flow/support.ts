// Workflows written inline, and run by the built file.
import { readFileSync } from "node:fs";
import { expect } from "bun:test";
import { ROOT, scratch } from "../../support/drover.ts";

export const example = (name) => readFileSync(`${ROOT}/examples/flows/${name}.ts`, "utf8");

/** The reference cases, and what each must print. */
export const REFERENCE = { integral: "2.000000\n", diamond: "0.225702\n", series: "2.716667 0.050000\n" };
export const referenceFiles = () =>
  Object.fromEntries(Object.keys(REFERENCE).map((name) => [`${name}.ts`, example(name)]));

/** `mark(text)` adds a line to the file `marks` beside the workflow. `tasks` begins on line 5 and `body` follows it. */
export function flowText(tasks, body, top = "") {
  return `import { context, NodeError, sendable, tasks, threadPool, workflow } from "drover";
import * as fs from "node:fs";
const mark = (text) => fs.appendFileSync(import.meta.dirname + "/marks", text + "\\n"), has = (name) => fs.existsSync(import.meta.dirname + "/" + name);
const pause = () => new Promise((done) => setTimeout(done, 10)); ${top}
const t = tasks(import.meta.url, { ${tasks} });
export default workflow("test", async (g, args) => { ${body} });
`;
}

export function flow(tasks, body, { top, files } = {}) {
  const folder = scratch({ "flow.ts": flowText(tasks, body, top), ...files });
  const go = (...flags) => folder.drover(["run", "flow.ts", ...flags]);
  return {
    ...folder,
    go,
    marks: () => folder.lines("marks"),
    /** What a successful run printed, as JSON. */
    async result(...flags) {
      const { code, stdout, stderr } = await go(...flags);
      expect(code, stderr).toBe(0);
      return JSON.parse(stdout);
    },
  };
}
