import { expect, test } from "bun:test";
import { Buffer } from "node:buffer";
import { truncateSync } from "node:fs";
import { readUserFile, sizeLimit } from "../../src/base/read-file.ts";
import { DROVER, scratch } from "../support/drover.ts";

const LIMIT = sizeLimit(1, "a test");

test("a file at the limit is read whole, and one byte more is refused", () => {
  const bytes = Buffer.alloc(1 << 20, "abc");
  const folder = scratch({ full: bytes, over: Buffer.alloc(bytes.length + 1), empty: "" });
  expect(readUserFile(folder.path("full"), LIMIT).equals(bytes)).toBe(true);
  expect(readUserFile(folder.path("empty"), LIMIT).length).toBe(0);
  expect(() => readUserFile(folder.path("over"), LIMIT)).toThrow("it is larger than 1 MiB, the limit for a test");
});

test("an endless device is refused at the limit", () => {
  expect(() => readUserFile("/dev/zero", LIMIT)).toThrow("cannot read /dev/zero: it is larger than 1 MiB");
});

test("a pipe is read whole", async () => {
  const line = `seq 100000 | ${DROVER} sweep --table /dev/stdin --dry-run -- echo {1} | tail -1`;
  expect((await scratch().run(["sh", "-c", line])).stdout).toBe("echo 100000\n");
});

test.each([
  ["w.dag", "check w.dag"],
  ["list", "check list"],
  ["t.csv", "sweep --table t.csv -- true"],
  ["values", "sweep --lines v=values -- true"],
  ["j.jdl", "check j.jdl"],
  ["ids", "status --id-file ids"],
])("a terabyte in %s is refused unread", async (name, line) => {
  const folder = scratch({ [name]: "" });
  truncateSync(folder.path(name), 2 ** 40);
  const { code, stderr } = await folder.drover(line.split(" "));
  expect([code, stderr]).toEqual([2, expect.stringContaining(`cannot read ${name}: it is larger than`)]);
});
