import { readFileSync } from "node:fs";
import process from "node:process";
import { expect } from "bun:test";
import { ROOT, scratch } from "../support/drover.ts";
import { needs } from "../support/needs.ts";

needs("dot")("the commands in docs/watching.md work", async () => {
  const blocks = readFileSync(`${ROOT}/docs/watching.md`, "utf8").matchAll(/```sh\n([^`]*)```/g);
  const folder = scratch({ "work.dag": "TASK align_1 true\nTASK align_2 sh -c 'echo truncated >&2; exit 3'\n" });
  await folder.drover(["work.dag"]);
  const script = Array.from(blocks, (block) => block[1]).join("");
  const result = await folder.run(["sh", "-ec", script], { env: { PATH: `${ROOT}/dist:${process.env.PATH}` } });
  expect(result).toMatchObject({ code: 0, stderr: "", stdout: expect.stringContaining("truncated") });
  for (const file of ["report.html", "trace.json", "attempts.csv", "work.svg"]) {
    expect(folder.read(file)).toContain("align_2");
  }
});
