// Processes that come when a run has no coordinator: just after its end, or between two of them.
import { expect, onTestFinished } from "bun:test";
import { rmSync } from "node:fs";
import { DROVER, until } from "../../support/drover.ts";
import { codesOf, elasticFolder, gates, nodesTest, someNodes } from "./support.ts";

const GROUP = `${gates(["a"], "--group g")}TASK b --group g false\nEDGE a b\n`;
const TIDY = "TASK a --writes made sh -c ': >made; ./gate a'\nTASK b --reads made rm made\n";

nodesTest.each([
  ["failures", GROUP, 1],
  ["success", TIDY, 0],
])("a process that never reached a run that ends with %s exits as it does, and a later one resumes", async (
  _,
  dag,
  code,
) => {
  const [one, two] = await someNodes(2);
  const folder = elasticFolder({ "w.dag": dag });
  const first = folder.join("first", ["w.dag"], one);
  await folder.taskOf("first");
  await two.setConnected(false);
  const outsider = folder.join("outsider", ["w.dag"], two);
  await until(() => outsider.stderrSoFar().includes("cannot reach the run's coordinator"));
  folder.write("go", "");
  expect(await codesOf(first, outsider)).toEqual([code, code]);
  expect(folder.lines("starts")).toEqual(["a first"]);
  expect(await codesOf(folder.join("later", ["w.dag"], two))).toEqual([code]);
  expect(folder.lines("starts")).toEqual(["a first", "a later"]);
});

/** The worker is frozen, so the gap after its coordinator lasts for as long as the test likes. Its task goes on. */
async function openGap(signal) {
  const [one, two, three] = await someNodes(3), args = ["w.dag", "--rank-timeout", "4s"];
  const folder = elasticFolder({ "w.dag": gates(["a", "b"]) });
  const coordinator = folder.join("coordinator", args, one);
  await folder.taskOf("coordinator");
  const worker = folder.join("worker", args, two);
  const kept = await folder.taskOf("worker");
  await worker.signal("STOP");
  await coordinator.signal(signal);
  await coordinator;
  const plain = three.run([DROVER, "w.dag", "-j2"], { cwd: folder.dir, env: { WHO: "plain" } });
  onTestFinished(() => plain.child.kill("SIGKILL"));
  await until(() => /elastic run/.test(plain.stderrSoFar()) || folder.lines("starts").length > 2);
  return { folder, worker, kept, plain };
}

nodesTest.each(["TERM", "KILL"])("a plain run keeps out of the gap after a coordinator that got %s", async (signal) => {
  const { folder, worker, kept, plain } = await openGap(signal);
  expect(folder.lines("starts")).toHaveLength(2);
  await worker.signal("CONT");
  const { code, stderr } = await plain;
  expect([code, stderr]).toEqual([2, expect.stringMatching(/already locked .* on node2/)]);
  folder.write("go", "");
  expect(await codesOf(worker)).toEqual([0]);
  expect(folder.startsOf(kept)).toBe(1);
});

nodesTest("a plain run resumes an elastic one once no process has taken it over", async () => {
  const { folder, worker, plain } = await openGap("TERM");
  await worker.signal("KILL");
  await worker;
  folder.write("go", "");
  expect(await codesOf(plain)).toEqual([0]);
  expect(folder.lines("ends").sort()).toEqual(["a", "b"]);
});

nodesTest("a plain run that waits in the gap can be stopped", async () => {
  const { folder, plain } = await openGap("TERM");
  await plain.signal("TERM");
  const { code, stderr } = await plain;
  expect([code, stderr]).toEqual([75, expect.stringContaining("stopped before the run began")]);
  expect([folder.lines("starts").length, folder.has("w.dag.owner")]).toEqual([2, false]);
});

nodesTest("a plain run keeps out of a gap that opens while it is taking the lock", async () => {
  const [one, two, three] = await someNodes(3), args = ["w.dag", "--rank-timeout", "4s"];
  // A record from elsewhere is watched for some seconds, which holds the plain run just before the lock.
  const record = { host: "elsewhere", pid: 1, machine: "other", heartbeat: Date.now() / 1000 };
  const folder = elasticFolder({ "w.dag": gates(["a", "b"]), "w.dag.owner": JSON.stringify(record) });
  const plain = three.run([DROVER, "w.dag", "-j2"], { cwd: folder.dir, env: { WHO: "plain" } });
  onTestFinished(() => plain.child.kill("SIGKILL"));
  await until(() => plain.stderrSoFar().includes("checking whether"));
  await plain.signal("STOP");
  rmSync(folder.path("w.dag.owner"));
  const coordinator = folder.join("coordinator", args, one);
  await folder.taskOf("coordinator");
  const worker = folder.join("worker", args, two);
  const kept = await folder.taskOf("worker");
  await worker.signal("STOP");
  await coordinator.signal("TERM");
  await coordinator;
  await plain.signal("CONT");
  await until(() => /elastic run/.test(plain.stderrSoFar()) || folder.lines("starts").length > 2);
  expect(folder.lines("starts")).toHaveLength(2);
  await worker.signal("CONT");
  expect(await codesOf(plain)).toEqual([2]);
  folder.write("go", "");
  expect([await codesOf(worker), folder.startsOf(kept)]).toEqual([[0], 1]);
});
