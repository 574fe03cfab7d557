import { expect, test } from "bun:test";
import { DROVER, ROOT, scratch } from "../../support/drover.ts";
import { example, referenceFiles } from "./support.ts";

const BIN = `${ROOT}/node_modules/.bin`;

/** Uses the library with no help from `drover run`, and prints what came of each use. */
const PROGRAM = `import { context, sendable, tasks, threadPool, workflow } from "drover";
import { existsSync } from "node:fs";
class Point { constructor(readonly x: number) {} twice() { return 2 * this.x; } }
sendable("Point", Point, { encode: (point) => point.x, decode: (x) => new Point(x) });
const t = tasks(import.meta.url, {
  grow: (point: Point) => new Point(point.twice()),
  bump: (scratch: { count: number }) => ++scratch.count,
  spin() { for (;;); },
  fail() { throw new Error("no " + context().id); },
});
const doubling = workflow("doubling", (g, [x]) => g.call(t.grow, [new Point(Number(x))]));
if (import.meta.main) {
  const seen: unknown[] = [], message = (error: Error) => error.message;
  const pool = threadPool({ threads: 1 }), template = { count: 0 };
  const [spin, queued, bumps] = [pool.call(t.spin, []), pool.sh("touch never"), [1, 2].map(() => pool.call(t.bump, [template]))];
  seen.push([spin.state, queued.state]);
  queued.cancel();
  await new Promise((done) => setTimeout(done, 200));
  spin.cancel();
  seen.push(await Promise.all(bumps), await spin.then(null, message), await pool.sh(["sh", "-c", "exit 3"]));
  seen.push((await pool.call(t.fail, []).then(null, message)).replace(/ \\(.*/, ""));
  const sleeper = pool.sh("sleep 100");
  pool.close();
  seen.push(sleeper.state, existsSync("never"));

  const first = await doubling.run({ args: ["2"], quiet: true });
  seen.push((await doubling.run({ args: [String(first.x)], mode: "serial", quiet: true })).twice());
  seen.push((await doubling.plan(["1"])).map(({ action }) => action));
  await doubling.clean();
  seen.push(existsSync("doubling.values"));
  seen.push(await workflow("failing", (g) => void g.call(t.fail, [], { id: "f" })).run({ tries: 1 }).catch((error) => error.id));
  seen.push(await workflow("endless", (g) => g.call(t.spin, [])).run({ signal: AbortSignal.timeout(100) }).catch(message));
  console.log(JSON.stringify(seen));
}
`;

const RUNTIMES = {
  "the one file": [DROVER, "run"],
  Bun: [`${BIN}/bun`],
  Deno: [`${BIN}/deno`, "run", "-A", "--config", `${ROOT}/deno.json`],
};

test.each(Object.keys(RUNTIMES))("a program uses the pool and runs workflows in turn under %s", async (runtime) => {
  const folder = scratch({
    "program.ts": PROGRAM,
    "node_modules/drover/index.ts": `export * from "${ROOT}/src/api/index.ts";`,
  });
  const { code, stdout, stderr } = await folder.run([...RUNTIMES[runtime], "program.ts"]);
  expect(code, stderr).toBe(0);
  expect(JSON.parse(stdout)).toEqual([
    ["running", "queued"],
    [1, 1],
    "the task was cancelled",
    3,
    "task fail failed: Error: no fail",
    "cancelled",
    false,
    16,
    ["grow"],
    false,
    "f",
    "stopped by SIGTERM",
  ]);
});

test("a module that runs its workflow on every import is told what to do", async () => {
  const folder = scratch({
    "eager.ts": `import { tasks, workflow } from "drover";
      const t = tasks(import.meta.url, { one: () => 1 });
      await workflow("w", (g) => g.call(t.one, [])).run({ tries: 1 });`,
  });
  const { code, stderr } = await folder.drover(["run", "eager.ts"]);
  expect([code, stderr]).toEqual([1, expect.stringContaining("put its run() under if (import.meta.main)")]);
});

const MISUSES = `import { type Node, tasks, workflow } from "drover";
const t = tasks(import.meta.url, {
  text: async (n: number) => String(n),
  sum: (parts: number[], options: { scale: number }) => parts.length * options.scale,
  Model: class { constructor(readonly size: number) {} run() { return [this.size]; } },
});
workflow("types", async (g) => {
  const text: Node<string> = g.call(t.text, [1]);
  const sum = g.call(t.sum, [g.call(t.Model, [2]), { scale: g.call(t.sum, [[1], { scale: 1 }]) }]);
  const pair: [string, number] = await g.all([text, sum]);
  g.sweep("S", { n: [1, 2], word: ["a"] }, ({ n, word }) => g.call(t.text, [n + word.length]));
  // @ts-expect-error
  g.call(t.text, [text]);
  // @ts-expect-error
  g.call(t.text, []);
  // @ts-expect-error
  g.call(t.sum, [g.fork("F", [1], (n) => g.call(t.text, [n])), { scale: 1 }]);
  // @ts-expect-error
  g.call(t.sum, [[sum], { scale: text }]);
  // @ts-expect-error
  g.call(t.Model, [g.sh("true")]);
  // @ts-expect-error
  g.sh("true", { retries: 2 });
  return pair;
});
`;

test("drover init writes a workflow that runs, and types that check links", async () => {
  const folder = scratch({
    ...referenceFiles(),
    "root.ts": example("root"),
    "words.ts": example("words"),
    "misuses.ts": MISUSES,
  });
  expect((await folder.drover(["init"])).code).toBe(0);
  expect((await folder.drover(["run", "flow.ts"])).stdout).toBe("pi is about 3.141593\n");
  expect(await folder.run([`${BIN}/tsc`])).toMatchObject({ code: 0, stdout: "" });
  folder.write("flow.ts", "mine");
  expect((await folder.drover(["init"])).stderr).toContain("kept flow.ts");
  expect(folder.read("flow.ts")).toBe("mine");
});
