import { cpSync, readFileSync, rmSync, statSync, truncateSync } from "node:fs";
import { expect, test } from "bun:test";
import { ROOT, scratch, until } from "../../support/drover.ts";
import { flow } from "./support.ts";

const CHAIN = [
  `step: (name, x) => (mark(name), x + 1)`,
  `const a = g.call(t.step, ["a", Number(args[0] ?? 0)], { id: "a" });
   return g.call(t.step, ["c", await g.call(t.step, ["b", a], { id: "b" })], { id: "c" });`,
];

/** Which nodes another run runs. */
async function rerun(folder, ...flags) {
  rmSync(folder.path("marks"), { force: true });
  await folder.result(...flags);
  return folder.marks().join("");
}

test("after kill -9 the finished nodes of a growing graph answer from the store, which is one file", async () => {
  const folder = flow(
    `async step(round, x) { mark(round); while (round === 20 && !has("go")) await pause(); return x + Math.random(); }`,
    `let x = 0; for (let round = 0; round < 30; round++) x = await g.call(t.step, [round, x]); return x;`,
  );
  const run = folder.go();
  await until(() => folder.marks().includes("20") && folder.lines("flow.ts.rescue").length === 20);
  run.child.kill("SIGKILL");
  await run;
  folder.write("go", "");
  const { stdout, stderr } = await folder.go();
  expect(stderr).toContain("30 done (20 earlier)");
  expect(folder.marks()).toHaveLength(31);
  expect((await folder.go()).stdout).toBe(stdout);
  expect((await folder.run(["sh", "-c", "echo flow.ts.*"])).stdout).toBe(
    "flow.ts.journal flow.ts.rescue flow.ts.values\n",
  );
});

test("what runs again follows the arguments, the rescue file and --skip-rescue", async () => {
  const folder = flow(...CHAIN);
  expect([await rerun(folder), await rerun(folder), await rerun(folder, "5")]).toEqual(["abc", "", "abc"]);
  folder.write("flow.ts.rescue", folder.read("flow.ts.rescue").replaceAll("DONE a\n", ""));
  expect([await rerun(folder, "5"), await rerun(folder, "-s", "5")]).toEqual(["ab", "abc"]);
});

test("a value that is older than its parent's is never used", async () => {
  const folder = flow(
    `random: () => Math.random(), same: (x) => x`,
    `const a = g.call(t.random, [], { id: "a" }); await a; return args[0] ? 0 : await g.call(t.same, [a]) === await a;`,
  );
  await folder.result();
  folder.write("flow.ts.rescue", folder.read("flow.ts.rescue").replace("DONE a\n", ""));
  await folder.result("only the parent");
  expect(await folder.result()).toBe(true);
});

test("a changed function or input file is pointed out, and runs again with --rerun-changed", async () => {
  const folder = flow(
    `one: () => 1, pair: (a, b) => [a, b]`,
    `return g.call(t.pair, [g.call(t.one, []), g.sh("cp in out", { files: { in: "data" } }).file("out").text()]);`,
    { files: { data: "old" } },
  );
  await folder.result();
  folder.write("flow.ts", folder.read("flow.ts").replace("() => 1", "() => 2"));
  folder.write("data", "newer");
  expect(await folder.go()).toMatchObject({
    stdout: `[1,"old"]\n`,
    stderr: expect.stringContaining("2 done nodes have changed"),
  });
  expect(await folder.result("--rerun-changed")).toEqual([2, "newer"]);
});

test("a program reruns a node whose input changed only if it passes rerunChanged", async () => {
  const program = `import { workflow } from "drover";
import { writeFileSync } from "node:fs";
const copy = workflow("copy", (g) => g.sh("cp in out", { files: { in: "data" } }).file("out").text());
for (const [text, rerunChanged] of [["old", false], ["newer", false], ["newer", true]]) {
  writeFileSync("data", text);
  console.log(await copy.run({ rerunChanged, quiet: true }));
}`;
  const { stdout, stderr } = await flow("", "", { files: { "program.ts": program } }).drover(["run", "program.ts"]);
  expect(stdout, stderr).toBe("old\nold\nnewer\n");
});

