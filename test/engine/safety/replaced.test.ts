// Tasks and users remove, rename and replace files that the run has open.
import { expect, test } from "bun:test";
import { readdirSync } from "node:fs";
import { DROVER, scratch } from "../../support/drover.ts";
import { doneIds, MODES } from "./support.ts";

const forwarding = (id) => `TASK ${id} -f FD=sub/all sh -c 'echo ${id} >&$FD; echo ${id}; echo ${id} >&2'`;
const around = (command) =>
  `${forwarding("a")}\nTASK change sh -c '${command}'\n${forwarding("b")}\nEDGE a change\nEDGE change b\n`;
const FILES = ["sub/all", "sub/out", "sub/err"];

test.each([
  ["sed -i s/a/A/ sub/*", "A\nb\n"],
  ["gzip sub/*", "b\n"],
  ["rm -r sub", "b\n"],
  ["mv sub old", "b\n"],
  ["for f in sub/*; do : >$f; done", "b\n"],
])("after `%s`, data and output go to the files that have the names", async (command, expected) => {
  const folder = scratch({ "w.dag": around(command), "sub/out": "" });
  expect((await folder.drover(["w.dag", "-o", "sub/out", "-e", "sub/err"])).code).toBe(0);
  expect(FILES.map(folder.read)).toEqual([expected, expected, expected]);
});

for (const { name, test, command } of MODES.slice(0, 2)) {
  test(`a child that rewrites the -o file finds its parent's output there: ${name}`, async () => {
    const ids = Array.from({ length: 30 }, (_, at) => at);
    const lines = ids.map((at) =>
      `TASK t${at} sh -c 'sed -i s/x/y/ out; echo x${at}'\n${at ? `EDGE t${at - 1} t${at}\n` : ""}`
    );
    const folder = scratch({ "w.dag": lines.join("") });
    expect((await folder.run([...command, "w.dag", "-o", "out"])).code).toBe(0);
    expect(folder.lines("out")).toEqual(ids.map((at) => `${at < 29 ? "y" : "x"}${at}`));
  });
}

test("a target that has become a folder fails the task", async () => {
  const folder = scratch({ "w.dag": around("rm sub/all; mkdir sub/all") });
  expect(await folder.drover(["w.dag"])).toMatchObject({ code: 1, stderr: expect.stringContaining("Is a directory") });
  expect(doneIds(folder)).toEqual(["a", "change"]);
});

test.each(["rm state/*", "mv state old", "for f in state/*; do echo x >new; mv new $f; done"])(
  "after `%s`, the state is whole",
  async (command) => {
    const folder = scratch({ "w.dag": around(command), "state/summary": "" });
    const args = ["w.dag", "-r", "state/w.rescue", "--summary", "state/summary"];
    const { code, stderr } = await folder.drover(args);
    expect(code, stderr).toBe(0);
    expect(stderr).toContain("state/w.rescue was removed or replaced during the run, and has been put back");
    expect(doneIds(folder, "state/w.rescue")).toEqual(["a", "b", "change"]);
    expect(JSON.parse(folder.read("state/summary")).done).toBe(3);
    expect((await folder.drover(["logs", "w.dag", "a", "--rescue", "state/w.rescue"])).stdout).toContain("a\n");
    expect((await folder.drover(args)).stderr).toContain("3 done (3 earlier)");
  },
);

test("the logs for Pegasus go on under their names", async () => {
  const folder = scratch({ "w.dag": around("rm jobstate.log w.dag.dagman.out w.dag.resource") });
  expect((await folder.drover(["w.dag", "--pegasus", "--jobstate-log", "--monitord-hack"])).code).toBe(0);
  expect(folder.read("jobstate.log")).toMatch(/b JOB_SUCCESS[^]*PMC_FINISHED 0/);
  expect(folder.read("w.dag.dagman.out")).toContain("EXITING WITH STATUS 0");
  expect(folder.lines("w.dag.resource").length).toBeGreaterThan(1);
});

