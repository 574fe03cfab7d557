import { expect, test } from "bun:test";
import fc from "fast-check";
import { Buffer } from "node:buffer";
import { Refusal } from "../../../src/base/errors.ts";
import { parseDag } from "../../../src/inputs/dag/dag.ts";
import { State } from "../../../src/engine/graph/graph.ts";
import { readRescue } from "../../../src/engine/state/rescue.ts";
import { scratch } from "../../support/drover.ts";
import { diskHolding, RUNS } from "./support.ts";

/** Many are the start of another. */
const IDS = ["t", "t1", "t12", "t123", "t2", "é", "éé", "DONE"];
const DAG = IDS.map((id) => `TASK ${id} sh -c "echo ${id} >>ran"\n`).join("");

function read(bytes, grows) {
  const { graph } = parseDag(Buffer.from(DAG), "w.dag");
  const contents = readRescue(diskHolding(Buffer.from(bytes)), "w.dag.rescue", graph, grows);
  return { ...contents, done: [...graph.tasksIn(State.done)].map((task) => graph.id(task)) };
}

const fileOf = (ids) => Buffer.from(`\n${ids.map((id) => `DONE ${id}\n`).join("")}`);
const someIds = fc.shuffledSubarray(IDS, { minLength: 1 });

test("a file cut anywhere keeps its whole lines and marks no other task done", () => {
  fc.assert(
    fc.property(someIds, fc.nat(), fc.boolean(), (ids, cut, grows) => {
      const bytes = fileOf(ids).subarray(0, cut % fileOf(ids).length);
      const whole = bytes.toString().split("\n").slice(1, -1).map((line) => line.slice(5));
      const { done, unknownIds, isUntidy } = read(bytes, grows);
      expect(done).toEqual(expect.arrayContaining(whole));
      expect(ids).toEqual(expect.arrayContaining([...done, ...unknownIds]));
      expect(isUntidy).toBe(bytes.at(-1) !== 10);
    }),
    RUNS,
  );
});

test("a stretch of zeros or of 0xff costs a warning, and marks no other task done", () => {
  const damage = [fc.nat(), fc.integer({ min: 1, max: 20 }), fc.constantFrom(0, 0xff)];
  fc.assert(
    fc.property(someIds, ...damage, (ids, place, length, byte) => {
      const bytes = fileOf(ids);
      const start = place % bytes.length;
      const { done, unknownIds, warnings } = read(bytes.fill(byte, start, Math.min(start + length, bytes.length)));
      expect(ids).toEqual(expect.arrayContaining([...done, ...unknownIds]));
      expect(done).toEqual(expect.arrayContaining(ids.filter((id) => bytes.includes(`\nDONE ${id}\n`))));
      expect(warnings).not.toEqual([]);
    }),
    RUNS,
  );
});

test("any bytes are read or refused, and only a DONE line marks a task", () => {
  const word = fc.constantFrom("DONE", "done ", " ", "\n", "\r", "\t", "#", "\ufeff", ...IDS).map((w) =>
    Buffer.from(w)
  );
  fc.assert(
    fc.property(
      fc.array(fc.oneof(word, word, fc.uint8Array({ maxLength: 3 })), { maxLength: 40, size: "max" }),
      (parts) => {
        const bytes = Buffer.concat(parts);
        try {
          for (const id of read(bytes).done) expect(bytes.toString()).toMatch(new RegExp(`done\\s+${id}(\\s|$)`, "i"));
        } catch (error) {
          if (!(error instanceof Refusal)) throw error;
        }
      },
    ),
    RUNS,
  );
});

test.each([
  ["CRLF", "\r\nDONE t1\r\nDONE é\r\n"],
  ["a byte order mark", "\ufeffDONE t1\nDONE é\n"],
  ["tabs, blanks, comments and lower case", "# mine\n\n\tdone\tt1  \n\n DONE   é\n"],
  ["repeats and no last line feed, as pegasus-mpi-cluster writes it", "\nDONE t1\nDONE é\nDONE t1\nDONE t2"],
])("a file with %s reads like a clean one", (_, text) => {
  const done = text.endsWith("t2") ? ["t1", "t2", "é"] : ["t1", "é"];
  expect(read(text)).toMatchObject({ done, warnings: [], unknownIds: new Set() });
});

test.each([
  [Buffer.from("\ufeff\nDONE t1\n", "utf16le"), /UTF-16/],
  [Buffer.from("\nDONE t1\n", "utf16le"), /UTF-16/],
  ["\rDONE t1\rDONE t2\r", /carriage return/],
])("a file in another form is refused for what it is (%#)", (bytes, cause) => {
  expect(() => read(bytes)).toThrow(cause);
});

test("a run warns of damage and unknown ids, keeps the old file and leaves a clean one", async () => {
  const rescue = "\nDONE t2\nDONE gone\nDO\0\0 t\nDONE t2\nDONE t12";
  const folder = scratch({ "w.dag": DAG, "w.dag.rescue": rescue });
  const { code, stderr } = await folder.drover(["w.dag"]);
  expect(code).toBe(0);
  expect(stderr).toContain("w.dag.rescue:4: ignoring 1 damaged line");
  expect(stderr).toContain("w.dag.rescue:6: ignoring the last line");
  expect(stderr).toMatch(/1 unknown task .*\(gone\)/);
  expect(folder.lines("ran").sort()).toEqual(IDS.filter((id) => id !== "t2").sort());
  expect(folder.lines("w.dag.rescue").sort()).toEqual([...IDS, "gone"].map((id) => `DONE ${id}`).sort());
  expect(folder.read("w.dag.rescue.damaged")).toBe(rescue);
});
