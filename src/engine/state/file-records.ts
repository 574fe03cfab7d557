// What the journal says of the files that each task read when it last succeeded.
import { FloatColumn, IntColumn } from "../../base/column.ts";
import type { Workflow } from "../graph/workflow.ts";
import type { Stamps } from "../../system/stamps/stamp.ts";
import type { Disk } from "./disk.ts";
import { scanJournal } from "./journal-frames.ts";
import { Frame, type StampsRow } from "./journal-records.ts";

export class FileRecords {
  /** Each record is the number of stamps, the number of checksums, and then both. None starts at 0. */
  private readonly values = new FloatColumn();
  /** Where each task's record starts. Tasks that the graph does not have yet go by id. */
  private readonly starts = new IntColumn();
  private readonly startsById = new Map<string, number>();

  constructor(private readonly workflow: Pick<Workflow, "graph" | "grows">) {
    this.values.push(0);
  }

  read(disk: Disk, journalPath: string): void {
    scanJournal(disk, journalPath, { [Frame.stamps]: (rows) => rows.forEach((row) => this.keep(row)) }, {
      checksAll: false,
    });
  }

  of(task: number): Stamps | undefined {
    const { values, startsById } = this;
    const start = this.starts.get(task) || (startsById.size > 0 && startsById.get(this.workflow.graph.id(task)));
    if (!start) return undefined;
    const count = values.get(start);
    return {
      stamps: values.slice(start + 2, count),
      checksums: values.slice(start + 2 + count, values.get(start + 1)),
    };
  }

  private keep([id, stamps, checksums]: StampsRow): void {
    const { values, workflow: { graph, grows } } = this;
    const task = graph.find(id);
    if (task !== undefined) this.starts.set(task, values.length);
    else if (grows) this.startsById.set(id, values.length);
    else return;
    values.push(stamps.length);
    values.push(checksums.length);
    for (const stamp of stamps) values.push(stamp);
    for (const checksum of checksums) values.push(checksum);
  }
}
