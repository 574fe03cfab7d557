// A workflow that grows makes its tasks anew in each run, so an added task stays out of the graph until its parents are there.
import type { Graph } from "../graph/graph.ts";
import type { CheckedTask } from "./checked-task.ts";

export class WaitingTasks {
  /** By id, with the number of parents that each still lacks. */
  private readonly waiting = new Map<string, { checked: CheckedTask; lacks: number }>();
  /** By the id of a parent that is not in the graph, the ids of its children. */
  private readonly awaited = new Map<string, string[]>();
  private free: string[] = [];
  /** The tasks of the graph below this number are awaited no more. */
  private seenCount = 0;

  constructor(private readonly graph: Graph) {}

  get ids(): IteratorObject<string> {
    return this.waiting.keys();
  }

  add(tasks: Iterable<CheckedTask>): void {
    for (const checked of tasks) {
      const { id } = checked.task;
      let lacks = 0;
      for (const parent of checked.parents) {
        if (this.graph.find(parent) !== undefined) continue;
        lacks++;
        if (!this.awaited.get(parent)?.push(id)) this.awaited.set(parent, [id]);
      }
      this.waiting.set(id, { checked, lacks });
      if (lacks === 0) this.free.push(id);
    }
  }

  /** For a task that will not run, and so needs no parents. */
  stopWaiting(id: string): void {
    const entry = this.waiting.get(id);
    if (!entry) return;
    entry.checked = { ...entry.checked, parents: new Set() };
    this.free.push(id);
  }

  /** Those whose parents are all in the graph or among them. The caller must put them in the graph. */
  takeFree(): CheckedTask[] {
    const { graph } = this, taken: CheckedTask[] = [];
    for (; this.seenCount < graph.size && this.awaited.size > 0; this.seenCount++) {
      this.noteParent(graph.id(this.seenCount));
    }
    // The list grows on the way, by the children of what is taken.
    for (const id of this.free) {
      const entry = this.waiting.get(id);
      if (!entry) continue;
      this.waiting.delete(id);
      taken.push(entry.checked);
      this.noteParent(id);
    }
    [this.free, this.seenCount] = [[], graph.size];
    return taken;
  }

  private noteParent(id: string): void {
    for (const child of this.awaited.get(id) ?? []) {
      const entry = this.waiting.get(child);
      if (entry && --entry.lacks === 0) this.free.push(child);
    }
    this.awaited.delete(id);
  }
}
