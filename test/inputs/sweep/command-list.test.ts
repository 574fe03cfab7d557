import { expect, test } from "bun:test";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { DROVER, ROOT, scratch } from "../../support/drover.ts";
import { LAUNCHERS } from "../../support/mpi.ts";
import { needs } from "../../support/needs.ts";
import { sharedRig, SLURM } from "../../support/rig.ts";

const logs = (...words) => words.map((word) => `echo ${word} >>log\n`).join("");

test("the example runs through a shell", async () => {
  const folder = scratch();
  const { code, stdout } = await folder.drover(["run", "--name=x", join(ROOT, "examples/sweep/commands.txt")]);
  expect([code, folder.has("small.gz"), folder.has("large.gz")]).toEqual([0, true, true]);
  expect(stdout).toMatch(/^started on \w/);
});

test("a resume runs only new and failed lines, wherever the others have moved", async () => {
  const folder = scratch({ "list.txt": `${logs("a", "b", "a")}test -e ok && echo late >>log\n` });
  const first = await folder.drover(["run", "list.txt"]);
  expect(first.code).toBe(1);
  expect(first.stderr).toMatch(/failed: test_-e_ok_echo_late_log-[0-9a-f]{12} /);
  folder.write("ok", "");
  folder.write("list.txt", `test -e ok && echo late >>log\n${logs("c", "a", "a", "b", "a")}`);
  expect((await folder.drover(["run", "list.txt"])).code).toBe(0);
  expect(folder.lines("log").sort()).toEqual(["a", "a", "a", "b", "c", "late"]);
});

test("ids are the same however the list was saved, and in every release", async () => {
  for (const text of ["echo a\necho a\n", "\ufeff# note\r\n\r\n\techo a \r\n  echo a"]) {
    const folder = scratch({ list: text });
    expect((await folder.drover(["run", "list"])).stdout).toBe("a\na\n");
    expect(folder.lines("list.rescue").sort()).toEqual(["DONE echo_a-ce6da0ed618a", "DONE echo_a-ce6da0ed618a@2"]);
  }
});

test.each([
  ["a DAG with one typo", "touch ran\nTASK a /bin/true\n", /list.txt:1: a line must start with TASK/],
  ["a DAG whose record comes late", `${"touch ran\n".repeat(120000)}edge a b\n`, /list.txt:1: a line must start/],
  ...["TSAK", "TASKS", "tsak", "TASK:", "TASKa", "EGDE", "TAK"].map((word) => [
    `the typo ${word}`,
    `${word} a /bin/true; touch ran\n`,
    /list.txt:1: .* looks like a mistyped (TASK|EDGE)/,
  ]),
  ["a DAGMan file", "JOB a a.sub\ntouch ran\n", /DAGMan/],
  ["a script", "#!/bin/sh\ntouch ran\n", /list.txt:1: this is a script/],
  ["a loop", "for i in 1 2; do\n  touch ran\ndone > log\n", /list.txt:3: this ends a block/],
  ["a condition", "if false; then\n  touch ran\nfi\n", /list.txt:3: this ends a block/],
  ["a function", "f() {\n  touch ran\n}\n", /list.txt:3: this ends a block/],
  ["a continued line", "true\ntouch \\\n ran\n", /list.txt:2: the line ends in a backslash/],
  ["a line that no program could be given", `touch ran ${"x".repeat(140000)}\n`, /list.txt:1: .*128 KiB/],
  ["a binary file", "touch ran\n\0\0", /list.txt:2: this is a binary file/],
])("%s is refused and nothing runs", async (_, text, message) => {
  const folder = scratch({ "list.txt": text });
  const { code, stderr } = await folder.drover(["run", "list.txt"]);
  expect(stderr).toMatch(message);
  expect([code, folder.has("ran")]).toEqual([2, false]);
});

