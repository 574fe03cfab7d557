import { expect, test } from "bun:test";
import { DROVER, until } from "../../support/drover.ts";
import { mpich } from "../../support/mpi.ts";
import { needs } from "../../support/needs.ts";
import { awaitFile, inModes, LOCAL, MPICH, numbered } from "../../engine/run/modes.ts";
import { liveFolder } from "./support.ts";

const RELAYED = { ...MPICH, name: "behind a relay", command: ["env", "DROVER_RELAY_FROM=2", ...mpich(3), DROVER] };

function watched(running) {
  let text = "";
  running.child.stdout.on("data", (data) => text += data);
  return (part) => until(() => text.includes(part));
}

inModes(
  "logs prints a running task's output, and follows it to its last byte",
  [LOCAL, MPICH, RELAYED],
  async (command) => {
    const folder = liveFolder({ "w.dag": "TASK a sh -c './hold; seq 50000'\n" }),
      run = folder.start(["w.dag"], command);
    await folder.whenRunning("a");
    expect(await folder.drover(["logs", "w.dag", "a"]))
      .toMatchObject({ code: 0, stdout: "first\ntrouble\n", stderr: expect.stringContaining("is still running") });
    expect(await folder.json("logs", "w.dag", "a"))
      .toMatchObject({ outcome: "running", stdout: { text: "first\n", isWhole: true }, stderr: { bytes: 8 } });
    const following = folder.drover(["logs", "w.dag", "a", "--follow"]);
    await watched(following)("trouble");
    folder.write("go", "");
    expect(await following).toMatchObject({ code: 0, stderr: "" });
    expect((await following).stdout).toBe(`first\ntrouble\nlast\n${numbered(50_000, (at) => at + 1)}`);
    expect((await run).code).toBe(0);
  },
);

const jdl = (more) =>
  `[Type = "dag"; dependencies = {}; nodes = [a = [description = [Executable = "/bin/sh"; Arguments = "sim";
    InputSandbox = {"sim"}; StdOutput = "out"; StdError = "err"; ${more}]]]]`;
const SUBMIT = "executable = sim\noutput = out\nerror = err\nqueue\n";
const REDIRECTED = {
  "a JDL node": ["w.jdl", jdl("")],
  "a JDL node with a Prologue": ["w.jdl", jdl('Prologue = "/bin/true";')],
  "a DAGMan node": ["w.dag", "JOB a a.sub\n"],
  "a DAGMan node with a POST script": ["w.dag", "JOB a a.sub\nSCRIPT POST a /bin/true\n"],
};

for (const [kind, [name, text]] of Object.entries(REDIRECTED)) {
  test(`logs follows the files that take the streams of ${kind}`, async () => {
    const folder = liveFolder({ [name]: text, "a.sub": SUBMIT, sim: "#!/bin/sh\n" });
    folder.write("sim", `#!/bin/sh\ncd ${folder.dir}; PMC_TASK=a exec ./hold\n`);
    const run = folder.start(["run", name], [DROVER]);
    await folder.whenRunning("a", name);
    const following = folder.drover(["logs", name, "a", "--follow"]);
    await watched(following)("trouble");
    folder.write("go", "");
    expect(await following).toMatchObject({ code: 0, stdout: "first\ntrouble\nlast\n", stderr: "" });
    expect((await run).code).toBe(0);
  });
}

test("of a large output logs prints the end, and all of it with --full", async () => {
  const folder = liveFolder({ "w.dag": "TASK a sh -c 'seq 1000000; ./hold 2>&1'\n" });
  const run = folder.start(["w.dag", "-o", "/dev/null"]);
  await folder.whenRunning("a");
  const { stdout, stderr } = await folder.drover(["logs", "w.dag", "a"]);
  expect([stdout.length, stderr]).toEqual([1 << 20, expect.stringContaining("--full prints from the start")]);
  const all = (await folder.drover(["logs", "w.dag", "a", "--full"])).stdout;
  expect(all === `${numbered(1_000_000, (at) => at + 1)}first\ntrouble\n`).toBe(true);
  folder.write("go", "");
  await run;
});

test("--follow waits for a task to start, and goes on through its retry", async () => {
  const flaky = `#!/bin/sh\ntest -e tried && { echo again; exit 4; }; touch tried; echo once; ${
    awaitFile("fail")
  }; exit 1`;
  const folder = liveFolder({ flaky, "w.dag": "TASK a ./hold\nTASK b -t 2 ./flaky\nEDGE a b\n" });
  folder.start(["w.dag"]);
  await folder.whenRunning("a");
  const following = folder.drover(["logs", "w.dag", "b", "-f"]), seen = watched(following);
  await until(() => following.stderrSoFar().includes("waiting for task b: it needs a"));
  folder.write("go", "");
  await seen("once");
  folder.write("fail", "");
  expect((await following).stdout).toBe("once\nagain\n");
});

