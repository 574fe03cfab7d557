import { expect, test } from "bun:test";
import { renameSync, rmSync } from "node:fs";
import { parse } from "csv-parse/sync";
import { DROVER, scratch, until } from "../support/drover.ts";
import { mpich } from "../support/mpi.ts";
import { needs } from "../support/needs.ts";

const WIDE = ["-j", "4", "--host-cpus", "4"];
const seq = (last) => Array.from({ length: last }, (_, at) => `${at + 1}\n`).join("");
const awaits = (file) => `until test -e ${file}; do sleep 0.02; done`;

/** The first task ends last, and the second prints half a row before it fails once. */
const SCRIPT = `#!/bin/sh
case $1 in
1) ${awaits("made.4")} ;;
2) test -e tried || { touch tried; printf half; exit 1; } ;;
esac
echo "row $1"; echo noise >&2; touch made.$1
`;
const ROWS = "row 1\nrow 2\nrow 3\nrow 4\n";
const sweep = (...flags) => ["sweep", "--name=s", "--range=i=1..4", "-t2", ...WIDE, ...flags, "--", "./task", "{i}"];

test("logs --all gives successful attempts in the order of the input, as text, tagged, CSV and JSON", async () => {
  const folder = scratch({ task: SCRIPT });
  expect((await folder.drover(sweep())).stdout).toContain("half");
  const logs = (...flags) => folder.drover(["logs", "s", "--all", ...flags]);
  expect(await logs()).toMatchObject({ code: 0, stdout: ROWS, stderr: "" });
  expect((await logs("--tag")).stdout).toBe(ROWS.replace(/row (\d)/g, "i=$1\t$&"));
  const rows = parse((await logs("--format", "csv")).stdout);
  expect(rows.slice(0, 2)).toEqual([
    ["id", "i", "state", "seconds", "output"],
    ["i=1", "1", "done", expect.stringMatching(/^[\d.]+$/), "row 1"],
  ]);
  expect(JSON.parse((await logs("--json")).stdout)[3]).toMatchObject({ values: { i: "4" }, output: "row 4\n" });
});

test("a table has every task, keeps bytes and numbers, and defuses formulas", async () => {
  const folder = scratch({ values: String.raw`-1.5` + '\n=1+1\na,"b"\\nc\n\\351\nfail\n' });
  const command = ["sh", "-c", 'printf -- "$1"; test "$1" != fail', "sh", "{state}"];
  await folder.drover(["sweep", "--name=s", "--lines=state=values", "--", ...command]);
  const { code, bytes, stderr } = await folder.drover(["logs", "s", "--all", "--format=csv"]);
  expect(parse(bytes.toString("latin1")).map(([, value, state, , output]) => [value, state, output])).toEqual([
    ["state", "task_state", "output"],
    ["-1.5", "done", "-1.5"],
    ["'=1+1", "done", "'=1+1"],
    ['a,"b"\\nc', "done", 'a,"b"\nc'],
    ["\\351", "done", "\xe9"],
    ["fail", "failed", ""],
  ]);
  expect([code, stderr]).toEqual([0, expect.stringContaining("4 of 5 tasks (1 failed)")]);
  expect((await folder.drover(["logs", "s", "--all", "--tag"])).stdout).toStartWith("state=-1.5\t-1.5\nstate=");
});

test("without -o, 64 KiB a task come back whole, and more is refused with nothing printed", async () => {
  const folder = scratch({ list: "seq 10000\nseq 2\n" });
  await folder.drover(["run", "list"]);
  expect((await folder.drover(["logs", "list", "--all"])).stdout).toBe(seq(10000) + seq(2));
  folder.write("list", "seq 2\nseq 50000\n");
  await folder.drover(["run", "list"]);
  expect(await folder.drover(["logs", "list", "--all"]))
    .toMatchObject({ code: 1, stdout: "", stderr: expect.stringMatching(/was not kept:\n +seq_50000-.*no copy/) });
});

test.each(["-o out", "--per-task-stdio", "--keep-order"])(
  "large output is whole with %s, in a moved folder",
  async (flags) => {
    const folder = scratch({ "old/w.dag": "TASK a seq 200000\nTASK b seq 3000\nTASK join :\nEDGE b a\n" });
    await folder.drover(["w.dag", ...flags.split(" ")], { cwd: folder.path("old") });
    renameSync(folder.path("old"), folder.path("new"));
    expect((await folder.drover(["logs", "new/w.dag", "--all"])).stdout).toBe(seq(200000) + seq(3000));
  },
);

