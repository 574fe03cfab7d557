import { expect, test } from "bun:test";
import fc from "fast-check";
import { unpack } from "msgpackr";
import { Buffer } from "node:buffer";
import { cpSync, readFileSync } from "node:fs";
import { hostname } from "node:os";
import { join } from "node:path";
import { crc32 } from "node:zlib";
import { encodeFrame, scanJournal } from "../../../src/engine/state/journal-frames.ts";
import { Frame } from "../../../src/engine/state/journal-records.ts";
import { ROOT, scratch } from "../../support/drover.ts";
import { diskHolding, RUNS } from "./support.ts";

const MAGIC = Buffer.from("c144524a", "hex");

function scan(bytes, options) {
  const found = [];
  const handlers = { [Frame.tasks]: ([[id]]) => found.push(Number(id)) };
  return { found, ...scanJournal(diskHolding(bytes), "w.journal", handlers, options) };
}

/** Some frames are larger than the reader's window. */
const sizes = fc.array(fc.oneof({ weight: 60, arbitrary: fc.nat(200) }, fc.constant(1_100_000)), { minLength: 1 });
const framesOf = (lengths) => lengths.map((size, at) => encodeFrame(Frame.tasks, [[`${at}`, [], "x".repeat(size)]]));

test("damage anywhere is reported, and costs only the frames that it touches", () => {
  const junk = fc.oneof(fc.uint8Array({ maxLength: 300, size: "max" }), fc.constant(MAGIC), fc.constant([]));
  fc.assert(
    fc.property(sizes, fc.nat(), fc.nat(300), junk, fc.boolean(), (lengths, place, removed, inserted, checksAll) => {
      const frames = framesOf(lengths);
      const sound = Buffer.concat(frames);
      const at = place % sound.length;
      const bytes = Buffer.concat([sound.subarray(0, at), Buffer.from(inserted), sound.subarray(at + removed)]);
      const intact = [...frames.keys()].filter((index) => bytes.includes(frames[index]));
      const { found, damagedAt } = scan(bytes, { checksAll });
      expect(found).toEqual(intact);
      expect(damagedAt.length > 0).toBe(intact.reduce((sum, index) => sum + frames[index].length, 0) < bytes.length);
    }),
    RUNS,
  );
});

test("a journal cut anywhere ends at its last whole frame", () => {
  const frames = framesOf([0, 30, 5]);
  for (let cut = 0; cut <= Buffer.concat(frames).length; cut++) {
    const { found, end } = scan(Buffer.concat(frames).subarray(0, cut));
    expect(end).toBe(Buffer.concat(frames.slice(0, found.length)).length);
    expect(cut - end).toBeLessThan(frames[found.length]?.length ?? 1);
  }
});

/** Written from docs/state.md alone. */
function* framesBySpecification(bytes) {
  for (let at = 0, end; at < bytes.length; at = end) {
    end = at + 14 + bytes.readUInt32LE(at + 8);
    expect([bytes.subarray(at, at + 4), bytes[at + 12]]).toEqual([MAGIC, 1]);
    expect(bytes.readUInt32LE(at + 4)).toBe(crc32(bytes.subarray(at + 8, end)));
    yield [bytes[at + 13], unpack(bytes.subarray(at + 14, end))];
  }
}

test("the journal has every attempt with its host, times and outcome, as specified", async () => {
  const folder = scratch({ "w.dag": `TASK a -t 2 -f FD=data sh -c 'echo hi; mkdir tried && exit 3; echo x >&$FD'\n` });
  const before = Date.now() / 1000;
  await folder.drover(["w.dag", "-o", "out"]);
  const frames = [...framesBySpecification(readFileSync(folder.path("w.dag.journal")))];
  const all = (kind) => frames.filter((frame) => frame[0] === kind).flatMap((frame) => frame[1]);
  expect(all(1)).toMatchObject([{ isFresh: true, total: 1, source: { kind: "dag", path: "w.dag" } }]);
  expect(all(2)).toMatchObject([{ name: hostname() }]);
  expect(all(4).map((row) => [row[0], row[1], row[2], row[7], row[8], row[11], row[17]])).toEqual([
    ["a", 1, 0, 1, 3 << 8, "sh", [3, Buffer.from("hi\n"), expect.stringMatching(/\/out$/), 0]],
    ["a", 2, 0, 0, 0, "sh", [3, Buffer.from("hi\n"), expect.stringMatching(/\/out$/), 3]],
  ]);
  for (const row of all(4)) expect(row[4] + row[6]).toBeWithin(before - 1, Date.now() / 1000 + 1);
  expect(all(5)).toEqual([["a", "data", 0, 2, crc32("x\n"), Buffer.from("x\n")]]);
  expect(all(7)).toMatchObject([{ summary: { done: 1, attempts: 2 } }]);
});

test("a run warns once of a damaged stretch and a torn end, and goes on", async () => {
  const folder = scratch({ "w.dag": "TASK a true\n" });
  await folder.drover(["w.dag"]);
  folder.write("w.dag.journal", readFileSync(folder.path("w.dag.journal")).fill(0, 20, 30).subarray(0, -5));
  expect((await folder.drover(["w.dag"])).stderr).toMatch(/damaged stretch at byte 0[^]*torn end[^]*1 earlier/);
  expect((await folder.drover(["w.dag"])).stderr).not.toContain("warning");
});

test("a journal of a later version is refused and left alone", async () => {
  const frame = encodeFrame(Frame.hosts, []).fill(2, 12, 13);
  frame.writeUInt32LE(crc32(frame.subarray(8)), 4);
  const folder = scratch({ "w.dag": "TASK a true\n", "w.dag.journal": frame });
  expect(await folder.drover(["w.dag"])).toMatchObject({ code: 2, stderr: expect.stringContaining("a newer drover") });
  expect(readFileSync(folder.path("w.dag.journal"))).toEqual(frame);
});

test("a run of format 1 that was killed in the middle of an append resumes", async () => {
  const folder = scratch();
  cpSync(join(ROOT, "test/fixtures/run-v1"), folder.dir, { recursive: true });
  const { code, stdout, stderr } = await folder.drover(["work.dag"]);
  expect([code, stdout]).toEqual([0, "second\nthird\n"]);
  expect(stderr).not.toContain("warning");
  expect(folder.read("results.txt")).toBe("first result\nsecond result\nthird result\n");
  expect(folder.has("work.dag.owner")).toBe(false);
});
