// Finds what is wrong with the parents of tasks that are not in the graph yet: one that is missing, or a cycle.
import { Refusal } from "../../base/errors.ts";
import { Graph } from "../graph/graph.ts";
import type { CheckedTask } from "./checked-task.ts";
import type { NewTask } from "./requests.ts";

/** The ids of the tasks that follow, directly or not, one that is neither among them nor in the graph. */
export function withoutAncestor(tasks: ReadonlyMap<string, CheckedTask>, graph: Graph): string[] {
  const children = new Map<string, string[]>(), found = new Set<string>();
  for (const [id, { parents }] of tasks) {
    for (const parent of parents) {
      if (!tasks.has(parent) && graph.find(parent) === undefined) found.add(id);
      if (!children.get(parent)?.push(id)) children.set(parent, [id]);
    }
  }
  for (const id of found) for (const child of children.get(id) ?? []) found.add(child);
  return [...found];
}

/** No task comes before one of its parents. */
function isInOrder(tasks: ReadonlyMap<string, CheckedTask>): boolean {
  const named = new Set<string>();
  for (const { task: { id }, parents } of tasks.values()) {
    for (const parent of parents) named.add(parent);
    if (named.has(id)) return false;
  }
  return true;
}

/** Parents first. Files that the tasks cannot share are found on the way, and go to `complain`. */
export function findCycle(
  tasks: ReadonlyMap<string, CheckedTask>,
  complain: (text: string, task: NewTask) => void,
): string[] | undefined {
  if (isInOrder(tasks) && !tasks.values().some(({ spec }) => spec.options.writes)) return undefined;
  const graph = new Graph();
  for (const [id, { task, spec }] of tasks) {
    try {
      graph.files.declare(graph.add(id)!, spec.options);
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      complain(`task '${id}': ${error.message}`, task);
    }
  }
  for (const [id, { parents }] of tasks) {
    for (const parent of parents) if (tasks.has(parent)) graph.link(graph.find(parent)!, graph.find(id)!);
  }
  return graph.analyse()?.map((task) => graph.id(task));
}
