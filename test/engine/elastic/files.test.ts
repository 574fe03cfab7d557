// Tasks that name their files, in a run whose coordinator changes.
import { expect } from "bun:test";
import { until } from "../../support/drover.ts";
import { sharedRig } from "../../support/rig.ts";
import { codesOf, elasticFolder, elasticTest, gates } from "./support.ts";

const rig = sharedRig({});

const copy = (id, from, to, sequel = "") =>
  `TASK ${id} --reads ${from} --writes ${to} sh -c 'cat ${from} >${to}; ${sequel} ./gate ${id}'\n`;

/** The coordinator runs `first`, is then held by `hold`, and goes while another process runs `last`. */
async function changeCoordinator(dag, signal, flags = [], meanwhile = () => {}) {
  const files = { "w.dag": `${gates(["hold"], "-p 9")}${dag}EDGE first hold\n`, raw: "one\n", "go.first": "" };
  const folder = elasticFolder(files, await rig()), args = ["w.dag", ...flags];
  const coordinator = folder.join("coordinator", args);
  await until(() => folder.startsOf("hold") === 1);
  const worker = folder.join("worker", args);
  await until(() => folder.startsOf("last") === 1 && folder.doneIds().includes("first"));
  meanwhile(folder);
  coordinator.child.kill(signal);
  await coordinator;
  folder.write("go", "");
  const { code, stderr } = await worker;
  expect(code, stderr).toBe(0);
  expect([folder.startsOf("first"), folder.startsOf("last"), folder.read("out")]).toEqual([1, 1, "one\n"]);
  const stale = async () => (await folder.drover(["run", "--dry-run", ...args])).stdout;
  return { folder, args, stale };
}

const CHAIN = copy("first", "raw", "middle") + copy("last", "middle", "out");

elasticTest.each([
  ["SIGTERM", []],
  ["SIGKILL", ["--checksum"]],
])("what an adopted task has read is on record, after %s with %j", async (signal, flags) => {
  const { folder, args, stale } = await changeCoordinator(CHAIN, signal, flags);
  expect(await stale()).toBe("");
  folder.write("raw", "another\n");
  expect(await codesOf(folder.join("again", args), folder.join("again", args))).toEqual([0, 0]);
  expect([folder.startsOf("first"), folder.startsOf("last"), folder.read("out")]).toEqual([2, 2, "another\n"]);
});

elasticTest("an input that changes during a run is left to the next run, whoever coordinates", async () => {
  const { stale } = await changeCoordinator(CHAIN, "SIGTERM", [], (folder) => folder.write("raw", "another\n"));
  expect(await stale()).toContain("first: raw changed");
});

elasticTest("a new coordinator does not make a file again that a task has cleared away", async () => {
  const dag = copy("first", "raw", "middle") + copy("last", "middle", "out", "rm middle;");
  const { stale } = await changeCoordinator(dag, "SIGKILL");
  expect(await stale()).toContain("first: middle is missing");
});

elasticTest("a new coordinator does not refuse the run for an input that a running task has used up", async () => {
  const dag = `${gates(["first"])}${copy("last", "raw", "out", "rm raw;")}EDGE first last\n`;
  const { folder, args } = await changeCoordinator(dag, "SIGTERM");
  const { code, stderr } = await folder.join("again", args);
  expect([code, stderr]).toEqual([2, expect.stringContaining("reads raw, which does not exist")]);
});

elasticTest("the commands of a TypeScript workflow keep their files' order and records across a takeover", async () => {
  const flow = `import { workflow } from "drover";
export default workflow("w", async (g) => {
  await g.all([
    g.sh("cat raw >middle; ./gate first", { reads: ["raw"], writes: ["middle"] }),
    g.sh("./gate hold", { reads: ["middle"] }),
    g.sh("./gate last; cat middle >out", { reads: ["middle"], writes: ["out"] }),
  ]);
});`;
  const folder = elasticFolder({ "w.ts": flow, raw: "one\n", "go.first": "" }, await rig()), args = ["run", "w.ts"];
  const coordinator = folder.join("coordinator", args);
  await until(() => folder.lines("starts").length === 2);
  const worker = folder.join("worker", args), kept = await folder.taskOf("worker");
  coordinator.child.kill();
  await coordinator;
  folder.write("go", "");
  expect(await codesOf(worker)).toEqual([0]);
  expect(await codesOf(folder.join("late", args))).toEqual([0]);
  expect([folder.startsOf("first"), folder.startsOf(kept), folder.read("out")]).toEqual([1, 1, "one\n"]);
});
