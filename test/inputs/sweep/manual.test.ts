import { expect, test } from "bun:test";
import { readFileSync, symlinkSync } from "node:fs";
import process from "node:process";
import { ROOT, scratch } from "../../support/drover.ts";

test("the commands in docs/sweeps.md work", async () => {
  const blocks = readFileSync(`${ROOT}/docs/sweeps.md`, "utf8").matchAll(/```sh\n([^`]*)```/g);
  const folder = scratch({
    "a.fq": "",
    "data/b.fq": "",
    simulate: '#!/bin/sh\necho "seed $2"\n',
    count: '#!/bin/sh\necho "$2 $3" > "$5"\n',
  });
  symlinkSync(`${ROOT}/examples`, folder.path("examples"));
  const env = { PATH: `${ROOT}/dist:${process.env.PATH}` };
  let printed = "";
  for (const [, block] of blocks) {
    // The first example compresses it.
    folder.write("c.fq", "1\n2\n");
    // The list's state belongs in the scratch folder, and twenty seeds show as much as all of them.
    const script = block.replace("commands.txt", "$& --name list").replace("..100000", "..20");
    const { code, stdout, stderr } = await folder.run(["sh", "-ec", script], { env });
    expect(code, script + stderr).toBe(0);
    printed += stdout;
  }
  expect(["small.gz", "a.fq.gz"].filter(folder.has)).toHaveLength(2);
  expect([folder.read("b.31.txt"), folder.read("c.fq.count")]).toEqual(["31 data/b.fq\n", "2\n"]);
  expect(printed).toContain("water at 300 K\n");
  expect(printed).toMatch(/seeds: finished.*\n20 done[^]*\nseed 17\n$/);
});
