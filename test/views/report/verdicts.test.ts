// Runs whose true cause is known. The report must name that cause, and give no advice that the run does not support.
import { expect, test } from "bun:test";
import { parseDuration } from "../../../src/base/units.ts";
import { scratch, until } from "../../support/drover.ts";
import { GATE, json, statusWhen } from "../fixtures.ts";
import { HOUR, pipeline, simulatedRun, times } from "./simulated.ts";

/** `causes` has those with more than a twentieth of the allocation, the largest first. */
async function verdictOn(folder, name = "w.dag") {
  const { coreSeconds: { idle, allocated, busy }, advice, ...report } = await json(folder, ["report", name]);
  expect(Object.values(idle).reduce((sum, part) => sum + part)).toBeCloseTo(
    allocated - busy,
    1 - Math.log10(allocated),
  );
  const causes = Object.keys(idle).filter((cause) => idle[cause] > allocated / 20).sort((a, b) => idle[b] - idle[a]);
  return { ...report, causes, advice, idle, allocated };
}

const simulatedVerdict = (lines, options) => verdictOn(scratch(simulatedRun(lines, options).files));
const tasks = (count, rest, prefix = "t") => times(count, (at) => `TASK ${prefix}${at} ${rest}`);
const like = (...patterns) => patterns.map((pattern) => expect.stringMatching(pattern));
const SAME_WORK = /^For the same work on \d+ cores, request a time limit/;
const advisedLimit = (advice) => parseDuration(/time limit of `(.*?)`/.exec(advice.join())[1]);

test.each([
  [
    "the first task fails and blocks 100",
    ["TASK first work 600 1", tasks(100, "work 600"), times(100, (at) => `EDGE first t${at}`)],
    {},
    ["dependencies"],
    [/^Fix first, which blocks 100 tasks\. This run cannot size the next\.$/],
  ],
  [
    "a failure blocks most tasks while a long one goes on",
    ["TASK first work 60 1", "TASK long work 6000", tasks(100, "work 600"), times(100, (at) => `EDGE first t${at}`)],
    {},
    ["blocked"],
    [/^Fix first, which blocks 100/],
  ],
  [
    "--max-failures is reached",
    [tasks(7, "work 60 1", "bad"), "TASK long work 3600", tasks(100, "work 600")],
    { maxFailures: 1 },
    ["stopped"],
    [/drover had stopped starting tasks on reaching `--max-failures`, with \d+ to go\. This run cannot size the next/],
  ],
  ["the tasks are a chain", [tasks(9, "work 60"), times(8, (at) => `EDGE t${at} t${at + 1}`)], {}, [
    "dependencies",
    "tail",
  ], [
    /^Request 1 core instead of 8/,
  ]],
  [
    "a long task is started last",
    [tasks(80, "work 600"), "TASK long work 6000"],
    {},
    ["tail"],
    [/^Start long first: .*`-p 1` on its TASK line\. It was queued for 1h40m and it takes 1h40m/, SAME_WORK],
  ],
  ["one of many equal tasks is left over", tasks(9, "work 600"), {}, ["tail"], [/^Request 5 cores instead of 8/]],
  ["a counted limit is the bottleneck", tasks(20, "--uses db work 600"), { limits: { db: 2 } }, ["limits"], [
    SAME_WORK,
    /^The limit `db` kept 75% of the allocation idle/,
  ]],
  ["a counted limit just fills the cores", tasks(80, "--uses db work 600"), { limits: { db: 8 } }, [], [SAME_WORK]],
  ["a retry is delayed", "TASK flaky -t 3 --retry-delay 1h work 60 2", {}, ["retries"], [SAME_WORK]],
  ["GPUs are the bottleneck", tasks(40, "-g 1 work 600"), { hosts: 2, gpus: 2 }, ["gpus"], [
    SAME_WORK,
    /^GPUs ran out, which kept 75%.*Request more GPUs, or else request fewer cores/,
  ]],
  ["memory is the bottleneck", tasks(40, "-m 30000 work 600"), { hosts: 2 }, ["memory"], [
    SAME_WORK,
    /^Memory ran out/,
    /too little to measure/,
  ]],
  ["requests leave cores over", tasks(20, "-c 5 work 600"), { hosts: 2 }, ["fit"], [
    SAME_WORK,
    /divide a host's cores/,
  ]],
  ["a host is lost", tasks(160, "work 600"), { hosts: 2, loseHost: [1, 100] }, ["badHosts"], [
    /^Lost or quarantined hosts kept 4\d%/,
  ]],
  ["a host is quarantined", tasks(160, "work 600"), { hosts: 2, badHost: 1 }, ["badHosts"], [/^Lost or quarantined/]],
  [
    "tasks are left because they would not finish in time",
    ["TASK short -r 1h work 3600", tasks(8, "-r 5h work 18000")],
    { timeLimit: 2 * HOUR },
    ["stopped"],
    [/^With 8 tasks to go, the workflow needs about 5h00m more on 8 cores/],
  ],
  [
    "the time limit comes before a program has ever finished",
    [tasks(8, "prepare 60"), "TASK solve solve 90000", "EDGE t0 solve"],
    { timeLimit: 2 * HOUR },
    ["dependencies"],
    [
      /^With 1 task to go, the workflow needs at least 1h59m more: solve was cut off/,
      /failed or were cut off took 12%/,
    ],
  ],
  [
    "a task that keeps checkpoints is cut off",
    [tasks(8, "--restartable solve 90000")],
    { timeLimit: 2 * HOUR },
    [],
    [/^With 8 tasks to go, the time left is unknown/],
  ],
])("%s", async (_, lines, options, causes, advice) => {
  const verdict = await simulatedVerdict(lines, options);
  expect({ causes: verdict.causes, advice: verdict.advice }).toEqual({ causes, advice: like(...advice) });
});

