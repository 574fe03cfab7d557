// Hands the nodes that were added since the last time to the scheduler, together.
import type { Journal } from "../../engine/state/journal.ts";
import { Frame, type TaskRow } from "../../engine/state/journal-records.ts";
import type { FlowNode } from "./node.ts";
import type { NodeList } from "./node-list.ts";
import { remarksOf } from "./remarks.ts";
import type { Specs } from "./specs.ts";

const LINKS_PER_FRAME = 16_384;
/** Remarks may be as long as this many ids. */
const REMARKS_WEIGHT = 32;

export function describeBatch(batch: readonly FlowNode[], { graph }: NodeList, specs: Specs): void {
  for (const node of batch) {
    node.isAbsorbed = node.hasChildren && !node.isWanted;
    if (node.runsNothing) graph.describe(node.task, {}, true);
    else {
      const options = specs.taskOptionsOf(node);
      graph.describe(node.task, options);
      graph.forbidChaining(node.task, options);
    }
    for (const parent of node.parents) graph.link(parent.task, node.task);
  }
}

/** The workflow cannot be read again without running it, so `status`, `report` and `graph` get it from the journal. */
export function recordLinks(journal: Journal, nodes: readonly FlowNode[], newParents?: readonly FlowNode[]): void {
  let rows: TaskRow[] = [];
  let links = 0;
  for (const node of nodes) {
    const [{ id, definition: { program } }, parents] = [node, newParents ?? node.parents];
    for (let at = 0; at === 0 || at < parents.length; at += LINKS_PER_FRAME) {
      const some = parents.length > LINKS_PER_FRAME ? parents.slice(at, at + LINKS_PER_FRAME) : parents;
      const [ids, remarks] = [some.map((parent) => parent.id), at === 0 && !newParents && remarksOf(node)];
      rows.push(remarks ? [id, ids, program, remarks] : [id, ids, program]);
      if ((links += (remarks ? REMARKS_WEIGHT : 1) + some.length) < LINKS_PER_FRAME) continue;
      journal.add(Frame.tasks, rows);
      [rows, links] = [[], 0];
    }
  }
  if (rows.length > 0) journal.add(Frame.tasks, rows);
}
