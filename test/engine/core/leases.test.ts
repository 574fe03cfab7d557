import { expect, test } from "bun:test";
import { Floor, times } from "./floor.ts";

/** One slot, whose first task has taken `seconds`. Returns the floor and the next pass. */
function afterFirstTask(lines, seconds, mayLease = true) {
  const floor = new Floor(["TASK first -p 99 x 1", lines], [{ cpus: 2, slots: 1 }], { leases: true });
  const [first, ...others] = floor.decide();
  expect(others).toEqual([]);
  floor.scheduler.vacate(first.slot, seconds);
  floor.graph.markDone(first.task);
  return [floor, floor.decide(mayLease)];
}

const idsOf = (decisions) => decisions.map(({ id }) => id).join(" ");
const many = times(100, (at) => `TASK t${at} x 1`);

test("the shorter tasks have been, the more are leased ahead", () => {
  const counts = [1, 0.02, 0.002].map((seconds) => afterFirstTask(many, seconds)[1].length);
  expect(counts[0]).toBe(1);
  expect(counts[1]).toBeGreaterThan(1);
  expect(counts[2]).toBeGreaterThan(5 * counts[1]);
  expect(afterFirstTask(many, 0.002, false)[1]).toHaveLength(1);
});

test.each(["-c 2", "-m 10", "-r 1s", "--group g", "-F a=b"])(
  "a task with %s is not leased behind a plain one",
  (ask) => {
    const lines = ["TASK a -p 3 x 1", "TASK b -p 2 x 1", `TASK odd -p 1 ${ask} x 1`, "TASK c x 1"];
    expect(idsOf(afterFirstTask(lines, 0.001)[1])).toBe("a b");
  },
);

test("a chain is leased link by link, up to a task that forwards data", () => {
  const lines = ["TASK a x 1", "TASK b x 1", "TASK c -f V=out x 1", "TASK d x 1", "EDGE a b", "EDGE b c", "EDGE c d"];
  const [floor, decisions] = afterFirstTask(lines, 0.001);
  expect(idsOf(decisions)).toBe("a b c");
  expect(decisions.map(({ after }) => after)).toEqual([-1, floor.graph.find("a"), floor.graph.find("b")]);
});

test("a chain does not pass ready work of higher priority", () => {
  const lines = ["TASK a -p 2 x 1", "TASK child x 1", "TASK urgent -p 1 x 1", "EDGE a child"];
  expect(idsOf(afterFirstTask(lines, 0.001)[1])).toBe("a urgent");
});

test("a task that is given back keeps its place", () => {
  const [floor, [running, ...leased]] = afterFirstTask(many, 0.01);
  for (const { task, slot } of leased.toReversed()) {
    floor.scheduler.withdraw(slot);
    floor.scheduler.giveBack(task);
  }
  floor.scheduler.vacate(running.slot, 0.01);
  expect(idsOf(floor.decide())).toStartWith(idsOf(leased));
});
