import { expect, test } from "bun:test";
import { State } from "../../../src/engine/graph/graph.ts";
import { Random } from "../simulation/random.ts";
import { Floor, run, times } from "./floor.ts";

const ONE_CPU = [{ cpus: 1 }];

test("a higher priority goes first, and equals go in the order of the file", () => {
  const lines = ["TASK z x 1", "TASK low -p -1 x 1", "TASK a x 1", "TASK high -p 5 x 1", "TASK m -m 7 x 1"];
  expect(run(lines, ONE_CPU).order).toBe("high z a m low");
});

test("a task that becomes ready queues behind its equals", () => {
  const lines = ["TASK child x 1", "TASK parent -p 1 x 1", "TASK other x 1", "EDGE parent child"];
  expect(run(lines, ONE_CPU).order).toBe("parent other child");
});

test("the longest path goes first, but not ahead of a priority", () => {
  const lines = ["TASK mid -r 5s x 5", "TASK head -r 1s x 1", "TASK tail -r 9s x 9", "TASK vip -p 1 -r 1s x 1"];
  expect(run([lines, "EDGE head tail"], ONE_CPU).order).toBe("vip head tail mid");
});

test("without estimates a path is counted in tasks", () => {
  const chain = ["TASK a x 1", "TASK b x 1", "TASK c x 1", "EDGE a b", "EDGE b c"];
  expect(run([times(3, (at) => `TASK s${at} x 1`), chain], [{ cpus: 2 }]).now).toBe(3);
});

test("on random graphs one slot runs tasks as a plain sort by priority, path and arrival would", () => {
  for (let seed = 0; seed < 150; seed++) {
    const random = new Random(seed);
    const tasks = times(random.integer(1, 60), (at) => ({
      id: `t${at}`,
      priority: random.pick([0, 0, 1, -1]),
      seconds: random.integer(1, 4),
      memory: random.integer(0, 20),
      parents: new Set(times(at && random.integer(0, 3), () => random.integer(0, at - 1))),
      path: 0,
    }));
    for (const task of tasks.toReversed()) {
      task.path += task.seconds;
      for (const parent of task.parents) tasks[parent].path = Math.max(tasks[parent].path, task.path);
    }
    const lines = tasks.map(({ id, priority, seconds, memory, parents }) => [
      `TASK ${id} -p ${priority} -r ${seconds}s -m ${memory} x ${seconds}`,
      [...parents].map((parent) => `EDGE t${parent} ${id}`),
    ]);
    const expected = [];
    for (const ready = tasks.filter(({ parents }) => parents.size === 0); ready.length > 0;) {
      const next = ready.sort((left, right) => right.priority - left.priority || right.path - left.path).shift();
      expected.push(next.id);
      ready.push(...tasks.filter(({ parents }) => parents.delete(tasks.indexOf(next)) && parents.size === 0));
    }
    expect(run(lines, ONE_CPU).order, `seed ${seed}`).toBe(expected.join(" "));
  }
});

test("a join takes no slot and no time, and holds its children until all its parents are done", () => {
  // The children are urgent, so they would pass the other parents if they were released early.
  const floor = run([
    ["TASK busy -p 1 x 100", "TASK join :", "TASK again -c 99 :", "EDGE join again"],
    times(3, (at) => [`TASK p${at} x 1`, `TASK c${at} -p 1 x 1`, `EDGE p${at} join`, `EDGE again c${at}`]),
  ], [{ cpus: 2 }]);
  expect(floor.order).toBe("busy p0 p1 p2 c0 c1 c2");
  expect(floor.of("c0").start).toBe(3);
  expect(floor.graph.countIn(State.done)).toBe(9);
});

test("near the wall time only what can finish, is restartable or has no estimate starts", () => {
  const floor = new Floor([
    ["TASK first -p 1 -r 6s x 6", "TASK long -r 5s x 5", "TASK short -r 2s x 2", "TASK unknown x 1"],
    ["TASK saves -p -1 -r 1h --restartable x 1", "TASK after x 1", "EDGE long after"],
  ], ONE_CPU);
  floor.deadline = 10;
  expect(floor.run().order.split(" ").sort()).toEqual(["first", "saves", "short", "unknown"]);
  expect(floor.graph.stateOf(floor.graph.find("long"))).toBe(State.deferred);
});

test("a chain and a fan of 200,000 tasks are walked without recursion or rescans", () => {
  const count = 200_000;
  const lines = times(count, (at) => `TASK t${at} :\nEDGE t${at} last${at > 0 ? `\nEDGE t${at - 1} t${at}` : ""}`);
  const floor = run([lines, "TASK last x 1"], ONE_CPU);
  expect(floor.graph.countIn(State.done)).toBe(count + 1);
});

test("joins are handed out a few at a time, each once, and all before the tasks that they release", () => {
  const joins = times(5000, (at) => [`TASK j${at} :`, `EDGE j${at} urgent`]);
  const floor = new Floor(["TASK other x 1", "TASK urgent -p 1 x 1", joins], ONE_CPU);
  const ids = [];
  while (ids.length < joins.length) {
    const decisions = floor.decide();
    expect(decisions.length).toBeWithin(1, 100);
    for (const { id, task } of decisions) ids.push(id), floor.graph.markDone(task);
  }
  expect(ids).toEqual(times(5000, (at) => `j${at}`));
  expect(floor.run().order).toBe("urgent other");
});
