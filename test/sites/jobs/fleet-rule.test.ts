import { expect, test } from "bun:test";
import { isFailure, reasonToStop, wantedAllocations } from "../../../src/sites/jobs/fleet-rule.ts";

const shape = { maxJobs: 10, hostsEach: 4, slotsEach: 100, secondsEach: 7200, firstTasks: 250 };
const outlook = (hosts, ready, running, more = {}) => ({ hosts, demand: { ready, running, shortages: [], ...more } });
const lacking = (tasks, seconds) => ({ shortages: [{ tasks, seconds, example: "big", waitsFor: "a large host" }] });

test.each([
  ["before the run has begun, enough for its first tasks", { hosts: 0 }, 0, 3],
  ["no more than the most", outlook(4, 1e6, 100), 1, 10],
  ["as many as the ready tasks fill, going by what one holds", outlook(4, 9, 4), 1, 4],
  ["none beyond the running ones when nothing is ready", outlook(8, 0, 150), 2, 2],
  ["one that has started and not joined is counted once", outlook(4, 100, 100), 2, 2],
  ["hosts that were started by hand are no allocations", outlook(8, 100, 200), 0, 1],
  ["when all have gone, enough for what was running too", outlook(0, 100, 150), 0, 3],
  ["one for a run that has not ended", outlook(0, 0, 0), 0, 1],
  ["none for tasks that wait for a limit", outlook(4, 900, 8, { limited: 900 }), 1, 1],
  ["none while a host is idle", outlook(4, 900, 2), 1, 1],
  ["none for tasks that fit no host", outlook(4, 500, 100, lacking(500)), 1, 1],
  ["a new one for a task that needs more time than is left", outlook(4, 1, 0, lacking(1, 3600)), 1, 2],
  ["none for a task that needs more than the time limit", outlook(4, 1, 0, lacking(1, 9000)), 1, 1],
])("allocations wanted: %s", (_, seen, running, wanted) => {
  expect(wantedAllocations(shape, seen, running)).toBe(wanted);
});

test("an allocation has failed if it broke early or the run got no further", () => {
  const judged = (wasOrderly, seconds, sawProgress) => isFailure({ wasOrderly, seconds, sawProgress });
  expect([judged(true, 60, true), judged(false, 3600, true)]).toEqual([false, false]);
  expect([judged(false, 5, true), judged(true, 7200, false)]).toEqual([true, true]);
});

test("it stops after three failures in a row, or after one if what is left fits no host", () => {
  expect(reasonToStop(shape, outlook(0, 5, 0), ["a", "b"])).toBeUndefined();
  expect(reasonToStop(shape, outlook(0, 5, 0), ["a", "b", "c"])).toBe("3 allocations in a row failed; the last: c");
  expect(reasonToStop(shape, outlook(0, 1, 0, lacking(1)), [])).toBeUndefined();
  expect(reasonToStop(shape, outlook(0, 2, 0, lacking(1)), ["a"])).toBeUndefined();
  expect(reasonToStop(shape, outlook(0, 1, 0, lacking(1)), ["a"])).toContain("task big waits for a large host");
});
