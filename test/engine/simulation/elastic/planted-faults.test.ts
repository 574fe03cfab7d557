// A simulator that finds nothing may be blind. Each test breaks one promise of elastic runs and expects a complaint.
import { afterEach, expect, mock, spyOn, test } from "bun:test";
import { Takeover } from "../../../../src/engine/coordinator/takeover.ts";
import { MissedEnd } from "../../../../src/engine/elastic/missed-end.ts";
import { Lease } from "../../../../src/engine/state/lease.ts";
import { Carryover } from "../../../../src/engine/worker/carryover.ts";
import { simulateElastic } from "./simulate.ts";

const MOST_SEEDS = 1000;

const replace = (kind, method, body = () => {}) => spyOn(kind.prototype, method).mockImplementation(body);

afterEach(() => mock.restore());

test.each([
  [
    "a coordinator never looks at its lease",
    () => (replace(Lease, "check"), replace(Lease, "renew")),
    /writes after node\d+ has taken over/,
  ],
  ["a worker forgets a result once it is sent", () => replace(Carryover, "keep"), /has been there all along/],
  ["a new coordinator adopts nothing", () => replace(Takeover, "adopt", () => false), /has been there all along/],
])("the simulator notices when %s", (_, plant, complaint) => {
  plant();
  expect(() => {
    for (let seed = 0; seed < MOST_SEEDS; seed++) simulateElastic(seed);
  }).toThrow(complaint);
});

test("the simulator notices when a process overlooks the end of its run", () => {
  // About one seed in thirty shows it. In these two such a process would wait for ever.
  const seeds = [29880, 73618];
  for (const seed of seeds) expect(simulateElastic(seed)).toBeGreaterThan(0);
  replace(MissedEnd, "dismissal");
  for (const seed of seeds) expect(() => simulateElastic(seed)).toThrow(/resumes the run that it was in/);
});
