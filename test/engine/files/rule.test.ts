// When a task that names files runs again.
import { describe, expect, test } from "bun:test";
import { cpSync } from "node:fs";
import { scratch, until } from "../../support/drover.ts";
import { dagOf, flowOf, pipeline, STEPS } from "./pipeline.ts";

const ALL = "a1 a2 b1 join";

describe.each([["w.dag", dagOf], ["w.ts", flowOf]])("%s", (file, textOf) => {
  test("a changed input, a missing output or an edited command runs a task and its descendants again", async () => {
    const folder = pipeline(), run = (...flags) => folder.ran("run", file, ...flags);
    expect(await run()).toMatchObject({ code: 0, ran: ALL });
    expect(folder.read("all")).toBe("a\nb\n");
    expect(await run()).toMatchObject({ code: 0, ran: "" });
    folder.shiftTime("a", -100);
    expect(await run()).toMatchObject({ code: 0, ran: "a1 a2 join" });
    folder.remove("b.1");
    expect(await run("--only", "./b.1")).toMatchObject({ code: 0, ran: "b1" });
    expect(await run()).toMatchObject({ code: 0, ran: "join" });
    folder.write(file, textOf(STEPS.with(2, ["a2", "a.2", "a.1", "b"])));
    expect(await run()).toMatchObject({ code: 0, ran: "a2 join" });
    expect(await run("--rerun", "a.2")).toMatchObject({ code: 0, ran: "a2 join" });
  });

  test("--dry-run and status say why, and change nothing", async () => {
    const folder = pipeline(), dryRun = async () => (await folder.drover(["run", file, "--dry-run"])).stdout;
    const fresh = folder.listing();
    expect(await dryRun()).toContain("a1: it is not done yet\n");
    expect(folder.listing()).toEqual(fresh);
    await folder.ran("run", file);
    expect(await dryRun()).toBe("");
    folder.write("a", "other\n");
    const before = folder.listing();
    expect(await dryRun()).toStartWith("join: it follows a2\na1: a changed\na2: it follows a1\n");
    const reasonOf = async (id) =>
      JSON.parse((await folder.drover(["status", folder.path(file), "--task", id, "--json"], {})).stdout).reason;
    expect(await Promise.all(["a1", "a2", "b1"].map(reasonOf))).toEqual(["a changed", "it follows a1", null]);
    expect(folder.listing()).toEqual(before);
  });

  test("--checksum ignores times and a copy, and stops where the bytes stay the same", async () => {
    const folder = pipeline(), run = (...flags) => folder.ran("run", file, "--checksum", ...flags);
    await folder.ran("run", file);
    expect((await run()).ran).toBe("");
    folder.shiftTime("a", 100);
    expect((await run()).ran).toBe("");
    folder.write("a", "a\nsecond line\n");
    expect(await run()).toMatchObject({ code: 0, ran: "a1" });
    folder.remove("a.1");
    expect(await run()).toMatchObject({ code: 0, ran: "a1" });
    expect(await run("--rerun", "a1")).toMatchObject({ code: 0, ran: "a1 a2 join" });
    folder.write("b", "c\n");
    expect(await run()).toMatchObject({ code: 0, ran: "b1 join" });
    const copy = scratch();
    cpSync(folder.dir, copy.dir, { recursive: true });
    copy.write("log", "");
    expect((await copy.drover(["run", file, "--checksum"])).code).toBe(0);
    expect(copy.read("log")).toBe("");
  });

  test.each([[[]], [["--checksum"]]])("an input that changes while its task runs has changed %j", async (flags) => {
    const folder = pipeline({ "b1.pause": "" });
    const first = folder.drover(["run", file, ...flags]);
    await until(() => folder.has("b1.paused"));
    folder.write("b", "newer\n");
    folder.remove("b1.pause");
    expect((await first).code).toBe(0);
    expect((await folder.ran("run", file, ...flags)).ran).toStartWith("b1");
  });

  test("a half-written output does not pass for done after a kill, even if the cause is gone", async () => {
    const folder = pipeline();
    await folder.ran("run", file, "--checksum");
    folder.write("a", "other\n");
    folder.write("a1.pause", "");
    const killed = folder.drover(["run", file, "--checksum"]);
    await until(() => folder.has("a1.paused"));
    killed.child.kill("SIGKILL");
    await killed;
    folder.remove("a1.pause");
    folder.write("a", "a\n");
    expect((await folder.ran("run", file, "--checksum")).ran).toStartWith("a1");
    expect(folder.read("a.1")).toBe("a\n");
  });

  test("a task that --rerun named and that failed runs again without the flag, and so do its descendants", async () => {
    const folder = pipeline();
    await folder.ran("run", file);
    folder.write("a2.fail", "");
    expect(await folder.ran("run", file, "--rerun", "a2")).toMatchObject({ code: 1, ran: "a2" });
    folder.remove("a2.fail");
    expect(await folder.ran("run", file)).toMatchObject({ code: 0, ran: "a2 join" });
  });

  test("an input that nobody writes is reported before anything runs", async () => {
    const folder = pipeline();
    folder.remove("b");
    const { code, stderr, ran } = await folder.ran("run", file);
    expect(stderr).toContain("task b1 reads b, which does not exist and which no task writes");
    expect([code, ran]).toEqual([2, ""]);
  });
});

