// A file, its name and its job's id tell one story, whichever command is asked.
import { expect, test } from "bun:test";
import { gate, resource, user } from "../sites/jobs/support.ts";
import { until } from "../support/drover.ts";
import { needs } from "../support/needs.ts";
import { sharedRig, SLURM, SSH } from "../support/rig.ts";

const rig = sharedRig({ slurm: true, ssh: true });
const onCluster = needs(...SLURM, ...SSH);

const DAG = `TASK good echo fine
TASK held sh held.sh
TASK bad sh -c 'echo oops >&2; exit 3'
EDGE good held
EDGE held bad
`;

/** A user with w.dag, whose second task waits for the file `open`. */
function userWithDag(options) {
  const me = user({ "w.dag": DAG }, options);
  me.write("held.sh", gate(me.path("open")));
  return { ...me, text: async (...args) => (await me.drover(args)).stdout };
}

const whenHeld = (me, name) => until(async () => (await me.json(["status", name])).runningTasks[0]?.id === "held");

onCluster("a workflow on Slurm is queued, running and ended, by its file and by its job's id", async () => {
  const me = userWithDag({ rig: await rig(), sites: null });
  const id = await me.submit("w.dag", "--cpus", "1", "--scheduler-option=--hold");
  const queued = await me.json(["status", "w.dag"]);
  expect(queued).toMatchObject({ state: "queued", waiting: 3, job: { id, state: "Scheduled", site: "slurm" } });
  expect(await me.text("status", "w.dag")).toMatch(new RegExp(`^w.dag: queued for .*\nJob ${id} on slurm .*Held`));
  expect((await me.drover(["logs", id, "good"])).stderr).toContain(`its job ${id} is queued`);
  expect(await me.drover(["report", id])).toMatchObject({ code: 2, stderr: expect.stringContaining("queued") });
  expect(await me.text("graph", id)).toContain('"good" -> "held"');
  expect((await me.drover(["wait", "w.dag", "--timeout", "0.1s"])).code).toBe(75);

  const watching = me.drover(["status", id, "--watch", "--json", "--interval", "0.2s"]);
  await me.run(["scontrol", "release", queued.job.batchId]);
  await whenHeld(me, "w.dag");
  expect(await me.status(id)).toMatchObject({ state: "Running", run: { state: "alive", done: 1, running: 1 } });
  me.write("open", "");
  const waited = await me.drover(["wait", "w.dag"]);
  expect([waited.code, waited.stdout]).toEqual([
    1,
    expect.stringMatching(/^w.dag: finished[^]*\n {2}bad on n\d: exit/),
  ]);
  expect(JSON.parse((await watching).stdout.trim().split("\n").at(-1))).toMatchObject({ state: "finished", failed: 1 });
  for (const name of [id, "w.dag"]) {
    expect(await me.text("logs", name, "good")).toBe("fine\n");
    expect(await me.text("logs", name, "--failed")).toMatch(/^==> bad on n\d: exit code 3 <==\noops\n$/);
    expect(await me.text("logs", name)).toContain("2 done, 1 failed");
    expect(await me.json(["report", name])).toMatchObject({ state: "finished", done: 2 });
    expect(await me.text("graph", name)).toContain('class="failed"');
  }
});

onCluster("a failed --setup is told with its messages, until the workflow is run again", async () => {
  const me = userWithDag({ rig: await rig(), sites: null });
  const id = await me.submit("w.dag", "--cpus", "1", "--setup", "echo no such module >&2; false");
  const why = expect.stringContaining("no such module");
  expect(await me.drover(["wait", "w.dag"])).toMatchObject({ code: 1, stdout: why });
  expect(await me.json(["status", "w.dag"])).toMatchObject({ state: "failed-to-start", job: { id, state: "Aborted" } });
  expect(await me.text("status", "w.dag")).toStartWith("w.dag: failed to start");
  for (const args of [["status", "w.dag"], ["status", id], ["logs", id], ["logs", "w.dag", "--failed"]]) {
    expect(await me.text(...args)).toEqual(why);
  }
  me.write("open", "");
  await me.drover(["w.dag"]);
  expect(await me.json(["status", "w.dag"])).toMatchObject({ state: "finished", done: 2, job: null });
});

