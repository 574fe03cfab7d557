import { appendFileSync, readdirSync, readFileSync, rmSync, statSync } from "node:fs";
import { expect, test } from "bun:test";
import { user } from "../sites/jobs/support.ts";
import { DROVER, scratch, start, until } from "../support/drover.ts";
import { LAUNCHERS } from "../support/mpi.ts";
import { needs } from "../support/needs.ts";
import { GATE, json, MIXED, pastRun, statusWhen, TWO_SLOTS, waves } from "./fixtures.ts";

const atGate = ({ done, failed, running }) => done === 1 && failed === 1 && running === 1;

test("status follows a run from before its start to after its resume", async () => {
  const folder = scratch({ "w.dag": MIXED, gate: GATE });
  const reasonOf = async (id) => (await json(folder, ["status", "w.dag", "--task", id])).reason;
  expect(await json(folder, ["status", "w.dag"])).toMatchObject({ state: "not-started", total: 6, waiting: 6 });
  expect(readdirSync(folder.dir).sort()).toEqual(["gate", "w.dag"]);

  const run = folder.drover(["w.dag", ...TWO_SLOTS]);
  expect(await statusWhen(folder, "w.dag", atGate)).toMatchObject({
    ...{ state: "alive", total: 6, blocked: 2, waiting: 1, owner: { pid: run.child.pid } },
    runningTasks: [{ id: "slow", outcome: "running", memory: 100, exitCode: null }],
    failedTasks: [{ id: "bad", attempt: 2, exitCode: 3 }],
  });
  const { stdout } = await folder.drover(["status", "w.dag"]);
  expect(stdout).toContain("1 done, 1 running, 1 failed, 2 blocked, 1 waiting of 6 tasks");
  expect(stdout).toMatch(/Running:\n +slow +\S+ +\S+s +\.\/gate\n/);
  expect(stdout).toMatch(/bad on \S+ after 2 tries: exit code 3\n +\$ echo partial.*\n +\| oops/);
  expect(await reasonOf("last")).toBe("it needs slow (running)");
  expect(await reasonOf("grandchild")).toBe("it needs bad (failed)");

  folder.write("open", "");
  await run;
  expect(await json(folder, ["status", "w.dag"])).toMatchObject({ state: "finished", done: 3, running: 0, failed: 1 });
  folder.write("mended", "");
  await folder.drover(["w.dag"]);
  expect(await json(folder, ["status", "w.dag"])).toMatchObject({ done: 6, failed: 0, blocked: 0, runs: 2 });
  const { attempts } = await json(folder, ["status", "w.dag", "--task", "bad"]);
  expect(attempts.map(({ run, attempt, exitCode }) => [run, attempt, exitCode])).toEqual([[1, 1, 3], [1, 2, 3], [
    2,
    1,
    0,
  ]]);

  await folder.drover(["w.dag", "--skip-rescue"]);
  expect((await json(folder, ["status", "w.dag", "--task", "bad"])).attempts).toHaveLength(1);
});

test.each([["SIGKILL", "killed without warning"], ["SIGTERM", "stopped by SIGTERM"]])(
  "a run ended by %s is interrupted, with nothing running",
  async (signal, words) => {
    const folder = scratch({ "w.dag": MIXED, gate: GATE });
    const run = folder.drover(["w.dag", ...TWO_SLOTS]);
    await statusWhen(folder, "w.dag", atGate);
    await until(() => folder.lines("w.dag.rescue").length === 1);
    run.child.kill(signal);
    await run;
    appendFileSync(folder.path("w.dag.journal"), "torn");
    expect(await json(folder, ["status", "w.dag"]))
      .toMatchObject({ state: "interrupted", done: 1, running: 0, interrupted: 1, runningTasks: [] });
    expect((await folder.drover(["status", "w.dag"])).stdout).toContain(words);
  },
);

test("from another machine, a run is alive while its owner record is fresh", async () => {
  const folder = scratch({ "w.dag": "TASK a ./gate open\n", gate: GATE });
  const run = folder.drover(["w.dag"]);
  await statusWhen(folder, "w.dag", ({ running }) => running === 1);
  run.child.kill("SIGKILL");
  await run;
  const owner = { ...JSON.parse(folder.read("w.dag.owner")), machine: "another", host: "nid001", jobId: "77" };
  folder.write("w.dag.owner", JSON.stringify({ ...owner, heartbeat: Date.now() / 1000 }));
  expect((await folder.drover(["status", "w.dag"])).stdout).toMatch(/alive, running for .* on nid001, job 77/);
  folder.write("w.dag.owner", JSON.stringify({ ...owner, heartbeat: Date.now() / 1000 - 600 }));
  expect((await json(folder, ["status", "w.dag"])).state).toBe("interrupted");
});

for (const { name, program, launch } of LAUNCHERS) {
  needs(program)(`status names the hosts of running tasks under ${name}`, async () => {
    const folder = scratch({ "w.dag": "TASK a ./gate open\nTASK b ./gate open\n", gate: GATE });
    const run = folder.run([...launch(2, { hosts: 2 }), DROVER, "-j", "1", "w.dag"]);
    const { runningTasks } = await statusWhen(folder, "w.dag", ({ running }) => running === 2);
    folder.write("open", "");
    expect((await run).code).toBe(0);
    expect(runningTasks.map(({ host }) => host).sort()).toEqual(["node0", "node1"]);
  });
}

