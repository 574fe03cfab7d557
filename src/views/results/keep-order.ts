// `--keep-order`. The ledger writes the tasks' stdout to a file of the run's own, as tasks end. This listener copies
// each successful attempt's part to the real stdout once all earlier tasks are over. A resumed run starts again from
// the first task, so it needs no record of how far a killed one had printed.
import { realpathSync } from "node:fs";
import { Refusal, trying } from "../../base/errors.ts";
import type { EndedAttempt, Listener, Summary } from "../../engine/coordinator/events.ts";
import { type Graph, State } from "../../engine/graph/graph.ts";
import type { AppendFile } from "../../engine/state/disk.ts";
import { attemptRecord, Frame } from "../../engine/state/journal-records.ts";
import type { QueuedLog, WriteQueue } from "../../engine/state/writer/queue.ts";
import { isWholeHistory, readRuns, scanRuns } from "../history/runs.ts";
import { BatchWriter } from "./batch-writer.ts";
import { describeLosses, OutputIndex } from "./output-index.ts";

/** Printing a backlog in steps of this size leaves the coordinator time for its workers. */
const BYTES_PER_TICK = 1 << 20;
/** Behind a slow reader, output waits in the run's file and not in memory. */
const MOST_QUEUED_BYTES = 8 << 20;
const COST_OF_A_TASK_IN_BYTES = 64;

export interface OrderedOutputOptions {
  readonly graph: Graph;
  /** Tasks are added during the run. */
  readonly grows: boolean;
  readonly journalPath: string;
  /** Where the user wants the tasks' stdout. */
  readonly target: AppendFile;
  /** The same, for writing to during the run. */
  readonly log: QueuedLog;
  readonly writes: WriteQueue;
  beforeWrite?(file: AppendFile, bytes: Uint8Array): void;
  warn(text: string): void;
}

export class OrderedOutput implements Listener {
  private readonly index: OutputIndex;
  /** Earlier runs, for a graph that grows: its tasks have no numbers yet, so their records are numbered by id. */
  private readonly earlier: OutputIndex;
  private readonly earlierNumbers = new Map<string, number>();
  /** The graph may call these done already, but their output is not stored yet. */
  private readonly storing = new Set<number>();
  /** 1 for each task that cannot run because an ancestor failed. */
  private blocked = new Uint8Array(0);
  private readonly out: BatchWriter;
  private next = 0;
  /** The rest of the output that is being printed. */
  private current: Iterator<Uint8Array> | undefined;
  private hasBacklog = false;
  /** Tasks that succeeded after their turn had passed. */
  private readonly late: number[] = [];
  private isBroken = false;

  constructor(private readonly options: OrderedOutputOptions) {
    const { journalPath, target, grows } = options;
    this.index = new OutputIndex(journalPath);
    this.earlier = grows ? new OutputIndex(journalPath) : this.index;
    this.out = new BatchWriter((bytes) => {
      options.beforeWrite?.(target, bytes);
      options.log.append(new Uint8Array(bytes));
    });
  }

  /** Finds the output of the tasks that are done already, and refuses the run if it could not print all of it. */
  recover(): void {
    const { graph, grows, journalPath, target } = this.options;
    const { earlier, earlierNumbers: numbers } = this;
    const runs = readRuns(journalPath);
    scanRuns(journalPath, runs, () => ({
      [Frame.attempts]: (rows) => {
        for (const { id, outcome, stdout } of rows.map(attemptRecord)) {
          if (outcome !== "done") continue;
          if (grows && !numbers.has(id)) numbers.set(id, numbers.size);
          const task = grows ? numbers.get(id) : graph.find(id);
          if (task !== undefined) earlier.addRecord(task, stdout);
        }
      },
    }));
    const problemOf = (task: number): string | undefined => {
      if (!grows && graph.stateOf(task) !== State.done) return undefined;
      const path = earlier.pathOf(task);
      const isInTarget = path !== undefined && realpathSync(path) === target.path;
      return isInTarget ? `its only copy is in ${path}, which would be written anew` : earlier.problemOf(task);
    };
    const ids = [...numbers.keys()];
    const losses = grows && !isWholeHistory(runs.runs)
      ? `${journalPath} does not go back to the start`
      : describeLosses(grows ? ids.length : graph.size, problemOf, (task) => grows ? ids[task]! : graph.id(task));
    if (losses === undefined) return;
    throw new Refusal(
      `--keep-order prints done tasks again, but ${losses}\nResume without it, or start afresh with --skip-rescue`,
    );
  }