onCluster("cancel FILE ends its queued job", async () => {
  const me = userWithDag({ rig: await rig(), sites: null });
  const id = await me.submit("w.dag", "--cpus", "1", "--name", "mine", "--scheduler-option=--hold");
  const { batchId } = (await me.json(["status", "mine"])).job;
  expect(await me.drover(["cancel", "w.dag"])).toMatchObject({ code: 0, stdout: `${id}: Cancelled\n` });
  expect((await me.run(["squeue", "-h", "-o", "%i"])).stdout.split("\n")).not.toContain(batchId);
  expect(await me.json(["status", "w.dag"])).toMatchObject({ state: "not-started", job: { state: "Cancelled" } });
});

onCluster("a workflow behind SSH is seen while it runs", async () => {
  const me = userWithDag({ rig: await rig(), sites: [resource("away", "bsh", { ssh: "rig" })] });
  const id = await me.submit("w.dag", "--input", "held.sh", "--name", "mine");
  await whenHeld(me, "w.dag");
  expect(await me.text("logs", id, "good")).toBe("fine\n");
  me.write("open", "");
  expect(await me.json(["wait", "w.dag"])).toMatchObject({ state: "finished", done: 2, failed: 1, job: { id } });
});

test("a command job is a run of one task", async () => {
  const me = user(), id = await me.submit("--name", "fit", "--", "sh", "-c", "seq 5000; echo oops >&2; exit 3");
  expect((await me.drover(["wait", "fit"])).code).toBe(1);
  expect((await me.drover(["logs", id])).stdout).toMatch(/^1\n2\n[^]*\n5000\noops\n$/);
  expect(await me.json(["logs", "fit", "--failed"])).toMatchObject([{ id, host: "here", exitCode: 3 }]);
  expect((await me.drover(["status", "fit"])).stdout).toContain(`\n  ${id} on here: exit code 3\n`);
  expect(await me.json(["report", id])).toMatchObject({ total: 1, failed: 1 });
  expect((await me.drover(["report", id])).stdout).not.toMatch(/NaN|Infinity|undefined/);
  expect((await me.drover(["graph", id])).stdout).toContain('class="failed"');
});

test("the nodes of a submitted JDL file are its tasks, with their sites as hosts", async () => {
  const node = (name, more) => `${name} = [Description = [${more}]];`;
  const me = user({
    "d.jdl": `Type = "DAG"; Dependencies = {{a, b}, {b, c}}; Nodes = [
      ${node("a", 'Executable = "/bin/echo"; Arguments = "fine"; StdOutput = "o"; OutputSandbox = "o"')}
      ${node("b", 'Executable = "/bin/false"')} ${node("c", 'Executable = "/bin/true"')}
      ${node("d", 'Executable = "/bin/true"; Requirements = false; ExpiryTime = 1')}];`,
  });
  const id = await me.submit("d.jdl");
  expect(await me.json(["wait", "d.jdl"])).toMatchObject({ state: "finished", done: 1, failed: 2, blocked: 1 });
  for (const args of [[id, "a"], ["d.jdl", "a"], [`${id}.a`]]) {
    expect((await me.drover(["logs", ...args])).stdout).toBe("fine\n");
  }
  expect(await me.json(["logs", id, "--failed"])).toMatchObject([
    { id: "b", host: "here", exitCode: 1 },
    { id: "d", host: null, exitCode: null, reason: expect.stringContaining("did not start") },
  ]);
  expect(await me.json(["status", id, "--task", "c"])).toMatchObject({ state: "blocked", waitsFor: ["b"] });
  expect((await me.drover(["graph", id])).stdout).toContain('"a" -> "b";');
  expect((await me.drover(["report", id, "--format", "csv"])).stdout).toMatch(/^a,1,1,\/bin\/echo,here,/m);
});

