import { expect, test } from "bun:test";
import { mayHaveWorkers } from "../../../src/engine/state/gap.ts";
import { scratch } from "../../support/drover.ts";

test.each([
  ["is done", "true", 0],
  ["has failed", "false", 1],
  ["was stopped", `sh -c "kill $PPID; sleep 30"`, 75],
])("the journal of a plain run that %s is not searched for elastic workers", async (_, command, code) => {
  const folder = scratch({ "w.dag": `TASK a ${command}\n` });
  expect((await folder.drover(["w.dag"])).code).toBe(code);
  expect(mayHaveWorkers(undefined, folder.path("w.dag.journal"))).toBe(false);
});
