// A task of an addition that has passed its checks, and the row that puts it on record.
import type { TaskSpec } from "../graph/task.ts";
import type { AddedRow } from "../state/journal-records.ts";
import type { NewTask } from "./requests.ts";

export interface CheckedTask {
  readonly task: NewTask;
  readonly spec: TaskSpec;
  readonly parents: Set<string>;
}

export function rowOf({ task: { id, argv, command, options = [], program }, parents }: CheckedTask): AddedRow {
  return [id, command ?? argv!, options, [...parents], program ?? null];
}