test("output that was overwritten, or that the journal does not know, is a failure", async () => {
  const folder = scratch({ "w.dag": "TASK a seq 5000\n" });
  await folder.drover(["w.dag", "-o", "out"]);
  expect(await folder.drover(["w.dag", "-o", "out", "--keep-order"]))
    .toMatchObject({ code: 2, stderr: expect.stringContaining("its only copy is in") });
  expect(folder.read("out")).toBe(seq(5000));
  expect((await folder.drover(["status", "w.dag"])).stdout).toStartWith("w.dag: finished");
  folder.write("out", "x".repeat(50000));
  const logs = () => folder.drover(["logs", "w.dag", "--all"]);
  expect(await logs()).toMatchObject({ code: 1, stdout: "", stderr: expect.stringContaining("no longer holds") });
  rmSync(folder.path("w.dag.journal"));
  expect(await logs()).toMatchObject({ code: 1, stdout: "", stderr: expect.stringContaining("has no record") });
});

for (const [name, program, launch] of [["no launcher", "sh", []], ["MPICH", "mpiexec.mpich", mpich(2)]]) {
  needs(program)(`--keep-order prints the same under ${name}, and again on a resume`, async () => {
    const folder = scratch({ task: SCRIPT });
    for (const _ of ["first", "resumed"]) {
      expect(await folder.run([...launch, DROVER, ...sweep("--keep-order")])).toMatchObject({ code: 0, stdout: ROWS });
    }
    expect((await folder.drover(["logs", "s", "i=2", "--attempt=1"])).stdout).toBe("half");
  });
}

test("--keep-order prints past failed and blocked tasks as it goes, and is whole after a kill", async () => {
  const folder = scratch({
    "w.dag": `TASK bad sh -c 'echo bad; test -e go'\nTASK child echo child\nEDGE bad child\nTASK a echo a
TASK slow sh -c '${awaits("go")}; echo slow'\nTASK z sh -c 'echo z >>ran; seq 100000'\n`,
  });
  const line = ["w.dag", "--keep-order", "-o", "out", ...WIDE];
  const run = folder.drover(line);
  await until(() => folder.lines("w.dag.rescue").includes("DONE z") && folder.read("out") === "a\n");
  run.child.kill("SIGKILL");
  await run;
  folder.write("go", "");
  expect((await folder.drover(line)).code).toBe(0);
  expect([folder.read("out"), folder.read("ran")]).toEqual([`bad\nchild\na\nslow\n${seq(100000)}`, "z\n"]);
  expect((await folder.drover(["logs", "w.dag", "--all"])).stdout).toBe(folder.read("out"));
});

test("a TypeScript workflow gives its results in the order of its nodes, across a resume", async () => {
  const folder = scratch({
    "f.ts": `import { workflow } from "drover";
export default workflow("f", async (g) => {
  await Promise.all([g.sh("${awaits("$HERE/b")}; echo a"), g.sh("echo b; touch $HERE/b")]);
  await g.sh("echo c; test -e $HERE/ok");
});`,
  });
  const run = () => folder.drover(["run", "f.ts", "--keep-order", ...WIDE], { env: { HERE: folder.dir } });
  expect((await run()).stdout).toBe("a\nb\n");
  folder.write("ok", "");
  expect((await run()).stdout).toBe("a\nb\nc\n");
  expect((await folder.drover(["logs", "f.ts", "--all"])).stdout).toBe("a\nb\nc\n");
});

test("--keep-order fails when its output cannot be written", async () => {
  const { code, stderr } = await scratch({ list: "echo a\n" }).drover([
    "run",
    "list",
    "--keep-order",
    "-o",
    "/dev/full",
  ]);
  expect([code, stderr]).toEqual([1, expect.stringContaining("No space left")]);
});

test("{#} is the task's number, and ${#} stays the shell's", async () => {
  const args = ["sweep", "--values=a=x,y", "--values=b=z", "--dry-run", "--", "f", "{#}{a}", "${#}", "{{#}}"];
  expect((await scratch().drover(args)).stdout).toBe("f 1x '${#}' '{#}'\nf 2y '${#}' '{#}'\n");
});
