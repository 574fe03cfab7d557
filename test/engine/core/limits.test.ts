import { expect, test } from "bun:test";
import fc from "fast-check";
import { Floor, times } from "./floor.ts";

const startsOf = (floor) => Object.fromEntries(floor.starts.map(({ id, start }) => [id, start]));

test("a limit holds over all hosts, and a task that waits for it holds no core", () => {
  const lines = [times(3, (at) => `TASK l${at} -p 9 --uses licence x 2`), times(3, (at) => `TASK free${at} x 5`)];
  const floor = new Floor(lines, [{ cpus: 2 }, { cpus: 2 }], { limits: { licence: 1 } }).run();
  expect(startsOf(floor)).toEqual({ l0: 0, l1: 2, l2: 4, free0: 0, free1: 0, free2: 0 });
});

test("small uses do not starve a large one that is more urgent", () => {
  const lines = [
    "TASK first -p 9 --uses db x 3",
    "TASK large -p 5 --uses db=2 x 1",
    times(9, (at) => `TASK s${at} --uses db x 2`),
  ];
  expect(new Floor(lines, [{ cpus: 4 }], { limits: { db: 2 } }).run().of("large").start).toBe(3);
});

test("narrow users of a limit do not starve a wide one that waits for CPUs", () => {
  const lines = [
    "TASK first -p 9 x 3",
    "TASK wide -p 5 -c 2 --uses db x 1",
    times(9, (at) => `TASK s${at} --uses db x 2`),
    times(9, (at) => `TASK free${at} -p -1 x 5`),
  ];
  const floor = new Floor(lines, [{ cpus: 2 }, { cpus: 1 }], { limits: { db: 1 } }).run();
  expect([floor.of("wide").start, floor.starts.length]).toEqual([3, 20]);
});

test("a name with no limit holds nothing back, and a use above its limit is refused", () => {
  const lines = ["TASK a --uses db=3 x 1", "TASK b --uses db=3 x 1"];
  expect(startsOf(new Floor(lines, [{ cpus: 2 }]).run())).toEqual({ a: 0, b: 0 });
  expect(() => new Floor(lines, [{ cpus: 2 }], { limits: { db: 2 } })).toThrow(
    "test.dag:1: task a uses 3 of db, but the limit is 2",
  );
});

test("on any graph no limit is exceeded, and every task runs", () => {
  const limits = { a: 2, b: 3 };
  const upTo = (max) => fc.integer({ min: 0, max });
  const task = fc.record({ a: upTo(2), b: upTo(3), cpus: upTo(2), priority: upTo(2), time: upTo(4), parent: upTo(60) });
  fc.assert(
    fc.property(fc.array(task, { minLength: 1, maxLength: 30, size: "max" }), (tasks) => {
      const lines = tasks.map(({ a, b, cpus, priority, time, parent }, at) => [
        `TASK t${at} -c ${cpus + 1} -p ${priority} ${a ? `--uses a=${a}` : ""} ${b ? `--uses b=${b}` : ""} x ${time}`,
        parent < at ? `EDGE t${parent} t${at}` : [],
      ]);
      const floor = new Floor(lines, [{ cpus: 3 }, { cpus: 4 }], { limits }).run(({ running }) => {
        for (const [name, size] of Object.entries(limits)) {
          expect(running.reduce((sum, { task }) => sum + tasks[task][name], 0)).toBeLessThanOrEqual(size);
        }
      });
      expect(floor.starts).toHaveLength(tasks.length);
    }),
    { seed: 1, numRuns: 200 },
  );
});
