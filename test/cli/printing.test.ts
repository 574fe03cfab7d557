import { expect, test } from "bun:test";
import { DROVER, scratch } from "../support/drover.ts";
import { LAUNCHERS } from "../support/mpi.ts";
import { needs } from "../support/needs.ts";

for (const { name, program, launch } of LAUNCHERS) {
  needs(program)(`commands that only print do so once under ${name}`, async () => {
    const folder = scratch({ "w.dag": "TASK a true\n" });
    for (const line of ["sweep --range i=1..2 --dry-run -- f {i}", "status w.dag", "check w.dag", "--version"]) {
      const alone = await folder.drover(line.split(" "));
      expect(alone.stdout).not.toBe("");
      expect(await folder.run([...launch(2), DROVER, ...line.split(" ")])).toMatchObject({
        code: 0,
        stdout: alone.stdout,
      });
    }
  });

  needs(program)(`a script on each rank of ${name} gets its own answer`, async () => {
    const folder = scratch({ "w.dag": "TASK a true\n" });
    const { stdout } = await folder.run([...launch(2), "sh", "-c", 'echo "<$("$0" check w.dag)>"', DROVER]);
    expect(stdout).toBe("<w.dag: 1 task, 0 edges>\n".repeat(2));
  });
}

needs("script")("escape codes in ids, names and commands never reach a terminal", async () => {
  const code = "\x1b]0;title\x07\u009b2J";
  const folder = scratch({
    "w.dag": `TASK a${code} --group ${code} no${code}\nTASK b${code} true\nEDGE a${code} b${code}\n`,
    "cycle.dag": `TASK a${code} true\nEDGE a${code} a${code}\n`,
    "wide.dag": `TASK a${code} -c 999999 true\n`,
    values: code,
  });
  const lines = [
    "w.dag -vv",
    "w.dag --pegasus -vvv -s",
    "status w.dag",
    "status w.dag --json",
    'status w.dag --task "b$CODE"',
    "logs w.dag --failed",
    "graph w.dag",
    "report w.dag --format csv",
    "cycle.dag",
    "wide.dag",
    'check "$CODE"',
    'run w.dag --tries "$CODE"',
    "sweep --lines v=values --dry-run -- echo {v}",
  ];
  const script = lines.map((line) => `echo "# ${line.replaceAll(/["$]/g, "")}"; ${DROVER} ${line}`).join("; ");
  const { stdout } = await folder.run(["script", "-qec", script, "/dev/null"], { env: { CODE: code, TERM: "xterm" } });
  for (const part of stdout.split(/^# /m).slice(1)) {
    expect(part).toContain("title");
    for (const piece of ["\x1b]", "\x07", "\u009b"]) expect(part).not.toContain(piece);
  }
});

test("sweep takes the short options of run", async () => {
  const folder = scratch();
  const line = "sweep --range i=1..1 -q -j 1 -t 2 -m 5 -o out -e err -r state -s -n -- sh -c".split(" ");
  expect((await folder.drover([...line, "echo $0; false", "{i}"])).code).toBe(1);
  expect([folder.read("out"), folder.has("state")]).toEqual(["1\n1\n", true]);
});

test.each([
  ["w.dag --host-cpus 1000000000", {}],
  ["w.dag", { PMC_HOST_CPUS: "1000000000" }],
  ["w.dag -j 1000000000", {}],
  ["w.dag --tries 1e99", {}],
  [`sweep --range i=1..${"9".repeat(400)} -- true`, {}],
])("the number in `%s` %j is refused at once", async (line, env) => {
  const { code, stderr } = await scratch({ "w.dag": "TASK a true\n" }).drover(line.split(" "), { env });
  expect([code, stderr]).toEqual([2, expect.stringMatching(/limit of|too large|at most/)]);
});
