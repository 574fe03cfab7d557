// Release 0.1.0 (65cc9ef) is a promise. This build may add flags and keys, but must keep all that the release had.
import { readFileSync } from "node:fs";
import { expect, test } from "bun:test";
import { user } from "../sites/jobs/support.ts";
import { DROVER, ROOT, scratch } from "../support/drover.ts";
import { FILES, flagsOf, SCENARIOS } from "./interface.ts";

const released = (name) => JSON.parse(readFileSync(`${ROOT}/test/fixtures/release-0.1.0/${name}`, "utf8"));

test("every released command and flag is there, and takes a value if it did", async () => {
  const flags = new Set(await flagsOf(scratch(), DROVER));
  expect(released("flags.json").filter((flag) => !flags.has(flag))).toEqual([]);
});

for (const [name, pinned] of Object.entries(released("outputs.json"))) {
  test(`${name}: the released exit codes, keys and spellings`, async () => {
    const notes = await SCENARIOS[name](user(FILES, { sites: null }), DROVER);
    const missing = Object.entries(pinned).flatMap(([title, facts]) =>
      facts.filter((fact) => !notes[title].includes(fact)).map((fact) => `${title} => ${fact}`)
    );
    expect(missing).toEqual([]);
  });
}
