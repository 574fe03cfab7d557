import { expect, test } from "bun:test";
import { mpiTest, NAME, site } from "./reference.ts";

test.each([
  ["w.dag", "At least one worker process is required"],
  ["w.dag -t", "-t/--tries requires N"],
  ["-t 0 w.dag", "N for -t/--tries must be >= 1"],
  ["-t 2x w.dag", "N for -t/--tries is invalid"],
  ["-m x w.dag", "N for -m/--max-failures is invalid"],
  ["--host-cpus x w.dag", "Invalid value for --host-cpus"],
  ["--host-memory -1 w.dag", "Invalid value for --host-memory"],
  ["--host-memory 0 w.dag", "Invalid value for --host-memory"],
  ["--maxfds 0 w.dag", "Invalid value for --maxfds"],
  ["-j 0 w.dag", "Invalid value for -j/--slots: '0' must be >= 1"],
  ["--trie 3 w.dag", "Unrecognized argument: --trie"],
  ["w.dag other.dag", "Invalid argument"],
  ["--host-cpus 2 --set-affinity w.dag", "--host-cpus is not compatible with --set-affinity"],
])("%s is refused in one line", async (args, message) => {
  expect(await site().alone(args.split(" "))).toMatchObject({ code: 1, stdout: "", stderr: `${message}\n` });
});

test("usage and version go to stderr", async () => {
  const usage = expect.stringMatching(new RegExp(`^Usage: ${NAME} \\[options\\] DAGFILE\n`));
  expect(await site().alone([])).toMatchObject({ code: 1, stdout: "", stderr: usage });
  expect(await site().alone(["-t", "x", "--help"])).toMatchObject({ code: 0, stdout: "", stderr: usage });
  const stderr = expect.stringMatching(/^Version: .*\nCompiled: .*\nCompiler: .*\nMPI: /);
  expect(await site().alone(["-V"])).toMatchObject({ code: 0, stdout: "", stderr });
});

mpiTest("a launch on one rank is refused, and a usage error is printed once", async () => {
  expect(await site().withWorkers(0, ["w.dag"]))
    .toMatchObject({ code: 1, stderr: "At least one worker process is required\n" });
  expect(await site().withWorkers(2, ["-x"])).toMatchObject({ code: 1, stderr: "Unrecognized argument: -x\n" });
});

mpiTest("every flag is taken, before or after the DAG, and the last repeat wins", async () => {
  const folder = site({ check: "TASK a -c 3 -m 900 sh -c 'echo out; echo err >&2; mkdir second || exit 0; exit 1'" });
  const flags = `-v --quiet -o unused --stdout -out --stderr=err --skip-rescue --rescue state --max-failures 1 --tries 2
    --nolock check --host-script true --host-memory 900 --host-cpus 3 --strict-limits --max-wall-time 10.5 --jobstate-log
    --no-resource-log --no-sleep-on-recv --maxfds 7 --keep-affinity`;
  const { code, stderr } = await folder.withWorkers(1, flags.split(/\s+/));
  expect([code, stderr]).toEqual([0, expect.stringMatching(/cached files = 7\n[^]*walltime to 10.500000 minutes/)]);
  expect([folder.read("-out"), folder.read("err")]).toEqual([
    expect.stringMatching(/^out\n/),
    expect.stringMatching(/^err/),
  ]);
  expect(["state", "jobstate.log", "unused", "check.resource"].map(folder.has)).toEqual([true, true, false, false]);
});

test("variables give defaults, flags win, and a bad variable is refused even so", async () => {
  const folder = site({ "w.dag": "TASK a true" });
  const env = { PMC_HOST_CPUS: "5", PMC_HOST_MEMORY: "77", PMC_MAX_WALL_TIME: "3", PMC_HOST_SCRIPT: "false" };
  const { code, stderr } = await folder.alone(["-j1", "w.dag", "--host-cpus", "6", "--host-script", ""], { env });
  expect([code, stderr]).toEqual([0, expect.stringContaining("walltime to 3.000000 minutes")]);
  expect(folder.lines("w.dag.resource")[0]).toMatch(/,1,6,77,/);
  const detecting = { PMC_HOST_CPUS: "0", PMC_HOST_MEMORY: "0", PMC_MAX_WALL_TIME: "-1", PMC_HOST_SCRIPT: "" };
  expect((await folder.alone(["-j1", "-s", "w.dag"], { env: detecting })).code).toBe(0);
  expect(await folder.alone(["-j1", "w.dag", "--host-cpus", "6"], { env: { PMC_HOST_CPUS: "" } }))
    .toMatchObject({ code: 1, stderr: expect.stringMatching(/^Invalid value for PMC_HOST_CPUS/) });
});

test.each([
  ["--pegasus", "", ["--pegasus"]],
  ["--monitord-hack", "", ["--monitord-hack"]],
  ["a #@ line", "#@ 1 a b\n", []],
])("%s turns the profile on, in which every failure exits with 1", async (_, head, flags) => {
  const folder = site({ "good.dag": `${head}TASK a true`, "bad.dag": `${head}TASK a -c x true` });
  expect((await folder.drover(["good.dag", ...flags])).stdout).toContain("[cluster-summary ");
  expect(await folder.drover(["bad.dag", ...flags])).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/^ABORT: /),
  });
  if (flags.length > 0) expect((await folder.drover(["good.dag", "-t0", ...flags])).code).toBe(1);
});
