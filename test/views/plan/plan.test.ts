import { expect, test } from "bun:test";
import { readdirSync, readFileSync } from "node:fs";
import { ROOT, scratch } from "../../support/drover.ts";

const tasks = (count, options) => Array.from({ length: count }, (_, at) => `TASK t${at} ${options} work\n`).join("");

async function planned(folder, args, options) {
  const { code, stdout, stderr } = await folder.drover(["plan", ...args, "--json"], options);
  expect(code, stderr).toBe(0);
  return JSON.parse(stdout);
}

const makespans = (sizes) => sizes.map(({ makespan }) => Math.round(makespan));

test("each size gets its makespan, utilisation and core-hours, and no file is written", async () => {
  const folder = scratch({ "w.dag": tasks(16, "--runtime 1h") });
  const sizes = await planned(folder, ["w.dag", "--nodes", "8,1, 2,4,4", "--host-cpus", "4"]);
  expect(sizes.map(({ nodes }) => nodes)).toEqual([1, 2, 4, 8]);
  expect(makespans(sizes)).toEqual([14400, 7200, 3600, 3600]);
  expect(sizes.map(({ utilization }) => utilization.toFixed(2))).toEqual(["1.00", "1.00", "1.00", "0.50"]);
  expect(sizes.map(({ coreHours }) => Math.round(coreHours))).toEqual([16, 16, 16, 32]);
  expect(sizes.map(({ recommended }) => recommended)).toEqual([false, false, true, false]);
  expect(readdirSync(folder.dir)).toEqual(["w.dag"]);
});

test("without --nodes it doubles until that no longer pays", async () => {
  const sizes = await planned(scratch({ "w.dag": tasks(16, "-r 1h") }), ["w.dag", "--host-cpus", "4"]);
  expect(sizes.map(({ nodes }) => nodes)).toEqual([1, 2, 4, 8]);
});

test.each([
  ["-m 3G", ["--host-memory", "8G"], 400],
  ["-g 0.5", ["--host-gpus", "2"], 200],
  ["", ["--task-cpus", "8"], 800],
  ["--timeout 1s -f OUT=x", [], 100],
])("tasks with '%s' on a node with %p take %d s", async (options, flags, seconds) => {
  const folder = scratch({ "w.dag": tasks(8, `-r 100s ${options}`) });
  expect(makespans(await planned(folder, ["w.dag", "--nodes", "1", "--host-cpus", "8", ...flags]))).toEqual([seconds]);
});

test("a task with no estimate takes its program's mean, the overall mean, or --task-runtime", async () => {
  const folder = scratch({ "w.dag": "TASK a -r 10s x\nTASK b -r 50s y\nTASK c x\nTASK d z\nTASK join :\n" });
  const flags = ["w.dag", "--nodes", "1", "--host-cpus", "1"];
  const [size] = await planned(folder, flags);
  expect([Math.round(size.makespan), size.tasksWithoutEstimate]).toEqual([10 + 50 + 10 + 30, 2]);
  expect(makespans(await planned(folder, [...flags, "--task-runtime", "1m"]))).toEqual([180]);
  expect((await folder.drover(["plan", ...flags])).stderr).toContain("2 tasks had no estimate");
});

test("the journal's times stand in for hints, and --remaining leaves out what is done", async () => {
  const folder = scratch({ "w.dag": "TASK a sleep 0.3\nTASK b -r 100s false\nEDGE a b\n" });
  await folder.drover(["run", "w.dag", "--name", "mine"]);
  const flags = ["w.dag", "--nodes", "1", "--name", "mine"];
  const [[whole], [rest]] = [await planned(folder, flags), await planned(folder, [...flags, "--remaining"])];
  expect(whole.tasksWithoutEstimate).toBe(0);
  expect(whole.makespan).toBeGreaterThan(100.3);
  expect(rest.makespan).toBeCloseTo(100, 1);
});

test("a size too small for an MPI task is left out, and a task that fits none is refused", async () => {
  const folder = scratch({ "mpi.dag": tasks(2, "--ranks 8 -r 1m"), "gpu.dag": tasks(1, "-g 1") });
  const { stdout, stderr } = await folder.drover(["plan", "mpi.dag", "--nodes", "1,2,4", "--host-cpus", "4", "--json"]);
  expect(makespans(JSON.parse(stdout))).toEqual([120, 60]);
  expect(stderr).toContain("task t0 does not fit on 1 node");
  const refused = await folder.drover(["plan", "gpu.dag"]);
  expect([refused.code, refused.stdout]).toEqual([2, ""]);
  expect(refused.stderr).toMatch(/task t0 fits no host[^]*--host-gpus/);
});

test.each([
  ["commands.txt", "touch ran\ntouch ran\ntouch ran\n"],
  ["-", "touch ran\ntouch ran\ntouch ran\n"],
  ["job.jdl", '[JobType="Parametric"; Executable="/bin/touch"; Arguments="ran _PARAM_"; Parameters={a,b,c};]'],
])("%s is planned and not run", async (name, input) => {
  const folder = scratch(name === "-" ? {} : { [name]: input });
  const flags = ["--nodes", "1,3", "--host-cpus", "1", "--task-runtime", "1m"];
  expect(makespans(await planned(folder, [name, ...flags], { input }))).toEqual([180, 60]);
  expect(readdirSync(folder.dir)).toEqual(name === "-" ? [] : [name]);
});

test.each([["", 0], ["TASK join :\n", 0]])("a DAG with nothing to run takes no time", async (dag, makespan) => {
  expect(await planned(scratch({ "w.dag": dag }), ["w.dag", "--nodes", "1"])).toMatchObject([{ makespan }]);
});

test.each([
  [["--nodes", "0"], "must be >= 1"],
  [["--nodes", "1,,2"], "is not a number"],
  [["--nodes", "1", "2"], "separate sizes with commas"],
  [["--nodes", "1000000"], "plan simulates at most"],
  [["--host-cpus", "2000000000"], "plan simulates at most"],
  [["--task-runtime", "5"], "is not a duration"],
])("%p is refused", async (flags, message) => {
  const { code, stderr } = await scratch({ "w.dag": tasks(1, "") }).drover(["plan", "w.dag", ...flags]);
  expect(stderr).toContain(message);
  expect(code).toBe(2);
});

test("the example in the manual prints what the manual shows", async () => {
  const [, commands, shown] = readFileSync(`${ROOT}/docs/plan.md`, "utf8").match(/```sh\n([^`]*)```\s+```\n([^`]*)```/);
  const { stdout } = await scratch().run(["sh", "-ec", `PATH="${ROOT}/dist:$PATH"\n${commands}`]);
  expect(stdout).toBe(shown);
});

test.each([
  [["sweep", "--name=trial", "--range=i=1..2", "--", "test", "{i}", "=", "1"], undefined],
  [["run", "-", "--name=trial"], "true\nfalse\n"],
])("%j is planned under its name, with the journal's times", async (args, input) => {
  const folder = scratch();
  await folder.drover(args, { input });
  const { stdout } = await folder.drover(["plan", "trial"]);
  expect(stdout).toStartWith("trial: 2 tasks (1 timed by the journal, 1 with no estimate)");
});
