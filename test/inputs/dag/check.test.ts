import { expect, test } from "bun:test";
import { mkdirSync, readdirSync, truncateSync } from "node:fs";
import { gzipSync } from "node:zlib";
import { DROVER, scratch } from "../../support/drover.ts";

test("check counts a DAG, and neither runs nor writes anything", async () => {
  const folder = scratch({ "w.dag": "EDGE a b\nEDGE a b\nTASK a touch ran\nTASK b true\n" });
  expect(await folder.drover(["check", "w.dag"])).toMatchObject({ code: 0, stdout: "w.dag: 2 tasks, 1 edge\n" });
  expect(JSON.parse((await folder.drover(["check", "--json", "w.dag"])).stdout)).toMatchObject({ tasks: 2, edges: 1 });
  expect(readdirSync(folder.dir)).toEqual(["w.dag"]);
});

test.each([
  ["is a folder", (folder) => mkdirSync(folder.path("w.dag"))],
  ["No such file", () => {}],
  ["binary file", (folder) => folder.write("w.dag", gzipSync("TASK a true\n"))],
  ["HTCondor DAGMan", (folder) => folder.write("w.dag", "TASK a true\nJOB A a.sub\nJOB B b.sub\nPARENT A CHILD B\n")],
  ["cycle: a -> b -> a", (folder) => folder.write("w.dag", "TASK a true\nTASK b true\nEDGE a b\nEDGE b a\n")],
  ["longer than 16 MiB", (folder) => folder.write("w.dag", `TASK a echo ${"x".repeat(17 << 20)}\n`)],
  ["larger than 8 GiB", (folder) => {
    folder.write("w.dag", "TASK a true\n");
    truncateSync(folder.path("w.dag"), 9 * 2 ** 30);
  }],
])("a file is refused for what it is, and leaves nothing behind: %s", async (cause, make) => {
  const folder = scratch();
  make(folder);
  for (const args of [["w.dag"], ["check", "w.dag"]]) {
    const { code, stdout, stderr } = await folder.drover(args);
    expect([code, stdout, stderr.split("\n")]).toEqual([2, "", [expect.stringContaining(cause), ""]]);
  }
  expect(readdirSync(folder.dir).filter((name) => name !== "w.dag")).toEqual([]);
});

test("an endless stream of edges is refused at the limit", async () => {
  const script = `{ echo TASK a true; echo TASK b true; yes EDGE a b; } | "$0" --name w /dev/stdin`;
  const { code, stderr } = await scratch().run(["sh", "-c", script, DROVER]);
  expect([code, stderr]).toEqual([2, expect.stringContaining("at most 60,000,000 edges")]);
});

test("a graph of unknown size can grow past half of the core's memory", async () => {
  const script = `seq -f 'TASK %.0f x' 9000000 | "$0" check /dev/stdin`;
  expect(await scratch().run(["sh", "-c", script, DROVER]))
    .toMatchObject({ code: 0, stdout: "/dev/stdin: 9,000,000 tasks, 0 edges\n" });
});