test("fewer cores are not advised if the GPUs were the bottleneck for only a part of the run", async () => {
  const { advice } = await simulatedVerdict(pipeline(96), { hosts: 4, cpus: 16, gpus: 2 });
  expect(advice).toEqual(like(SAME_WORK, /Request more GPUs\.$/));
});

test("following the advice to start a task first shortens the run", async () => {
  const lines = (option) => [tasks(80, "work 600"), `TASK long ${option} work 6000`];
  const [before, after] = [simulatedRun(lines("")), simulatedRun(lines("-p 1"))];
  expect(before.seconds - after.seconds).toBeGreaterThan(HOUR);
  expect((await verdictOn(scratch(after.files))).advice.join()).not.toContain("first");
});

test.each([
  ["a pipeline on GPUs", pipeline(96), { hosts: 4, cpus: 16, gpus: 2 }, 0.8],
  ["uneven tasks", times(400, (at) => `TASK t${at} work ${600 + at * 37 % 900}`), { hosts: 2 }, 0.5],
])("the advised time limits suffice for %s, and are not lavish", async (_, lines, options, stopShare) => {
  const whole = simulatedRun(lines, options);
  const limit = advisedLimit((await verdictOn(scratch(whole.files))).advice);
  expect(limit / whole.seconds).toBeWithin(1.2, 1.3);

  const stopped = simulatedRun(lines, { ...options, timeLimit: stopShare * whole.seconds });
  const { advice } = await verdictOn(scratch(stopped.files));
  // The merge of the pipeline has never run, so nothing shows how long it takes.
  if (options.gpus) return expect(advice.join()).not.toContain("time limit");
  const rest = simulatedRun(
    lines.filter((line) => !stopped.files["w.dag.rescue"].includes(` ${line.split(" ")[1]}\n`)),
    options,
  );
  expect(advisedLimit(advice) / rest.seconds).toBeWithin(1, 1.5);
});

