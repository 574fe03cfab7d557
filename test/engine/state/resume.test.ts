import { expect, test } from "bun:test";
import { appendFileSync, cpSync, readdirSync, rmSync, truncateSync } from "node:fs";
import { DROVER, scratch } from "../../support/drover.ts";
import { needs } from "../../support/needs.ts";

const CHAIN = "TASK a echo a\nTASK b echo b\nTASK c echo c\nTASK other echo other\nEDGE a b\nEDGE b c\n";

async function finished(files, flags = []) {
  const folder = scratch(files);
  expect((await folder.drover(["w.dag", ...flags])).code).toBe(0);
  return folder;
}

test("a changed command gets a warning until --rerun-changed runs it and its descendants", async () => {
  const folder = await finished({ "w.dag": CHAIN });
  folder.write("w.dag", CHAIN.replace("echo b", "echo B").replace("TASK other", "TASK other -m 5"));
  const warned = { code: 0, stdout: "", stderr: expect.stringContaining("1 done task has changed (b)") };
  expect(await folder.drover(["w.dag"])).toMatchObject(warned);
  expect(await folder.drover(["w.dag"])).toMatchObject(warned);
  expect((await folder.drover(["w.dag", "--rerun-changed"])).stdout).toBe("B\nc\n");
  expect((await folder.drover(["w.dag"])).stderr).not.toContain("warning");
});

test("taking a line out of the rescue file runs that task and its descendants again", async () => {
  const folder = await finished({ "w.dag": CHAIN });
  folder.write("w.dag.rescue", folder.read("w.dag.rescue").replace("DONE b\n", ""));
  expect((await folder.drover(["w.dag"])).stdout).toBe("b\nc\n");
});

test("-s forgets what was done, and empties -o", async () => {
  const folder = await finished({ "w.dag": "TASK a sh -c 'echo a; mkdir once'\n" }, ["-o", "out"]);
  expect((await folder.drover(["w.dag", "-s", "-o", "out"])).code).toBe(1);
  expect([folder.read("w.dag.rescue"), folder.read("out")]).toEqual(["\n", "a\n"]);
  expect((await folder.drover(["w.dag"])).code).toBe(1);
});

test("the other files follow -r, unless it names a device", async () => {
  const folder = await finished({ "w.dag": CHAIN, "state/x": "" }, ["-r", "state/mine.rescue"]);
  expect(readdirSync(folder.path("state")).sort()).toEqual(["mine.journal", "mine.rescue", "x"]);
  for (const _ of [1, 2]) expect((await folder.drover(["w.dag", "-r", "/dev/null"])).stdout).toContain("c\n");
  expect(readdirSync(folder.dir).sort()).toEqual(["state", "w.dag", "w.dag.journal"]);
});

const [A, B] = ["a\n", `${"b".repeat(2000)}\n`];
const FORWARDING = {
  a: A,
  b: B,
  "w.dag": "TASK a -f FD=data sh -c 'cat a >&$FD'\nTASK b -f FD=data sh -c 'cat b >&$FD'\nEDGE a b\n",
};

/** As a kill leaves it when `size` bytes of the target are written and b is not on record. */
async function killedAt(size) {
  const folder = await finished(FORWARDING);
  folder.write("w.dag.rescue", "\nDONE a\n");
  truncateSync(folder.path("data"), size);
  return folder;
}

test.each([2, 100, 1024, 2003])("an append that was not committed is taken back: %d bytes", async (size) => {
  const folder = await killedAt(size);
  folder.write("b", "new\n");
  expect((await folder.drover(["w.dag"])).stderr).not.toContain("warning");
  expect(folder.read("data")).toBe(`${A}new\n`);
});

test.each([[2, B], [100, B], [1024, B], [2003, ""]])("others' bytes after %d are never cut", async (size, added) => {
  const folder = await killedAt(size);
  appendFileSync(folder.path("data"), "not drover's\n");
  const before = folder.read("data");
  const { stderr } = await folder.drover(["w.dag"]);
  expect(folder.read("data")).toBe(before + added);
  expect(stderr.includes("unfinished block of task b")).toBe(size === 100 || size === 1024);
});

