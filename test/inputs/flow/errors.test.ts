import { expect, test } from "bun:test";
import { scratch, until } from "../../support/drover.ts";
import { flow, flowText } from "./support.ts";

test("a throw reaches the user with the node's name, its arguments and the stack in their own file", async () => {
  const folder = flow(
    `outer(x: number): number { mark("try"); return 1 + inner(x); }, fine: () => mark("fine")`,
    `g.call(t.fine, [g.call(t.outer, [7], { id: "melt" })], { id: "child" }); g.call(t.fine, []);`,
    { top: `function inner(x: number): number { throw new RangeError("too hot", { cause: new Error("sun") }); }` },
  );
  const { code, stderr } = await folder.go();
  expect(code).toBe(1);
  expect(stderr).toMatch(/failed: melt .*after 3 tries: RangeError: too hot \(flow\.ts:4:\d+\)/);
  expect(stderr).toMatch(
    /at inner \(.*flow\.ts:4:\d+\)\n +at outer \(.*flow\.ts:5:\d+\)\ncaused by: Error: sun\n[^]*in outer\(7\)/,
  );
  expect(stderr).toContain("blocked: child");
  expect(stderr).not.toContain("bunfs");
  expect(folder.marks().sort()).toEqual(["fine", "try", "try", "try"]);
});

test("awaiting a failed or blocked node rejects with the failure, and the workflow can go on", async () => {
  const folder = flow(
    `same: (x) => x`,
    `const bad = g.sh("echo out; echo err >&2; exit 3", { id: "bad" });
     const error = await g.call(t.same, [bad]).then(null, (error) => error);
     const late = g.call(t.same, [bad, 1]); await late.then(null, () => {});
     return [error instanceof NodeError, error.id, error.kind, error.message, error.stdout, error.stderr, late.state, await g.call(t.same, [5])];`,
  );
  const { code, stdout } = await folder.go("--tries", "1", "-o", "out");
  expect(code).toBe(1);
  expect(JSON.parse(stdout)).toEqual([
    true,
    "bad",
    "execution",
    "node bad failed: exit code 3",
    "out\n",
    "err\n",
    "blocked",
    5,
  ]);
});

test("a function that hangs or takes its thread down fails only its node", async () => {
  const folder = flow(
    `spin() { console.log("spinning"); for (;;); }, wait: () => new Promise(() => {}), exit: () => process.exit(4), abort: () => process.abort(),
     stray: () => new Promise(() => setTimeout(() => { throw new Error("stray"); })), deep: function deep() { return 1 + deep(); },
     odd() { throw "text"; }, unsendable: () => ({ f() {} }), fine: () => "fine"`,
    `const outcomes = {};
     for (const name in t) {
       const timeout = name === "wait" ? 0.2 : name === "spin" ? "2s" : 0;
       outcomes[name] = g.call(t[name], [], { id: name, tries: 1, timeout }).then(null, (error) => error.message);
     }
     for (const name in t) outcomes[name] = await outcomes[name];
     return outcomes;`,
  );
  const { code, stdout } = await folder.go("-o", "out");
  expect(code).toBe(1);
  expect(JSON.parse(stdout)).toEqual({
    spin: "node spin failed: timed out after 2s",
    wait: "node wait failed: timed out after 0.2s",
    exit: "node exit failed: its thread exited with code 4",
    abort: "node abort failed: its thread exited with code 134",
    stray: expect.stringContaining("its thread crashed: Error: stray"),
    deep: expect.stringContaining("RangeError"),
    odd: "node odd failed: threw 'text'",
    unsendable: "node unsendable failed: its result (at .f) is a function, which cannot be sent",
    fine: "fine",
  });
});

const SLIPS = [
  [`g.call(t.same, [1, { a: [() => 1] }])`, "argument 2 (at .a[0]) of same is a function, which cannot be sent"],
  [`g.call(t.same, [new (class Grid {})()])`, "argument 1 of same is an instance of Grid"],
  [`g.call(t.same, [Promise.resolve()])`, "is a Promise; await it first"],
  [`g.call(t.same, 1)`, "must be given as a list"],
  [`g.call(() => 1, [])`, "that is not a task"],
  [`g.call(t.same, [], { timeot: 1 })`, "did you mean timeout?"],
  [`g.call(t.same, [], { timeout: "5" })`, "the option timeout: '5' is not a duration"],
  [`g.call(t.same, [], { cpus: 0.5 })`, "the option cpus must be a whole number, at least 1"],
  [`g.call(t.same, [], { ranks: 2 })`, "only a command can have ranks"],
  [`g.sh("true", { id: "../up" })`, "the option id must be"],
  [`g.sh("true", { id: "x" }); g.sh("true", { id: "x" })`, "there is a node with the id x already"],
  ["g.sh(`echo ${g.sh('true')}`)", "has no value yet"],
  [`g.sh("./melt in.dat")`, `bring it with { files: { "melt": "melt" } }`],
  [`g.sh(["bin/melt"], { cpus: 1 })`, "starts in an empty folder of its own, without bin/melt"],
  [`g.sh("true").set({ env: {} })`, "the option env can be given only as the node is added"],
  [`g.sh("true").set({ cpus: 0 })`, "the option cpus must be"],
  [`g.sh("true", { local: true }).set({ site: "x" })`, "both local and on a site"],
  [`g.sh([])`, "a command is a string, or a list of words"],
  [`g.sh("true").file("../x")`, "not a path inside"],
  [`g.sh("true", { after: g.select(/none/) })`, "matches no node"],
  [`g.sh("true", { after: [1] })`, "not a node"],
  [`const a = g.sh("a"); a.after([g.sh("b", { after: [a] })])`, "would make a cycle"],
  [`g.fork("F", [1], async () => g.sh("true"))`, "each branch of F must return a node"],
  [
    `g.sh("a", { sharedFolder: "s", site: "x" }); g.sh("b", { sharedFolder: "s", site: "y" })`,
    "cannot be on both x and y",
  ],
];

