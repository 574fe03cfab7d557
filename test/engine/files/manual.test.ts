// examples/pipeline, and what docs/files.md says of modules, forwarded data and added tasks.
import { expect, test } from "bun:test";
import { cpSync } from "node:fs";
import { ROOT, scratch } from "../../support/drover.ts";
import { needs } from "../../support/needs.ts";
import { pipeline } from "./pipeline.ts";

test("the example pipeline follows an edit to one sample", async () => {
  const folder = scratch();
  cpSync(`${ROOT}/examples/pipeline`, folder.dir, { recursive: true });
  expect((await folder.drover(["pipeline.dag"])).stderr).not.toContain("warning");
  expect(folder.lines("total.txt").slice(0, 3)).toEqual(["6 the", "2 and", "2 ewe"]);
  folder.write("samples/north.txt", "the the the the\n");
  const { stderr } = await folder.drover(["pipeline.dag"]);
  expect(stderr).toStartWith("drover: 1 done task out of date (split_north: samples/north.txt changed)\n");
  expect(stderr).toContain("5 done (2 earlier)");
  expect(stderr).not.toContain("warning");
  expect(folder.lines("total.txt")[0]).toBe("7 the");
});

test("forwarded data is replaced at the end of its target, and stays where other data follows", async () => {
  const task = (id) => `TASK ${id} --reads ${id} -F ${id}.part=table cp ${id} ${id}.part\n`;
  const folder = pipeline({ "w.dag": task("a") + task("b") });
  await folder.ran("w.dag", "--only", "a");
  await folder.ran("w.dag");
  folder.write("b", "new b\n");
  await folder.ran("w.dag");
  expect(folder.lines("table")).toEqual(["a", "new b"]);
  folder.write("a", "new a\n");
  expect((await folder.ran("w.dag")).stderr).toMatch(/warning: .*table/);
  expect(folder.lines("table")).toEqual(["a", "new b", "new a"]);
});

test("an added task follows the writer of its input, and cannot be a second writer", async () => {
  const folder = pipeline({ "good.dag": "TASK last --reads all cat all", "bad.dag": "TASK rival --writes all true" });
  await folder.ran("w.dag", "--only", "a1");
  expect((await folder.ran("add", "w.dag", "bad.dag")).stderr).toContain("but task join on line 1 also writes it");
  expect((await folder.ran("add", "w.dag", "good.dag")).code).toBe(0);
  expect(await folder.ran("w.dag")).toMatchObject({ code: 0, stdout: "a\nb\n" });
});

test.each([
  ["list", "true\n", /^true-\w+: --rerun names it\n$/],
  ["job.jdl", `Executable = "/bin/true";`, /^job: --rerun names it\n$/],
])("--dry-run reads the state of %s", async (file, text, line) => {
  const folder = pipeline({ [file]: text });
  await folder.ran("run", file);
  const before = folder.listing();
  expect((await folder.drover(["run", file, "--dry-run"])).stdout).toBe("");
  expect((await folder.drover(["run", file, "--dry-run", "--rerun", "*"])).stdout).toMatch(line);
  expect(folder.listing()).toEqual(before);
});

test("status names the changed file of a JDL job, from any folder", async () => {
  const folder = pipeline({ "job.jdl": `Executable = "/bin/true"; InputSandbox = {"a", "b"};` });
  await folder.ran("run", "job.jdl");
  const status = async () => (await scratch().drover(["status", folder.path("job.jdl"), "--task", "job"])).stdout;
  expect(await status()).toMatch(/State: +done\n/);
  folder.write("b", "other\n");
  expect(await status()).toContain("done, but out of date: b changed, so --rerun-changed would run it again");
});

needs("mpiexec.mpich")("stamps come back from other ranks", async () => {
  const folder = pipeline();
  const { code } = await folder.run(["mpiexec.mpich", "-n", "3", `${ROOT}/dist/drover`, "w.dag", "--checksum"]);
  expect(code).toBe(0);
  folder.shiftTime("a", 5);
  expect((await folder.ran("w.dag", "--checksum")).ran).toBe("");
});
