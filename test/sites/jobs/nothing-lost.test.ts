import { readdirSync, readFileSync } from "node:fs";
import process from "node:process";
import { expect, test } from "bun:test";
import { liveProcess } from "../../../src/base/proc.ts";
import { sleep, until } from "../../support/drover.ts";
import { gate, resource, user } from "./support.ts";

const UNLIMITED = [resource("here", "bsh", { manager: "<jobs_limit>0</jobs_limit>" })];
const noteRun = (me) => ["--", "sh", "-c", `echo $DROVER_JOB_ID >>${me.path("ran")}`];

function killWatcher(me) {
  const pid = me.watcherPid();
  if (pid && liveProcess(pid)) process.kill(pid, "SIGKILL");
}

test("killing submit and the watcher at any moment loses no job and runs none twice", async () => {
  const me = user({}, { sites: UNLIMITED }), printed = [];
  const began = Date.now();
  printed.push(await me.submit(...noteRun(me)));
  const seconds = (Date.now() - began) / 1000, moments = 16;
  for (let moment = 0; moment < moments; moment++) {
    const submit = me.drover(["submit", ...noteRun(me)]);
    await sleep(seconds * (0.2 + moment / moments));
    submit.child.kill("SIGKILL");
    killWatcher(me);
    printed.push(...(await submit).stdout.split("\n").filter(Boolean));
  }
  const ids = (await me.json(["status"])).map(({ id }) => id);
  expect(ids).toEqual(expect.arrayContaining(printed));
  expect((await me.drover(["wait", ...ids])).code).toBe(0);
  expect(me.lines("ran").sort()).toEqual(ids.sort());
});

test("a submit that is killed while the scheduler is taking the job does not hand it over again", async () => {
  const hook = "<pre_subm_cmd>sh $HOME/hook</pre_subm_cmd>";
  const me = user({}, { sites: [resource("here", "bsh", { manager: hook })] });
  me.write("hook", `echo called >>${me.path("hooked")}; ${gate(me.path("go"))}`);
  const submit = me.drover(["submit", ...noteRun(me)]);
  await until(() => me.has("hooked"));
  submit.child.kill("SIGKILL");
  killWatcher(me);
  const waiting = me.drover(["wait", (await submit).stdout.trim()]);
  await until(() => me.watcherPid());
  me.write("go", "");
  expect((await waiting).code).toBe(0);
  expect([me.lines("hooked").length, me.lines("ran").length]).toEqual([1, 1]);
});

test("a job that ends while nothing watches is picked up by the next command", async () => {
  const me = user();
  const id = await me.submit("--", "sh", "-c", `${gate(me.path("go"))}; echo result; exit 4`);
  await until(() => me.watcherPid());
  killWatcher(me);
  me.write("go", "");
  await until(async () => (await me.status(id)).exitCode === 4);
  await me.drover(["output", id]);
  expect(me.read(`${id}/stdout`)).toBe("result\n");
});

test("a cancellation that was cut short after its signal still ends in Cancelled", async () => {
  const me = user();
  const id = await me.submit("--", "sleep", "600");
  await until(async () => (await me.status(id)).state === "Running" && me.watcherPid());
  const { batchId, workFolder } = await me.status(id);
  killWatcher(me);
  process.kill(-parseInt(batchId), "SIGTERM");
  await until(() => readFileSync(`${workFolder}/../status`, "utf8").includes("by a signal"));
  expect((await me.json(["cancel", id])).state).toBe("Cancelled");
});

test("a job whose processes are killed has failed, and is retried", async () => {
  const me = user();
  me.write("job.sh", `#!/bin/sh\nmkdir ${me.path("once")} && kill -KILL 0; echo second`);
  me.write("a.jdl", 'Executable = "job.sh"; InputSandbox = "job.sh"; RetryCount = 1');
  const job = await me.finish("a.jdl");
  expect(job).toMatchObject({ outcome: "Done (Success)", attempts: 2 });
  expect(job.printed).toContain("attempt 1 failed: it ended without leaving a result");
});

test("concurrent commands agree", async () => {
  const me = user({}, { sites: [resource("here", "bsh", { manager: "<jobs_limit>2</jobs_limit>" })] });
  const ids = await Promise.all(Array.from({ length: 8 }, () => me.submit("--id-file", "ids", ...noteRun(me))));
  const commands = [["wait", ...ids], ["status"], ["cancel", ids[7]], ["cancel", ids[7]], ["wait", "--id-file", "ids"]];
  for (const { stderr } of await Promise.all(commands.map((args) => me.drover(args)))) {
    expect(stderr).toMatch(/^$|already finished/);
  }
  const jobs = await me.json(["status", "--id-file", "ids"]);
  const succeeded = jobs.filter(({ state }) => state === "Done (Success)").map(({ id }) => id);
  expect(succeeded).toEqual(expect.arrayContaining(ids.slice(0, 7)));
  expect(new Set(me.lines("ran")).size).toBe(me.lines("ran").length);
  await until(() => readdirSync(me.path(".home/active")).length === 0 && !me.watcherPid());
});
