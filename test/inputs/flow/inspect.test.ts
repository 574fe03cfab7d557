// The commands that look at a workflow without running it.
import { expect, test } from "bun:test";
import { flow } from "./support.ts";

const FAN = [
  `id: (x) => x`,
  `for (let at = 0; at < Number(args[0] ?? 1); at++) g.call(t.id, [at], { id: "n" + at }); return 0;`,
];

test("check and graph take the workflow's arguments, and other inputs take none", async () => {
  const folder = flow(...FAN, { files: { "w.dag": "TASK a true\n" } });
  expect((await folder.drover(["check", "flow.ts", "--", "3"])).stdout).toContain("3 tasks");
  await folder.result("2");
  const drawn = async (...args) =>
    new Set((await folder.drover(["graph", "flow.ts", ...args])).stdout.match(/"n\d/g)).size;
  expect([await drawn(), await drawn("--", "4")]).toEqual([2, 4]);
  for (const command of ["check", "graph"]) expect((await folder.drover([command, "w.dag", "3"])).code).toBe(2);
});

test("plan says that a workflow grows, and after a run keeps the order of its awaits", async () => {
  const folder = flow(
    `async next(x) { await pause(); return x + 1; }`,
    `let x = Number(args[0] ?? 0); for (let round = 0; round < 4; round++) x = await g.call(t.next, [x]); return x;`,
  );
  const plan = (...args) => folder.drover(["plan", "flow.ts", "--nodes=1", "--host-cpus=4", "--json", ...args]);
  expect((await plan()).stderr).toContain("may grow as it runs; this is a forecast for the 1 task before");
  await folder.result();
  await folder.result();
  const { stdout, stderr } = await plan();
  expect(stderr).toContain("grows as it runs; this is a forecast for the 4 tasks of its last run");
  expect(JSON.parse(stdout)[0].utilization).toBeLessThanOrEqual(0.25);
  expect((await plan("--", "100")).stderr).toContain("may grow");
});
