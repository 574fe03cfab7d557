// Every kind of input, looked at by every command.
import { expect, test } from "bun:test";
import { DROVER, scratch } from "../support/drover.ts";
import { mpich } from "../support/mpi.ts";
import { needs } from "../support/needs.ts";
import { json, statusWhen } from "./fixtures.ts";

const WORK = '#!/bin/sh\n[ "$1" = good ] || { echo "no good: $1" >&2; exit 1; }\n';
const LIST = "./work good\n./work bad\n";
const node = (word) =>
  `${word} = [ description = [ Executable = "work"; Arguments = "${word}"; InputSandbox = {"work"}; ] ];`;

const FLOW = `import { appendFileSync, existsSync } from "node:fs";
import { tasks, workflow } from "drover";
appendFileSync("imports", "x");
const t = tasks(import.meta.url, {
  async work(word: string, gate = ".") {
    while (!existsSync(gate)) await new Promise((done) => setTimeout(done, 20));
    if (word === "bad") {
      console.error("no good: bad");
      throw new Error("no good");
    }
    return word;
  },
});
export default workflow("w", async (g) => {
  await g.call(t.work, ["good", "open"]);
  await g.call(t.work, ["bad"]);
});
`;

test.each([
  ["a command list", "c.txt", ["run", "c.txt"], { "c.txt": LIST }],
  ["a list from stdin", "mine", ["run", "-", "--name", "mine"], { input: LIST }],
  ["a sweep", "mine", ["sweep", "--name", "mine", "--lines", "w=words", "--", "./work", "{w}"], {
    words: "good\nbad\n",
  }],
  ["a JDL job", "j.jdl", ["run", "j.jdl"], {
    "j.jdl": `[ Type = "dag"; Nodes = [ ${node("good")} ${node("bad")} ]; Dependencies = {}; ]`,
  }],
  ["a TypeScript workflow", "w.ts", ["run", "w.ts"], { "w.ts": FLOW, open: "" }],
])("%s has a status, logs, a report and a graph, also after a resume", async (_, name, args, files) => {
  const folder = scratch({ work: WORK, ...files });
  for (const runs of [1, 2]) {
    expect((await folder.drover(args, { input: files.input })).code).toBe(1);
    expect(await json(folder, ["status", name])).toMatchObject({ total: 2, done: 1, failed: 1, runs, notes: [] });
  }
  const [{ id }] = await json(folder, ["logs", name, "--failed"]);
  expect((await folder.drover(["logs", name, id])).stdout).toContain("no good");
  expect((await json(folder, ["report", name])).programs).toMatchObject([{ name: "work", done: 1 }]);
  expect((await folder.drover(["report", name])).stdout).toContain("no good");
  expect((await folder.drover(["graph", name])).stdout.match(/class="\w+"/g)).toEqual([
    'class="done"',
    'class="failed"',
  ]);
});

test("a growing workflow is followed through its journal, and its script is not run for that", async () => {
  const folder = scratch({ "w.ts": FLOW });
  expect((await json(folder, ["status", "w.ts"])).state).toBe("not-started");
  expect(folder.has("imports")).toBe(false);
  const run = folder.drover(["run", "w.ts"]);
  expect(await statusWhen(folder, "w.ts", ({ running }) => running === 1))
    .toMatchObject({ total: 1, runningTasks: [{ program: "work" }] });
  folder.write("open", "");
  await run;
  const imports = folder.read("imports");
  expect((await json(folder, ["status", "w.ts"])).total).toBe(2);
  for (const command of ["report", "graph"]) expect((await folder.drover([command, "w.ts"])).code).toBe(0);
  expect(folder.read("imports")).toBe(imports);
});

needs("mpiexec.mpich")("a task that spans hosts is drawn on each of them", async () => {
  const folder = scratch({ "w.dag": "TASK wide --ranks 4 /bin/true\n" });
  const flags = ["-j", "auto", "--host-cpus", "2", "--task-launcher", "env"];
  expect((await folder.run([...mpich(2, { hosts: 2 }), DROVER, "w.dag", ...flags])).code).toBe(0);
  expect((await folder.drover(["report", "w.dag"])).stdout.match(/<title>wide: done/g)).toHaveLength(2);
});
