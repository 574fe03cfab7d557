import { expect, test } from "bun:test";
import { DEFAULT_OPTIONS, workerSettings } from "../../../src/engine/run/options.ts";
import { Worker } from "../../../src/engine/worker/worker.ts";
import { scratch, sleep, until } from "../../support/drover.ts";
import { doneIds, HANGING, MODES, processesIn, signalRanks, untilDeserted, untilHanging } from "./support.ts";

const SIGNALS = ["SIGTERM", "SIGINT", "SIGHUP", "SIGUSR1"];
const STUBBORN = { ...HANGING, hang: HANGING.hang.replace("\n", "\ntrap '' TERM\n") };
const summaryOf = (folder) => JSON.parse(folder.read("summary.json"));

async function startHanging(files, argv) {
  const folder = scratch(files);
  const run = folder.run([...argv, "w.dag", "-o", "out", "--summary", "summary.json"]);
  await untilHanging(folder);
  return [folder, { run }];
}

for (const [mode, { name, test, command, isMpi }] of MODES.entries()) {
  for (const [at, signal] of SIGNALS.entries()) {
    // Between them the two launchers send each signal both to one rank and to all.
    const rank = isMpi && (at + mode) % 2 === 0 ? [0, 1, 2, 0][at] : undefined;
    test(`${name}: ${signal} to ${rank === undefined ? "every rank" : `rank ${rank}`} stops cleanly`, async () => {
      const [folder, { run }] = await startHanging(HANGING, command);
      signalRanks(folder, signal, rank);
      const { code, stderr } = await run;
      expect(code, stderr).toBe(75);
      expect(stderr).toContain(`stopped by ${signal}; run the same command again to resume`);
      expect(summaryOf(folder)).toMatchObject({ done: 1, failed: 0, interrupted: 2, stopReason: "signal" });
      expect(folder.lines("out").sort()).toEqual(["first", "partial a", "partial b"]);
      await untilDeserted(folder);

      folder.write("go", "");
      expect((await folder.drover(["w.dag", "-o", "out"])).code).toBe(0);
      expect(folder.lines("ran")).toEqual(["first", "last"]);
      expect(folder.lines("out")).toHaveLength(5);
    });
  }

  if (!isMpi) continue;
  test(`${name}: SIGTERM to the launcher keeps what was done and leaves nothing running`, async () => {
    const [folder, { run }] = await startHanging(STUBBORN, [...command, "--grace=1s"]);
    run.child.kill("SIGTERM");
    expect((await run).code).not.toBe(0);
    await untilDeserted(folder);
    expect(doneIds(folder)).toEqual(["first"]);
  });
}

const [{ command: LOCAL }] = MODES;

test("tasks get --stop-signal, and one that then exits 0 is neither done nor failed", async () => {
  const hang = HANGING.hang.replace("\n", "\ntrap 'echo saved $PMC_TASK; exit 0' USR2\n");
  const [folder, { run }] = await startHanging({ ...HANGING, hang }, [...LOCAL, "--stop-signal=USR2"]);
  run.child.kill("SIGTERM");
  expect((await run).code).toBe(75);
  expect(folder.lines("out")).toEqual(expect.arrayContaining(["saved a", "saved b"]));
  expect(summaryOf(folder)).toMatchObject({ done: 1, failed: 0, interrupted: 2 });
});

test("tasks that ignore the signal are killed after --grace, and their output is kept", async () => {
  const [folder, { run }] = await startHanging(STUBBORN, [...LOCAL, "--grace=0.5s"]);
  const before = Date.now();
  run.child.kill("SIGTERM");
  expect((await run).code).toBe(75);
  expect(Date.now() - before).toBeGreaterThan(450);
  expect(folder.lines("out")).toHaveLength(3);
  await untilDeserted(folder);
});

test("a repeated SIGTERM leaves the grace alone, and a second Ctrl-C ends it", async () => {
  const [folder, { run }] = await startHanging(STUBBORN, [...LOCAL, "--grace=5m"]);
  for (const signal of ["SIGINT", "SIGTERM", "SIGTERM"]) {
    run.child.kill(signal);
    await until(() => run.stderrSoFar().includes("to resume"));
    await sleep(0.1);
  }
  expect(processesIn(folder)).toHaveLength(5);
  run.child.kill("SIGINT");
  expect((await run).code).toBe(75);
  await untilDeserted(folder);
});

test("a signal that reaches the tasks before drover uses up no try", async () => {
  const folder = scratch({ "w.dag": `TASK a sh -c 'kill -TERM $PPID $$'\n` });
  expect((await folder.drover(["w.dag", "--summary", "summary.json"])).code).toBe(75);
  expect(summaryOf(folder)).toMatchObject({ failed: 0, interrupted: 1 });
});

// Real processes cannot be timed to the millisecond.
test.each([[60, 0.004, "interrupted"], [60, 0.006, "done"], [0.01, 0, "done"]])(
  "a task that exits 0 after %d s, with the job's signal %d s later, is %s",
  (seconds, delay, outcome) => {
    const settings = workerSettings(DEFAULT_OPTIONS);
    const assignments = [{ task: 0, queue: 0, maxWait: 0, id: "a", argv: ["a"] }];
    const [inbox, sent] = [[{
      kind: "run",
      assignments,
      queues: [{ queue: 0, width: 1 }],
      pace: { interval: 0, leastGap: 0 },
    }], []];
    let [now, complete] = [1];
    const worker = new Worker({
      welcome: { slots: 1, settings },
      link: { receive: () => inbox.shift(), send: (message) => sent.push(message) },
      runner: { start: (_, callback) => (complete = callback, { signal() {} }) },
      clock: () => now,
    });
    worker.step();
    now += seconds;
    complete({ status: 0 });
    worker.step();
    now += delay;
    worker.step();
    worker.signalled(15);
    worker.step();
    expect(sent.flatMap(({ results = [] }) => results)).toMatchObject([{ outcome }]);
  },
);

test("under nohup a hang-up changes nothing", async () => {
  const folder = scratch({ "w.dag": `TASK a sh -c 'kill -HUP $PPID; sleep 0.2'\n` });
  expect((await folder.run(["nohup", ...LOCAL, "w.dag"])).code).toBe(0);
});

test("Ctrl-C ends a run that is waiting for its input", async () => {
  const folder = scratch();
  await folder.run(["mkfifo", "w.dag"]);
  const run = folder.drover(["w.dag"]);
  const writer = folder.run(["sh", "-c", "exec 3>w.dag; touch opened; exec sleep 300"]);
  await until(() => folder.has("opened"));
  run.child.kill("SIGINT");
  const { signal } = await run;
  writer.child.kill();
  expect(signal).toBe("SIGINT");
});

test("a stop during the host script ends it and starts no task", async () => {
  const folder = scratch({ "w.dag": "TASK a touch ran\n", "prepare": "#!/bin/sh\nkill $PPID\nsleep 300\n" });
  expect((await folder.drover(["w.dag", "--host-script", "./prepare"])).code).toBe(75);
  expect(folder.has("ran")).toBe(false);
  await untilDeserted(folder);
});
