// The work of an elastic run that waits for a host. Views say from it why a task waits, and whether another
// allocation would have anything to do.
import { counted } from "../../base/units.ts";
import { State } from "../graph/graph.ts";
import type { Demand, Shortage } from "./events.ts";
import type { CoordinatorParts } from "./parts.ts";

const SHORTAGES_NAMED = 20;
/** The other hosts of a job take a moment to join, so a shortage is warned of only when so many surveys have found it. */
const SURVEYS_BEFORE_WARNING = 3;
const LACKS_TIME = "a host with more time left";

export class DemandSurvey {
  private last = "";
  /** By what is waited for, how many surveys have found it. */
  private readonly sightings = new Map<string, number>();

  constructor(private readonly parts: CoordinatorParts) {}

  /** Tells the listeners, if anything has changed. */
  publish(): void {
    const { workflow: { graph }, assignments, events } = this.parts;
    const demand: Demand = {
      ready: graph.countIn(State.ready) + graph.countIn(State.deferred) + assignments.waiting,
      running: assignments.running,
      shortages: this.findShortages(),
    };
    const text = JSON.stringify(demand);
    if (text !== this.last) events.demanded(demand);
    this.last = text;
    for (const { waitsFor, tasks, example } of demand.shortages) {
      this.sightings.set(waitsFor, (this.sightings.get(waitsFor) ?? 0) + 1);
      if (this.sightings.get(waitsFor) !== SURVEYS_BEFORE_WARNING) continue;
      const subject = tasks === 1 ? `task ${example} waits` : `${counted(tasks, "task")}, such as ${example}, wait`;
      events.warned(`${subject} for ${waitsFor}`);
    }
  }

  private findShortages(): Shortage[] {
    const { workflow: { graph }, scheduler } = this.parts;
    const shortages = new Map<string, Shortage>();
    const note = (task: number, waitsFor: string): void => {
      const { cpus, memory, gpus, pool } = graph.requestOf(task);
      const seconds = waitsFor === LACKS_TIME ? graph.runtimeOf(task) : undefined;
      const known = shortages.get(waitsFor);
      if (known) known.tasks++;
      else if (shortages.size < SHORTAGES_NAMED) {
        shortages.set(waitsFor, { waitsFor, tasks: 1, example: graph.id(task), cpus, memory, gpus, pool, seconds });
      }
    };
    const lacks = graph.requests.map((_, request) => scheduler.describeLack(request));
    if (lacks.some(Boolean)) {
      for (const task of graph.tasksIn(State.ready)) {
        const lack = lacks[scheduler.requestNumberOf(task)];
        if (lack) note(task, lack);
      }
    }
    for (const task of graph.tasksIn(State.deferred)) note(task, LACKS_TIME);
    return [...shortages.values()];
  }
}
