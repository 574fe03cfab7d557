import { expect, test } from "bun:test";
import { threadSeconds } from "../../../ffi/thread-time.ts";
import { State } from "../../../src/engine/graph/graph.ts";
import { Random } from "../simulation/random.ts";
import { Floor, run, times } from "./floor.ts";

/** Never all ending at once, so that room for a wide task does not come about by itself. */
const narrow = (count, options = "") => times(count, (at) => `TASK n${at} ${options} x ${1 + (at % 7) / 10}`);
const late = (options) => ["TASK gate -p 9 x 0.5", `TASK wide -p 1 ${options} x 1`, "EDGE gate wide"];

test.each([
  ["CPUs", "-c 4", "", [{ cpus: 4 }]],
  ["CPUs on several hosts", "-c 4", "", times(3, () => ({ cpus: 4 }))],
  ["memory", "-m 1000", "-m 250", [{ cpus: 4 }]],
  ["CPUs and memory", "-c 3 -m 900", "-m 200", [{ cpus: 4 }]],
  ["GPUs", "-g 2", "-g 0.5", [{ cpus: 8, gpus: 2 }]],
  ["one whole GPU among shared ones", "-g 1", "-g 0.25", [{ cpus: 8, gpus: 2 }]],
  ["whole hosts", "--ranks 8", "", times(3, () => ({ cpus: 4 }))],
])("a task that needs %s does not starve behind narrow ones", (_, wide, options, hosts) => {
  expect(run([late(wide), narrow(300, options)], hosts).of("wide").start).toBeLessThan(3.3);
});

test("a wide task of equal priority waits for those before it, not for those after it", () => {
  const floor = run([narrow(4), "TASK wide -c 4 x 1", times(100, (at) => `TASK m${at} x 1`)], [{ cpus: 4 }]);
  expect(floor.of("wide").start).toBe(1.3);
});

test("room is held on one host, and the others stay busy", () => {
  const floor = new Floor([late("-c 4"), narrow(100)], times(3, () => ({ cpus: 4 })));
  floor.run(({ running, now }) => now < 5 && expect(new Set(running.map(({ hosts }) => hosts[0])).size).toBe(3));
  expect(floor.starts.filter(({ start }) => start > 0.5 && start < floor.of("wide").start).length).toBeGreaterThan(0);
});

test("tasks that need no memory keep the CPUs busy while memory is awaited", () => {
  const floor = run(["TASK a -p 2 -m 900 x 10", "TASK b -p 1 -m 900 x 1", narrow(9)], [{ cpus: 4 }]);
  expect(floor.of("n8").end).toBeLessThan(10);
  expect(floor.of("b").start).toBe(10);
});

test("short tasks fill held room without delaying the wide task; long and unknown ones wait", () => {
  const floor = run([
    ["TASK running -p 2 -r 10s x 10", "TASK wide -p 1 -c 4 -r 1s x 1", "TASK long -r 11s x 11", "TASK unknown x 1"],
    times(12, (at) => `TASK short${at} -r 3s x 3`),
  ], [{ cpus: 4 }]);
  expect(floor.of("wide").start).toBe(10);
  const before = floor.starts.filter(({ start }) => start < 10).map(({ id }) => id.replace(/\d+/, ""));
  expect(before).toEqual(["running", ...times(9, () => "short")]);
});

test("fractions share a GPU and leave the others whole", () => {
  const lines = ["TASK a -g 0.5 x 1", "TASK b -g 0.25 x 1", "TASK c -g 2 x 1", "TASK d -g 0.25 x 1", "TASK e x 1"];
  const floor = run(lines, [{ cpus: 8, gpus: 3 }]);
  expect(floor.starts.map(({ start, devices }) => [start, devices])).toEqual([[0, 1], [0, 1], [0, 6], [0, 1], [0, 0]]);
});

test("a group waits for its host, which is one that holds its largest member", () => {
  const lines = ["TASK a --group g x 1", "TASK b --group g -c 4 x 1", "TASK c --group g x 1", "EDGE a b"];
  const floor = run(lines, [{ cpus: 2 }, { cpus: 4 }, { cpus: 4 }]);
  expect(floor.starts.map(({ hosts }) => hosts)).toEqual([[1], [1], [1]]);
});

test("an MPI task takes part of one host if it can, and whole hosts if it cannot", () => {
  const lines = ["TASK small --ranks 3 x 5", "TASK big --ranks 3 -c 2 x 5", "TASK one x 1", "TASK two x 1"];
  const floor = run(lines, times(3, () => ({ cpus: 4 })));
  expect(floor.starts.map(({ hosts, start }) => [hosts, start])).toEqual([[[0], 0], [[1, 2], 0], [[0], 0], [[0], 1]]);
});

test.each([
  ["-c 5", /test.dag:1: task a fits no host: it asks for 5 CPUs, and the most that any host has is 4 CPUs/],
  ["-c 4 -m 2000", /no host that it may use has all of that/],
  ["-g 1", /asks for 1 CPU, 1 GPU/],
  ["--ranks 7", /all hosts together have 6 CPUs/],
])("a task with %s is refused before anything runs", (options, message) => {
  expect(() => new Floor(`TASK a ${options} x 1`, [{ cpus: 4 }, { cpus: 2, memory: 2000 }])).toThrow(message);
});

