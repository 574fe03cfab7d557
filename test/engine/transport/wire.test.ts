import { expect, test } from "bun:test";
import fc from "fast-check";
import { Buffer } from "node:buffer";
import { commandHash, encodedCommandHash } from "../../../src/engine/graph/task.ts";
import { EncodedAssignment } from "../../../src/engine/protocol/encoded-assignment.ts";
import { parseDag } from "../../../src/inputs/dag/dag.ts";
import { OUTCOMES } from "../../../src/engine/protocol/messages.ts";
import {
  decodeToCoordinator,
  decodeToWorker,
  encodeToCoordinator,
  encodeToWorker,
} from "../../../src/engine/transport/wire.ts";

const SETTINGS = { seed: 1, numRuns: 200 };
const text = fc.string({ unit: "binary" });
const count = fc.integer({ min: -1, max: 2 ** 31 - 1 });
const seconds = fc.double({ min: 0, max: 2e9, noNaN: true });
const maybe = (arbitrary) => fc.option(arbitrary, { nil: undefined });
const payload = fc.record({ bytes: fc.uint8Array(), held: maybe(count) }).map((part) => ({
  ...part,
  size: part.bytes.length,
}));
const batchOf = (fields) => fc.array(fc.record(fields), { maxLength: 300, size: "max" });

test("assignments cross the wire unchanged, whatever their words hold", () => {
  const assignments = batchOf({
    task: count,
    queue: count,
    after: count,
    maxWait: seconds,
    isAwaited: fc.boolean(),
    priority: count,
    pathSeconds: seconds,
    expiresAt: fc.constant(0),
    id: text,
    argv: fc.array(text),
    cpus: count,
    memory: count,
    extras: maybe(fc.record({ cwd: text })),
  });
  fc.assert(
    fc.property(
      assignments,
      fc.array(fc.record({ queue: count, width: count })),
      seconds,
      (assignments, queues, interval) => {
        const message = { kind: "run", assignments, queues, pace: { interval, leastGap: interval / 2 } };
        expect(decodeToWorker(encodeToWorker(message).slice())).toEqual(message);
      },
    ),
    { ...SETTINGS, numRuns: 30 },
  );
});

test("assignments that are alike cross the wire unchanged, also when an id starts with a byte order mark", () => {
  const terms = { cpus: 1, memory: 2, queue: 3, maxWait: 4, after: 5, isAwaited: false, priority: 6, pathSeconds: 7 };
  const changes = Object.entries(terms).flatMap(([name, value]) => [{}, {}, { [name]: value ? 9 : true }]);
  const assignments = changes.map((change, task) => (
    { task, id: `\ufefft${task}`, argv: ["echo", `${task}`], expiresAt: 0, ...terms, ...change }
  ));
  const message = { kind: "run", assignments, queues: [], pace: { interval: 0, leastGap: 0 } };
  expect(decodeToWorker(encodeToWorker(message).slice())).toEqual(message);
});

test("results cross the wire unchanged", () => {
  const results = batchOf({
    task: count,
    start: seconds,
    seconds,
    cpuSeconds: seconds,
    status: fc.oneof(fc.constant(0), count),
    outcome: fc.constantFrom(...OUTCOMES),
    details: maybe(
      fc.oneof(
        fc.record({ reason: text }),
        fc.record({ stdout: maybe(payload), stderr: maybe(payload), peakMemory: maybe(seconds) }),
      ),
    ),
  });
  fc.assert(
    fc.property(results, fc.array(count), fc.array(count), (results, starts, returned) => {
      const message = { kind: "report", results, starts, returned };
      expect(decodeToCoordinator(encodeToCoordinator(message).slice())).toEqual(message);
    }),
    { ...SETTINGS, numRuns: 30 },
  );
});

test("a DAG's commands cross the wire as bytes just as they do as strings, and have the same hash", () => {
  const word = fc.oneof(fc.constantFrom("", "a", "ab", "a b", "x".repeat(100)), fc.stringMatching(/^[ -~]*$/));
  const task = fc.record({
    id: fc.constantFrom("t", "é", "\u{1f600}", "long".repeat(80)),
    options: fc.constantFrom("", "-c 2", "--env A=b"),
    program: fc.constantFrom("a", "ab", "/bin/true"),
    words: fc.array(word),
    isAsBytes: fc.boolean(),
  });
  const quote = (text) => `"${text.replace(/["\\]/g, "\\$&")}"`;
  const terms = { cpus: 1, memory: 2, extras: undefined, queue: 3, maxWait: 4, after: 5, isAwaited: true };
  Object.assign(terms, { priority: 6, pathSeconds: 7 });
  const run = (assignments) => ({ kind: "run", assignments, queues: [], pace: { interval: 0, leastGap: 0 } });
  fc.assert(
    fc.property(fc.array(task, { maxLength: 40, size: "max" }), (tasks) => {
      const lines = tasks.map(({ id, options, program, words }, at) =>
        `TASK ${id}${at} ${options} ${program} ${words.map(quote).join(" ")}\n`
      );
      const { graph, spec, encodedCommand } = parseDag(Buffer.from(lines.join("")), "w.dag");
      const plain = tasks.map(({ id, program, words }, task) => (
        { task, id: `${id}${task}`, argv: [program, ...words], ...terms, expiresAt: 0 }
      ));
      const mixed = tasks.map(({ isAsBytes }, task) => {
        const command = encodedCommand(task);
        expect([encodedCommandHash(command), command.options]).toEqual([commandHash(spec(task)), spec(task).options]);
        return isAsBytes ? new EncodedAssignment(graph, command, task, ...Object.values(terms)) : plain[task];
      });
      expect(decodeToWorker(encodeToWorker(run(mixed)).slice())).toEqual(run(plain));
      expect(encodedCommand(tasks.length)).toBeUndefined();
    }),
    SETTINGS,
  );
});

test("a command that is not ASCII has no encoded form, whose hash would differ", () => {
  expect(parseDag(Buffer.from("TASK a echo é\n"), "w.dag").encodedCommand(0)).toBeUndefined();
});