test("with --checksum, a task that follows another by an EDGE alone runs again with it, and not otherwise", async () => {
  const edges = ["a1", "a2"].map((id) => `TASK after_${id} sh -c 'echo after_${id} >>log'\nEDGE ${id} after_${id}\n`);
  const folder = pipeline({ "w.dag": dagOf(STEPS) + edges.join("") });
  await folder.ran("w.dag", "--checksum");
  folder.write("a", "a\nsecond line\n");
  expect(await folder.ran("w.dag", "--checksum")).toMatchObject({ code: 0, ran: "a1 after_a1" });
  expect((await folder.ran("w.dag", "--checksum")).ran).toBe("");
});

test("--keep-order prints the output of a task that --checksum spares", async () => {
  const folder = pipeline({
    "w.dag": "TASK one --reads a --writes x sh -c 'head -n1 a >x; echo one'\nTASK two --reads x echo two\n",
  });
  await folder.ran("w.dag", "--checksum", "--keep-order");
  folder.write("a", "a\nmore\n");
  expect(await folder.ran("w.dag", "--checksum", "--keep-order")).toMatchObject({ code: 0, stdout: "one\ntwo\n" });
});

test("a folder stands for all that is inside it, and paths start at the task's folder", async () => {
  const folder = pipeline({
    "in/deep/x": "x\n",
    "out/.keep": "",
    "w.dag": `TASK pack --reads out/ --writes packed sh -c 'echo pack >>log; cp -r out/. packed'
TASK use --reads packed/y sh -c 'echo use >>log; cat packed/y'
TASK copy --cwd out --reads ../in --writes y sh -c 'echo copy >>../log; cat ../in/deep/* >y'`,
  });
  expect(await folder.ran("w.dag")).toMatchObject({ code: 0, stdout: "x\n" });
  expect((await folder.ran("w.dag")).ran).toBe("");
  folder.write("in/deep/z", "z\n");
  expect(await folder.ran("w.dag")).toMatchObject({ ran: "copy pack use", stdout: "x\nz\n" });
  folder.remove("packed/y");
  expect(await folder.ran("w.dag")).toMatchObject({ code: 0, ran: "pack use" });
});

test("the order in which a task names its inputs does not matter", async () => {
  const folder = pipeline({ "w.dag": "TASK t --reads a --reads b ./step t out" });
  await folder.ran("w.dag");
  folder.write("w.dag", "TASK t --reads b --reads ./a ./step t out");
  expect(await folder.ran("w.dag")).toMatchObject({ code: 0, ran: "" });
});

test("a task that does not make its output fails, but one whose output shows up late does not", async () => {
  const folder = pipeline({ "w.dag": "TASK lazy --writes result touch exited" });
  const { code, stderr } = await folder.ran("w.dag", "--latency-wait", "0.05s");
  expect(stderr).toContain("it did not make its output result");
  expect(code).toBe(1);
  folder.remove("exited");
  const patient = folder.drover(["w.dag", "--latency-wait", "1m"]);
  await until(() => folder.has("exited"));
  folder.write("result", "");
  expect((await patient).code).toBe(0);
});

test("a sweep knows its files, also across an edit of its command", async () => {
  const folder = pipeline();
  const sweep = (suffix, ...flags) =>
    folder.ran(
      ...["sweep", "--values", "s=a,b", "--reads", "{s}", "--writes", "{s}.out", ...flags],
      ...["--", "./step", `{s}${suffix}`, "{s}.out", "{s}"],
    );
  expect(await sweep("")).toMatchObject({ code: 0, ran: "a b" });
  folder.write("b", "other\n");
  expect((await sweep("", "--dry-run")).stdout).toBe("./step b b.out b # s=b: b changed\n");
  expect((await sweep("")).ran).toBe("b");
  expect((await sweep("2")).ran).toBe("a2 b2");
  expect((await sweep("", "--only", "a.out")).ran).toBe("a");
  expect((await sweep("", "--emit-dag")).stdout).toStartWith("TASK s=a --reads a --writes a.out ./step");
});

test("undoing the edit of a workflow's command runs it again", async () => {
  const flow = (word) =>
    `import { workflow } from "drover";
    export default workflow("w", (g) => g.sh("echo ${word} >out", { writes: ["out"] }));`;
  const folder = pipeline();
  for (const word of ["one", "two", "one"]) {
    folder.write("w.ts", flow(word));
    await folder.ran("run", "w.ts");
    expect(folder.read("out")).toBe(`${word}\n`);
  }
});

test.each([
  [
    "TASK x --writes ./f true\nTASK y --writes f true",
    "w.dag:2: task 'y': it writes f, but task x on line 1 also writes it",
  ],
  ["TASK x --writes d true\nTASK y --writes d/f true", "it writes d/f, but task x on line 1 also writes the folder d"],
  [
    "TASK x --writes d/f true\nTASK y --writes d true",
    "it writes d, but task x on line 1 also writes a file inside it",
  ],
  ["TASK x --reads a --writes a true", "w.dag:1: task 'x': it both reads and writes a"],
  ["TASK x --reads . --writes f true", "it writes f, inside the folder . that it reads"],
  [
    "TASK x --reads f --writes g true\nTASK y --reads g --writes f true",
    "w.dag:1: this edge closes a cycle: x -> y -> x",
  ],
  ["TASK x --reads a :", "it runs nothing, so it can name no files"],
  ["\nTASK x --reads nothing true", "w.dag:2: task x reads nothing, which does not exist"],
])("check refuses %j", async (dag, message) => {
  const { code, stderr } = await pipeline({ "w.dag": dag }).drover(["check", "w.dag"]);
  expect(stderr).toContain(message);
  expect(code).toBe(2);
});
