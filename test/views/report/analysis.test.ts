// Runs whose idle time has one known cause.
import { expect, test } from "bun:test";
import { json, pastRun, waves } from "../fixtures.ts";

const chain = waves(10, 1).map((task, at) => ({ ...task, parents: at > 0 ? [`t${at - 1}`] : [] }));
const wide = { id: "wide", start: 100, seconds: 1, cpus: 8, parents: ["t9"] };

test.each([
  ["dependencies", [{ cpus: 8 }], [...chain, wide], 700, "critical path|time limit"],
  [
    "tail",
    [{ cpus: 4 }, { cpus: 4 }],
    [...waves(7, 7), { id: "long", start: 0, seconds: 100, host: 1 }],
    630,
    "Request 1 host instead of 2",
  ],
  ["startUp", [{ cpus: 1 }], [{ id: "late", start: 50, seconds: 50 }], 50, "time limit of `0:03:00`"],
  ["slots", [{ cpus: 8, slots: 2 }], waves(200, 2), 6000, "-j auto"],
  ["memory", [{ cpus: 8, memory: 8000 }], waves(200, 2, { memory: 4000, peak: 400 }), 6000, "give it `-m 512`"],
  ["gpus", [{ cpus: 8, gpus: 2 }], waves(200, 2, { gpus: 1 }), 6000, "GPUs ran out"],
  ["fit", [{ cpus: 8 }], waves(100, 1, { cpus: 5, used: 1 }), 3000, "reserves 5 cores and uses 1.0; give it `-c 1`"],
  ["handOver", [{ cpus: 2 }], waves(20000, 2, { seconds: 0.001, gap: 0.001 }), 20, "more work in each task"],
])("idle time is put down to %s", async (cause, hosts, tasks, expected, advice) => {
  const report = await json(pastRun(hosts, tasks), ["report", "w.dag"]);
  const { allocated, busy, idle } = report.coreSeconds;
  expect((allocated - busy) / expected).toBeCloseTo(1, 1);
  expect(idle[cause] / expected).toBeCloseTo(1, 1);
  expect(Object.values(idle).reduce((sum, part) => sum + part) / (allocated - busy)).toBeCloseTo(1, 2);
  expect(report.advice.join("\n")).toMatch(new RegExp(advice));
});

test("the critical path is the chain that took longest, not the one with most tasks", async () => {
  const report = await json(
    pastRun([{ cpus: 2 }], [
      { id: "end", start: 11, seconds: 2, parents: ["slow", "quick2"] },
      { id: "root", start: 0, seconds: 1 },
      { id: "quick1", start: 1, seconds: 3, parents: ["root"] },
      { id: "quick2", start: 4, seconds: 4, parents: ["quick1"] },
      { id: "slow", start: 1, seconds: 10, parents: ["root"], program: "/opt/solver" },
    ]),
    ["report", "w.dag"],
  );
  expect(report.criticalPath).toEqual({ seconds: 13, tasks: ["root", "slow", "end"] });
  expect(report.utilization).toBeCloseTo(20 / 26);
  expect(report.programs.find(({ name }) => name === "work")).toMatchObject({
    done: 4,
    seconds: { least: 1, most: 4 },
  });
  expect(report.programs.find(({ name }) => name === "solver").coreSeconds).toBe(10);
});

test.each([
  ["every core that they reserve", 8, /^$/],
  ["one core each", 1, /^On average work reserves 2.4 cores and uses 1.0/],
])("tasks of one program differ in size and use %s", async (_, used, advice) => {
  const tasks = [...waves(8, 8), { id: "large", start: 10, seconds: 20, cpus: 8, used }];
  const report = await json(pastRun([{ cpus: 8 }], tasks), ["report", "w.dag"]);
  expect(report.advice.filter((text) => text.includes("`-c")).join()).toMatch(advice);
});
