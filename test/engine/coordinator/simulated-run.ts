// The production coordinator and workers on a simulated clock, with tasks that take their time and succeed.
import { Buffer } from "node:buffer";
import { Coordinator } from "../../../src/engine/coordinator/coordinator.ts";
import { NullLedger } from "../../../src/engine/coordinator/ledger.ts";
import { DEFAULT_OPTIONS, workerSettings } from "../../../src/engine/run/options.ts";
import { Agenda } from "../../../src/engine/simulation/agenda.ts";
import { Cluster } from "../../../src/engine/simulation/cluster.ts";
import { equalNodes, withRankZeroIdle } from "../../../src/engine/simulation/machine.ts";
import { PACKED } from "../../../src/engine/simulation/packed.ts";
import { TimedRunner } from "../../../src/engine/simulation/timed-runner.ts";
import { parseDag } from "../../../src/inputs/dag/dag.ts";

export const times = (count, make) => Array.from({ length: count }, (_, at) => make(at));

/** A task's last word is how many seconds it takes. Times count from the start of the run. */
export class SimulatedRun {
  agenda = new Agenda();
  origin = this.agenda.now;
  /** As {id, start, end, host, wasPrefetched, wasChained}, in order. */
  starts = [];
  messages = 0;
  warnings = [];

  constructor(lines, { hosts = 1, cpus = 1, delay = 0.001, layout, listeners = [], ...options } = {}) {
    const workflow = parseDag(Buffer.from([lines].flat(Infinity).join("\n")), "test.dag");
    layout ??= withRankZeroIdle(equalNodes(hosts, { cpus, memory: 1000, gpus: 0 }));
    const countMessage = () => (this.messages++, delay);
    this.cluster = new Cluster(this.agenda, layout, {
      packaging: PACKED,
      runnerFor: ({ host }) => ({
        start: (assignment, complete) => {
          const { id, argv, maxWait, after } = assignment;
          const [start, seconds] = [this.agenda.now - this.origin, Number(argv.at(-1))];
          const how = { wasPrefetched: maxWait > 0, wasChained: after >= 0 };
          this.starts.push({ id, start, end: start + seconds, host: host.index, ...how });
          return new TimedRunner(this.agenda, () => seconds).start(assignment, complete);
        },
      }),
      delayTo: countMessage,
      delayFrom: countMessage,
      timeStep: (step) => (step(), 0),
    });
    this.coordinator = new Coordinator({
      workflow,
      layout,
      link: this.cluster.link,
      ledger: new NullLedger(),
      listeners: [{ warned: (text) => this.warnings.push(text) }, ...listeners],
      workerSettings: workerSettings(DEFAULT_OPTIONS),
      tries: 1,
      maxFailures: 0,
      ...options,
    }, this.agenda.now);
  }

  at(seconds, action) {
    this.agenda.at(this.origin + seconds, action);
    return this;
  }

  finish() {
    this.cluster.start(this.coordinator);
    while (!this.coordinator.summary && this.agenda.advance());
    this.summary = this.coordinator.summary;
    return this;
  }

  of(id) {
    return this.starts.findLast((start) => start.id === id);
  }
}

export const simulated = (lines, options) => new SimulatedRun(lines, options).finish();
