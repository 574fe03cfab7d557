// The rescue file and the lock, as a user of pegasus-mpi-cluster knows them.
import { expect, test } from "bun:test";
import { chmodSync, copyFileSync } from "node:fs";
import process from "node:process";
import { DROVER, scratch, until } from "../../support/drover.ts";
import { awaitFile } from "./modes.ts";

const CHAIN = "TASK t1 echo t1\nTASK t12 echo t12\nTASK z echo z\nEDGE t1 t12\nEDGE t12 z\n";

test("a finished run leaves a line for each task, and running it again does nothing", async () => {
  const folder = scratch({ "w.dag": CHAIN });
  await folder.drover(["w.dag"]);
  expect(await folder.drover(["w.dag"])).toMatchObject({ code: 0, stdout: "" });
  expect(folder.read("w.dag.rescue")).toBe("\nDONE t1\nDONE t12\nDONE z\n");
});

test.each([
  ["repeats and no last line feed", "\nDONE t1\nDONE t1\nDONE t12", "z\n", ""],
  ["comments and CRLF", "# mine\r\n  DONE t1 \r\n", "t12\nz\n", ""],
  ["a torn keyword", "\nDONE t1\nDO", "t12\nz\n", "cut off"],
  ["a last id that may be torn", "\nDONE t1", "t1\nt12\nz\n", "cut off"],
  ["a task that is gone", "\nDONE gone\nDONE t1\n", "t12\nz\n", "gone"],
  ["a done task whose parent is not", "\nDONE t1\nDONE z", "t12\nz\n", "will run again"],
])("a rescue file with %s is resumed", async (_, rescue, stdout, warning) => {
  const folder = scratch({ "w.dag": CHAIN, state: rescue });
  expect(await folder.drover(["-r", "state", "w.dag"]))
    .toMatchObject({ code: 0, stdout, stderr: expect.stringContaining(warning) });
  expect(folder.lines("state").filter((line) => /t1\b/.test(line))).toHaveLength(1);
  expect(folder.has("w.dag.rescue")).toBe(false);
});

test("after -s, a task that has just failed is no longer done", async () => {
  const folder = scratch({ "w.dag": "TASK a mkdir once" });
  const codes = [];
  for (const args of [[], ["-s"], []]) codes.push((await folder.drover(["w.dag", ...args])).code);
  expect(codes).toEqual([0, 1, 1]);
});

test("with -r /dev/null no task is ever done", async () => {
  const folder = scratch({ "w.dag": "TASK a sh -c 'echo a >>all'" });
  for (const _ of [1, 2]) expect((await folder.drover(["w.dag", "-r", "/dev/null"])).code).toBe(0);
  expect(folder.read("all")).toBe("a\na\n");
});

test("a DAG from a pipe needs a name for its state", async () => {
  const folder = scratch();
  const piped = (...args) => folder.run(["sh", "-c", 'echo TASK a true | "$@"', "sh", DROVER, "/dev/stdin", ...args]);
  expect(await piped()).toMatchObject({ code: 2, stderr: expect.stringContaining("--name") });
  expect([(await piped("--name", "w")).code, folder.lines("w.rescue")]).toEqual([0, ["DONE a"]]);
});

test("a second run is kept out for as long as the first lasts, unless it says -n", async () => {
  const folder = scratch({ "w.dag": `TASK a sh -c 'mkdir begun || exit 0; ${awaitFile("go")}'\nTASK b -p 1 echo b` });
  const first = folder.drover(["w.dag", "-o", "out"]);
  await until(() => folder.has("begun") && folder.lines("w.dag.rescue").length === 1);
  for (const args of [["-s", "-o", "out"], ["-r", "other"]]) {
    expect(await folder.drover(["./w.dag", ...args]))
      .toMatchObject({ code: 2, stderr: expect.stringContaining("already locked by another process") });
  }
  expect([folder.read("out"), folder.lines("w.dag.rescue")]).toEqual(["b\n", ["DONE b"]]);
  expect((await folder.drover(["w.dag", "-n", "-r", "other"])).code).toBe(0);
  first.child.kill("SIGKILL");
  await first;
  expect((await folder.drover(["w.dag"])).code).toBe(0);
});

test("a read-only DAG can be run", async () => {
  const folder = scratch({ "w.dag": "TASK a echo a" });
  chmodSync(folder.path("w.dag"), 0o444);
  // Root could write to it anyway.
  const isRoot = process.getuid() === 0;
  chmodSync(folder.dir, 0o777);
  copyFileSync(DROVER, folder.path("drover"));
  const asUser = isRoot ? ["setpriv", "--reuid", "65534"] : [];
  expect(await folder.run([...asUser, "./drover", "w.dag"])).toMatchObject({ code: 0, stdout: "a\n" });
});