test("8 independent tasks on 2 slots of 8 cores lack slots, and only that", async () => {
  const folder = scratch({ "w.dag": tasks(8, "sleep 0.3").join("\n") });
  await folder.drover(["w.dag", "-j", "2", "--host-cpus", "8"]);
  const { causes, idle, advice } = await verdictOn(folder);
  expect([causes[0], idle.dependencies, idle.fit]).toEqual(["slots", 0, 0]);
  expect(advice).toEqual(["Give drover a slot for every core, with `-j auto`."]);
});

test("a run that was killed needs at least as long as its last task had run", async () => {
  const { files } = simulatedRun([tasks(10, "work 0.07"), "TASK last work 100", "EDGE t9 last"], {
    cpus: 1,
    killAt: 9,
  });
  const folder = scratch(files), { start } = (await json(folder, ["status", "w.dag", "--task", "last"])).attempts[0];
  // The last sign of a killed run is the heartbeat in its owner record.
  folder.write("w.dag.owner", JSON.stringify({ version: 1, host: "gone", pid: 1, heartbeat: start + 6.9 }));
  expect((await verdictOn(folder)).advice[0]).toStartWith("With 1 task to go, the workflow needs at least 6.9s more");
});

test("a resume with nothing to do changes nothing in the verdict", async () => {
  const folder = scratch(simulatedRun(tasks(160, "work 600"), { hosts: 2 }).files);
  const before = await verdictOn(folder);
  expect((await folder.drover(["w.dag", "--host-cpus", "1"])).code).toBe(0);
  expect(await verdictOn(folder)).toEqual({ ...before, runs: 2 });
  expect((await folder.drover(["report", "w.dag"])).stdout).toContain(
    "after 1h40m · 16 cores on 2 hosts · resumed since",
  );
});

test("the tasks that --only leaves out are not taken to have been queued", async () => {
  const folder = scratch({ "w.dag": tasks(20, "sleep 0.3").join("\n") });
  await folder.drover(["w.dag", "--only", "t3", "-j", "1", "--host-cpus", "4"]);
  const { idle, advice } = await verdictOn(folder);
  expect(idle.slots + idle.fit + idle.unexplained).toBeLessThan(idle.tail / 2);
  expect(advice).toEqual(like(/^With `--only` this was a part of the workflow/));
});

test("the journal of a real run has its counted limits", async () => {
  const folder = scratch({ "w.dag": tasks(4, "sleep 0.3").join("\n") });
  await folder.drover(["w.dag", "--uses", "db", "--limit", "db=1", "-j", "4", "--host-cpus", "4"]);
  expect((await verdictOn(folder)).advice).toEqual(like(SAME_WORK, /^The limit `db`/));
});

test("a run that was kept open sizes nothing", async () => {
  const folder = scratch({ "w.dag": "TASK a true\n", "more.dag": "TASK b ./gate open\n", gate: GATE, open: "" });
  const run = folder.drover(["w.dag", "--keep-open", "-j", "4", "--host-cpus", "4"]);
  await statusWhen(folder, "w.dag", ({ done, seconds }) => done === 1 && seconds > 1);
  expect((await folder.drover(["add", "w.dag", "more.dag"])).code).toBe(0);
  await until(() => folder.lines("w.dag.rescue").length === 2);
  await folder.drover(["close", "w.dag"]);
  await run;
  const { causes, advice, done } = await verdictOn(folder);
  expect([causes[0], advice, done]).toEqual(["noWork", [], 2]);
});

test("a workflow that awaits a result gets no forecast, since its critical path lacks that link", async () => {
  const folder = scratch({
    "f.ts": `import { workflow } from "drover";
export default workflow("f", async (g) => {
  await g.sh("sleep 0.3", { id: "a" });
  g.sh("sleep 0.3", { id: "b" });
});`,
  });
  await folder.drover(["run", "f.ts", "-j", "4", "--host-cpus", "4"]);
  expect((await verdictOn(folder, "f.ts")).advice).toEqual(like(SAME_WORK));
});
