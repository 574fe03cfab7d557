// What the coordinator needs from whatever makes results last. src/engine/state has the real one.
import type { Graph } from "../graph/graph.ts";
import type { Result, ToWorker } from "../protocol/messages.ts";
import type { EndedAttempt } from "./events.ts";

/**
 * A success is not yet certain if it forwards data, or if its large output could still be lost with its worker.
 * It also waits if it has printed to a file that its children could read, move or rewrite.
 */
export function waitsForLedger({ task, outcome, details }: Result, ledger: Ledger, graph: Graph): boolean {
  if (outcome !== "done") return false;
  if (ledger.mayFailAnyAttempt || details?.forwards) return true;
  if (!details?.stdout && !details?.stderr) return false;
  return details.stdout?.held !== undefined || details.stderr?.held !== undefined ||
    (ledger.writesOutputToFiles && graph.children(task).length > 0);
}

export interface LedgerClient {
  send(worker: number, message: ToWorker): void;
  /** The attempt's data is written, or its result has been changed to say why not. */
  stored(attempt: EndedAttempt): void;
}

/** Attempts are stored in the order they are submitted, so no task is on record as done before its parents are. */
export interface Ledger {
  attach(client: LedgerClient): void;
  /** Unless it `isJudged`, the coordinator waits for `stored` to judge it. */
  submit(attempt: EndedAttempt, isJudged: boolean): void;
  receiveChunk(worker: number, held: number, bytes: Uint8Array): void;
  forgetWorker(worker: number): void;
  /** Writes what it can, and throws once if the run cannot go on. When urgent it syncs whatever that costs. */
  step(now: number, isUrgent: boolean): void;
  /** When an earlier attempt of this task began that may have left forward sources behind. */
  staleSince(task: number): number | undefined;
  /** Successes that are not yet on record, and those that never will be. */
  readonly unrecorded: number;
  readonly isBusy: boolean;
  /** The latest time at which `step` must be called. */
  readonly nextStepAt: number;
  /** A write has been blocked for a while, so the file system may be holding up workers as well. */
  readonly isStalled: boolean;
  /** Output goes to files that a task's children could move or rewrite. */
  readonly writesOutputToFiles: boolean;
  /** Calls back, from `step`, once what listeners have recorded so far is in its files or never will be. */
  afterWritten(callback: () => void): void;
  /** Calls back, from `step`, once every attempt that has been stored so far is on record. After an error it never does. */
  afterCommitted(callback: () => void): void;
  /** Set when an elastic run's files have stopped being this process's to write. */
  readonly leaseLoss: { readonly message: string; readonly isFailure: boolean } | undefined;
  /** From now on, gives up on what is left if a write stalls. */
  abandon(): void;
  /** Each attempt needs files of its own, which it may be impossible to create. */
  readonly mayFailAnyAttempt: boolean;
  /** So much output is waiting that no new task should start. */
  readonly isFull: boolean;
}

/** Keeps nothing: for forecasts. */
export class NullLedger implements Ledger {
  readonly unrecorded = 0;
  readonly isBusy = false;
  readonly nextStepAt = Infinity;
  readonly isStalled = false;
  readonly writesOutputToFiles = false;
  readonly mayFailAnyAttempt = false;
  readonly isFull = false;
  readonly leaseLoss = undefined;
  private client!: LedgerClient;

  attach(client: LedgerClient): void {
    this.client = client;
  }

  submit(attempt: EndedAttempt): void {
    this.client.stored(attempt);
  }

  afterWritten(callback: () => void): void {
    callback();
  }

  afterCommitted(callback: () => void): void {
    callback();
  }

  abandon(): void {}
  receiveChunk(): void {}
  forgetWorker(): void {}
  step(): void {}

  staleSince(): undefined {
    return undefined;
  }
}
