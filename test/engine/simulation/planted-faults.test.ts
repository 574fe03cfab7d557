// A simulator that finds nothing may be blind. Each test breaks one method of the engine and expects a complaint.
import { afterEach, expect, test } from "bun:test";
import { Prefetcher } from "../../../src/engine/coordinator/prefetcher.ts";
import { Roster } from "../../../src/engine/coordinator/roster.ts";
import { Graph } from "../../../src/engine/graph/graph.ts";
import { Scheduler } from "../../../src/engine/graph/scheduler.ts";
import { Commits } from "../../../src/engine/state/writer/commits.ts";
import { Log } from "../../../src/engine/state/writer/logs.ts";
import { OpenBlocks } from "../../../src/engine/state/take-back.ts";
import { Backlog } from "../../../src/engine/worker/backlog.ts";
import { HeldStreams } from "../../../src/engine/worker/held-streams.ts";
import { Random } from "./random.ts";
import { randomScenario } from "./scenario.ts";
import { simulate } from "./simulate.ts";

const MOST_SIMULATIONS = 120;
const MOST_SEEDS = 30_000;
const repairs = [];

/** Not a spy, which would keep the arguments of every call. */
function replace(kind, method, make) {
  const original = kind.prototype[method];
  repairs.push(() => kind.prototype[method] = original);
  kind.prototype[method] = make(original);
}

const disable = (kind, method) => replace(kind, method, () => () => {});

function distort(kind, method, change) {
  replace(kind, method, (original) =>
    function (...args) {
      return original.apply(this, change(...args));
    });
}

afterEach(() => repairs.splice(0).forEach((repair) => repair()));

const many = (tasks, isOfKind) => tasks.filter(isOfKind).length >= 5;
const forwardsData = ({ tasks }) => many(tasks, ({ forwards }) => forwards.length > 0);

// The last item picks the scenarios in which the fault can show. Making one costs far less than running it.
test.each([
  [
    "a chained task runs whatever became of its parent",
    () => distort(Backlog, "noteEnd", (assignment) => [assignment, true]),
    /starts before its parent/,
    ({ tasks, taskSeconds }) =>
      taskSeconds < 0.1 && many(tasks, ({ parents }) => parents.length === 1 && tasks[parents[0]].failures === 1),
  ],
  [
    "hosts are taken to have twice their memory",
    () => distort(Scheduler, "addHost", (host) => [{ ...host, memory: 2 * host.memory }]),
    /is overfilled \(memory\)/,
    ({ tasks }) => many(tasks, ({ options }) => options.memory > 0),
  ],
  [
    "a resumed run forgets a done task",
    () =>
      replace(Graph, "undoDependents", () =>
        function () {
          this.reset(0);
          return new Int32Array();
        }),
    /runs again although it is done/,
    () => true,
  ],
  [
    "DONE does not wait for the data's sync",
    () => disable(Commits, "noteWritten"),
    /is there 0 times|is missing/,
    forwardsData,
  ],
  [
    "data does not wait for the intent's sync",
    () => disable(Log, "sync"),
    /is there 2 times|has \d+ bytes where/,
    forwardsData,
  ],
  [
    "an uncommitted append is not taken back",
    () => disable(OpenBlocks, "note"),
    /is there 2 times|has \d+ bytes where/,
    forwardsData,
  ],
  [
    "tasks that wait at a worker are never taken back",
    () => {
      disable(Prefetcher, "recall");
      replace(Backlog, "expire", () =>
        function () {
          this.expiresAt = Infinity;
        });
    },
    /waits [\d.]+ s while \w+ is idle/,
    ({ tasks, layout, taskSeconds, delay }) =>
      layout.hosts.length > 1 && taskSeconds < 0.01 && delay < 0.002 && tasks.length > 10 * layout.workers.length &&
      tasks.some(({ seconds }) => seconds > 1) && !tasks.some(({ options }) => options.ranks || options.fileForwards),
  ],
  [
    "a silent rank is never given up",
    () =>
      replace(Roster, "exchangeHeartbeats", (original) =>
        function () {
          return original.call(this, false, 0);
        }),
    /does not end/,
    ({ layout }) => layout.workers.some(({ isRemote }) => isRemote),
  ],
  ["a worker keeps delivered output", () => disable(HeldStreams, "release"), /left holding output/, forwardsData],
])("it is caught when %s", (_, plant, complaint, canShow) => {
  plant();
  for (let seed = 0, left = MOST_SIMULATIONS; seed < MOST_SEEDS && left > 0; seed++) {
    if (!canShow(randomScenario(new Random(seed)))) continue;
    left--;
    try {
      simulate(seed);
    } catch ({ message }) {
      if (complaint.test(message)) return expect(message).toContain(`bun scripts/simulate.ts --seed ${seed}`);
    }
  }
  throw new Error("no seed found it");
});
