// Counted limits, as each kind of input states them.
import { expect, test } from "bun:test";
import { scratch } from "../../support/drover.ts";
import { flow } from "../../inputs/flow/support.ts";
import { inModes, LOCAL, MPICH, numbered } from "../run/modes.ts";

/** It fails if another task runs it at the same time. */
const ALONE = "mkdir busy && sleep 0.03 && rmdir busy";
const WIDE = ["-j", "4", "--host-cpus", "4"];

inModes("tasks that use a limit of one never overlap", [LOCAL, MPICH], async (command) => {
  const folder = scratch({ "w.dag": numbered(8, (at) => `TASK t${at} --uses db sh -c '${ALONE}'`) });
  const { code, stderr } = await folder.run([...command, "w.dag", "--limit", "db=1"]);
  expect(code, stderr).toBe(0);
});

test("--uses covers every task of a list or a sweep", async () => {
  const folder = scratch({ list: numbered(4, (at) => `${ALONE} # ${at}`) });
  const flags = [...WIDE, "--uses", "db=2", "--limit", "db=3"];
  const sweep = ["sweep", ...flags, "--range", "i=1..4"], command = ["--", "sh", "-c", ALONE, "{i}"];
  expect((await folder.drover(["run", "list", ...flags])).code).toBe(0);
  expect((await folder.drover([...sweep, ...command])).code).toBe(0);
  expect((await folder.drover([...sweep, "--emit-dag", ...command])).stdout).toContain(" --uses db=2 ");
});

test("a TypeScript node takes `uses`", async () => {
  const folder = flow(
    `async alone(_) { mark("in"); await pause(); mark("out"); }`,
    `await g.all([1, 2, 3].map((n) => g.call(t.alone, [n], { uses: { db: 1 } }))); return 0;`,
  );
  await folder.result(...WIDE, "--limit", "db=1");
  expect(folder.marks().join(" ")).toBe("in out in out in out");
});

test("a misspelt name is warned of, and plan keeps to a limit", async () => {
  const folder = scratch({ "w.dag": numbered(4, (at) => `TASK t${at} -r 10s --uses licence true`) });
  const { stdout } = await folder.drover([
    "plan",
    "w.dag",
    "--nodes=1",
    "--host-cpus=8",
    "--limit=licence=2",
    "--json",
  ]);
  expect(JSON.parse(stdout)[0].makespan).toBeCloseTo(20, 0);
  const { stderr } = await folder.drover(["w.dag", "--limit", "license=1"]);
  expect(stderr).toContain("tasks use licence, which has no limit");
  expect(stderr).toContain("no task uses the limit license");
});

test.each([["db", "NAME=N"], ["db=0", ">= 1"], ["db=1", "uses 2 of db, but the limit is 1"]])(
  "--limit %s is refused",
  async (limit, cause) => {
    const folder = scratch({ "w.dag": "TASK a --uses db=2 true\n" });
    expect(await folder.drover(["w.dag", "--limit", limit]))
      .toMatchObject({ code: 2, stderr: expect.stringContaining(cause) });
  },
);
