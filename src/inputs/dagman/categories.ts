// MAXJOBS for a category that holds nodes with parts. Such a node counts once, however many tasks it has running.
import { State } from "../../engine/graph/graph.ts";
import type { CondorNode } from "./node.ts";
import type { CondorTasks } from "./tasks.ts";

export class Categories {
  private readonly members = new Map<string, { active: Set<CondorNode>; waiting: Set<CondorNode> }>();

  constructor(private readonly tasks: CondorTasks) {}

  /** Whether the node may submit its job now. If not, `leave` gives it back when it may. */
  enter(node: CondorNode): boolean {
    if (node.limit === undefined) return true;
    if (!this.members.has(node.limit)) this.members.set(node.limit, { active: new Set(), waiting: new Set() });
    const { active, waiting } = this.members.get(node.limit)!;
    const hasRoom = active.has(node) || active.size < this.tasks.graph.limits.get(node.limit)!;
    (hasRoom ? active : waiting).add(node);
    return hasRoom;
  }

  /** Returns the node that takes its place, if one was waiting. */
  leave(node: CondorNode): CondorNode[] {
    const members = this.members.get(node.limit ?? "");
    if (!members?.active.delete(node)) return [];
    for (const next of members.waiting) {
      members.waiting.delete(next);
      if (this.tasks.graph.stateOf(next.task) !== State.running) continue;
      members.active.add(next);
      return [next];
    }
    return [];
  }

  leaveFailed(): CondorNode[] {
    return [...this.members.values()].flatMap(({ active }) => [...active])
      .filter(({ task }) => this.tasks.graph.stateOf(task) === State.failed).flatMap((node) => this.leave(node));
  }
}
