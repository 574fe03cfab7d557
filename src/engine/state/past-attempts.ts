// What the journal remembers of earlier runs that matters to the next one.
import { type Graph, State } from "../graph/graph.ts";
import { commandHash } from "../graph/task.ts";
import type { Workflow } from "../graph/workflow.ts";
import { OUTCOMES } from "../protocol/messages.ts";
import type { Disk } from "./disk.ts";
import { scanJournal } from "./journal-frames.ts";
import { Frame } from "./journal-records.ts";

const DONE = OUTCOMES.indexOf("done");
/** Remembered times are rounded to this, so that noise does not reorder equal tasks. */
const RESOLUTION_SECONDS = 0.05;
const LONG_SECONDS = 1;

export class Memory {
  /** For each task, the duration and command of its last success; a duration of 0 means there was none. */
  readonly seconds: Float32Array;
  private readonly hashes: Int32Array;
  /** When the last attempt began, for tasks that are not done. */
  readonly unfinishedSince: Map<number, number> = new Map();

  constructor(disk: Disk, journalPath: string, graph: Graph) {
    this.seconds = new Float32Array(graph.size);
    this.hashes = new Int32Array(graph.size);
    scanJournal(disk, journalPath, {
      [Frame.starts]: (rows) => {
        for (const [id, , , , start] of rows) {
          const task = graph.find(id);
          if (task !== undefined && graph.stateOf(task) !== State.done) this.unfinishedSince.set(task, start);
        }
      },
      [Frame.attempts]: (rows) => {
        for (const row of rows) {
          const task = graph.find(row[0]);
          if (task === undefined || row[7] !== DONE) continue;
          this.seconds[task] = Math.max(row[6], 1e-6);
          this.hashes[task] = row[10];
        }
      },
    }, { checksAll: false });
  }

  /** The done tasks whose command is no longer the one that ran. */
  changedTasks(workflow: Workflow): number[] {
    const changed: number[] = [];
    for (let task = 0; task < this.seconds.length; task++) {
      if (this.seconds[task] === 0 || workflow.graph.stateOf(task) !== State.done) continue;
      if (this.hashes[task] !== commandHash(workflow.spec(task))) changed.push(task);
    }
    return changed;
  }

  /** Gives the tasks that state no expected time the one they last took. */
  estimateRuntimes(workflow: Workflow): void {
    const { graph } = workflow;
    for (let task = 0; task < this.seconds.length; task++) {
      const seconds = this.seconds[task]!;
      if (seconds === 0 || graph.runtimeOf(task) > 0) continue;
      // The time of some other command could keep this one from ever being started before a wall time.
      if (seconds >= LONG_SECONDS && this.hashes[task] !== commandHash(workflow.spec(task))) continue;
      graph.setRuntime(task, Math.max(1, Math.round(seconds / RESOLUTION_SECONDS)) * RESOLUTION_SECONDS);
    }
  }
}
