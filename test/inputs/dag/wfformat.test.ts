import { expect, test } from "bun:test";
import { join } from "node:path";
import process from "node:process";
import { ROOT, scratch } from "../../support/drover.ts";

const SCRIPT = [process.execPath, join(ROOT, "scripts/wfformat-to-dag.ts")];
const PARENTS = { merge: ["left one", "right/two"], "left one": ["split"], "right/two": ["split"], split: [] };
const RECORD = JSON.stringify({
  workflow: {
    specification: { tasks: Object.entries(PARENTS).map(([id, parents]) => ({ id, parents })) },
    execution: { tasks: Object.keys(PARENTS).map((id) => ({ id, runtimeInSeconds: 5, memoryInBytes: 1_500_000 })) },
  },
});

test("a record becomes a DAG that runs, and fails without its edges", async () => {
  const folder = scratch({ "record.json": RECORD });
  const { stdout: dag } = await folder.run([...SCRIPT, "record.json", "--scale", "0.002", "--runtime"]);
  expect(dag).toContain("TASK left_one -m 2 --runtime 0.0100s sh -c");
  folder.write("loose.dag", dag.replace(/^(EDGE|TASK split).*/gm, ""));
  expect(await folder.drover(["loose.dag"])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("parent 3 has not finished"),
  });
  folder.write("w.dag", dag);
  const { code, stderr } = await folder.drover(["w.dag"]);
  expect([code, stderr]).toEqual([0, expect.stringContaining("4 done")]);
});

test("other JSON is refused with the cause", async () => {
  const { code, stderr } = await scratch({ "a.json": "{}" }).run([...SCRIPT, "a.json"]);
  expect([code, stderr]).toEqual([2, expect.stringContaining("not WfFormat")]);
});
