// Each shortage must be named, give a non-zero exit and leave a run that can be resumed.
import { expect, test } from "bun:test";
import { mkdirSync, symlinkSync } from "node:fs";
import { DROVER, scratch } from "../../support/drover.ts";
import { NAMESPACES, needs } from "../../support/needs.ts";
import { dag, doneIds } from "./support.ts";

const shell = (folder, script) => folder.run(["bash", "-c", script], { env: { DROVER } });

function expectNamed({ code, stderr }, cause, expectedCode = 1) {
  expect(stderr).toMatch(cause);
  expect(stderr).not.toMatch(/^\s+at /m);
  expect(code, stderr).toBe(expectedCode);
}

const TASKS = 40;
const WRITING = dag(
  TASKS,
  (at) => `TASK t${at} -f FD=data/out sh -c 'echo $(printf %05000d 0) t${at} | tee /proc/self/fd/$FD'`,
);
const idsOf = (lines) => lines.flatMap((line) => /0{5000} (t\d+)$/.exec(line)?.[1] ?? []).sort();

function expectResumed(folder, state = "w.dag.rescue") {
  expect(doneIds(folder, state)).toHaveLength(TASKS);
  expect(idsOf(folder.lines("data/out"))).toEqual(doneIds(folder, state));
  expect(folder.read("data/out").replace(/^0{5000} t\d+\n/gm, "")).toBe("");
  expect([...new Set(idsOf(folder.lines("logs/out")))]).toEqual(doneIds(folder, state));
}

needs(NAMESPACES).each(["state", "logs", "data"])("a disk that fills under the folder %s", async (full) => {
  const folder = scratch({ "w.dag": WRITING });
  for (const name of ["state", "logs", "data"]) mkdirSync(folder.path(name));
  const run = "$DROVER w.dag -r state/w.rescue -o logs/out";
  const script = `mount -t tmpfs -o size=64k none ${full}; ${run}; code=$?; cp -r ${full} kept; umount ${full}
    cp -r kept/. ${full}; exit $code`;
  const result = await folder.run(["unshare", "-m", "sh", "-c", script], { env: { DROVER } });
  expectNamed(result, new RegExp(`${full}/.*No space left on device`));
  expect(result.stderr).toContain(`drover: ${doneIds(folder, "state/w.rescue").length} done`);
  expect((await shell(folder, run)).code).toBe(0);
  expectResumed(folder, "state/w.rescue");
});

test("a limit on file size", async () => {
  const folder = scratch({ "w.dag": WRITING, "logs/out": "" });
  expectNamed(await shell(folder, "ulimit -f 50; $DROVER w.dag -o logs/out"), /File too large/);
  expect((await shell(folder, "$DROVER w.dag -o logs/out")).code).toBe(0);
  expectResumed(folder);
});

needs(NAMESPACES)("a full TMPDIR fails the task whose output it cannot hold", async () => {
  const folder = scratch({ "w.dag": "TASK big head -c 1000000 /dev/zero\nTASK small echo\n", "tmp/x": "" });
  const script = `mount -t tmpfs -o size=128k none tmp; TMPDIR=$PWD/tmp ${DROVER} w.dag`;
  expectNamed(await folder.run(["unshare", "-m", "sh", "-c", script]), /failed: big .*No space left.*TMPDIR/);
  expect(doneIds(folder)).toEqual(["small"]);
});

test.each(["-o", "-e", "-r", "--summary"])("%s on a full device", async (flag) => {
  const folder = scratch({ "w.dag": 'TASK a sh -c "echo out; echo err >&2"\n' });
  expectNamed(await folder.drover(["w.dag", flag, "/dev/full"]), /\/dev\/full: No space left on device/);
  expect(doneIds(folder)).toEqual(flag === "--summary" ? ["a"] : []);
});

test.each(["rescue", "journal"])("a %s file that is a link to a full device", async (suffix) => {
  const folder = scratch({ "w.dag": "TASK a touch ran\n" });
  symlinkSync("/dev/full", folder.path(`w.dag.${suffix}`));
  expectNamed(await folder.drover(["w.dag"]), new RegExp(`w.dag.${suffix}: No space left on device`));
  expect(folder.has("ran")).toBe(false);
});

