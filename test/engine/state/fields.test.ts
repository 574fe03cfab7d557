import { expect, test } from "bun:test";
import fc from "fast-check";
import { unpack } from "msgpackr/unpack";
import { Buffer } from "node:buffer";
import { ByteWriter } from "../../../src/base/byte-writer.ts";
import { putField } from "../../../src/engine/state/fields.ts";

const simple = fc.oneof(
  fc.integer({ min: -200, max: 70_000 }),
  fc.integer(),
  fc.double().map((number) => number + 0),
  fc.constantFrom(null, true, false, -33, -32, 127, 128, 65_535, 65_536, 2 ** 31, 2 ** 40),
  fc.string({ maxLength: 300, size: "max" }),
  fc.string({ unit: "binary" }),
  fc.uint8Array({ maxLength: 300, size: "max" }).map((bytes) => Buffer.from(bytes)),
);
const row = fc.array(fc.oneof(simple, fc.array(simple)), { maxLength: 25, size: "max" });

test("the library reads back whatever rows are encoded", () => {
  const out = new ByteWriter(1);
  const check = (rows) => {
    putField(out, rows);
    expect(unpack(Buffer.from(out.take()))).toEqual(rows);
  };
  fc.assert(fc.property(fc.array(row), check), { seed: 1, numRuns: 60 });
  check([[Buffer.alloc(200_000, 7), Array.from({ length: 70_000 }, (_, host) => host)], ["after"]]);
});
