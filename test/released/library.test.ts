import { readFileSync } from "node:fs";
import { expect, test } from "bun:test";
import { user } from "../sites/jobs/support.ts";
import { ROOT } from "../support/drover.ts";

const PROGRAM = { "program.ts": readFileSync(`${ROOT}/test/fixtures/release-0.1.0/program.ts`) };

test("a program written for release 0.1.0 passes the type check", async () => {
  const me = user(PROGRAM);
  await me.drover(["init"]);
  const { code, stdout } = await me.run([`${ROOT}/node_modules/.bin/tsc`]);
  expect(code, stdout).toBe(0);
});

test("a program written for release 0.1.0 runs", async () => {
  const { code, stdout, stderr } = await user(PROGRAM).drover(["run", "program.ts"]);
  expect([code, stdout], stderr).toEqual([0, "o\nworkflow\npool\njobs\n"]);
});
