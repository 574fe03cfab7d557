// A scratch folder with a pipeline in it, whose tasks note that they ran.
import { readdirSync, rmSync, statSync, utimesSync } from "node:fs";
import { scratch } from "../../support/drover.ts";

/** `step ID OUT IN...` writes the first line of each input, sorted. It waits halfway while the file ID.pause exists. */
const STEP = `#!/bin/sh
id=$1 out=$2; shift 2
echo "$id" >>log
if [ -e "$id.pause" ]; then echo half >"$out"; touch "$id.paused"; while [ -e "$id.pause" ]; do sleep 0.02; done; fi
for file; do head -n1 "$file"; done | sort -u >"$out"
[ ! -e "$id.fail" ]
`;

/** Each is [id, output, ...inputs]. */
export const STEPS = [["join", "all", "a.2", "b.1"], ["a1", "a.1", "a"], ["a2", "a.2", "a.1"], ["b1", "b.1", "b"]];

export const dagOf = (steps) =>
  steps.map(([id, out, ...inputs]) =>
    `TASK ${id} --writes ${out} ${inputs.map((path) => `--reads ./${path} `).join("")}./step ${id} ${out} ${
      inputs.join(" ")
    }\n`
  ).join("");

export const flowOf = (steps) =>
  `import { workflow } from "drover";
  export default workflow("w", (g) => g.all(${JSON.stringify(steps)}.map(([id, out, ...reads]) =>
    g.sh(["./step", id, out, ...reads], { id, reads, writes: [out], tries: 1 }))));`;

export function pipeline(files = {}) {
  const folder = scratch({ step: STEP, a: "a\n", b: "b\n", "w.dag": dagOf(STEPS), "w.ts": flowOf(STEPS), ...files });
  return {
    ...folder,
    /** Also gives the ids that ran, sorted. */
    async ran(...args) {
      folder.write("log", "");
      const { code, stdout, stderr } = await folder.drover(args);
      return { code, stdout, stderr, ran: folder.lines("log").sort().join(" ") };
    },
    remove: (name) => rmSync(folder.path(name), { recursive: true }),
    shiftTime(name, seconds) {
      const time = statSync(folder.path(name)).mtimeMs / 1000 + seconds;
      utimesSync(folder.path(name), time, time);
    },
    /** Every file's name, size and time. */
    listing: () =>
      readdirSync(folder.dir, { recursive: true }).sort().map((name) => {
        const { size, mtimeMs } = statSync(folder.path(name));
        return [name, size, mtimeMs];
      }),
  };
}
