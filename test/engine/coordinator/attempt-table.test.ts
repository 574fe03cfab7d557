import { expect, test } from "bun:test";
import fc from "fast-check";
import { AttemptTable } from "../../../src/engine/coordinator/attempt-table.ts";

test("the table agrees with a Map, whatever is added and taken", () => {
  const task = fc.tuple(fc.nat(30), fc.constantFrom(1, 64, 1 << 19)).map(([number, spacing]) => number * spacing);
  const check = (tasks) => {
    const [table, map] = [new AttemptTable(), new Map()];
    for (const task of tasks) {
      expect(table.get(task)).toBe(map.get(task));
      expect(table.take(task)).toBe(map.get(task));
      if (!map.delete(task)) table.add(map.set(task, { task, nextInBucket: undefined }).get(task));
    }
    expect([table.size, table.tasks()]).toEqual([map.size, [...map.keys()].sort((left, right) => left - right)]);
  };
  fc.assert(fc.property(fc.array(task, { maxLength: 200, size: "max" }), check), { seed: 1, numRuns: 50 });
});
