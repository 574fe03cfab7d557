import { expect, test } from "bun:test";
import fc from "fast-check";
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
const batchOf = (fields) => fc.array(fc.record(fields), { maxLength: 300, size: "max" });

test("assignments cross the wire unchanged, whatever their words hold", () => {
  const assignments = batchOf({
    task: count,
    slot: count,
    after: count,
    id: text,
    argv: fc.array(text),
    cpus: count,
    memory: count,
    extras: maybe(fc.record({ cwd: text })),
  });
  fc.assert(
    fc.property(assignments, seconds, (assignments, patience) => {
      const message = { kind: "run", assignments, patience };
      expect(decodeToWorker(encodeToWorker(message).slice())).toEqual(message);
    }),
    { ...SETTINGS, numRuns: 30 },
  );
});

test("results cross the wire unchanged", () => {
  const results = batchOf({
    task: count,
    slot: count,
    start: seconds,
    seconds,
    cpuSeconds: seconds,
    status: count,
    outcome: fc.constantFrom(...OUTCOMES),
    details: maybe(fc.record({ reason: text })),
  });
  fc.assert(
    fc.property(results, fc.array(count), (results, returned) => {
      const message = { kind: "report", results, returned };
      expect(decodeToCoordinator(encodeToCoordinator(message).slice())).toEqual(message);
    }),
    SETTINGS,
  );
});
