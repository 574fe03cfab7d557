import { expect, test } from "bun:test";
import { until } from "../../support/drover.ts";
import { inOrder, mpiTest, site } from "./reference.ts";

mpiTest("a run logs the reference's lines, in its order", async () => {
  const { stderr } = await site({ "w.dag": "TASK a true" }).withWorkers(2, ["--max-wall-time", "5", "w.dag"]);
  expect(stderr).toMatch(/^Version: /);
  const lines = stderr.trimEnd().split("\n").slice(4).map((line) => line.replace(/\d+\.\d{6}\b/g, "X"));
  expect(lines.map((line) => line.replace(/(files =|workers:) [1-9]\d*$/, "$1 N"))).toEqual([
    "Setting max cached files = N",
    "Master starting with 2 workers",
    "Setting max walltime to X minutes",
    "Starting workflow",
    "Workflow finished",
    "Resource utilization (with master): X",
    "Resource utilization (without master): X",
    "Total runtime of tasks: X seconds (X minutes)",
    "Wall time: X seconds (X minutes)",
    "Makespan: X seconds (X minutes)",
    "Throughput: X tasks/second",
    "Bytes sent to workers: N",
    "Bytes received from workers: N",
    "File descriptor cache hit rate: X",
    "Merging task stdio from workers...",
    "Sending workers shutdown messages...",
    "Workflow succeeded",
  ].map((line) => `[info] ${line}`));
});

mpiTest("the report's figures agree with each other", async () => {
  const task = "-f P=all sh -c 'sleep 0.1; echo x >&$P'";
  const dag = [..."abcd"].map((id) => `TASK ${id} ${task}\n`).join("");
  const { stderr } = await site({ "w.dag": dag }).withWorkers(2, ["w.dag"]);
  const figure = (label) => Number(new RegExp(`${label}\\)?: ([\\d.]+)`).exec(stderr)[1]);
  const [tasks, wall] = [figure("runtime of tasks"), figure("Wall time")];
  expect(tasks).toBeGreaterThan(0.39);
  expect(figure("with master")).toBeCloseTo(tasks / wall / 3, 3);
  expect(figure("without master")).toBeCloseTo(tasks / wall / 2, 3);
  expect(figure("Throughput")).toBeCloseTo(4 / figure("Makespan"), 2);
  expect(figure("hit rate")).toBe(0.75);
});

