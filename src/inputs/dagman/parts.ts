// Starts and stops the parts of a node in a live run, and decides which of them an earlier try has settled.
import { type Graph, State } from "../../engine/graph/graph.ts";
import type { ActiveRun } from "../../engine/run/front-end.ts";
import type { CondorNode, TaskSet } from "./node.ts";
import type { CondorTasks } from "./tasks.ts";

export class Parts {
  private readonly graph: Graph;
  /** The parts that the rescue file listed when the run began. */
  private readonly doneAtStart: ReadonlySet<string>;
  /** By task, the parts of its latest try. A node of a sub-DAG is read anew for each try of that, and forgets them. */
  private readonly latest = new Map<number, TaskSet>();

  constructor(private readonly tasks: CondorTasks, private readonly run: ActiveRun) {
    this.graph = tasks.graph;
    this.doneAtStart = new Set(run.state.otherDoneIds);
  }

  /** Call `ActiveRun.add` afterwards. Throws a Refusal if the node's file is faulty. */
  start(node: CondorNode): TaskSet {
    const { graph } = this, firstNew = graph.size, isRetry = node.parts !== undefined;
    const earlier = node.parts = this.latest.get(node.task);
    const wasWhole = earlier?.tasks.every((task) => graph.stateOf(task) === State.done);
    const set = node.parts = this.tasks.addParts(node);
    this.latest.set(node.task, set);
    if (earlier) {
      // DAGMan's rescue file lets a sub-DAG that failed go on where it was. All else starts over.
      const keepsDone = isRetry && set.dag !== undefined && !wasWhole;
      const old = set.tasks.filter((task) => task < firstNew);
      for (const task of new Set(earlier.tasks).difference(new Set(old))) this.tasks.drop(task);
      for (const task of old) {
        if (keepsDone && graph.stateOf(task) === State.done && task !== set.final?.task) continue;
        graph.reset(task);
        graph.unhold(task);
      }
    }
    if (this.run.state.otherDoneIds.size > 0 && !this.resumes(node, set)) {
      for (const task of set.tasks) this.run.state.otherDoneIds.delete(graph.id(task));
    }
    if (set.final) graph.hold(set.final.task);
    return set;
  }

  /** Ends what is running, and keeps the rest from starting. */
  stop(set: TaskSet, exceptTask?: number, exceptNode?: CondorNode): void {
    for (const task of set.tasks) {
      if (task === exceptTask || task === exceptNode?.task) continue;
      if (this.graph.stateOf(task) !== State.running) {
        this.graph.hold(task);
        continue;
      }
      const parts = this.tasks.nodeOf(task)?.parts;
      if (parts) this.stop(parts);
      this.run.cancel(task);
    }
  }

  /** For a node that has succeeded. If parts of it did not, its POST script or its FINAL node has overruled them. */
  excuse(set: TaskSet): void {
    for (const task of set.tasks) {
      if (this.graph.stateOf(task) === State.done) continue;
      const parts = this.tasks.nodeOf(task)?.parts;
      if (parts) this.excuse(parts);
      this.graph.markDone(task);
      this.run.commits.noteDone(this.graph.id(task));
    }
  }

  /** Whether the parts that an earlier run finished still count. */
  private resumes(node: CondorNode, set: TaskSet): boolean {
    const { graph, doneAtStart } = this, { pre, post } = node.definition;
    if (this.run.state.reruns.selection.isNamedInPart(node.task)) return true;
    // It is a node of a sub-DAG, was done, and runs again. For the nodes that were loaded, the engine sees to that.
    if (doneAtStart.has(graph.id(node.task))) return false;
    // A script may undo or reject what the processes did, and so may a POST script for a sub-DAG that ran to its end.
    return set.dag ? !post || !set.tasks.every((task) => doneAtStart.has(graph.id(task))) : !pre && !post;
  }
}
