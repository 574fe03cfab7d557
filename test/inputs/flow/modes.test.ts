import process from "node:process";
import { expect, test } from "bun:test";
import { DROVER, scratch, until } from "../../support/drover.ts";
import { LAUNCHERS } from "../../support/mpi.ts";
import { needs } from "../../support/needs.ts";
import { example, flow, REFERENCE, referenceFiles } from "./support.ts";

async function expectReferenceAnswers(run) {
  for (const [name, answer] of Object.entries(REFERENCE)) {
    const { code, stdout, stderr } = await run(`${name}.ts`);
    expect([code, stdout], stderr).toEqual([0, answer]);
  }
}

test.each(["serial", "threads"])("the reference cases give their answers in the mode %s", async (mode) => {
  const folder = scratch(referenceFiles());
  await expectReferenceAnswers((file) => folder.drover(["run", "--mode", mode, file]));
});

for (const { name, program, launch } of LAUNCHERS) {
  needs(program)(`the reference cases give their answers on the ranks of ${name}`, async () => {
    const folder = scratch(referenceFiles());
    await expectReferenceAnswers((file) => folder.run([...launch(3), DROVER, "run", file]));
  });
}

const LARGE = [
  `make: () => Float64Array.from({ length: 100 * 2 ** 17 }, (_, at) => at), probe: (all, at) => [all.length, all[at]]`,
  `const all = g.call(t.make, []); return g.all([g.call(t.probe, [all, 7]), g.call(t.probe, [all, 13e6])]);`,
];
const PROBED = [[13107200, 7], [13107200, 13e6]];

test("a typed array of 100 MB passes between threads", async () => {
  expect(await flow(...LARGE).result()).toEqual(PROBED);
});

needs(LAUNCHERS[0].program)("a typed array of 100 MB passes between ranks", async () => {
  const { stdout, stderr } = await flow(...LARGE).run([...LAUNCHERS[0].launch(3), DROVER, "run", "flow.ts"]);
  expect(JSON.parse(stdout || "0"), stderr).toEqual(PROBED);
});

needs(LAUNCHERS[0].program)("on ranks the body runs once, and only local nodes run in its process", async () => {
  const folder = flow(
    `pid: () => process.pid, plus: (a, b) => a + b`,
    `mark("body");
     const isHere = async (options) => await g.call(t.pid, [], options) === process.pid;
     const many = Array.from({ length: 2000 }, (_, at) => g.call(t.plus, [at, 1]));
     const text = g.sh("cat in > out", { files: { in: g.sh("echo hi > f").file("f") } }).file("out").text();
     return [await isHere({ local: true }), await isHere(), await g.reduce(many, (a, b) => g.call(t.plus, [a, b])), await text];`,
  );
  const { stdout, stderr } = await folder.run([...LAUNCHERS[0].launch(3), DROVER, "run", "flow.ts"]);
  expect(JSON.parse(stdout || "0"), stderr).toEqual([true, false, 2001000, "hi\n"]);
  expect(folder.marks()).toEqual(["body"]);
});

test("functions run at the same time on threads, and one at a time in the mode serial", async () => {
  const together = flow(
    `async meet(own, other) { fs.writeFileSync(own, ""); while (!has(other)) await pause(); return own; }`,
    `return g.all([g.call(t.meet, ["a", "b"]), g.call(t.meet, ["b", "a"])]);`,
  );
  expect(await together.result("--host-cpus", "2")).toEqual(["a", "b"]);
  const serial = flow(
    `async step() { mark("in"); await pause(); mark("out"); }`,
    `for (const cpus of [1, 1, 4096]) g.call(t.step, [], { cpus }); g.sh(\`echo in >>\${process.cwd()}/marks; echo out >>\${process.cwd()}/marks\`);`,
  );
  expect((await serial.go("--mode", "serial")).code).toBe(0);
  expect(serial.marks().join(" ")).toBe("in out in out in out in out");
});

test("CPUs, priorities and GPUs apply to functions", async () => {
  const folder = flow(
    `async step(name) { mark(name); await pause(); mark(name); return [context().cpus, process.env.CUDA_VISIBLE_DEVICES ?? null]; }`,
    `return g.all([1, 3, 2].map((priority) => g.call(t.step, [priority], { cpus: 2, priority, gpus: priority === 3 ? 1 : 0 })));`,
  );
  expect(await folder.result("--host-cpus", "2", "--host-gpus", "5,")).toEqual([[2, ""], [2, "5"], [2, ""]]);
  expect(folder.marks().join("")).toBe("332211");
  const { code, stderr } = await folder.go("-s", "--host-cpus", "1");
  expect([code, stderr]).toEqual([2, expect.stringContaining("fits no host")]);
});

test("a node on the coordinator sees no GPU if it asks for none, and all if it does not say", async () => {
  const folder = flow(
    `seen: () => process.env.CUDA_VISIBLE_DEVICES`,
    `return g.all([{ gpus: 0 }, {}].map((options) => g.call(t.seen, [], options)));`,
  );
  const env = { CUDA_VISIBLE_DEVICES: "3" };
  const seen = async (...words) =>
    JSON.parse((await folder.drover(["run", "flow.ts", "-s", "--mode", "serial", ...words], { env })).stdout);
  expect([await seen(), await seen("--task-gpus", "0")]).toEqual([["", "3"], ["", ""]]);
});

