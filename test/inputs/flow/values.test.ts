import { expect, test } from "bun:test";
import fc from "fast-check";
import { decode, encodeValue, sendable } from "../../../src/runners/function/values.ts";

const sent = (value) => decode(encodeValue("it", value));

test("any structured value arrives as it was", () => {
  const anything = fc.anything({
    withBigInt: true,
    withDate: true,
    withMap: true,
    withSet: true,
    withTypedArray: true,
    stringUnit: fc.constantFrom("a", "é", "\0", "\ud800", "😀"),
    key: fc.constantFrom("a", "1", "", "toJSON", "constructor", "\udc00"),
  });
  fc.assert(fc.property(anything, (value) => void expect(sent(value)).toEqual(value)), { seed: 1, numRuns: 1000 });
});

test("so do the values that MessagePack has no form for", () => {
  const view = new Float32Array([1, 2, 3]).subarray(1);
  for (
    const value of [
      -0,
      NaN,
      undefined,
      2n ** 70n,
      5n,
      2 ** 53,
      /a/gi,
      new Float16Array([1.5]),
      view,
      new ArrayBuffer(3),
    ]
  ) {
    expect(sent([value])).toStrictEqual([value]);
  }
  expect(Object.entries(sent(JSON.parse(`{"__proto__": 1}`)))).toEqual([["__proto__", 1]]);
  const ring = { name: "ring", members: [] };
  ring.members.push(ring);
  const copy = sent(ring);
  expect(copy.members[0]).toBe(copy);
});

test("a class travels once it is registered, and nesting has a limit", () => {
  class Point {
    constructor(x) {
      this.x = x;
    }
  }
  expect(() => sent({ at: new Point(1) })).toThrow("it (at .at) is an instance of Point");
  sendable("Point", Point, { encode: ({ x }) => ({ x }), decode: ({ x }) => new Point(x) });
  expect(sent([new Point(new Point(-0))])).toStrictEqual([new Point(new Point(-0))]);
  const nested = (depth) => Array.from({ length: depth }).reduce((inner) => [inner], 0);
  expect(sent(nested(400))).toEqual(nested(400));
  expect(() => sent(nested(100_000))).toThrow("nested more than 500 deep");
});
