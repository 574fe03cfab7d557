// What the journal says of each task's earlier attempts, as far as that matters to the next run.
import { counted } from "../../base/units.ts";
import { State } from "../graph/graph.ts";
import { commandHash } from "../graph/task.ts";
import type { PastSuccesses, Staleness, StaleTasks, Workflow } from "../graph/workflow.ts";
import type { Disk } from "./disk.ts";
import { scanJournal } from "./journal-frames.ts";
import { DONE_OUTCOME, Frame } from "./journal-records.ts";

/** Remembered times are rounded to this, so that noise does not reorder equal tasks. */
const RESOLUTION_SECONDS = 0.05;
const LONG_SECONDS = 1;

function edited(what: string, have: string): Staleness {
  return {
    reason: `its ${what} changed`,
    warning: (count) => `the ${what} of ${counted(count, "done task")} ${have} changed`,
  };
}

export const EDITED_COMMAND: Staleness = edited("command", "has");
const EDITED_PARENTS = edited("parents", "have");
export const EDITED_INPUTS: Staleness = edited("input files", "have");

/** By task, for its last success. */
interface Successes {
  /** 0 if it never succeeded. */
  readonly seconds: Float32Array;
  readonly commandHashes: Int32Array;
  /** 1 if the next two were recorded. */
  readonly hasParentsHash: Uint8Array;
  readonly parentsHashes: Int32Array;
  readonly inputsStamps: Int32Array;
  /** 1 if it printed something, and no run has started afresh since. */
  readonly hasOutput: Uint8Array;
}

/** It reads the journal when it is first asked, and again if the graph has grown since. */
export class PastAttempts implements PastSuccesses {
  private successes: Successes | undefined;
  private readonly starts = new Map<number, number>();

  constructor(
    private readonly disk: Disk,
    private readonly journalPath: string,
    private readonly workflow: Workflow,
    readonly isSameInput: boolean = false,
  ) {}

  /** How long the task's last success took, or 0. */
  secondsOf(task: number): number {
    return this.read().seconds[task]!;
  }

  /** When the last attempt began, for the tasks that are not done. */
  unfinishedSince(): Map<number, number> {
    this.read();
    return this.starts;
  }

  /** Whether a task that is to run has succeeded before, and left output. */
  repeatsOutput(): boolean {
    const { graph } = this.workflow;
    return this.read().hasOutput.some((has, task) => has === 1 && graph.stateOf(task) !== State.done);
  }

  findEdited(tasks: Iterable<number>): StaleTasks {
    const { seconds, commandHashes, hasParentsHash, parentsHashes, inputsStamps } = this.read();
    const stale: StaleTasks = new Map();
    for (const task of tasks) {
      if (seconds[task] === 0) continue;
      const spec = this.workflow.spec(task);
      if (commandHashes[task] !== commandHash(spec)) stale.set(task, EDITED_COMMAND);
      else if (!hasParentsHash[task]) continue;
      else if (parentsHashes[task] !== this.workflow.graph.parentsHashOf(task)) stale.set(task, EDITED_PARENTS);
      else if (inputsStamps[task] !== (spec.inputsStamp ?? 0)) stale.set(task, EDITED_INPUTS);
    }
    return stale;
  }

  /** Gives the tasks that state no expected time the one they last took. */
  estimateRuntimes(): void {
    const { workflow, workflow: { graph } } = this;
    const { seconds, commandHashes } = this.read();
    seconds.forEach((taken, task) => {
      if (taken === 0 || graph.runtimeOf(task) > 0) return;
      // The time of some other command could keep this one from ever being started before a wall time.
      if (taken >= LONG_SECONDS && commandHashes[task] !== commandHash(workflow.spec(task))) return;
      graph.setRuntime(task, Math.max(1, Math.round(taken / RESOLUTION_SECONDS)) * RESOLUTION_SECONDS);
    });
  }

  private read(): Successes {
    const { graph, graph: { size } } = this.workflow;
    if (this.successes?.seconds.length === size) return this.successes;
    const found = this.successes = {
      seconds: new Float32Array(size),
      commandHashes: new Int32Array(size),
      hasParentsHash: new Uint8Array(size),
      parentsHashes: new Int32Array(size),
      inputsStamps: new Int32Array(size),
      hasOutput: new Uint8Array(size),
    };
    let hashesParents = false;
    scanJournal(this.disk, this.journalPath, {
      [Frame.run]: (run) => {
        hashesParents = run.hashesParents === true;
        if (run.isFresh) found.hasOutput.fill(0);
      },
      [Frame.starts]: (rows) => {
        for (const [id, , , , start] of rows) {
          const task = graph.find(id);
          if (task !== undefined && graph.stateOf(task) !== State.done) this.starts.set(task, start);
        }
      },
      [Frame.attempts]: (rows) => {
        for (const row of rows) {
          const task = graph.find(row[0]);
          if (task === undefined || row[7] !== DONE_OUTCOME) continue;
          found.seconds[task] = Math.max(row[6], 1e-6);
          found.commandHashes[task] = row[10];
          found.hasOutput[task] = row[17] || row[18] ? 1 : 0;
          found.hasParentsHash[task] = Number(hashesParents);
          found.parentsHashes[task] = row[20] ?? 0;
          found.inputsStamps[task] = row[21] ?? 0;
        }
      },
    }, { checksAll: false });
    return found;
  }
}
