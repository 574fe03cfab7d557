// Lists the nodes in the journal, since the views cannot read the workflow again without running it.
// engine/state/task-list.ts reads the list.
import { realDisk } from "../../engine/state/disk.ts";
import { scanJournal } from "../../engine/state/journal-frames.ts";
import { Frame, type RowRange, type TaskRow } from "../../engine/state/journal-records.ts";
import type { RunState } from "../../engine/state/recovery.ts";
import { Fingerprint } from "../../base/fingerprint.ts";
import type { FlowNode } from "./node.ts";
import { annotationsOf } from "./annotations.ts";

const LINKS_PER_FRAME = 16_384;
/** Annotations may be as long as this many ids. */
const ANNOTATIONS_WEIGHT = 32;

function fingerprintOf([id, parentIds, program, annotations]: TaskRow): number {
  const print = new Fingerprint().text(id).text(program).text(annotations ? JSON.stringify(annotations) : "");
  for (const parentId of parentIds) print.text(parentId);
  return print.value;
}

export class NodeListing {
  /** The number of each row that earlier runs wrote, by its fingerprint. Such a row is not written again. */
  private readonly earlierRows = new Map<number, number>();
  private sameRows: number[] = [];

  constructor(private readonly state: RunState) {
    if (!state.isResumed) return;
    let count = 0;
    scanJournal(realDisk, state.paths.journal, {
      [Frame.run]: ({ isFresh }) => {
        if (!isFresh) return;
        this.earlierRows.clear();
        count = 0;
      },
      [Frame.tasks]: (rows) => rows.forEach((row) => this.earlierRows.set(fingerprintOf(row), count++)),
    }, { checksAll: false });
  }

  /** With `newParents`, it adds links to a node that is listed already. */
  add(nodes: readonly FlowNode[], newParents?: readonly FlowNode[]): void {
    let rows: TaskRow[] = [];
    let links = 0;
    for (const node of nodes) {
      const [{ id, definition: { program } }, parents] = [node, newParents ?? node.parents];
      for (let at = 0; at === 0 || at < parents.length; at += LINKS_PER_FRAME) {
        const some = parents.length > LINKS_PER_FRAME ? parents.slice(at, at + LINKS_PER_FRAME) : parents;
        const [ids, annotations] = [some.map((parent) => parent.id), at === 0 && !newParents && annotationsOf(node)];
        const row: TaskRow = annotations ? [id, ids, program, annotations] : [id, ids, program];
        const earlier = this.earlierRows.size > 0 ? this.earlierRows.get(fingerprintOf(row)) : undefined;
        if (earlier !== undefined) {
          this.sameRows.push(earlier);
          continue;
        }
        rows.push(row);
        if ((links += (annotations ? ANNOTATIONS_WEIGHT : 1) + some.length) < LINKS_PER_FRAME) continue;
        this.state.journal.add(Frame.tasks, rows);
        [rows, links] = [[], 0];
      }
    }
    if (rows.length > 0) this.state.journal.add(Frame.tasks, rows);
  }

  /** Lists the rows that were not written again. The more have gathered, the less room each takes. */
  flush(): void {
    if (this.sameRows.length === 0) return;
    const ranges: RowRange[] = [];
    for (const row of Uint32Array.from(this.sameRows).sort()) {
      const last = ranges.at(-1);
      if (last && row <= last[0] + last[1]) last[1] = row + 1 - last[0];
      else ranges.push([row, 1]);
    }
    this.sameRows = [];
    this.state.journal.add(Frame.sameTasks, ranges);
  }
}