inModes(
  "cancel --task fails tasks at any stage with no retry, and the rest goes on",
  [LOCAL, MPICH],
  async (command) => {
    const dag = "TASK run1 -t 5 ./hold\nTASK other ./hold\nTASK ready ./note\nTASK waits ./note\nTASK child ./note\n" +
      "TASK spared ./note\nEDGE other waits\nEDGE run1 child\nEDGE other spared\n";
    const folder = liveFolder({ "w.dag": dag.replace("ready ", "ready -p -1 ") }),
      run = folder.start(["w.dag"], command);
    await until(() => folder.has("run1.started") && folder.has("other.started"));
    const waiting = folder.drover(["wait", "w.dag", "--task", "waits", "--task", "child"]);
    expect(await folder.drover(["cancel", "w.dag", "--task", "typo"])).toMatchObject({ code: 2 });
    expect(await folder.json("cancel", "w.dag", "--task", "r*", "waits")).toEqual({
      cancelled: ["run1", "ready", "waits"],
    });
    expect(await waiting).toMatchObject({
      code: 1,
      stdout: "waits: failed: cancelled before it started\nchild: blocked\n",
    });
    expect((await folder.drover(["cancel", "w.dag", "--task", "ready"])).stderr).toContain("1 task had ended already");
    expect((await folder.drover(["wait", "w.dag", "--task", "other", "--timeout", "0.1s"])).code).toBe(75);
    folder.write("go", "");
    expect(await run).toMatchObject({ code: 1, stderr: expect.stringContaining("2 done, 3 failed, 1 blocked") });
    expect(folder.ran()).toEqual(["spared"]);
    expect((await folder.json("status", "w.dag", "--task", "run1")).attempts).toMatchObject([{ outcome: "cancelled" }]);
  },
);

test("the nodes of a TypeScript workflow are read and cancelled by their labels", async () => {
  const folder = liveFolder({
    "f.ts": `import { workflow } from "drover";
export default workflow("f", async (g) => {
  const slow = g.sh(["sh", "-c", "echo first; exec sleep 60"], { label: "slow" });
  const later = g.sh(["true"], { label: "later", after: [slow] });
  return (await Promise.allSettled([slow, later])).map(({ status }) => status).join();
});`,
  });
  const run = folder.start(["run", "f.ts"], [DROVER]);
  await until(async () => (await folder.drover(["logs", "f.ts", "slow"])).stdout === "first\n");
  for (const label of ["later", "slow"]) {
    expect((await folder.drover(["cancel", "f.ts", "--task", label])).code).toBe(0);
  }
  expect(await run).toMatchObject({ code: 1, stdout: expect.stringContaining("rejected,rejected") });
});

test("what a running TypeScript function prints can be read", async () => {
  const folder = liveFolder({
    "f.ts": `import { tasks, workflow } from "drover";
const { think } = tasks(import.meta.url, {
  think: () => (console.log("thinking"), new Promise((done) => setTimeout(done, 60_000))),
});
export default workflow("f", (g) => g.call(think, [], { label: "think" }));`,
  });
  const run = folder.start(["run", "f.ts"], [DROVER]);
  await until(async () => (await folder.drover(["logs", "f.ts", "think"])).stdout === "thinking\n", 30);
  await folder.drover(["cancel", "f.ts", "--task", "think"]);
  expect((await run).code).toBe(1);
});

test("cancel stops a run through its folder", async () => {
  const folder = liveFolder({ "w.dag": "" }), run = folder.start(["w.dag", "--keep-open"]);
  await until(() => folder.has("w.dag.rescue"));
  expect((await folder.drover(["cancel", "w.dag"])).code).toBe(0);
  expect(await run).toMatchObject({ code: 75, stderr: expect.stringContaining("stopped on request") });
  expect(await folder.drover(["close", "w.dag"])).toMatchObject({ code: 0, stderr: "drover: w.dag is not running\n" });
});

needs("script")("status --watch on a terminal shows hosts, running tasks and failures within its height", async () => {
  const failing = numbered(30, (at) => `TASK bad${at} sh -c 'echo boom >&2; exit 3'`);
  const folder = liveFolder({ "w.dag": `TASK slow ./hold\n${failing}` });
  folder.start(["w.dag"]);
  await until(async () => (await folder.json("status", "w.dag")).failed === 30);
  const line = `stty rows 20 cols 80; "${DROVER}" status w.dag --watch --interval 0.1s`;
  const watching = folder.run(["script", "-qec", line, "/dev/null"], { env: { TERM: "xterm", NO_COLOR: "1" } });
  await watched(watching)("Latest failures");
  folder.write("go", "");
  const { stdout } = await watching, picture = stdout.split("\x1b[?7l")[1].split("\x1b[?7h")[0];
  expect(picture).toMatch(/0\/31 done, 1 running, 30 failed[^]*Hosts[^]*1\/2 CPUs[^]*slow[^]*bad29.*exit code 3: boom/);
  expect(picture.split("\n")).toHaveLength(20);
  expect(stdout).toContain("w.dag: finished");
});