test("a target that was replaced or removed is only added to", async () => {
  const folder = await killedAt(2003);
  folder.write("data", "z".repeat(2003));
  await folder.drover(["w.dag"]);
  expect(folder.read("data")).toBe("z".repeat(2003) + B);
  folder.write("w.dag.rescue", "\nDONE a\n");
  rmSync(folder.path("data"));
  await folder.drover(["w.dag"]);
  expect(folder.read("data")).toBe(B);
});

test("a copy of the folder resumes by itself and leaves the original alone", async () => {
  const [original, copy] = [await killedAt(1024), scratch()];
  cpSync(original.dir, copy.dir, { recursive: true });
  await original.drover(["w.dag"]);
  await copy.drover(["w.dag"]);
  expect([original.read("data"), copy.read("data")]).toEqual([A + B, A + B]);
});

test("a lost DONE line in the middle repeats no forwarded data", async () => {
  const folder = await finished({ ...FORWARDING, "w.dag": FORWARDING["w.dag"].replace("EDGE a b", "") }, ["-j1"]);
  folder.write("w.dag.rescue", "\n\0\0\0\0\0\0\nDONE b\n");
  expect((await folder.drover(["w.dag"])).stderr).toContain("2 done (1 earlier)");
  expect(folder.read("data")).toBe(A + B);
});

needs("strace")("the intent is synced before the data, and the data before DONE", async () => {
  const folder = scratch({ "w.dag": "TASK a -f FD=data sh -c 'echo out; echo x >&$FD'\n" });
  await folder.run(["strace", "-f", "-y", "-o", "trace", "-e", "write,fdatasync", DROVER, "w.dag", "-o", "out"]);
  const calls = [
    ...folder.read("trace").matchAll(/^\d+ +(write|fdatasync)\(\d+<[^>]*[./](journal|data|out|rescue)>/gm),
  ];
  const order = calls.map(([, call, file]) => `${call} ${file}`).join(", ");
  expect(order).toMatch(/write journal, fdatasync journal, write data.*fdatasync data, fdatasync out, .*write rescue/);
});

needs("strace")("a huge stream is synced as it is written", async () => {
  const folder = scratch({ "w.dag": "TASK a head -c 140M /dev/zero\n" });
  await folder.run([
    "strace",
    "-f",
    "--seccomp-bpf",
    "-y",
    "-o",
    "trace",
    "-e",
    "fdatasync",
    DROVER,
    "w.dag",
    "-o",
    "out",
  ]);
  expect(folder.read("trace").match(/\/out>/g)).toHaveLength(2);
});

test.each([
  ["loses", "EDGE a b\n", ""],
  ["gains", "EDGE a b\n", "EDGE a b\nEDGE other b\n"],
  ["swaps", "EDGE a b\n", "EDGE other b\n"],
])("a task that %s a parent counts as changed", async (_, edge, edited) => {
  const folder = await finished({ "w.dag": CHAIN });
  folder.write("w.dag", CHAIN.replace(edge, edited));
  expect(await folder.drover(["w.dag"]))
    .toMatchObject({ stdout: "", stderr: expect.stringContaining("the parents of 1 done task have changed (b)") });
  expect((await folder.drover(["w.dag", "--rerun-changed"])).stdout).toBe("b\nc\n");
  expect((await folder.drover(["w.dag"])).stderr).not.toContain("warning");
});

test("edges that are reordered or repeated change nothing", async () => {
  const folder = await finished({ "w.dag": `${CHAIN}EDGE other c\n` });
  folder.write("w.dag", `EDGE other c\nEDGE a b\n${CHAIN}`);
  expect((await folder.drover(["w.dag"])).stderr).not.toContain("warning");
  expect(await folder.drover(["w.dag", "--rerun-changed"])).toMatchObject({ code: 0, stdout: "" });
});

test("a rerun says that -o will hold its output twice, and a plain resume does not", async () => {
  const folder = await finished({ "w.dag": CHAIN }, ["-o", "out"]);
  folder.write("w.dag", `${CHAIN}TASK new echo new\n`);
  expect((await folder.drover(["w.dag", "-o", "out"])).stderr).not.toContain("warning");
  folder.write("w.dag", `${CHAIN.replace("echo c", "echo C")}TASK new echo new\n`);
  const { stderr } = await folder.drover(["w.dag", "-o", "out", "--rerun-changed"]);
  expect(stderr).toContain("add a second copy of their output to out;");
  expect(folder.lines("out").filter((line) => /c/i.test(line))).toEqual(["c", "C"]);
});
