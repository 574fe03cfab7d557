// The commands open no connection, so they run outside the private network of the run.
import { expect } from "bun:test";
import { sendRequest } from "../../../src/engine/requests/send.ts";
import { statePaths } from "../../../src/engine/state/paths.ts";
import { until } from "../../support/drover.ts";
import { sharedRig } from "../../support/rig.ts";
import { codesOf, elasticFolder, elasticTest, gates } from "../../engine/elastic/support.ts";

const rig = sharedRig({});
const OPEN = ["w.dag", "--keep-open"];

elasticTest("added tasks, cancellations and a close all outlast the coordinator", async () => {
  const folder = elasticFolder({ "w.dag": gates(["a"]) }, await rig());
  const first = folder.join("first", OPEN);
  await folder.taskOf("first");
  const second = folder.join("second", OPEN);
  const input = `TASK b sh -c 'echo so far; ./gate b'\n${gates(["c", "d"])}EDGE b c\nEDGE b d\n`;
  expect((await folder.drover(["add", "w.dag", "-"], { input })).code).toBe(0);
  expect(await folder.taskOf("second")).toBe("b");
  await until(async () => (await folder.drover(["logs", "w.dag", "b"])).stdout === "so far\n");
  expect((await folder.drover(["cancel", "w.dag", "--task", "d"])).code).toBe(0);
  expect((await folder.drover(["close", "w.dag"])).code).toBe(0);
  first.child.kill("SIGKILL");
  await first;
  expect((await folder.drover(["add", "w.dag", "-"], { input: gates(["e"]) })).stderr).not.toContain("not running");
  expect((await folder.drover(["logs", "w.dag", "b"])).stdout).toBe("so far\n");
  folder.write("go", "");
  expect(await codesOf(second)).toEqual([1]);
  expect(folder.doneIds()).toEqual(["a", "b", "c", "e"]);
  expect([folder.startsOf("b"), folder.startsOf("d")]).toEqual([1, 0]);
});

elasticTest("cancel stops every process of an elastic run", async () => {
  const folder = elasticFolder({ "w.dag": gates(["a", "b"]) }, await rig());
  const processes = [folder.join("first"), folder.join("second")];
  await until(() => folder.lines("starts").length === 2);
  expect((await folder.drover(["cancel", "w.dag"])).stdout).toContain("stopped");
  expect(await codesOf(...processes)).toEqual([75, 75]);
  expect(folder.lines("starts")).toHaveLength(2);
});

elasticTest("a request that comes in the moment of an election is answered by the winner", async () => {
  const folder = elasticFolder({ "w.dag": "" }, await rig());
  const first = folder.join("first", OPEN);
  while (!folder.has("w.dag.owner")) await Bun.sleep(1);
  expect(await sendRequest(statePaths(`${folder.dir}/w.dag`), { kind: "close" })).toMatchObject({ kind: "answer" });
  expect(await codesOf(first)).toEqual([0]);
});
