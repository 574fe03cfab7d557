import { expect, test } from "bun:test";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import process from "node:process";
import { ROOT, scratch, sleep, until } from "../../support/drover.ts";
import { deadlineOf } from "../../../src/engine/run/deadline.ts";
import { doneIds, MODES, processesIn, untilDeserted } from "./support.ts";

for (const { name, test, command } of MODES.slice(0, 2)) {
  test(`${name}: a timeout ends the task's group, keeps its output and uses up a try`, async () => {
    const folder = scratch({
      "w.dag": `TASK slow -t 2 sh -c "echo begun; sleep 300 & wait"
TASK own --timeout 1:30:00 sleep 1.2
TASK child true
EDGE slow child
`,
    });
    const { code, stdout, stderr } = await folder.run([...command, "w.dag", "--timeout", "1s"]);
    expect(code).toBe(1);
    expect(stdout).toBe("begun\nbegun\n");
    expect(stderr).toMatch(/failed: slow .* after 2 tries: timed out after 1(\.0)?s/);
    expect(doneIds(folder)).toEqual(["own"]);
    await untilDeserted(folder);
  });

  test(`${name}: time spent suspended counts neither towards a timeout nor as a rank's silence`, async () => {
    const folder = scratch({
      "w.dag": `TASK a sh -c 'touch begun; until [ -e go ]; do sleep 0.02; done; sleep 0.1'\n`,
    });
    const run = folder.run([...command, "w.dag", "--timeout", "3s", "--rank-timeout", "3s"]);
    await until(() => folder.has("begun"));
    const ranks = processesIn(folder).filter(({ rank }) => rank !== undefined);
    for (const { pid } of ranks) process.kill(pid, "SIGSTOP");
    await sleep(4);
    folder.write("go", "");
    for (const { pid } of ranks) process.kill(pid, "SIGCONT");
    const { code, stderr } = await run;
    expect([code, stderr]).toEqual([0, expect.not.stringContaining("silent")]);
  });
}

test("a task that ignores its timeout is killed after the grace", async () => {
  const folder = scratch({ "w.dag": `TASK a --timeout 0.3s sh -c "trap '' TERM; sleep 300"\n` });
  const { code, stderr } = await folder.drover(["w.dag", "--grace", "0.2s"]);
  expect([code, stderr]).toEqual([1, expect.stringContaining("timed out")]);
});

test("the wall time stops the run like a signal", async () => {
  const folder = scratch({ "w.dag": "TASK a sleep 300\n" });
  const { code, stderr } = await folder.drover(["w.dag", "--max-wall-time", "0.01"]);
  expect([code, stderr]).toEqual([75, expect.stringContaining("stopped by the time limit; run the same command")]);
  await untilDeserted(folder);
});

test("a task that cannot finish before the wall time is not started, unless it is restartable", async () => {
  const folder = scratch({
    "w.dag": `TASK long --runtime 2h true
TASK child true
TASK saving --runtime 2h --restartable true
TASK short --runtime 1m true
EDGE long child
`,
  });
  const { code, stderr } = await folder.drover(["w.dag", "--max-wall-time", "60"]);
  expect([code, stderr]).toEqual([75, expect.stringContaining("would not finish in time: long")]);
  expect(doneIds(folder)).toEqual(["saving", "short"]);

  await folder.drover(["w.dag", "--max-wall-time", "60", "--summary", "s.json"]);
  expect(JSON.parse(folder.read("s.json"))).toMatchObject({ stopReason: "time-limit", progressed: false });
  expect((await folder.drover(["w.dag", "--max-wall-time", "180"])).code).toBe(0);
});

test("a task's last duration stands in for --runtime, while its command is the same", async () => {
  const folder = scratch({ "w.dag": "TASK a sleep 1.3\n" });
  await folder.drover(["w.dag"]);
  const again = ["w.dag", "-s", "--max-wall-time", "0.02"];
  expect((await folder.drover(again)).stderr).toContain("would not finish in time: a");
  folder.write("w.dag", "TASK a true\n");
  expect((await folder.drover(again)).stderr).not.toContain("would not finish");
});

test.each([
  ["a long job leaves the grace and ten seconds", 3600, { grace: 300 }, 3290],
  ["a short job keeps most of its time", 60, { grace: 10 }, 45],
  ["a long grace takes half at most", 600, { grace: 900 }, 300],
  ["an earlier --max-wall-time wins", 3600, { grace: 10, maxWallTime: 2 }, 120],
  ["a job that has outlived its limit has none", -5, { grace: 10 }, undefined],
])("the deadline: %s", (_, left, options, expected) => {
  const now = 1_000_000;
  process.env.SLURM_JOB_END_TIME = String(now + left);
  const deadline = deadlineOf(options, now);
  delete process.env.SLURM_JOB_END_TIME;
  expect(deadline).toBe(expected && now + expected);
});

test("the example in docs/recovery.md", async () => {
  const page = readFileSync(join(ROOT, "docs/recovery.md"), "utf8");
  const [, workflow, script] = /```dag\n([^`]*)```\s*```sh\n([^`]*)```/.exec(page);
  const folder = scratch({ "w": script.replaceAll("#", "; echo $? #"), "work.dag": workflow });
  const { stdout } = await folder.run(["sh", "w"], { env: { PATH: `${ROOT}/dist:${process.env.PATH}` } });
  expect(stdout).toBe("prepared\nsimulated\n75\nrendered\n0\n");
  expect(JSON.parse(folder.read("summary.json")).progressed).toBe(true);
});