test("alwaysRerun runs a node again, and its descendants only if its value has changed", async () => {
  const folder = flow(
    `read: () => (mark("r"), fs.readFileSync("setting", "utf8")), step: (name, x) => (mark(name), x)`,
    `return g.call(t.step, ["c", g.all([g.call(t.step, ["b", g.call(t.read, [], { alwaysRerun: true })])])]);`,
    { files: { setting: "1" } },
  );
  expect([await rerun(folder), await rerun(folder)]).toEqual(["rbc", "r"]);
  folder.write("setting", "2");
  expect([await rerun(folder), await rerun(folder)]).toEqual(["rbc", "r"]);
});

test("deleted files are made again", async () => {
  const folder = flow(``, `g.sh("echo 1 >f").file("f").saveAs("kept"); return 0;`);
  for (const gone of ["kept", "flow.ts.work"]) {
    await folder.result();
    rmSync(folder.path(gone), { recursive: true });
  }
  rmSync(folder.path("kept"));
  await folder.result();
  expect(folder.read("kept")).toBe("1\n");
});

test("a store that is torn, damaged or gone costs only the values that it has lost", async () => {
  const folder = flow(...CHAIN);
  const path = folder.path("flow.ts.values");
  await folder.result();
  truncateSync(path, readFileSync(path).length - 1);
  expect([await rerun(folder), await rerun(folder)]).toEqual(["c", ""]);
  const bytes = readFileSync(path);
  bytes[bytes.length - 25] ^= 1;
  folder.write("flow.ts.values", bytes);
  expect(await rerun(folder)).toBe("bc");
  rmSync(path);
  expect(await rerun(folder)).toBe("abc");
  folder.write("flow.ts.values", "drover values 2\n");
  expect(await folder.go()).toMatchObject({ code: 2, stderr: expect.stringContaining("newer drover") });
});

test("a store of format 1 still answers", async () => {
  const folder = scratch();
  cpSync(`${ROOT}/test/fixtures/flow-store-v1`, folder.dir, { recursive: true });
  const { stdout, stderr } = await folder.drover(["run", "flow.ts"]);
  expect(stderr).toContain("4 done (4 earlier)");
  expect(stdout).toBe(`[{"grid":[0.5,1.5],"names":[["é","12"]],"when":"1970-01-01T00:00:00.005Z"},2]\n`);
});

test("resumes add next to nothing to the journal, and the views still know the last run's graph", async () => {
  const folder = flow(
    `id: (x) => x`,
    `for (let at = 0; at < 40; at++) await g.call(t.id, [at]);
     await g.all(Array.from({ length: Number(args[0]) }, (_, at) => g.call(t.id, [100 + at]))); return 0;`,
  );
  const size = () => statSync(folder.path("flow.ts.journal")).size;
  const summary = async () => (await folder.drover(["status", "flow.ts"])).stdout;
  await folder.result("200");
  const before = size();
  await folder.result("200");
  expect(size() - before).toBeLessThan(1000);
  expect(await summary()).toMatch(/^241 done.* 241 tasks/m);
  await folder.result("100");
  expect(await summary()).toMatch(/^141 done.* 141 tasks/m);
});

test("the store does not keep the old values of an alwaysRerun node", async () => {
  const folder = flow(
    `noise: () => new Float64Array(10_000).fill(Math.random()), size: (x) => x.length, kept: () => (mark("k"), 1)`,
    `return g.all([g.call(t.size, [g.call(t.noise, [], { alwaysRerun: true })]), g.call(t.kept, [])]);`,
  );
  for (let run = 0; run < 4; run++) expect(await folder.result()).toEqual([10_000, 1]);
  expect(statSync(folder.path("flow.ts.values")).size).toBeLessThan(2.1 * 80_000);
  expect(folder.marks()).toEqual(["k"]);
});