test("the plan lists the nodes up to the first await, and runs and writes nothing", async () => {
  const folder = flow(
    `one: () => (mark("ran"), 1)`,
    `const a = g.call(t.one, [], { id: "a", note: "first" }); await g.sh(["echo", a], { id: "b" }); g.sh("true");`,
  );
  const { code, stdout, stderr } = await folder.go("--mode", "plan");
  expect([code, stdout]).toEqual([0, "a: one  # first\nb: echo '{a}'  <- a\n"]);
  expect(stderr).toContain("2 nodes, up to where the workflow awaits b");
  expect(JSON.parse((await folder.drover(["check", "flow.ts", "--json"])).stdout)).toMatchObject({
    tasks: 2,
    edges: 1,
  });
  expect((await folder.run(["ls"])).stdout).toBe("flow.ts\n");
});

test("the other examples work", async () => {
  const folder = scratch({
    "root.ts": example("root"),
    "words.ts": example("words"),
    "my book": "to be, or not to see",
  });
  expect(Number((await folder.drover(["run", "root.ts"])).stdout)).toBeCloseTo(Math.SQRT2, 12);
  expect((await folder.drover(["run", "words.ts", "--", "my book"])).stdout).toBe("to\n");
  expect(folder.read("results/table.txt")).toMatch(/^ *2 to\n/);
});

test("status, logs, report and graph see a workflow that has grown, without running it again", async () => {
  const folder = flow(
    `say: (n) => (console.log("said", n), n + 1), fail() { throw new Error("late"); }`,
    `mark("body"); const a = g.call(t.say, [1], { id: "a" }); const b = g.call(t.say, [await a, a], { id: "b" }); await b;
     g.sh("true", { id: "d", after: [g.call(t.fail, [b], { id: "c", tries: 1 })] });`,
  );
  expect((await folder.go()).code).toBe(1);
  const look = async (...args) => (await folder.drover(args)).stdout;
  expect(await look("status", "flow.ts")).toMatch(/2 done.*1 failed.*1 blocked/s);
  expect(await look("logs", "flow.ts", "b")).toContain("said 2");
  expect(await look("report", "flow.ts")).toContain("say");
  expect(await look("graph", "flow.ts")).toMatch(/(.*->.*\n[^]*){3}/);
  expect(folder.marks()).toEqual(["body"]);
});

needs("dot")("the drawing tells links, places and groups apart, before a run and after it", async () => {
  const folder = flow(
    `one: () => 1`,
    `const setUp = g.sh("true", { id: "set-up", group: 'a "box"' }), maker = g.sh("echo >f", { id: "maker", group: 'a "box"' });
     const files = { in: maker.file("f") };
     g.all([g.call(t.one, [], { id: "user", label: "<b>\\\\N", note: "why", local: true, sameProcess: [setUp], files })]);`,
  );
  for (const _ of ["before", "after"]) {
    const drawn = await folder.run(["dot", "-Tjson0"], { input: (await folder.drover(["graph", "flow.ts"])).stdout });
    const { objects, edges } = JSON.parse(drawn.stdout);
    expect(objects).toMatchObject([
      { label: 'a "box"', nodes: [1, 2] },
      { name: "set-up" },
      { name: "maker", tooltip: expect.stringMatching(/^echo >f/) },
      { label: "<b>\\\\N\\nuser", style: "filled", tooltip: expect.stringContaining("why") },
      { shape: "point" },
    ]);
    expect(edges).toMatchObject([{ style: "solid" }, { style: "dashed", label: "f" }, { style: "dashed" }]);
    await folder.go();
  }
});

test("status says which command has failed", async () => {
  const folder = flow(``, `g.sweep("S", { n: [1, 2] }, ({ n }) => g.sh(["test", n, "-eq", 1], { tries: 1 }));`);
  await folder.go();
  expect((await folder.drover(["status", "flow.ts"])).stdout).toContain("$ test 2 -eq 1\n");
});

needs("mpiexec.mpich")("a command with ranks is an MPI program", async () => {
  const folder = flow(``, `return g.sh("echo $PMI_RANK >>seen", { ranks: 2 }).file("seen").text();`);
  const { stdout, stderr } = await folder.go("--host-cpus", "2", "--task-launcher", "mpiexec.mpich -n {ranks}");
  expect(stdout.trim().split("\n").sort(), stderr).toEqual(["0", "1"]);
});

needs(LAUNCHERS[0].program)("a run on ranks that is killed can be finished on threads", async () => {
  const folder = flow(
    `async step(round, x) { mark(round); while (round === 5 && !has("go")) await pause(); return x + round; }`,
    `fs.writeFileSync("pid", String(process.pid));
     let x = 0; for (let round = 0; round < 8; round++) x = await g.call(t.step, [round, x]); return x;`,
  );
  const run = folder.run([...LAUNCHERS[0].launch(3), DROVER, "run", "flow.ts"]);
  await until(() => folder.marks().includes("5") && folder.lines("flow.ts.rescue").length === 5);
  process.kill(Number(folder.read("pid")), "SIGKILL");
  await run;
  folder.write("go", "");
  expect([await folder.result(), folder.marks().join("")]).toEqual([28, "012345567"]);
});