test.each(["-o", "-e", "-r", "--summary"])("a bad path for %s is refused before any task", async (flag) => {
  const folder = scratch({ "w.dag": "TASK a touch ran\n", "folder/x": "" });
  expectNamed(await folder.drover(["w.dag", flag, "missing/x"]), /missing\/x.*No such file or directory/, 2);
  expectNamed(await folder.drover(["w.dag", flag, "folder"]), /folder.*Is a directory/, 2);
  expectNamed(await folder.drover(["w.dag", flag, "./w.dag"]), /cannot be both the workflow and/, 2);
  expect([folder.has("ran"), folder.read("w.dag")]).toEqual([false, "TASK a touch ran\n"]);
});

test("a forwarding target that cannot be written fails its own task, which leaves nothing in its other targets", async () => {
  const folder = scratch({
    "w.dag": `TASK bad -t 2 -f A=good -f B=/dev/full sh -c 'echo bad >&$A; echo bad >&$B'
TASK worse -F part=w.dag/x sh -c 'echo kept >part'
TASK fine -f A=good sh -c 'echo fine >&$A'
`,
  });
  expectNamed(await folder.drover(["w.dag"]), /failed: bad .*\/dev\/full: No space left/);
  expect([doneIds(folder), folder.read("good"), folder.read("part")]).toEqual([["fine"], "fine\n", "kept\n"]);
});

test("a closed stdout", async () => {
  const folder = scratch({ "w.dag": dag(20, (at) => `TASK t${at} seq 20000`) });
  expectNamed(await shell(folder, "set -o pipefail; $DROVER w.dag | head -1"), /stdout: Broken pipe/);
  const left = 20 - doneIds(folder).length;
  expect(left).toBeGreaterThan(0);
  expect((await shell(folder, "$DROVER w.dag | wc -l")).stdout).toBe(`${20000 * left}\n`);
});

test("a closed stderr costs only the messages", async () => {
  const folder = scratch({ "w.dag": "TASK a echo out\n" });
  expect(await shell(folder, "$DROVER w.dag 2>&- <&-")).toMatchObject({ code: 0, stdout: "out\n" });
  expect(folder.read("w.dag.rescue")).toBe("\nDONE a\n");
});

const NAPS = dag(40, (at) => `TASK t${at} sh -c 'sleep 0.02 | cat'`);
const WIDE = ["w.dag", "-j40", "--host-cpus=40"];

test("with too few descriptors, tasks wait", async () => {
  const folder = scratch({ "w.dag": NAPS });
  expectNamed(await shell(folder, `ulimit -n 64; $DROVER ${WIDE.join(" ")}`), /ulimit -n.* the others wait/, 0);
  expect(doneIds(folder)).toHaveLength(40);
});

// The limit does not bind root, so the run gets a user id that nothing else has.
needs(NAMESPACES, "setpriv", "prlimit")("with too few processes, tasks wait", async () => {
  const folder = scratch({ "w.dag": NAPS });
  const stranger = ["setpriv", "--reuid=54321", "--inh-caps=+dac_override", "--ambient-caps=+dac_override"];
  const result = await folder.run([...stranger, "prlimit", "--nproc=30", DROVER, ...WIDE]);
  expectNamed(result, /ulimit -u.* the others wait/, 0);
  expect(doneIds(folder)).toHaveLength(40);
});

test.each([{}, { DROVER_OLD_LIBC: "1" }])("programs that cannot be started, with %j", async (env) => {
  const folder = scratch({
    "plain": "echo\n",
    "windows": "#!/bin/sh\r\necho\r\n",
    "w.dag": `TASK fine true
TASK missing no-such-program
TASK plain ./plain
TASK windows ./windows
TASK long echo ${"x".repeat(200_000)}
TASK homeless --cwd nowhere true
`,
  });
  const result = await folder.drover(["w.dag"], { env });
  expectNamed(result, /failed: missing .*no-such-program: No such file/);
  expectNamed(result, /failed: plain .*Permission denied/);
  expectNamed(result, /failed: windows .*CRLF/);
  expectNamed(result, /failed: long .*Argument list too long/);
  expectNamed(result, /failed: homeless .*nowhere does not exist/);
  expect(doneIds(folder)).toEqual(["fine"]);
});