test.each([
  ["-qqq", []],
  ["-q", ["error"]],
  ["-vq", ["error", "info"]],
  ["-v", ["debug", "error", "info"]],
  ["-vv", ["debug", "error", "info", "trace"]],
])("%s chooses the levels, and never hides the banner", async (flag, levels) => {
  const { stderr } = await site({ "w.dag": "TASK a false" }).alone(["-j1", flag, "w.dag"]);
  expect([stderr.slice(0, 8), [...new Set(stderr.match(/(?<=^\[)\w+/gm))].sort()]).toEqual(["Version:", levels]);
});

mpiTest("each attempt is scheduled once, in order of priority, and each failure is logged once", async () => {
  const folder = site({ "w.dag": "TASK low -p -4 -t 3 false\nTASK high -p 9 true\nTASK mid true" });
  const { code, stderr } = await folder.withWorkers(1, ["-vv", "-m", "1", "w.dag"]);
  expect([code, stderr.match(/(?<=^\[trace\] Scheduling task ).*/gm)]).toEqual([1, [
    "high",
    "mid",
    "low",
    "low",
    "low",
  ]]);
  expect(stderr.match(/.*Task low failed.*/g)).toEqual(Array(3).fill("[error] Task low failed with exitcode 256"));
  expect(stderr).toMatch(inOrder(
    "[debug] Queueing task high",
    "[debug] Submitting task high to slot 1",
    "[debug] Task high finished with exitcode 0",
    "[error] Task low: exit code 1",
    "[error] Max failures reached: DAG prematurely aborted",
    "[error] Workflow failed",
  ));
});

test("forwarding failures have the reference's words", async () => {
  const folder = site({ "w.dag": "TASK a -F .=all true\nTASK b -f P=w.dag/x sh -c 'echo b >&$P'" });
  const { stderr } = await folder.alone(["-j1", "w.dag"]);
  expect(stderr).toMatch(inOrder("[error] Task a: . is not a file", "[error] Task a failed with exitcode 256"));
  expect(stderr).toContain("[error] Error writing 2 bytes to w.dag/x for task b");
  expect(stderr.match(/.*Task b failed.*/g)).toEqual(["[error] Task b failed due to collective I/O errors"]);
});

for (
  const [script, code, ...lines] of [
    [
      "exit 0",
      0,
      "[debug] Worker 1: Launching host script ./h",
      "[debug] Worker 1: Host script exited with status 0 (0)",
    ],
    ["exit 1", 1, "ABORT: Worker 1: Host script failed with status 256"],
    ["sleep 500", 1, "ABORT: Worker 1: Host script timed out after 1 seconds"],
  ]
) {
  mpiTest(`a host script that does '${script}' is logged`, async () => {
    const folder = site({ "w.dag": "TASK a true", h: `#!/bin/sh\n${script}\n` });
    const limit = script.startsWith("sleep") ? ["--host-script-timeout", "1s"] : [];
    expect(await folder.withWorkers(2, ["-v", "--host-script", "./h", ...limit, "w.dag"]))
      .toMatchObject({ code, stderr: expect.stringMatching(inOrder(...lines)) });
  });
}

mpiTest("a task that fits no host aborts the run", async () => {
  const stderr = expect.stringContaining("FATAL ERROR: No host is capable of running task a\n");
  expect(await site({ "w.dag": "TASK a -m 101 true" }).withWorkers(1, ["-qqq", "--host-memory", "100", "w.dag"]))
    .toMatchObject({ code: 1, stderr });
});

mpiTest("the wall time aborts the run, with its summary and closed event files", async () => {
  const folder = site({ "w.dag": "TASK a sleep 500" });
  const { code, stdout, stderr } = await folder.withWorkers(1, ["--max-wall-time", "0.01", "--jobstate-log", "w.dag"]);
  expect([code, stdout]).toEqual([1, expect.stringContaining('[cluster-summary stat="failed"')]);
  expect(stderr).toMatch(
    inOrder("[fatal] Workflow wall time exceeded!", "[error] Aborting workflow", "ABORT: Workflow aborted"),
  );
  expect(folder.lines("jobstate.log").at(-1)).toEndWith("PMC_FINISHED 1 ***");
});

test.each([["SIGTERM", 15], ["SIGALRM", 14]])(
  "%s aborts the run, and events were on disk before it",
  async (name, number) => {
    const folder = site({ "w.dag": "TASK a sleep 500" });
    const run = folder.alone(["-j1", "--jobstate-log", "w.dag"]);
    await until(() => folder.lines("jobstate.log").some((line) => line.includes("a EXECUTE")));
    run.child.kill(name);
    expect(await run).toMatchObject({ code: 1, stderr: expect.stringContaining(`[fatal] Caught signal ${number}\n`) });
  },
);

test("a task that finds no run of free CPUs starts without, and with a warning", async () => {
  const hold = "sh -c 'until test -e end; do sleep 0.02; done'";
  const dag =
    `TASK a -p 3 -c 2 true\nTASK b -p 2 -c 2 ${hold}\nTASK c -p 1 -c 3 sh -c 'echo "<$PMC_AFFINITY>"; touch end'`;
  const { stdout, stderr } = await site({ "w.dag": dag }).alone(["-j3", "--host-cpus", "5", "w.dag"]);
  expect(stdout).toContain("<>\n");
  expect(stderr).toContain("[warn] CPU fragmentation detected when scheduling task c: not setting affinity\n");
});