  exited({ task }: EndedAttempt): void {
    this.storing.add(task);
  }

  ended({ task, result, stdoutPlace, isFinalFailure }: EndedAttempt): void {
    this.storing.delete(task);
    if (isFinalFailure) this.blockDescendants(task);
    if (result.outcome !== "done") return;
    const size = result.details?.stdout?.size ?? 0;
    if (size === 0) return this.index.addRecord(task, undefined);
    if (task < this.next && !this.index.hasRecord(task)) this.late.push(task);
    this.index.addStretch(task, stdoutPlace!.path, stdoutPlace!.offset!, size);
  }

  /** Their descendants will run after all, and must not be passed over. */
  requeued(): void {
    this.blocked.fill(0);
    for (const task of this.options.graph.tasksIn(State.failed)) this.blockDescendants(task);
  }

  nextTickAt(): number {
    return this.hasBacklog && this.hasRoom ? 0 : Infinity;
  }

  tick(): void {
    if (this.hasRoom) this.print(BYTES_PER_TICK, false);
  }

  /** Before the summary, so that this comes last on a terminal unless the backlog is huge. */
  summarised({ stopReason }: Summary): void {
    if (!stopReason) this.print(MOST_QUEUED_BYTES, true);
  }

  /** After a stop the output ends at the first unfinished task, so that it is the start of the whole result. */
  closed(summary: Summary): void {
    this.print(MOST_QUEUED_BYTES, !summary.stopReason);
    if (this.hasBacklog) {
      return this.options.writes.afterWritten((isWritten) => isWritten && this.closed(summary), true);
    }
    this.index.close();
    this.earlier.close();
    const { target } = this.options;
    trying(`write to ${target.path}`, () => target.close());
  }

  private get hasRoom(): boolean {
    return this.options.writes.bytes < MOST_QUEUED_BYTES;
  }

  /** A failure to read is thrown once, and stops the run. */
  private print(bytes: number, skipsUnfinished: boolean): void {
    this.hasBacklog = false;
    if (this.isBroken) return;
    this.isBroken = true;
    while (bytes > 0 && (this.current ??= this.takeNext(skipsUnfinished))) {
      const piece = this.current.next();
      if (piece.done) this.current = undefined;
      else this.out.write(piece.value);
      bytes -= piece.done ? COST_OF_A_TASK_IN_BYTES : piece.value.length;
    }
    this.out.flush();
    this.hasBacklog = bytes <= 0;
    this.isBroken = false;
  }

  /** The output of the task whose turn it is, or undefined if that task is not over yet. */
  private takeNext(skipsUnfinished: boolean): Iterator<Uint8Array> | undefined {
    const { graph, grows, warn } = this.options;
    const late = this.late.shift();
    if (late !== undefined) {
      warn(
        `task ${graph.id(late)} succeeded after its turn, so its output is out of order; the same line puts it right`,
      );
      return this.index.piecesOf(late);
    }
    for (; this.next < graph.size && !this.storing.has(this.next); this.next++) {
      const [task, state] = [this.next, graph.stateOf(this.next)];
      if (state === State.done) {
        this.next++;
        const number = grows && !this.index.hasRecord(task) ? this.earlierNumbers.get(graph.id(task)) : undefined;
        return number === undefined ? this.index.piecesOf(task) : this.earlier.piecesOf(number);
      }
      const isOver = state === State.failed || state === State.omitted ||
        (state === State.waiting && this.blocked[task] === 1);
      if (!isOver && !skipsUnfinished) break;
    }
    return undefined;
  }

  private blockDescendants(failed: number): void {
    const { graph } = this.options;
    if (this.blocked.length < graph.size) {
      const larger = new Uint8Array(2 * graph.size);
      larger.set(this.blocked);
      this.blocked = larger;
    }
    for (const pending = [failed]; pending.length > 0;) {
      for (const child of graph.children(pending.pop()!)) {
        if (this.blocked[child] === 0) pending.push(child);
        this.blocked[child] = 1;
      }
    }
  }
}
