import { expect, test } from "bun:test";
import { State } from "../../../src/engine/graph/graph.ts";
import { shareOfHost } from "../../../src/system/host/sharing.ts";
import { Floor, times } from "./floor.ts";

const placesOf = (floor) => floor.decide().map(({ id, slot }) => `${id} on ${floor.hostOfSlot[slot]}`).sort();

test("a task goes to a host that has time for it, and a shorter one uses the other", () => {
  const floor = new Floor(["TASK long --runtime 100s x 1", "TASK less --runtime 70s x 1"], [{ cpus: 2 }, { cpus: 1 }]);
  floor.scheduler.describeHost(floor.hosts[0], 80, 0);
  expect(placesOf(floor)).toEqual(["less on 0", "long on 1"]);
});

test.each([0, 1])("a long task avoids host %d, whose time is short, whichever fits it better", (short) => {
  const floor = new Floor(["TASK long --runtime 100s x 1"], [{ cpus: 2 }, { cpus: 1 }]);
  floor.scheduler.describeHost(floor.hosts[short], 80, 0);
  expect(placesOf(floor)).toEqual([`long on ${1 - short}`]);
});

test("a task that no host has time for is ready again when one comes", () => {
  const floor = new Floor(["TASK long --runtime 100s x 1"], [{ cpus: 1 }]);
  floor.deadline = 50;
  expect([placesOf(floor), floor.graph.countIn(State.deferred)]).toEqual([[], 1]);
  floor.deadline = Infinity;
  floor.scheduler.undefer();
  expect(placesOf(floor)).toEqual(["long on 0"]);
});

test("an MPI task takes its hosts from one allocation", () => {
  const floor = new Floor(["TASK four --ranks 4 x 1", "TASK six --ranks 6 x 1"], times(4, () => ({ cpus: 2 })));
  [0, 1, 2, 1].forEach((allocation, host) => floor.scheduler.describeHost(floor.hosts[host], Infinity, allocation));
  const [started, ...others] = floor.decide();
  expect([started.id, others]).toEqual(["four", []]);
  expect(floor.scheduler.spannedHosts(started.slot).map(({ index }) => index)).toEqual([1, 3]);
  expect(floor.scheduler.describeLack(floor.scheduler.requestNumberOf(1))).toBe("an allocation with 6 CPUs");
});

test("processes that one launcher starts on a node divide it, except for what the user has stated", () => {
  const whole = { cpus: 4, cpuIds: [0, 1, 2, 3], memory: 900, slots: 4, gpuCount: 2, gpuNames: ["0", "1"] };
  const second = { SLURM_STEP_ID: "0", SLURM_GTIDS: "4,5", SLURM_LOCALID: "1" };
  expect(shareOfHost(whole, {}, second)).toEqual({
    cpus: 2,
    cpuIds: [2, 3],
    memory: 450,
    slots: 2,
    gpuCount: 1,
    gpuNames: ["1"],
  });
  expect(shareOfHost(whole, { hostCpus: 4, hostMemory: 900, hostGpus: "2" }, second)).toEqual(whole);
  expect(shareOfHost(whole, {}, {})).toBe(whole);
});