test("--watch waits for a run and ends with it", async () => {
  const folder = scratch({ "w.dag": "TASK a ./gate open\nTASK b /bin/true\n", gate: GATE });
  const watch = folder.drover(["status", "w.dag", "--watch", "--json", "--interval", "50ms"]);
  let seen = "";
  watch.child.stdout.on("data", (data) => seen += data);
  await until(() => seen.includes("not-started"));
  const run = folder.drover(["w.dag", "-j", "1"]);
  await until(() => seen.includes('"running":1'));
  folder.write("open", "");
  const [{ code, stdout }] = await Promise.all([watch, run]);
  expect(code).toBe(0);
  expect(JSON.parse(stdout.trim().split("\n").at(-1))).toMatchObject({ state: "finished", done: 2 });
});

test("a run is found by its name, its state files, its moved rescue file, and from another folder", async () => {
  const folder = scratch({ "sub/w.dag": "TASK a /bin/true\nTASK b /bin/false\nTASK c /bin/true\nEDGE b c\n" });
  await folder.drover(["sub/w.dag", "--name", "trial"]);
  await folder.drover(["sub/w.dag", "-r", "moved.rescue"]);
  const expected = { total: 3, done: 1, failed: 1, blocked: 1, notes: [] };
  const ways = [["trial"], ["--name", "trial"], ["sub/w.dag", "--name", "trial"], ["trial.journal"], ["moved.rescue"]];
  for (const args of [...ways, ["sub/w.dag", "--rescue", "moved.rescue"]]) {
    expect(await json(folder, ["status", ...args])).toMatchObject(expected);
  }
  expect(JSON.parse((await start([DROVER, "status", folder.path("trial"), "--json"], { cwd: "/" })).stdout))
    .toMatchObject(expected);
});

test("the rescue file says what is done, and a changed or lost workflow is pointed out", async () => {
  const folder = scratch({ "w.dag": "TASK a /bin/true\nTASK b /bin/true\nTASK c /bin/false\n" });
  await folder.drover(["w.dag"]);
  folder.write("w.dag.rescue", "\r\nDONE b\r\n");
  expect(await json(folder, ["status", "w.dag"])).toMatchObject({ total: 3, done: 1, waiting: 1, failed: 1 });
  folder.write("w.dag", "TASK b /bin/true\nTASK new /bin/true\n");
  expect(await json(folder, ["status", "w.dag"]))
    .toMatchObject({ total: 2, done: 1, failed: 0, notes: [expect.stringContaining("has changed")] });
  for (const spoil of [() => folder.write("w.dag", "TSAK b\n"), () => rmSync(folder.path("w.dag"))]) {
    spoil();
    expect(await json(folder, ["status", "w.dag"]))
      .toMatchObject({ total: 3, done: 1, failed: 1, notes: [expect.stringContaining("only the tasks")] });
  }
});

test("thousands of failures make a screenful, with the rare cause among them", async () => {
  const rare = { id: "rare", start: 0, seconds: 1, program: "other", fails: true };
  const folder = pastRun([{ cpus: 4 }], [...waves(5000, 4, { fails: true }), rare]);
  const before = statSync(folder.path("w.dag.journal")).mtimeMs;
  const { stdout } = await folder.drover(["status", "w.dag"]);
  expect(stdout.split("\n").length).toBeLessThan(40);
  expect(stdout).toContain("rare on n0");
  expect(stdout).toMatch(/5,000 +work +exit code 1 +on n0/);
  expect(statSync(folder.path("w.dag.journal")).mtimeMs).toBe(before);
});

test.each([
  [["status", "nothing.dag"], "no workflow or run named 'nothing.dag'"],
  [["status", "w.dag", "--task", "GRAND"], "did you mean grandchild?"],
  [["status", "w.dag", "w.dag"], "one run"],
  [["status", "--watch"], "need the file or name of a run"],
  [["status", "w.dag", "--chkpt"], "for jobs"],
  [["logs", "w.dag"], "give a run and a task id"],
  [["logs", "w.dag", "ok", "--failed"], "one task id or --failed"],
  [["report", "w.dag"], "has not been run"],
  [["graph"], "give a workflow's file"],
])("%j is refused", async (args, words) => {
  const { code, stdout, stderr } = await scratch({ "w.dag": MIXED }).drover(args);
  expect([code, stdout]).toEqual([2, ""]);
  expect(stderr).toContain(words);
});

test("with no argument, status lists the jobs", async () => {
  const me = user();
  expect(await me.json(["status"])).toEqual([]);
  const { id } = await me.finish("--", "true");
  expect(await me.json(["status"])).toMatchObject([{ id, outcome: "Done (Success)" }]);
});

test("damage anywhere in the journal gets a note, but not at its end or before a fresh start", async () => {
  const folder = pastRun([{ cpus: 4 }], waves(40, 4));
  const whole = readFileSync(folder.path("w.dag.journal"));
  const notesFor = async (bytes) => {
    folder.write("w.dag.journal", bytes);
    return (await json(folder, ["status", "w.dag"])).notes.join();
  };
  for (const at of [0, 30, whole.length >> 1]) expect(await notesFor(whole.with(at, ~whole[at]))).toContain("damaged");
  expect(await notesFor(whole.subarray(0, -3))).not.toContain("damaged");
  await notesFor(whole.with(30, ~whole[30]));
  await folder.drover(["w.dag", "-s"]);
  expect((await json(folder, ["status", "w.dag"])).notes).toEqual([]);
});
