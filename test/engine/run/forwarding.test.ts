import { expect, test } from "bun:test";
import { readdirSync } from "node:fs";
import { scratch } from "../../support/drover.ts";
import { inModes, LOCAL, MPICH, numbered, OPEN_MPI } from "./modes.ts";

inModes("forwarded blocks land whole, whatever their size", [LOCAL, MPICH, OPEN_MPI], async (command) => {
  const blocks = [..."abcdef"].map((letter, at) => `${letter.repeat([1, 70_000, 2_500_000][at % 3])}\n`);
  const folder = scratch({
    ...Object.fromEntries(blocks.entries()),
    "new/all": "kept\n",
    "w.dag": numbered(
      6,
      (at) =>
        at < 3
          ? `TASK t${at} -f P=new/all sh -c 'cat ${at} >/proc/self/fd/$P'`
          : `TASK t${at} -F source${at}=new/all cp ${at} source${at}`,
    ),
  });
  expect((await folder.run([...command, "w.dag"])).code).toBe(0);
  expect(folder.read("new/all").split(/(?<=\n)/).sort().join("") === `${blocks.join("")}kept\n`).toBe(true);
  expect(readdirSync(folder.dir).filter((name) => name.startsWith("source"))).toEqual([]);
});

test("pipes land before files, each in order of name, and before a child starts", async () => {
  const folder = scratch({
    "w.dag": `TASK a -F y=deep/er/all -F x=deep/er/all -f B=deep/er/all -f A=deep/er/all -f C=none -F absent=none ./a
      TASK child cat deep/er/all\nEDGE a child`,
    a: "#!/bin/sh\necho y >y; echo x >x; echo B >&$B; (sleep 0.7; echo A >&$A) &\n",
  });
  expect(await folder.drover(["w.dag"])).toMatchObject({ code: 0, stdout: "A\nB\nx\ny\n" });
  expect(folder.has("none")).toBe(false);
});

inModes("only a successful attempt forwards, and its source is never left over", [LOCAL, MPICH], async (command) => {
  const folder = scratch({
    "w.dag": "TASK a -t 2 -f P=all -F source=all ./a",
    a: "#!/bin/sh\necho pipe >&$P; echo file >>source; test -e tried || { touch tried; exit 1; }\n",
  });
  expect((await folder.run([...command, "w.dag"])).code).toBe(0);
  expect([folder.read("all"), folder.has("source")]).toEqual(["pipe\nfile\n", false]);
});

inModes("a bad target fails its task alone, repeats nothing and keeps the source", [LOCAL, MPICH], async (command) => {
  const folder = scratch({
    "w.dag": `TASK a -t 3 -f A=good -F source=file/bad sh -c 'echo a >&$A; echo data >source'
      TASK b -f A=good sh -c 'echo b >&$A'`,
    file: "",
  });
  const { code, stderr } = await folder.run([...command, "w.dag"]);
  expect([code, stderr]).toEqual([1, expect.stringContaining("Error writing 5 bytes to file/bad")]);
  expect([folder.read("good"), folder.read("source")]).toEqual(["b\n", "data\n"]);
});

test("tasks on one slot may share a source's name", async () => {
  const folder = scratch({ "w.dag": numbered(200, (at) => `TASK t${at} -F s=all sh -c "echo ${at} >>s"`) });
  await folder.drover(["w.dag", "-j1"]);
  expect(folder.read("all")).toBe(numbered(200, (at) => at));
});

for (const [mode, count, options] of [[LOCAL, 5000, []], [MPICH, 500, []], [OPEN_MPI, 100, ["--maxfds", "1"]]]) {
  inModes(`${count} tasks forward to as many files under ulimit -n 128`, [mode], async (command) => {
    const folder = scratch({ "w.dag": numbered(count, (at) => `TASK t${at} -f P=out/${at} sh -c 'echo ${at} >&$P'`) });
    const { code, stderr } = await folder.run([
      "sh",
      "-c",
      'ulimit -n 128; exec "$@"',
      "sh",
      ...command,
      "w.dag",
      ...options,
    ]);
    expect(code, stderr).toBe(0);
    expect(numbered(count, (at) => folder.read(`out/${at}`).trim())).toBe(numbered(count, (at) => at));
  });
}

inModes("a host with more CPUs than open files allow gets fewer slots", [LOCAL, MPICH], async (command) => {
  const folder = scratch({
    "w.dag": numbered(100, (at) => `TASK t${at} -f P=out/${at} sh -c 'sleep 0.05; echo >&$P'`),
  });
  const args = [...command, "w.dag", "-j", "auto", "--host-cpus", "128"];
  const { code, stderr } = await folder.run(["sh", "-c", 'ulimit -n 128; exec "$@"', "sh", ...args]);
  expect([code, stderr]).toEqual([0, expect.stringMatching(/warning: the limit on open files .* for 128 CPUs/)]);
  expect(readdirSync(folder.path("out"))).toHaveLength(100);
});