function randomLoad(random, optionsOf) {
  const hosts = times(random.integer(1, 5), () => ({
    cpus: random.pick([2, 4, 8]),
    memory: random.pick([1000, 3000]),
    gpus: random.pick([0, 2]),
  }));
  const tasks = times(random.integer(10, 120), (at) => {
    const { cpus, memory, gpus } = random.pick(hosts);
    const request = `-c ${random.pick([1, 1, 1, random.integer(1, cpus)])} ` +
      `-m ${random.pick([0, 100, random.integer(0, memory)])} -g ${Math.min(gpus, random.pick([0, 0, 0.5, 1, 2]))}`;
    const seconds = random.integer(1, 40) / 4;
    return `TASK t${at} ${request} ${optionsOf(seconds)} x ${seconds}`;
  });
  return new Floor(tasks, hosts);
}

test("under random requests every task runs, and no host or device is overfilled", () => {
  for (let seed = 0; seed < 150; seed++) {
    const random = new Random(seed);
    const floor = randomLoad(random, (seconds) => random.pick(["", `-r ${seconds}s`, "-r 1s", "-p 1"]));
    const { graph } = floor;
    floor.run(({ running, hosts }) => {
      for (const { index, cpus, memory } of hosts) {
        const here = running.filter((start) => start.hosts[0] === index);
        const sum = (amount) => here.reduce((total, start) => total + amount(graph.requestOf(start.task), start), 0);
        const load = (bit) => sum(({ gpus }, { devices }) => devices & bit ? Math.min(1, gpus) : 0);
        const fill = Math.max(sum((each) => each.cpus) / cpus, sum((each) => each.memory) / memory, load(1), load(2));
        if (fill > 1) throw new Error(`seed ${seed}: host ${index} is overfilled`);
      }
    });
    expect(graph.countIn(State.done), `seed ${seed}`).toBe(graph.size);
  }
});

test("under random requests the first in line starts within a few task lengths, whatever comes after it", () => {
  for (let seed = 0; seed < 150; seed++) {
    const random = new Random(seed);
    let priority = 0;
    const floor = randomLoad(random, (seconds) => `-p ${priority--} ${seed % 2 ? `-r ${seconds}s` : ""}`).run();
    let firstSince = 0;
    for (let task = 0; task < floor.graph.size; task++) {
      const { start } = floor.of(`t${task}`);
      // Memory, GPUs and CPUs may be awaited in turn, each for as long as the longest task.
      expect(start - firstSince, `seed ${seed}, t${task}`).toBeLessThanOrEqual(30);
      firstSince = Math.max(firstSince, start);
    }
  }
});

test("under random requests, room that a ready task fits stays free only on the one host where it is held", () => {
  for (let seed = 0; seed < 150; seed++) {
    const floor = randomLoad(new Random(seed), () => "");
    const { graph } = floor;
    floor.run(({ running, hosts }) => {
      const waiting = [...graph.tasksIn(State.ready)].map((task) => graph.requestOf(task)).filter(({ gpus }) => !gpus);
      const withRoom = hosts.filter(({ index, cpus, memory }) => {
        const here = running.filter((start) => start.hosts[0] === index).map(({ task }) => graph.requestOf(task));
        const used = (amount) => here.reduce((total, request) => total + request[amount], 0);
        return waiting.some((request) =>
          used("cpus") + request.cpus <= cpus && used("memory") + request.memory <= memory
        );
      });
      expect(withRoom.length, `seed ${seed}`).toBeLessThanOrEqual(1);
    });
  }
});

test("a pass costs no more when a hundred times as many tasks wait for memory", () => {
  const cpuSecondsFor = (waiting) => {
    const floor = new Floor(times(waiting, (at) => `TASK t${at} -m 600 -p ${at % 7} x 1`), [{ cpus: 4 }]);
    floor.fill();
    floor.finishNext();
    floor.fill();
    const start = threadSeconds();
    for (let task = 0; task < 900; task++) floor.finishNext(), floor.fill();
    expect(floor.running).toHaveLength(1);
    return threadSeconds() - start;
  };
  // Looking at every waiting task in each pass would make this ratio about 100.
  const few = cpuSecondsFor(1000);
  expect(cpuSecondsFor(100_000) / few).toBeLessThan(10);
});

test.each(["-c 4", "--ranks 8"])("room for a task with %s is not held on a host that was lost", (ask) => {
  const narrow = times(400, (at) => `TASK t${at} x ${1 + at % 7 / 7}`);
  const floor = new Floor(narrow, [{ cpus: 4 }, { cpus: 4 }, { cpus: 4 }]);
  floor.fill();
  floor.add("wide", 1, [], { priority: 9, ...ask === "-c 4" ? { cpus: 4 } : { ranks: 8 } });
  floor.graph.analyse();
  floor.admit();
  for (const slot of [0, 1, 2, 3]) floor.scheduler.retireSlot(slot);
  expect(floor.run().of("wide").start).toBeLessThan(5);
});
