import { expect, test } from "bun:test";
import { flow } from "./support.ts";

test("callbacks and the history give every change in order, and a callback may add nodes", async () => {
  const folder = flow(
    `flaky() { if (!has("tried")) { fs.writeFileSync("tried", ""); throw new Error("once"); } }`,
    `g.onChange(({ node, from, to }) => {
       mark(node.id + " " + from + " " + to);
       if (node.id === "a" && to === "done") g.sh("true", { id: "b" });
     });
     await g.call(t.flaky, [], { id: "a" });
     return g.history().map(({ to }) => to);`,
  );
  expect(await folder.result()).toEqual(["running", "pending", "running", "done"]);
  expect(folder.marks().slice(-3)).toEqual(["a running done", "b pending running", "b running done"]);
});

test("a held node waits until it is released, and may be given more parents until then", async () => {
  const folder = flow(
    `say: (word) => mark(word)`,
    `const held = g.call(t.say, ["held"]); held.hold();
     const first = g.call(t.say, ["first"]); await first;
     const states = [held.state, g.select("held").length];
     held.after([g.call(t.say, ["second"], { after: [g.sh("sleep 0.1")] })]).release(); await held;
     try { first.after([held]); } catch (error) { states.push(error.message); }
     return states;`,
  );
  expect(await folder.result()).toEqual(["held", 1, expect.stringContaining("has started")]);
  expect(folder.marks()).toEqual(["first", "second", "held"]);
});

test("a graph that cannot advance is reported", async () => {
  const folder = flow(
    ``,
    `const a = g.sh("true", { id: "a" }); a.hold(); if (args[0]) await g.sh("true", { id: "b", after: [a] });`,
  );
  expect(await folder.go()).toMatchObject({ code: 1, stderr: expect.stringContaining("held and never released: a") });
  expect(await folder.go("await")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("awaits node b, but node a is held"),
  });
});

test("a stopped node fails at once and is not tried again, wherever it was", async () => {
  const folder = flow(
    `spin() { mark("spin"); for (;;); }, nothing(_) {}`,
    `const why = (node) => node.then(() => "done", (error) => error.kind + ": " + error.message);
     const early = g.sh("true", { id: "early" }); early.stop("not wanted");
     const spin = g.call(t.spin, [], { id: "spin" }), behind = g.sh("true", { after: [spin] });
     const writer = g.sh("echo half >part; touch " + process.cwd() + "/written; sleep 100", { id: "writer" });
     while (!has("marks") || !has("written")) await pause();
     await writer.fetch("part", "got/part");
     for (const node of g.select("running")) node.stop();
     const outcomes = await Promise.all([early, spin, behind, writer].map(why));
     const many = Array.from({ length: 3000 }, (_, at) => g.call(t.nothing, [at]));
     await many[50]; many.forEach((node) => node.stop()); await Promise.all(many.map(why));
     return [...outcomes, behind.state];`,
  );
  const { code, stdout, stderr } = await folder.go("--host-cpus", "2");
  const stopped = (id) => `stopped: node ${id} failed: it was stopped by the workflow`;
  expect(code).toBe(1);
  expect(JSON.parse(stdout || "0"), stderr)
    .toEqual([
      "stopped: node early failed: not wanted",
      stopped("spin"),
      stopped("spin"),
      stopped("writer"),
      "blocked",
    ]);
  expect([folder.marks(), folder.read("got/part")]).toEqual([["spin"], "half\n"]);
});

test("a node declared done gives its value to its children, even after failing, and stays done", async () => {
  const folder = flow(
    `fail() { mark("ran"); throw new Error("no"); }, twice: (x) => 2 * x`,
    `const skipped = g.call(t.fail, [1]), failed = g.call(t.fail, [2], { tries: 1 });
     const results = g.all([g.call(t.twice, [skipped]), g.call(t.twice, [failed])]);
     skipped.markDone(4);
     await failed.then(null, () => failed.markDone(5));
     return results;`,
  );
  expect([await folder.result(), await folder.result(), folder.marks()]).toEqual([[8, 10], [8, 10], ["ran"]]);
});

test("a reset runs the node and its descendants again, whether they were done or failed", async () => {
  const folder = flow(
    `count() { mark("count"); return fs.readFileSync("marks", "utf8").split("\\n").length - 1; },
     odd(n) { if (n === 2) throw new Error("even"); return 10 * n; }, same: (x) => x`,
    `const count = g.call(t.count, []), last = g.call(t.same, [g.call(t.odd, [count], { tries: 1 })]), seen = [];
     for (let round = 0; round < 3; round++) { if (round > 0) count.reset(); seen.push(await last.then(null, () => last.state)); }
     return seen;`,
  );
  expect(await folder.result()).toEqual([10, "blocked", 30]);
});

test("options can be set on a selection until the next await", async () => {
  const folder = flow(
    `cpus: (_) => context().cpus`,
    `const all = g.all([g.fork("F", [1, 2], (n) => g.call(t.cpus, [n], { tries: 1 })), g.call(t.cpus, [3])]);
     for (const node of g.select(/F\\..*/)) node.set({ cpus: 2, label: "wide" });
     const cpus = await all;
     try { all.set({ cpus: 1 }); } catch (error) { return [cpus, g.select(/wide/).length, error.message]; }`,
  );
  expect(await folder.result("--host-cpus", "2")).toEqual([
    [[2, 2], 1],
    3,
    expect.stringContaining("scheduled already"),
  ]);
});

test("status follows a failed node that is marked done, and one that is reset and fails anew", async () => {
  const folder = flow(
    ``,
    `const [a, b] = ["a", "b"].map((id) => g.sh("false", { id, tries: 1 }));
     for (const node of [a, b]) await node.then(null, () => node.markDone());
     b.reset();`,
  );
  await folder.go();
  expect((await folder.drover(["status", "flow.ts"])).stdout).toMatch(/1 done, 0 running, 1 failed[^]*Failed:\n +b /);
});

test("a node that is stopped before it starts is named, and status counts it as failed", async () => {
  const folder = flow(``, `const a = g.sh("true", { id: "a" }); g.sh("true", { after: [a] }); a.stop();`);
  expect((await folder.go()).stderr).toContain("stopped by the workflow before starting: a\n");
  expect((await folder.drover(["status", "flow.ts"])).stdout).toContain("1 failed, 1 blocked");
});
