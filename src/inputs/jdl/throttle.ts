// Max_Running_Nodes: every node is held, and let go when its parents are done and there is room.
import type { EndedAttempt, Listener } from "../../engine/coordinator/events.ts";
import { type Graph, State } from "../../engine/graph/graph.ts";

export class Throttle implements Listener {
  private readonly unfinishedParents: Int32Array;
  private readonly ready: number[] = [];
  private nextReady = 0;
  private readonly letGo = new Set<number>();

  constructor(private readonly graph: Graph, private readonly most: number) {
    this.unfinishedParents = new Int32Array(graph.size);
    const open = Array.from({ length: graph.size }, (_, task) => task)
      .filter((task) => graph.stateOf(task) !== State.done);
    for (const task of open) {
      graph.hold(task);
      for (const child of graph.children(task)) this.unfinishedParents[child]!++;
    }
    for (const task of open) if (this.unfinishedParents[task] === 0) this.ready.push(task);
    this.fill();
  }

  ended({ task, isFinalFailure, result: { outcome } }: EndedAttempt): void {
    if (outcome !== "done" && !isFinalFailure) return;
    this.letGo.delete(task);
    if (isFinalFailure) this.eachDescendant(task, State.held, (node) => this.graph.unhold(node));
    else {
      for (const child of this.graph.children(task)) if (--this.unfinishedParents[child]! === 0) this.ready.push(child);
    }
    this.fill();
  }

  requeued(tasks: readonly number[]): void {
    for (const task of tasks) {
      this.graph.hold(task);
      this.eachDescendant(task, State.waiting, (node) => this.graph.hold(node));
      this.ready.push(task);
    }
    this.fill();
  }

  private fill(): void {
    while (this.letGo.size < this.most && this.nextReady < this.ready.length) {
      const task = this.ready[this.nextReady++]!;
      this.letGo.add(task);
      this.graph.unhold(task);
    }
  }

  /** A failed node's descendants are reported as blocked only if they are not held. `change` must alter the state. */
  private eachDescendant(task: number, state: number, change: (task: number) => void): void {
    const pending = [task];
    for (const parent of pending) {
      for (const child of this.graph.children(parent)) {
        if (this.graph.stateOf(child) !== state) continue;
        change(child);
        pending.push(child);
      }
    }
  }
}