test("a line that only sets up its own shell gets a warning, from a file and from stdin", async () => {
  const folder = scratch();
  for (const line of ["cd /tmp", "export A=1", "A=1", "module load gcc", ". ./env.sh", "conda activate x"]) {
    folder.write("list", `true\n${line}\n`);
    expect((await folder.drover(["run", "list"])).stderr).toContain(`list:2: '${line}' does nothing for the other`);
  }
  expect((await folder.drover(["run", "-"], { input: "cd /\n" })).stderr).toContain("stdin:1: 'cd /' does nothing");
  folder.write("fine", "cd /tmp && true\nA=1 true\nexport A=1; true\nfind . -name done\nif true; then true; fi\n");
  expect(await folder.drover(["run", "fine"])).toMatchObject({
    code: 0,
    stderr: expect.not.stringContaining("warning"),
  });
});

test("commands that only resemble a DAG's records run", async () => {
  const folder = scratch({ list: "TASK=1 touch a\ndask b\n", "bin/dask": '#!/bin/sh\ntouch "$1"\n' });
  await folder.drover(["run", "list"], { env: { PATH: `${folder.path("bin")}:/usr/bin:/bin` } });
  expect([folder.has("a"), folder.has("b")]).toEqual([true, true]);
});

test("a DAG is a DAG under any name and from stdin, and a .dag is never a list", async () => {
  const dag = "# first\nTASK b echo 2\nTASK a echo 1\nEDGE a b\n";
  const folder = scratch({ "work.txt": dag, "x.dag": "touch ran\n" });
  expect((await folder.drover(["run", "work.txt"])).stdout).toBe("1\n2\n");
  expect((await folder.drover(["run", "-"], { input: dag })).stdout).toBe("1\n2\n");
  expect((await folder.drover(["run", "x.dag"])).code).toBe(2);
});

test("a list from stdin resumes under its name and can be read again", async () => {
  const folder = scratch();
  await folder.drover(["run", "-", "--name", "night"], { input: logs("a", "b") });
  await folder.drover(["run", "-", "--name", "night"], { input: logs("c", "b", "a") });
  expect(folder.lines("log").sort()).toEqual(["a", "b", "c"]);
  const { stdout } = await folder.drover(["check", "night.drover-stdin", "--json"]);
  expect(JSON.parse(stdout)).toMatchObject({ kind: "commands", tasks: 3 });
});

test("streams without a name resume only themselves", async () => {
  const folder = scratch();
  const { stderr } = await folder.drover(["run", "-"], { input: logs("a") });
  expect(readdirSync(folder.dir)).toContain(`${/named (stdin-\w+)/.exec(stderr)[1]}.rescue`);
  await folder.run(["bash", "-c", `${DROVER} run <(echo 'echo a >>log')`]);
  expect(folder.lines("log")).toEqual(["a"]);
  await folder.drover(["run", "-"], { input: logs("a", "b") });
  expect(folder.lines("log").sort()).toEqual(["a", "a", "b"]);
});

const rig = sharedRig({ slurm: true });

needs(...SLURM, "mpiexec.mpich")("long input gets through srun, which sends it to every rank", async () => {
  const sweep = ["srun", "--mpi=pmi2", "-N2", "-n3", DROVER, "sweep", "--lines=v=-", "--", "echo", "{v}"];
  const { stdout, stderr } = await (await rig()).run(sweep, { input: `${" ".repeat(99)}\n`.repeat(80000) + "last\n" });
  expect(stdout, stderr).toBe("last\n");
});

for (const { name, program, launch } of LAUNCHERS) {
  needs(program)(`a list from stdin runs once across the ranks of ${name}`, async () => {
    const folder = scratch();
    const words = Array.from({ length: 30 }, (_, at) => `w${at}`);
    const argv = [...launch(3), DROVER, "run", "-", "--name", "list"];
    expect((await folder.run(argv, { input: logs(...words.slice(10)) })).code).toBe(0);
    expect((await folder.run(argv, { input: logs(...words) })).code).toBe(0);
    expect(folder.lines("log").sort()).toEqual(words.sort());
  });
}

test.each([["list.txt", "touch ran\n"], ["job.jdl", 'Executable = "/bin/true";\n']])(
  "%s named without run is not run, and the message gives the line to use",
  async (name, text) => {
    const folder = scratch({ [name]: text });
    const { code, stderr } = await folder.drover([name]);
    expect([code, folder.has("ran")]).toEqual([2, false]);
    expect(stderr).toEndWith(`write: drover run ${name}\n`);
  },
);
