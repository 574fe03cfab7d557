import { expect, test } from "bun:test";
import { scratch } from "../../support/drover.ts";

test.each([
  ["a file of InputSandbox", () => `InputSandbox = "data/in"; StdInput = "in";`],
  ["a StdInput outside the sandbox", (folder) => `StdInput = "${folder.path("data/in")}";`],
])("a job counts as changed when %s does", async (_, attributes) => {
  const folder = scratch({ "data/in": "old\n" });
  folder.write("job.jdl", `Executable = "/bin/cat"; ${attributes(folder)}`);
  const run = (...flags) => folder.drover(["run", "job.jdl", ...flags]);
  expect((await run()).stdout).toBe("old\n");
  expect((await run("--rerun-changed")).stdout).toBe("");
  folder.write("data/in", "newer\n");
  expect(await run())
    .toMatchObject({ stdout: "", stderr: expect.stringContaining("the input files of 1 done task have changed") });
  expect((await run("--rerun-changed")).stdout).toBe("newer\n");
  expect((await run()).stderr).not.toContain("warning");
});