test("a run that was started by hand is waited for, and cancelled so that it can resume", async () => {
  const me = userWithDag(), running = me.drover(["w.dag"]);
  await whenHeld(me, "w.dag");
  expect((await me.drover(["wait", "w.dag", "--timeout", "0.1s"])).code).toBe(75);
  const waiting = me.drover(["wait", "w.dag"]);
  expect(await me.json(["cancel", "w.dag"])).toMatchObject({ state: "interrupted", done: 1, interrupted: 1 });
  expect([(await running).code, (await waiting).code]).toEqual([75, 1]);
  expect(await me.drover(["cancel", "w.dag"])).toMatchObject({ code: 0, stderr: "drover: w.dag is not running\n" });

  me.write("list", "true\n");
  const early = me.drover(["wait", "list"]);
  await me.drover(["run", "list"]);
  expect(await early).toMatchObject({ code: 0, stdout: expect.stringContaining("1 done") });
});

test("cancel signals no process for a run on another machine, and says where that run is", async () => {
  const me = userWithDag(), bystander = me.run(["sleep", "60"]);
  const owner = { version: 1, host: "n7", pid: bystander.child.pid, jobId: "88213", heartbeat: Date.now() / 1000 };
  me.write("w.dag.owner", JSON.stringify(owner));
  const { code, stderr } = await me.drover(["cancel", "w.dag"]);
  expect([code, stderr]).toEqual([1, expect.stringContaining("cancel batch job 88213, or run this command on n7")]);
  bystander.child.kill("SIGKILL");
  expect((await bystander).signal).toBe("SIGKILL");
});

test("status --watch waits for a name that does not exist yet", async () => {
  const me = user(), watching = me.drover(["status", "grid", "--watch", "--interval", "0.1s"]);
  await until(() => watching.stderrSoFar().includes("waiting for a run named grid"));
  await me.drover(["sweep", "--name", "grid", "--range", "i=1..2", "--", "echo", "{i}"]);
  expect((await watching).stdout).toContain("2 done");
});

const LABELS = `import { workflow } from "drover";
export default workflow("w", (g) => {
  const first = g.sh("echo melted", { label: "melt 1" });
  for (const n of [1, 2]) g.sh(["echo", n], { label: "twin" });
  g.sh("true", { label: "spare", after: [first] }).stop("not needed");
});`;

test("a label stands for an id, and a node that failed before it started is among the failures", async () => {
  const me = user({ "w.ts": LABELS });
  await me.drover(["run", "w.ts"]);
  expect((await me.drover(["logs", "w.ts", "melt 1"])).stdout).toBe("melted\n");
  expect(await me.drover(["logs", "w.ts", "twin"]))
    .toMatchObject({ code: 2, stderr: expect.stringMatching(/2 tasks have the label 'twin'.*echo-\w+, echo-\w+/) });
  expect((await me.drover(["report", "w.ts", "--format", "csv"])).stdout).toMatch(/,label\n[^]*,melt 1$/m);
  const reason = "it did not start: not needed";
  expect(await me.json(["status", "w.ts", "--task", "spare"])).toMatchObject({ state: "failed", reason });
  expect(await me.json(["logs", "w.ts", "--failed"])).toMatchObject([{ label: "spare", attempt: 0, reason }]);
  expect((await me.drover(["status", "w.ts"])).stdout).toMatch(/Failed:\n {2}\S+ \(spare\): it did not start/);
});

test("a node that ran on a site has that site as its host", async () => {
  const me = user({
    "w.ts": `import { workflow } from "drover";
      export default workflow("w", (g) => void g.sh("false", { site: "far", label: "x", tries: 1 }));`,
  }, { sites: [resource("near", "bsh"), resource("far", "bsh")] });
  expect((await me.drover(["run", "w.ts", "--mode", "sites"])).stderr).toMatch(/failed: \S+ on far/);
  expect((await me.json(["status", "w.ts"])).failedTasks).toMatchObject([{ host: "far", label: "x" }]);
  expect((await me.drover(["report", "w.ts", "--format", "csv"])).stdout).toContain(",far,");
});
