// For the commands that only look: adds the parts that a run would add, as far as their files can be read now.
import { resolve } from "node:path";
import { Refusal } from "../../base/errors.ts";
import type { CondorNode } from "./node.ts";
import { MissingFile } from "./sources.ts";
import type { CondorTasks } from "./tasks.ts";

/** Sub-DAGs that name each other twice over would fill any memory. A run meets them one at a time. */
const MOST_SUBDAGS = 10_000;
const MOST_PREVIEWED_TASKS = 5_000_000;
/** Between one node's parents and its parts. */
const MOST_LINKS = 1_000_000;

function fileOf({ definition: { kind, folder, source } }: CondorNode): string | undefined {
  return kind === "subdag" ? resolve(folder, source as string) : undefined;
}

/** A sub-DAG may name its own file, as a loop that a script ends by rewriting it. */
function isRecursive(node: CondorNode): boolean {
  for (let outer = node.set.owner; outer; outer = outer.set.owner) if (fileOf(outer) === fileOf(node)) return true;
  return false;
}

/** The parts come after the node's parents and before the node. Returns warnings of the files that are faulty. */
export function previewParts(tasks: CondorTasks, isLeftOut: (node: CondorNode) => boolean): string[] {
  const { graph } = tasks, warnings: string[] = [], outerParents = new Map<number, readonly number[]>();
  for (let task = 0, subdags = 0; task < graph.size && graph.size < MOST_PREVIEWED_TASKS; task++) {
    const node = tasks.nodeOf(task), isSubdag = node?.definition.kind === "subdag";
    if (!node || !tasks.mayHaveParts(node) || isLeftOut(node)) continue;
    if (isSubdag ? isRecursive(node) || ++subdags > MOST_SUBDAGS : (node.description?.processCount ?? 0) < 2) continue;
    try {
      node.parts = tasks.addParts(node);
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      if (!(error instanceof MissingFile)) warnings.push(error.message);
      continue;
    }
    const { set, parts } = node;
    const parents = outerParents.get(task) ?? set.dag!.parentsOf(task - set.tasks[0]!).map((at) => set.tasks[at]!);
    const first = parts.tasks.filter((_, at) => !parts.dag?.hasParent(at));
    const linked = parents.slice(0, Math.ceil(MOST_LINKS / first.length));
    for (const part of first) {
      if (parts.dag) outerParents.set(part, linked);
      for (const parent of linked) graph.link(parent, part);
    }
    for (const part of parts.tasks.filter((each) => graph.children(each).length === 0)) graph.link(part, task);
  }
  return warnings;
}
