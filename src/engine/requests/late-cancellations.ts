// Cancels the tasks of a growing workflow that are not in its graph yet, as soon as they come: added tasks that still
// lack a parent, and those that a command had cancelled under an earlier coordinator of an elastic run.
import type { Cancellations } from "../coordinator/cancellations.ts";
import type { Arrival, Listener, WorkerInfo } from "../coordinator/events.ts";
import type { Setback } from "../coordinator/takeover.ts";
import type { Graph } from "../graph/graph.ts";
import type { ProcessIdentity } from "../protocol/elastic.ts";

export class LateCancellations implements Listener {
  private readonly ids = new Set<string>();
  private inherited: string[];
  /** The tasks below this number have been looked at. */
  private seenCount = 0;
  private cancellations: Cancellations | undefined;

  /** What a script has cancelled itself is not among `cancelledIds`, since it decides that anew in each start. */
  constructor(private readonly graph: Graph, cancelledIds: ReadonlySet<string>, setbacks: readonly Setback[]) {
    const last = new Map(setbacks.filter(({ id }) => cancelledIds.has(id)).map((setback) => [setback.id, setback]));
    this.inherited = last.values().filter(({ isFinalFailure }) => isFinalFailure).map(({ id }) => id).toArray();
  }

  /** Call it once attempts can be put on record. */
  begin(cancellations: Cancellations): void {
    this.cancellations = cancellations;
  }

  add(id: string): void {
    this.ids.add(id);
  }

  /** If no process is left from before, the run is being resumed, and cancelled tasks are tried again. */
  joined(_worker: WorkerInfo, _process: ProcessIdentity, { continues }: Arrival): void {
    if (!continues || this.inherited.length === 0) return;
    for (const id of this.inherited) this.ids.add(id);
    [this.inherited, this.seenCount] = [[], 0];
  }

  /** Call it whenever the scheduler has got every task of the graph, and before any of those can start. */
  apply(): void {
    const { graph, ids } = this, tasks: number[] = [];
    if (!this.cancellations) return;
    for (let task = this.seenCount; task < graph.size && ids.size > 0; task++) {
      if (ids.delete(graph.id(task))) tasks.push(task);
    }
    this.seenCount = graph.size;
    if (tasks.length > 0) this.cancellations.cancel(tasks, false, () => {});
  }
}