test("each slip is refused as the node is added", async () => {
  const attempts = SLIPS.map(([code]) => `() => { ${code} }`).join(",\n");
  const folder = flow(
    `same: (x) => x`,
    `console.log(JSON.stringify([${attempts}].map((slip) => { try { slip(); } catch (error) { return error.message; } }))); process.exit();`,
  );
  expect(JSON.parse((await folder.go()).stdout)).toEqual(SLIPS.map(([, message]) => expect.stringContaining(message)));
});

test("a refusal names its line, and comes before anything runs or is discarded", async () => {
  const folder = flow(`same: (x) => (mark("ran"), x)`, `g.call(t.same, [1]); if (args[0]) g.call(t.same, [Symbol()]);`);
  await folder.go();
  const { code, stderr } = await folder.go("--skip-rescue", "slip");
  expect([code, stderr]).toEqual([2, expect.stringMatching(/^flow\.ts:6:\d+: argument 1 of same is a symbol.*\n$/)]);
  await folder.go();
  expect(folder.marks()).toEqual(["ran"]);
});

test.each([
  ["throws", `throw new TypeError("oops")`],
  ["leaves a rejection unhandled", `Promise.reject(new TypeError("oops")); await g.sh("sleep 100")`],
])("a body that %s after an await stops the run with its stack", async (_, code) => {
  const { code: exitCode, stderr } = await flow(``, `await g.sh("true"); ${code};`).go();
  expect([exitCode, stderr]).toEqual([1, expect.stringMatching(/TypeError: oops\n +at .*flow\.ts:6/)]);
});

test("a file that is not a workflow gets a message with its place, and no stack of ours", async () => {
  const folder = scratch({
    "syntax.ts": "const a = 1;\nconst = ;\n",
    "import.ts": `\nimport "./gone.ts";`,
    "other.ts": "export default 5;",
    "forgot.ts": `import { workflow } from "drover"; workflow("w", () => {});`,
  });
  const expected = {
    "syntax.ts": /^syntax\.ts:2:\d+: /,
    "import.ts": /gone\.ts/,
    "other.ts": /export default workflow/,
    "forgot.ts": /export default workflow/,
    "absent.ts": /cannot read absent\.ts: No such file/,
  };
  for (const [file, message] of Object.entries(expected)) {
    const { code, stderr } = await folder.drover(["run", file]);
    expect([code, stderr]).toEqual([2, expect.stringMatching(message)]);
    expect(stderr).not.toContain("bunfs");
  }
});

test("a thread whose module differs from the coordinator's, or lacks the task, says so", async () => {
  const edited = flow(
    `one: () => 1`,
    `fs.appendFileSync("flow.ts", "// edit"); await g.call(t.one, [], { tries: 1 });`,
  );
  expect((await edited.go()).stderr).toContain("flow.ts differs here from the one that the run began with");
  const inBody = flow(``, `await g.call(tasks(import.meta.url, { late: () => 1 }).late, [], { tries: 1 });`);
  expect((await inBody.go()).stderr).toContain("defines no task called late; call tasks() at the top level");
});

test.each([
  ["a function that never returns", `await g.call(t.spin, [])`],
  ["a body between two rounds", `await g.sh("true"); mark("up"); await new Promise(() => {})`],
])("SIGTERM stops %s, with the code for a run that can be resumed", async (_, body) => {
  const folder = flow(`spin() { mark("up"); for (;;); }`, body);
  const run = folder.go();
  await until(() => folder.has("marks"));
  run.child.kill("SIGTERM");
  expect((await run).code).toBe(75);
});

test("the place of a throw is right in a folder of any name", async () => {
  const name = "a (b) %41#é/flow.ts";
  const folder = scratch({
    [name]: flowText(`fail() { throw new Error("no"); }`, `g.call(t.fail, [], { tries: 1 });`),
  });
  expect((await folder.drover(["run", name])).stderr).toContain(`Error: no (${name}:5:`);
});

test("slips on the command line and in the result are explained", async () => {
  const folder = flow(`same: (x) => x`, `return { list: [g.call(t.same, [1], { id: "one" })] };`);
  const refusal = (code, text) => ({ code, stdout: "", stderr: expect.stringContaining(text) });
  expect(await folder.drover(["flow.ts"])).toMatchObject(refusal(2, "write: drover run flow.ts"));
  expect(await folder.go()).toMatchObject(refusal(1, "it holds node one; await that"));
  expect((await folder.go("--resources", "sites.xml")).stderr).toContain("no effect without --mode sites");
});
