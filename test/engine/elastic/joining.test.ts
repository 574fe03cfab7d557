import { expect } from "bun:test";
import { symlinkSync } from "node:fs";
import { DROVER, ROOT, until } from "../../support/drover.ts";
import { sharedRig } from "../../support/rig.ts";
import { codesOf, elasticFolder, elasticTest, gates } from "./support.ts";

const rig = sharedRig({});

elasticTest("five processes that start at once are one run, and a late one exits at once", async () => {
  const ids = ["a", "b", "c", "d", "e"];
  const folder = elasticFolder({ "w.dag": gates(ids) }, await rig());
  const processes = ids.map((who) => folder.join(who));
  await until(() => folder.lines("starts").length === 5);
  expect(new Set(folder.lines("starts").map((line) => line.split(" ")[1])).size).toBe(5);
  folder.write("go", "");
  expect(await codesOf(...processes)).toEqual([0, 0, 0, 0, 0]);
  expect(await codesOf(folder.join("late"))).toEqual([0]);
  expect(folder.lines("ends").sort()).toEqual(ids);
  expect(folder.doneIds()).toEqual(ids);
  expect(["w.dag.owner", "w.dag.secret"].filter(folder.has)).toEqual([]);
});

elasticTest("every process exits 1 when the run ends with failures", async () => {
  const folder = elasticFolder({ "w.dag": `${gates(["a", "b"])}TASK c false\nEDGE a c\n` }, await rig());
  const processes = [folder.join("one"), folder.join("two")];
  await until(() => folder.lines("starts").length === 2);
  folder.write("go", "");
  expect(await codesOf(...processes)).toEqual([1, 1]);
});

elasticTest("a process that differs is refused with the difference", async () => {
  const folder = elasticFolder({ "w.dag": gates(["a"]), "other.dag": gates(["b"]) }, await rig());
  const first = folder.join("first");
  await folder.taskOf("first");
  const refusals = await Promise.all([
    folder.join("x", ["w.dag", "--tries", "3", "--strict-limits"]),
    folder.join("x", ["other.dag", "--name", "w.dag"]),
    folder.join("x", ["w.dag", "-s"]),
    folder.join("x", ["w.dag", "--interface", "none0"]),
    folder.drover(["w.dag"]),
    folder.drover(["w.dag", "--idle-timeout", "5s"]),
  ]);
  expect(refusals.map(({ code }) => code)).toEqual([2, 2, 2, 2, 2, 2]);
  const [options, workflow, afresh, network, plain, idle] = refusals.map(({ stderr }) => stderr);
  expect(options).toContain("it has --tries 1, and this process has --tries 3");
  expect(options).toContain("it has no --strict-limits, and this process has --strict-limits");
  expect(workflow).toContain("its workflow differs");
  expect(afresh).toContain("-s cannot go with --elastic");
  expect(network).toContain("no such interface with an address; it has lo");
  expect(plain).toContain("already locked");
  expect(idle).toContain("--idle-timeout needs --elastic");

  // A record that names the same live process, as a later drover would write it.
  const owner = folder.owner();
  folder.write("other.dag.owner", JSON.stringify({ ...owner, elastic: { ...owner.elastic, protocol: 999 } }));
  const { code, stderr } = await folder.join("x", ["other.dag"]);
  expect([code, stderr]).toEqual([2, expect.stringContaining("another version of drover, with protocol 999")]);
  folder.write("go", "");
  expect(await codesOf(first)).toEqual([0]);
});

elasticTest("a process in another working folder is refused, but not one that has another name for it", async () => {
  const folder = elasticFolder({ "w.dag": gates(["a", "b"]), "sub/empty": "" }, await rig());
  const first = folder.join("first");
  await folder.taskOf("first");
  const elsewhere = await folder.join("x", ["../w.dag"], await rig(), ["env", "-C", "sub", DROVER]);
  expect([elsewhere.code, elsewhere.stderr]).toEqual([2, expect.stringContaining("has the working folder 'sub'")]);
  symlinkSync(folder.dir, folder.path("alias"));
  const second = folder.join("second", ["alias/w.dag"]);
  await folder.taskOf("second");
  folder.write("go", "");
  expect(await codesOf(first, second)).toEqual([0, 0]);
});

elasticTest("a task waits for a host that is large enough and has time for it", async () => {
  const dag = `${gates(["wide"], "-c 4")}${gates(["long"], "--runtime 1h")}TASK small true\n`;
  const folder = elasticFolder({ "w.dag": dag, go: "" }, await rig());
  const small = folder.join("small", ["w.dag", "--host-cpus", "1", "--max-wall-time", "10"]);
  await until(() => small.stderrSoFar().includes("task wide waits for a host with 4 CPUs"));
  await until(() => small.stderrSoFar().includes("task long waits for a host with more time left"));
  const large = folder.join("large", ["w.dag", "--host-cpus", "4"]);
  expect(await codesOf(small, large)).toEqual([0, 0]);
  expect(folder.lines("starts").sort()).toEqual(["long large", "wide large"]);
});

elasticTest("--idle-timeout sends a process home, and a host script's failure costs only its process", async () => {
  const files = { "w.dag": gates(["a"]), script: '#!/bin/sh\n[ "$WHO" != broken ]\n' };
  const folder = elasticFolder(files, await rig());
  const args = ["w.dag", "--host-script", "./script", "--idle-timeout", "0.2s"];
  const busy = folder.join("busy", args);
  await folder.taskOf("busy");
  const [idle, broken] = await Promise.all([folder.join("idle", args), folder.join("broken", args.slice(0, 3))]);
  expect([idle.code, idle.stderr]).toEqual([75, "drover: left the run: nothing to do for 0.2s\n"]);
  expect([broken.code, broken.stderr]).toEqual([1, expect.stringContaining("host script ./script")]);
  folder.write("go", "");
  expect(await codesOf(busy)).toEqual([0]);
});

elasticTest("the source takes part under Deno, as a worker and as the coordinator", async () => {
  const folder = elasticFolder({ "w.dag": gates(["a", "b", "c"]) }, await rig());
  const first = folder.join("first");
  await folder.taskOf("first");
  const deno = folder.join("deno", ["w.dag"], await rig(), [
    `${ROOT}/node_modules/.bin/deno`,
    "run",
    "-A",
    `${ROOT}/src/main.ts`,
  ]);
  const task = await folder.taskOf("deno");
  first.child.kill();
  await first;
  const last = folder.join("last", ["w.dag"], await rig(), [DROVER]);
  await folder.taskOf("last");
  folder.write("go", "");
  expect(await codesOf(deno, last)).toEqual([0, 0]);
  expect(folder.startsOf(task)).toBe(1);
});
