import { expect, test } from "bun:test";
import { Buffer } from "node:buffer";
import { createHash } from "node:crypto";
import { readdirSync, readFileSync, statSync, symlinkSync } from "node:fs";
import { DROVER, scratch, until } from "../../support/drover.ts";
import { awaitFile, inModes, LOCAL, MPICH, numbered, OPEN_MPI } from "./modes.ts";

const noise = (seed, length) => createHash("shake128", { outputLength: length }).update(seed).digest();

inModes("each attempt's output arrives whole and byte for byte", [LOCAL, MPICH, OPEN_MPI], async (command) => {
  const blocks = [20, 4095, 65536, 65537, 300_000, 1 << 20, 5_000_001].map((size) => noise(`${size}`, size));
  const folder = scratch({
    ...Object.fromEntries(blocks.entries()),
    "w.dag": numbered(blocks.length, (at) => `TASK t${at} sh -c "cat ${at} >/dev/stdout; cat ${at} >&2"`),
  });
  const { code, bytes } = await folder.run([...command, "w.dag", "-e", "errors"]);
  expect(code).toBe(0);
  for (const output of [bytes, readFileSync(folder.path("errors"))]) {
    const inOrder = blocks.toSorted((left, right) => output.indexOf(left) - output.indexOf(right));
    expect(output.equals(Buffer.concat(inOrder))).toBe(true);
  }
});

test("output is there as soon as its task ends, and overlapping tasks do not mix", async () => {
  const folder = scratch({
    "w.dag": `TASK a sh -c 'echo a1; touch begun; ${awaitFile("go")}; echo a2'
      TASK b sh -c '${awaitFile("begun")}; echo b1; echo b2 >&2'`,
  });
  const run = folder.drover(["w.dag", "--host-cpus", "2", "-o", "all", "-e", "./all"]);
  await until(() => folder.lines("all").length === 2);
  folder.write("go", "");
  expect([(await run).stdout, folder.read("all")]).toEqual(["", "b1\nb2\na1\na2\n"]);
  expect(readdirSync(folder.dir).sort()).toEqual(["all", "begun", "go", "w.dag", "w.dag.journal", "w.dag.rescue"]);
});

inModes("large output and forwarded data do not grow drover's memory", [LOCAL, MPICH], async (command) => {
  const size = 400 << 20;
  const folder = scratch({
    "w.dag": `TASK out head -c ${size} /dev/zero\nTASK pipe -f P=/dev/null sh -c 'head -c ${size} /dev/zero >&$P'
      TASK end sh -c 'touch end; ${awaitFile("go")}'\nEDGE out end\nEDGE pipe end`,
    // Stands in for drover, to tell the test the process id of each rank.
    rank: `#!/bin/sh\necho $$ >>pids\nexec "${DROVER}" "$@"\n`,
  });
  const run = folder.run([...command.map((word) => word === DROVER ? "./rank" : word), "w.dag", "-o", "out"]);
  await until(() => folder.has("end") && statSync(folder.path("out")).size === size, 100);
  const peaks = folder.lines("pids").map((pid) => /VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`))[1] * 1024);
  folder.write("go", "");
  expect((await run).code).toBe(0);
  expect(Math.max(...peaks)).toBeLessThan(size / 2);
});

test("a task that floods its output does not hold up the others", async () => {
  const dag = `TASK flood sh -c 'until test -e end; do head -c 1000000 /dev/zero; done'\nTASK end touch end\n` +
    numbered(50, (at) => `TASK t${at} echo hello\nEDGE t${at} end`);
  expect((await scratch({ "w.dag": dag }).drover(["w.dag", "--host-cpus", "2", "-o", "/dev/null"])).code).toBe(0);
});

test("a background process that keeps the output open does not hold the run", async () => {
  const folder = scratch({ "w.dag": "TASK a sh -c 'sleep 500 & echo started'" });
  expect(await folder.drover(["w.dag"])).toMatchObject({ code: 0, stdout: "started\n" });
});

test("a resumed run adds to -o, a fresh one replaces it, and a bad path runs nothing", async () => {
  const folder = scratch({ "w.dag": "TASK a echo a\nTASK b cat input\nEDGE a b", out: "old\n" });
  const refused = await folder.drover(["w.dag", "-o", "missing/out"]);
  expect(refused.stderr).toContain("cannot write missing/out: No such file");
  expect([refused.code > 0, folder.lines("w.dag.rescue")]).toEqual([true, []]);
  await folder.drover(["w.dag", "-o", "out"]);
  folder.write("input", "b\n");
  await folder.drover(["w.dag", "-o", "out"]);
  expect(folder.read("out")).toBe("a\nb\n");
  folder.write("input", "c\n");
  await folder.drover(["w.dag", "-o", "out", "-s"]);
  expect(folder.read("out")).toBe("a\nc\n");
});

test.each([["-o", "w.dag"], ["-e", "link"], ["-r", "./w.dag"], ["--summary", "w.dag"], ["-o", "w.dag.rescue"]])(
  "%s %s would destroy a file, and is refused",
  async (...args) => {
    const folder = scratch({ "w.dag": "TASK a echo a\n" });
    symlinkSync("w.dag", folder.path("link"));
    const { code, stderr } = await folder.drover(["w.dag", ...args]);
    expect([code, stderr, folder.read("w.dag")]).toEqual([2, expect.stringContaining("both"), "TASK a echo a\n"]);
  },
);
