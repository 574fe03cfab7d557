import { expect, test } from "bun:test";
import { renameSync } from "node:fs";
import { scratch, until } from "../../support/drover.ts";

const WAITING = { "w.dag": "TASK a sh -c 'echo a >>ran; until [ -e go ]; do sleep 0.05; done'\n" };

function putRecord(folder, age = 0) {
  const record = { version: 1, host: "elsewhere", pid: 7, jobId: "42", heartbeat: Date.now() / 1000 - age };
  folder.write("record", JSON.stringify(record));
  renameSync(folder.path("record"), folder.path("w.dag.owner"));
}

test("a second run is refused, by the lock or by the record alone, unless it has -n", async () => {
  const folder = scratch(WAITING);
  const first = folder.drover(["w.dag"]);
  await until(() => folder.has("ran"));
  const refused = { code: 2, stderr: expect.stringContaining(`process ${first.child.pid} on`) };
  expect(await folder.drover(["w.dag"])).toMatchObject(refused);
  // An editor saves to a new file, which has no lock.
  folder.write("edited", "TASK b true\n");
  renameSync(folder.path("edited"), folder.path("w.dag"));
  expect(await folder.drover(["w.dag"])).toMatchObject(refused);
  expect((await folder.drover(["w.dag", "-n"])).code).toBe(0);
  const { heartbeat, pid } = JSON.parse(folder.read("w.dag.owner"));
  expect(pid).toBe(first.child.pid);
  await until(() => JSON.parse(folder.read("w.dag.owner")).heartbeat > heartbeat);
  folder.write("go", "");
  expect((await first).code).toBe(0);
  expect(folder.has("w.dag.owner")).toBe(false);
});

test.each([false, true])("of runs that start together with no lock, one gets in (dead record: %p)", async (isDead) => {
  const names = ["0", "1", "2", "3", "4", "5"];
  const folder = scratch(Object.fromEntries(names.map((name) => [name, WAITING["w.dag"]])));
  if (isDead) putRecord(folder, 3600);
  const codes = [];
  const runs = names.map((name) => folder.drover([name, "-r", "w.dag.rescue"]).then(({ code }) => codes.push(code)));
  await until(() => codes.length === names.length - 1);
  folder.write("go", "");
  await Promise.all(runs);
  expect([codes, folder.lines("ran")]).toEqual([[2, 2, 2, 2, 2, 0], ["a"]]);
});

test("a live run on another host keeps this one out", async () => {
  const folder = scratch(WAITING);
  putRecord(folder);
  const beating = setInterval(() => putRecord(folder), 100);
  const result = await folder.drover(["w.dag"]).finally(() => clearInterval(beating));
  expect(result).toMatchObject({ code: 2, stderr: expect.stringContaining("run by process 7 on elsewhere, job 42") });
  expect(folder.has("w.dag.rescue")).toBe(false);
});

test("a record from another host that has stopped changing is taken over", async () => {
  const folder = scratch({ ...WAITING, go: "" });
  putRecord(folder);
  expect(await folder.drover(["w.dag"])).toMatchObject({
    code: 0,
    stderr: expect.stringContaining("checking whether"),
  });
});

test.each(["", "null", '{"pid":', '{"heartbeat":1}'])("the record or draft %p blocks nothing", async (text) => {
  const folder = scratch({
    ...WAITING,
    "go": "",
    "w.dag.owner": text,
    ...text.endsWith("}") && { "w.dag.owner.new": text },
  });
  expect((await folder.drover(["w.dag"])).code).toBe(0);
});

test("a run that finds its record taken over stops, and leaves the record", async () => {
  const folder = scratch(WAITING);
  const run = folder.drover(["w.dag"]);
  await until(() => folder.has("ran"));
  const beating = setInterval(() => putRecord(folder), 100);
  const result = await run.finally(() => clearInterval(beating));
  expect(result).toMatchObject({ code: 1, stderr: expect.stringContaining("another run has taken over") });
  expect(folder.has("w.dag.owner")).toBe(true);
});