const flowThat = (command) => `
  import { tasks, workflow } from "drover";
  const { text, join } = tasks(import.meta.url, { text: (word) => word.repeat(9000), join: (a, b) => a.length + b.length });
  export default workflow("w", async (g) => {
    const a = g.call(text, ["a"]);
    await a;
    await g.sh("until [ $(cat $HERE/*.values | wc -c) -gt 9000 ]; do sleep 0.02; done; ${command}");
    const b = g.call(text, ["bb"]);
    await b;
    await g.sh("sleep 0.1");
    console.log(await g.call(join, [a, b]));
  });`;

test("a workflow's values outlive the removal of their file", async () => {
  const folder = scratch({ "w.ts": flowThat("rm $HERE/*.values") }), env = { HERE: folder.dir };
  expect(await folder.drover(["run", "w.ts"], { env })).toMatchObject({ code: 0, stdout: "27000\n" });
  expect((await folder.drover(["run", "w.ts"], { env })).stderr).toContain("5 done (5 earlier)");
});

test("a file of values that another program has changed ends the run", async () => {
  const folder = scratch({ "w.ts": flowThat("truncate -s 20 $HERE/*.values") });
  const { code, stderr } = await folder.drover(["run", "w.ts"], { env: { HERE: folder.dir } });
  expect([code, stderr]).toEqual([1, expect.stringContaining("another program has changed")]);
});

test("with stdout closed, a task that prints is not done", async () => {
  const folder = scratch({ "w.dag": "TASK a true\nTASK b echo b\nEDGE a b\n" });
  const closed = (words) => folder.run(["sh", "-c", `${DROVER} ${words} >&-`]);
  const refused = { code: 1, stderr: expect.stringContaining("cannot write to stdout: Bad file descriptor") };
  const run = await closed("w.dag");
  expect(run.stderr).toContain("1 done, 0 failed, 0 blocked, 1 interrupted of 2 tasks");
  expect(run).toMatchObject(refused);
  expect(doneIds(folder)).toEqual(["a"]);
  expect(await closed("status w.dag")).toMatchObject(refused);
  expect((await folder.run(["sh", "-c", `${DROVER} w.dag >/dev/null`])).code).toBe(0);
});

test("no file of the run takes the place of a closed stream", async () => {
  const folder = scratch({ "w.dag": "TASK a sh -c 'cat; echo out; echo err >&2'\n" });
  expect((await folder.run(["sh", "-c", `${DROVER} w.dag -v -o out <&- >&- 2>&-`])).code).toBe(0);
  expect([folder.read("out"), folder.read("w.dag.rescue")]).toEqual(["out\n", "\nDONE a\n"]);
  expect((await folder.drover(["w.dag"])).stderr).not.toContain("warning");
});

test("any id has files of its own with --per-task-stdio", async () => {
  const ids = ["a/b", "a_b", "../up", "..", "x".repeat(300), `${"x".repeat(300)}y`, "é".repeat(200), "x".repeat(247)];
  const folder = scratch({ "in/w.dag": ids.map((id, at) => `TASK ${id} echo ${at}\n`).join("") });
  expect((await folder.drover(["in/w.dag", "--per-task-stdio"])).code).toBe(0);
  const names = readdirSync(folder.path("in")).filter((name) => name.endsWith(".out.000"));
  expect(names.map((name) => folder.read(`in/${name}`)).sort()).toEqual(ids.map((_, at) => `${at}\n`));
  expect(names).toEqual(
    expect.arrayContaining(["a_b.out.000", `${ids[7]}.out.000`, expect.stringMatching(/^a_b-\w{12}\./)]),
  );
  expect((await folder.drover(["logs", "in/w.dag", "a/b"])).stdout).toContain("0\n");
});

test("--keep-order stops when the file that holds its output is removed", async () => {
  const folder = scratch({ "w.dag": around("rm w.dag.drover-stdout") });
  const { code, stderr } = await folder.drover(["w.dag", "--keep-order"]);
  expect([code, stderr]).toEqual([1, expect.stringContaining("w.dag.drover-stdout was removed or replaced")]);
});
