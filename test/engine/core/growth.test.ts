import { expect, test } from "bun:test";
import { State } from "../../../src/engine/graph/graph.ts";
import { Random } from "../simulation/random.ts";
import { Floor, times } from "./floor.ts";

function admit(floor) {
  expect(floor.graph.analyse()).toBeUndefined();
  floor.admit();
}

test("added tasks wait for running parents and not for done ones", () => {
  const floor = new Floor(["TASK quick x 1", "TASK slow x 5"], [{ cpus: 4 }]);
  floor.fill();
  floor.finishNext();
  floor.add("a", 1, ["quick"]);
  floor.add("b", 1, ["slow", "a", "slow"]);
  admit(floor);
  floor.run();
  expect([floor.of("a").start, floor.of("b").start]).toEqual([1, 5]);
});

test("a ready task that gets a new parent waits for it", () => {
  const floor = new Floor(["TASK first -p 1 x 1", "TASK old -p 1 x 1"], [{ cpus: 1 }]);
  floor.fill();
  floor.graph.link(floor.add("new", 1), floor.graph.find("old"));
  admit(floor);
  expect(floor.run().order).toBe("first new old");
});

test("a cycle among added tasks is reported, and one that fits no host is refused", () => {
  const floor = new Floor("TASK root x 1", [{ cpus: 1 }]);
  floor.add("big", 1, [], { cpus: 2 });
  expect(() => admit(floor)).toThrow("task big fits no host");
  const other = new Floor("TASK root x 1", [{ cpus: 1 }]);
  const [a, b] = [other.add("a", 1, ["root"]), other.add("b", 1, ["a"])];
  other.graph.link(b, a);
  expect(other.graph.analyse().sort()).toEqual([a, b]);
});

test("a reset task runs again, and so do its descendants but not its siblings", () => {
  const floor = new Floor([[..."abcd"].map((id) => `TASK ${id} x 1`), "EDGE a b", "EDGE b c", "EDGE a d"], [{
    cpus: 1,
  }]);
  floor.run().graph.reset(floor.graph.find("b"));
  expect(floor.run().order).toBe("a b d c b c");
});

test("with random growth, holds and resets, a task starts when it is free to and at no other time", () => {
  for (let seed = 0; seed < 200; seed++) {
    const random = new Random(seed);
    const floor = new Floor("TASK t0 x 1", [{ cpus: random.pick([1, 3, 50]) }]);
    const { graph } = floor;
    const [parents, done, held] = [[[]], new Set(), new Set()];
    const isRunning = (task) => floor.running.some((start) => start.task === task);
    const isFree = (task) => !done.has(task) && !held.has(task) && parents[task].every((parent) => done.has(parent));
    const withDescendants = (root) =>
      parents.reduce((set, list, task) => list.some((up) => set.has(up)) ? set.add(task) : set, new Set([root]));
    for (let turn = 0; turn < 150 || floor.running.length > 0 || held.size > 0; turn++) {
      const task = random.integer(0, graph.size - 1);
      const action = turn < 150 ? random.pick(["grow", "hold", "unhold", "reset", "finish", "finish"]) : "drain";
      if (action === "grow") {
        for (let count = random.integer(1, 4); count > 0; count--) {
          parents.push(times(random.integer(0, 3), () => random.integer(0, graph.size - 1)));
          const options = { priority: random.integer(0, 2), memory: random.integer(0, 9) };
          floor.add(`t${graph.size}`, random.integer(1, 5), parents.at(-1).map((parent) => `t${parent}`), options);
        }
        admit(floor);
      } else if (action === "hold" && !done.has(task) && !isRunning(task)) graph.hold(task), held.add(task);
      else if (action === "reset" && ![...withDescendants(task)].some(isRunning)) {
        graph.reset(task);
        withDescendants(task).forEach((each) => done.delete(each));
      } else if (action === "unhold" || action === "drain") {
        for (const each of held) graph.unhold(each), held.delete(each);
      }
      if (["finish", "drain"].includes(action) && floor.running.length > 0) done.add(floor.finishNext().task);
      floor.fill();
      const free = [...parents.keys()].filter(isFree);
      const running = floor.running.map((start) => start.task);
      const isRight = running.every(isFree) && new Set(running).size === Math.min(free.length, floor.hosts[0].cpus);
      if (!isRight) throw new Error(`seed ${seed}, turn ${turn}: ${running} run, and ${free} are free to`);
    }
    expect(graph.countIn(State.done), `seed ${seed}`).toBe(graph.size);
  }
});
