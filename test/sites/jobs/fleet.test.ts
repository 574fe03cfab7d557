// `submit --elastic` on a real Slurm, which has room for two allocations of one whole node.
import process from "node:process";
import { expect } from "bun:test";
import { until } from "../../support/drover.ts";
import { needs } from "../../support/needs.ts";
import { sharedRig, SLURM, SSH } from "../../support/rig.ts";
import { resource, user } from "./support.ts";

const rig = sharedRig({ slurm: true, ssh: true });
const test = needs(...SLURM, ...SSH);
const GATE = `#!/bin/sh
echo "$1 $SLURM_JOB_ID" >>starts
while [ ! -e go ] && [ ! -e "go.$1" ] && [ -e gate ]; do sleep 0.05; done`;
const gates = (...ids) => ids.map((id) => `TASK ${id} ./gate ${id}\n`).join("");

async function userOf(dag, options) {
  const sites = [resource("big", "slurm", { delay: 50, ...options })];
  const me = user({ gate: GATE, "w.dag": dag }, { rig: await rig(), sites });
  return {
    ...me,
    submit: (...args) => me.submit("w.dag", "--elastic", "-j1", ...args),
    queue: async () =>
      (await me.run(["squeue", "-h", "-t", "PD,R", "-o", "%t"])).stdout.trim().split("\n").sort().join(" "),
  };
}

test("the queue follows the ready work, though the watcher is killed, and cancel ends it all", async () => {
  const me = await userOf(gates("a", "b", "c", "d", "e"));
  const id = await me.submit("--max-jobs", "3");
  await until(async () => me.lines("starts").length === 2 && await me.queue() === "PD R R");
  process.kill(await until(me.watcherPid), "SIGKILL");
  for (const task of ["a", "b", "c"]) me.write(`go.${task}`, "");
  await until(async () => (await me.status(id)).reason === "allocations: 2 running, 0 queued");
  expect(await me.queue()).toBe("R R");
  expect((await me.drover(["status", id])).stdout).toMatch(/Cancelled +withdrawn, as it was not needed/);
  expect((await me.drover(["status", "w.dag"])).stdout).toContain(
    `Job ${id} on big: Running, allocations: 2 running, 0 queued`,
  );
  expect((await me.json(["status"])).map((job) => job.id)).toEqual([id]);

  expect((await me.drover(["cancel", "w.dag"])).stdout).toBe(`${id}: Cancelled\n`);
  expect(await me.queue()).toBe("");
  expect((await me.status(id)).allocations.map(({ state }) => state)).toEqual(Array(3).fill("Cancelled"));
});

test("an allocation that runs out of time is replaced, on a site that is reached by ssh", async () => {
  // The two processes reach their limits at different moments, so b may be started twice in the first allocation.
  const b = "echo $SLURM_JOB_ID >>jobs; [ $(head -1 jobs) = $SLURM_JOB_ID ] && sleep 100; echo fine >result";
  const me = await userOf(`TASK a true\nTASK b sh -c "${b}"\nEDGE a b\n`, { ssh: "rig" });
  const job = await me.finish("w.dag", "--elastic", "--nodes=2", "--max-wall-time=0.05", "--output=result");
  expect(job.outcome, job.printed).toBe("Done (Success)");
  expect(job.allocations[0].reason).toContain("time limit");
  expect(job.allocations.at(-1).reason).toBe("it ended with the run");
  expect(me.read("out/result")).toBe("fine\n");
});

test("failed tasks are not run again by a queued allocation, but are by the next submission", async () => {
  const me = await userOf(`TASK a sh -c "echo a >>starts; test -e go"\nTASK b true\nTASK c true\nTASK d true\n`);
  const waited = await me.drover(["wait", await me.submit("--nodes=2", "--max-jobs=2")]);
  expect([waited.code, me.lines("starts")]).toEqual([1, ["a"]]);
  expect(waited.stdout).toContain("3 of 4 tasks done; the run ended with 1 failed task");
  me.write("go", "");
  await me.submit();
  expect([(await me.drover(["wait", "w.dag"])).code, me.lines("starts")]).toEqual([0, ["a", "a"]]);
});

test("no allocation is asked for tasks that wait for a limit", async () => {
  const me = await userOf(gates(..."abcdef"));
  const id = await me.submit("--nodes=2", "--max-jobs=3", "--uses=licence=1", "--limit=licence=2");
  await until(async () => (await me.status(id)).reason === "allocations: 1 running, 0 queued");
  me.write("go", "");
  expect((await me.wait(id)).outcome).toBe("Done (Success)");
});

test("it stops with the reason when three allocations fail in a row", async () => {
  const me = await userOf(gates("a"));
  const id = await me.submit("--max-jobs=10", "--setup", "echo no such module >&2; false");
  const job = await me.wait(id);
  expect([job.state, job.allocations.length]).toEqual(["Aborted", 3]);
  expect(job.reason).toBe("3 allocations in a row failed; the last: a set-up line exited with code 1: no such module");
  expect((await me.drover(["logs", id])).stdout).toContain(`allocation ${id}.3: a set-up line`);
});

test("a task that fits no host stops it after one allocation", async () => {
  const me = await userOf("TASK big -c 999 true\n");
  const job = await me.wait(await me.submit("--max-jobs=3", "--idle-timeout=3s"));
  expect([job.state, job.allocations.length]).toEqual(["Aborted", 1]);
  expect(job.reason).toBe("task big waits for a host with 999 CPUs, which these allocations do not have");
});

test("the script outlives a node and starts no MPI, and options that cannot work are refused", async () => {
  const me = await userOf(gates("a"));
  const submit = (...args) => me.drover(["submit", "w.dag", "--dry-run", ...args]);
  const { stdout } = await submit("--elastic", "--nodes=2");
  expect(stdout).toContain("#SBATCH --no-kill\n");
  expect(stdout).toMatch(/^srun --no-kill --kill-on-bad-exit=0 .* --idle-timeout 5m --elastic w\.dag$/m);
  expect(stdout).not.toMatch(/mpi| -K/i);
  expect((await submit("--max-jobs=2")).stderr).toContain("--max-jobs needs --elastic");
  expect((await submit("--elastic", "--skip-rescue")).stderr).toContain("-s cannot go with --elastic");
});
