import { expect, test } from "bun:test";
import fc from "fast-check";
import zlib from "node:zlib";
import { crc32 } from "../../ffi/checksum.ts";

test("the checksum is zlib's, which stored state has in it", () => {
  const data = fc.oneof(fc.uint8Array(), fc.string({ unit: "binary" }), fc.constant("lone \ud800"));
  const start = fc.option(fc.integer({ min: 0, max: 2 ** 32 - 1 }), { nil: undefined });
  fc.assert(fc.property(data, start, (...args) => void expect(crc32(...args)).toBe(zlib.crc32(...args))), { seed: 1 });
});
