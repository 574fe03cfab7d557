import { expect, test } from "bun:test";
import { SimulatedRun } from "./simulated-run.ts";

test("a run that is stopped before it starts welcomes its workers first, and runs nothing", () => {
  const heard = [];
  const listener = { registered: () => heard.push("registered"), stopping: () => heard.push("stopping") };
  const run = new SimulatedRun(["TASK a x 1"], { hosts: 2, listeners: [listener] });
  run.coordinator.stop({ kind: "signal", signal: 2 });
  run.finish();
  const ranks = [...run.cluster.ranks.values()];
  while (ranks.some(({ process, worker }) => process.isAlive && !worker) && run.agenda.advance());
  expect(ranks.map(({ worker }) => worker !== undefined)).toEqual([true, true]);
  expect(heard).toEqual(["registered", "stopping"]);
  expect(run.starts).toEqual([]);
  expect(run.summary).toMatchObject({ done: 0, stopReason: { kind: "signal", signal: 2 } });
});
