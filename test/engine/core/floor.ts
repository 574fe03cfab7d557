// The scheduler with nothing around it: tasks take their time and succeed, and no message is delayed.
import { Buffer } from "node:buffer";
import { parseDag } from "../../../src/inputs/dag/dag.ts";
import { NONE } from "../../../src/engine/graph/core.ts";
import { Scheduler } from "../../../src/engine/graph/scheduler.ts";

export const times = (count, make) => Array.from({ length: count }, (_, at) => make(at));

/** A task's last word is how many seconds it takes. Hosts are {cpus, memory, gpus, slots}. */
export class Floor {
  now = 0;
  deadline = Infinity;
  /** Every start so far, as {id, task, start, end, slot, hosts, devices}. */
  starts = [];
  running = [];
  /** For tasks that the DAG does not have. */
  addedSeconds = new Map();
  hostOfSlot = [];

  constructor(lines, hosts, { limits = {} } = {}) {
    this.workflow = parseDag(Buffer.from([lines].flat(Infinity).join("\n")), "test.dag");
    this.graph = this.workflow.graph;
    for (const [name, size] of Object.entries(limits)) this.graph.limits.set(name, size);
    this.scheduler = new Scheduler(this.workflow);
    this.hosts = hosts.map(({ cpus, memory = 1000, gpus = 0, slots = cpus }, index) => {
      const host = { index, name: `host${index}`, cpus, memory, gpuCount: gpus, slots };
      this.scheduler.addHost(host);
      this.scheduler.addSlots(slots, 2 ** gpus - 1);
      this.hostOfSlot.push(...times(slots, () => index));
      return host;
    });
    this.admit();
  }

  admit() {
    this.scheduler.checkNewTasks();
    this.graph.release();
  }

  /** Adds a task during the run. It waits for `analyse` and `admit`. */
  add(id, seconds, parents = [], options = {}) {
    const task = this.graph.add(id);
    this.graph.describe(task, options);
    this.addedSeconds.set(task, seconds);
    for (const parent of parents) this.graph.link(this.graph.find(parent), task);
    return task;
  }

  /** One pass, as {id, task, slot, devices}. */
  decide() {
    const numbers = this.scheduler.dispatch(this.now, this.deadline - this.now, 2 ** 30);
    return times(numbers.length / 3, (at) => {
      const [task, slot, devices] = numbers.slice(3 * at, 3 * at + 3);
      return { id: this.graph.id(task), task, slot, devices };
    });
  }

  /** Starts all that can start now. */
  fill() {
    for (let decisions = this.decide(); decisions.length > 0; decisions = this.decide()) {
      for (const decision of decisions) {
        const { task, slot } = decision;
        if (slot === NONE) this.graph.markDone(task);
        else this.begin(decision, this.addedSeconds.get(task) ?? Number(this.workflow.spec(task).argv.at(-1)));
      }
    }
  }

  begin(decision, seconds) {
    const spanned = this.scheduler.spannedHosts(decision.slot).map(({ index }) => index);
    const hosts = spanned.length > 0 ? spanned : [this.hostOfSlot[decision.slot]];
    const start = { ...decision, start: this.now, end: this.now + seconds, hosts };
    this.starts.push(start);
    this.running.push(start);
  }

  /** Ends the task that ends first, and returns it. */
  finishNext() {
    const [first] = this.running.sort((left, right) => left.end - right.end).splice(0, 1);
    this.now = first.end;
    this.scheduler.vacate(first.slot);
    this.graph.markDone(first.task);
    return first;
  }

  /** `afterPass` is called whenever the hosts have been filled. */
  run(afterPass) {
    for (this.fill(); this.running.length > 0; this.fill()) {
      afterPass?.(this);
      this.finishNext();
    }
    return this;
  }

  get order() {
    return this.starts.map(({ id }) => id).join(" ");
  }

  of(id) {
    return this.starts.findLast((start) => start.id === id);
  }
}

export const run = (lines, hosts) => new Floor(lines, hosts).run();
