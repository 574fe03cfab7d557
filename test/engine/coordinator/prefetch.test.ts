import { expect, test } from "bun:test";
import { equalNodes, withRankPerCore } from "../../../src/engine/simulation/machine.ts";
import { Random } from "../simulation/random.ts";
import { simulated, SimulatedRun, times } from "./simulated-run.ts";

const quick = (count, prefix = "t") => times(count, (at) => `TASK ${prefix}${at} x 0.001`);
const idsOf = (starts) => starts.map(({ id }) => id).join(" ");
const aboutOneSecond = (count) => times(count, (at) => `TASK t${at} x ${0.5 + at * 0.618 % 1}`);

test("a host of 128 slots stays busy with one-second tasks, on few messages", () => {
  const { messages, summary, starts } = simulated(aboutOneSecond(6400), { cpus: 128, delay: 0.01 });
  expect(summary.done).toBe(6400);
  expect(messages / 6400).toBeLessThan(0.2);
  expect(starts.filter(({ start, end }) => start <= 25 && end > 25).length).toBeGreaterThan(125);
});

test("long tasks on a small host are not prefetched", () => {
  expect(simulated(aboutOneSecond(40), { cpus: 4 }).starts.filter((start) => start.wasPrefetched)).toEqual([]);
});

test("nothing is prefetched under --max-failures", () => {
  expect(simulated(quick(50)).starts.some((start) => start.wasPrefetched)).toBe(true);
  expect(simulated(quick(50), { maxFailures: 5 }).starts.filter((start) => start.wasPrefetched)).toEqual([]);
});

test.each(["-m 10", "-r 1s", "--group g", "-F a=b"])("a task with %s is not prefetched behind a plain one", (ask) => {
  const plain = (id, priority) => `TASK ${id} -p ${priority} x 0.001`;
  const { starts } = simulated([plain("a", 5), plain("b", 4), plain("c", 3), `TASK odd -p 1 ${ask} x 0.001`, quick(1)]);
  expect(idsOf(starts)).toBe("a b c odd t0");
  expect(starts.slice(2, 4).map((start) => start.wasPrefetched)).toEqual([true, false]);
});

test("a chain is prefetched link by link, up to a task that forwards data", () => {
  const tasks = ["first", "a", "b", "c -f V=out", "d"].map((task) => `TASK ${task} x 0.001`);
  const { starts } = simulated([tasks, "EDGE first a", "EDGE a b", "EDGE b c", "EDGE c d"]);
  expect(idsOf(starts.filter((start) => start.wasChained))).toBe("b c");
});

test("a long chain costs no round trip for each link", () => {
  const { summary } = simulated([quick(1000), times(999, (at) => `EDGE t${at} t${at + 1}`)], { delay: 0.004 });
  expect(summary.makespan).toBeLessThan(1.1);
});

test("a chain does not pass ready work of higher priority", () => {
  const tasks = ["first -p 3", "a -p 2", "child", "urgent -p 1"].map((task) => `TASK ${task} x 0.001`);
  expect(idsOf(simulated([tasks, "EDGE a child"]).starts)).toBe("first a urgent child");
});

test("an urgent task passes the tasks that wait at a worker", () => {
  const parents = ["TASK a -p 1 x 5", "TASK b -p 1 x 5", "TASK urgent -p 9 x 1", "EDGE a urgent", "EDGE b urgent"];
  const run = simulated([parents, aboutOneSecond(2000)], { cpus: 128 });
  expect(run.of("urgent").start - run.of("b").end).toBeLessThan(0.25);
});

test("tasks that are handed back keep their order", () => {
  const { starts } = simulated([quick(5, "a"), "TASK long x 5", quick(20, "b")]);
  expect(idsOf(starts.slice(6))).toBe(times(20, (at) => `b${at}`).join(" "));
});

test("a task does not wait long behind a slow one while less urgent tasks start elsewhere", () => {
  const run = simulated([quick(100, "a"), "TASK long x 50", quick(20_000, "b")], { hosts: 2 });
  expect(Math.max(...times(200, (at) => run.of(`b${at}`).start))).toBeLessThan(0.6);
});

test.each([1, 2, 3])("no task waits on one host while a slot of another is idle (seed %d)", (seed) => {
  const random = new Random(seed);
  const tasks = times(1500, (at) => `TASK t${at} x ${Math.min(60, 0.2 / random.fraction() ** 0.9)}`);
  const { starts } = simulated(tasks, { hosts: 4, cpus: 32 });
  // One report's interval before the last start, every slot must still have had work.
  const before = starts.at(-1).start - 0.1;
  const [busy, refilled] = [
    starts.filter(({ start, end }) => start <= before && end > before),
    starts.filter(({ start }) => start > before),
  ];
  expect(starts.some((start) => start.wasPrefetched)).toBe(true);
  expect(busy.length + refilled.length).toBeGreaterThanOrEqual(128);
});

test("tasks that wait behind long ones move to a host that has run dry", () => {
  const tasks = times(700, (at) => `TASK t${at} x ${at >= 600 && at % 2 ? 100 : 1 + at % 10 / 100}`);
  const { starts } = simulated(tasks, { hosts: 2, cpus: 32 });
  const idleSince = starts.map(({ end }) => end).sort((left, right) => left - right)[700 - 64];
  expect(starts.at(-1).start - idleSince).toBeLessThan(0.1);
});

test.each([0, 1, 2])("a wide task starts soon although host %d is lost", (host) => {
  const lines = ["TASK gate -p 9 x 2", "TASK wide -p 9 -c 4 x 1", "EDGE gate wide", aboutOneSecond(1500)];
  const run = new SimulatedRun(lines, { hosts: 3, cpus: 4 });
  run.at(2.2, () => run.cluster.ranks.get(host + 1).process.isAlive = false).finish();
  expect([run.summary.done, run.warnings]).toEqual([1502, [expect.stringContaining("has been silent")]]);
  expect(run.of("wide").start).toBeLessThan(45);
});

test("an error in a listener stops the run in order, and the other results of that report still count", () => {
  const exited = ({ id }) => {
    if (id === "t20") throw new Error("no space left");
  };
  const { summary, starts } = simulated(quick(100), { listeners: [{ exited }] });
  expect(summary.stopReason).toEqual({ kind: "error", message: "no space left" });
  expect(summary.seconds).toBeLessThan(1);
  expect(summary.done + summary.interrupted).toBe(starts.length - 1);
});

test("a relay goes on without a rank that has died, and that rank's task runs elsewhere", () => {
  const layout = withRankPerCore(equalNodes(1, { cpus: 16, memory: 1000, gpus: 0 }), true);
  const run = new SimulatedRun(aboutOneSecond(1000), { layout });
  run.at(2, () => run.cluster.ranks.get(5).process.isAlive = false).finish();
  expect(run.warnings).toEqual([expect.stringMatching(/^rank 5 on node0 has been silent/)]);
  expect(run.summary).toMatchObject({ done: 1000, attempts: 1001 });
  expect(run.summary.makespan).toBeLessThan(1000 / 15 + 2);
});
