// A simulator that finds nothing may be blind. Each test breaks one method of the engine and expects a complaint.
import { afterEach, expect, mock, spyOn, test } from "bun:test";
import { Prefetcher } from "../../../src/engine/coordinator/prefetcher.ts";
import { Roster } from "../../../src/engine/coordinator/roster.ts";
import { Graph } from "../../../src/engine/graph/graph.ts";
import { Scheduler } from "../../../src/engine/graph/scheduler.ts";
import { Commits } from "../../../src/engine/state/writer/commits.ts";
import { Log } from "../../../src/engine/state/writer/logs.ts";
import { OpenBlocks } from "../../../src/engine/state/take-back.ts";
import { Backlog } from "../../../src/engine/worker/backlog.ts";
import { HeldStreams } from "../../../src/engine/worker/held-streams.ts";
import { simulate } from "./simulate.ts";

const MOST_SEEDS = 500;

function disable(kind, method, result) {
  spyOn(kind.prototype, method).mockImplementation(() => result);
}

function distort(kind, method, change) {
  const original = kind.prototype[method];
  spyOn(kind.prototype, method).mockImplementation(function (...args) {
    return original.apply(this, change(...args));
  });
}

afterEach(() => mock.restore());

test.each([
  [
    "a chained task runs whatever became of its parent",
    () => distort(Backlog, "noteEnd", (assignment) => [assignment, true]),
    /starts before its parent/,
  ],
  [
    "hosts are taken to have twice their memory",
    () => distort(Scheduler, "addHost", (host) => [{ ...host, memory: 2 * host.memory }]),
    /is overfilled \(memory\)/,
  ],
  [
    "a resumed run forgets a done task",
    () =>
      spyOn(Graph.prototype, "undoDependents").mockImplementation(function () {
        this.reset(0);
        return new Int32Array();
      }),
    /runs again although it is done/,
  ],
  ["DONE does not wait for the data's sync", () => disable(Commits, "noteWritten"), /is there 0 times|is missing/],
  ["data does not wait for the intent's sync", () => disable(Log, "sync"), /is there 2 times|has \d+ bytes where/],
  [
    "an uncommitted append is not taken back",
    () => disable(OpenBlocks, "note"),
    /is there 2 times|has \d+ bytes where/,
  ],
  [
    "tasks that wait at a worker are never taken back",
    () => (disable(Prefetcher, "recall"),
      spyOn(Backlog.prototype, "expire").mockImplementation(function () {
        this.expiresAt = Infinity;
      })),
    /waits [\d.]+ s while \w+ is idle/,
  ],
  ["a silent rank is never given up", ignoreSilence, /does not end/],
  ["a worker keeps delivered output", () => disable(HeldStreams, "release"), /left holding output/],
])("it is caught when %s", (_, plant, complaint) => {
  plant();
  for (let seed = 0; seed < MOST_SEEDS; seed++) {
    try {
      simulate(seed);
    } catch ({ message }) {
      if (complaint.test(message)) return expect(message).toContain(`bun scripts/simulate.ts --seed ${seed}`);
    }
  }
  throw new Error(`${MOST_SEEDS} seeds did not find it`);
});

function ignoreSilence() {
  const { exchangeHeartbeats } = Roster.prototype;
  spyOn(Roster.prototype, "exchangeHeartbeats").mockImplementation(function () {
    exchangeHeartbeats.call(this, true);
    return [];
  });
}
