// The work of an elastic run that waits for a host. Views say from it why a task waits, and whether another
// allocation would have anything to do.
import { counted } from "../../base/units.ts";
import { State } from "../graph/graph.ts";
import type { Request } from "../graph/task.ts";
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
      ...this.parts.workflow.graph.limits.size > 0 && { limited: this.countLimited() },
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

  /** Hands out what is left of each limit to the ready tasks, and counts those that get none. */
  private countLimited(): number {
    const { graph } = this.parts.workflow, left = new Map(graph.limits);
    const usesOf = (task: number): [string, number][] => Object.entries(graph.requestOf(task).uses ?? {});
    const take = (uses: [string, number][]): void => {
      for (const [name, amount] of uses) left.set(name, (left.get(name) ?? Infinity) - amount);
    };
    for (const task of graph.tasksIn(State.running)) take(usesOf(task));
    // A request that did not fit never will, which spares a large run most of the work.
    const exhausted = new Set<Request>();
    let limited = 0;
    for (const task of graph.tasksIn(State.ready)) {
      const request = graph.requestOf(task);
      if (!request.uses) continue;
      if (!exhausted.has(request) && usesOf(task).every(([name, amount]) => amount <= (left.get(name) ?? Infinity))) {
        take(usesOf(task));
      } else {
        exhausted.add(request);
        limited++;
      }
    }
    return limited;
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
