// `drover logs --all`: the stdout of each task's successful attempt, in the order of the input.
import { Buffer } from "node:buffer";
import { stringify } from "csv-stringify/sync";
import { DroverError } from "../../base/errors.ts";
import { LINE_FEED } from "../../base/lines.ts";
import { escapeControls, forStdout, printMessage, printWarning } from "../../base/print.ts";
import { counted, formatCount } from "../../base/units.ts";
import { show } from "../display/view.ts";
import type { History } from "../history/history.ts";
import { isWholeHistory } from "../history/runs.ts";
import { Snapshot, TASK_STATES } from "../history/snapshot.ts";
import { BatchWriter } from "./batch-writer.ts";
import { describeLosses, OutputIndex } from "./output-index.ts";

/** A cell of a table is held in memory as one string. */
const LARGEST_CELL_BYTES = 64 << 20;
const OWN_COLUMNS = ["id", "state", "seconds", "output"];
/** A spreadsheet would run such a cell as a formula, unless it holds only numbers. */
const FORMULA = /^(?![-+]?[\d.][-+\d.eE,;\s]*$)[-+=@\t\r]/;

export interface AllOptions {
  readonly tag?: boolean;
  readonly format?: "text" | "csv";
  readonly json?: boolean;
}

/** What the journal says of each task of the workflow. */
class TaskResults {
  readonly snapshot: Snapshot;
  readonly index: OutputIndex;
  /** Of the last attempt that ended; NaN if there is none. */
  private readonly seconds: Float64Array;

  constructor(readonly history: History) {
    const { size } = history;
    this.index = new OutputIndex(history.subject.paths.journal);
    this.seconds = new Float64Array(size).fill(NaN);
    this.snapshot = new Snapshot(history, ({ outcome, stdout, seconds }, task) => {
      if (task >= size || outcome === "running") return;
      this.seconds[task] = seconds;
      if (outcome === "done") this.index.addRecord(task, stdout);
    });
  }

  isDone(task: number): boolean {
    return this.snapshot.stateOf(task) === "done";
  }

  problemOf(task: number, isCell: boolean): string | undefined {
    const { history, index } = this;
    // A TypeScript workflow can declare a node done without running it.
    const mayLackRecord = history.isTypeScript && isWholeHistory(history.runs);
    if (!this.isDone(task) || (mayLackRecord && !index.hasRecord(task))) return undefined;
    if (isCell && index.sizeOf(task) > LARGEST_CELL_BYTES) return "more than 64 MiB do not fit in a cell; use --tag";
    return index.problemOf(task);
  }

  rowOf(task: number): { id: string; values: readonly string[]; state: string; seconds?: number; output: Buffer } {
    const seconds = this.seconds[task]!;
    return {
      id: this.history.graph.id(task),
      values: this.history.sweepValues?.of(task) ?? [],
      state: this.snapshot.stateOf(task),
      seconds: Number.isNaN(seconds) ? undefined : Number(seconds.toFixed(3)),
      output: Buffer.concat(this.isDone(task) ? [...this.index.piecesOf(task)] : []),
    };
  }
}

function writeTagged(id: string, pieces: Iterable<Uint8Array>, out: BatchWriter): void {
  const tag = Buffer.from(`${escapeControls(id)}\t`);
  let isLineStart = true;
  for (const piece of pieces) {
    for (let start = 0; start < piece.length;) {
      const end = piece.indexOf(LINE_FEED, start) + 1 || piece.length;
      if (isLineStart) out.write(tag);
      out.write(piece.subarray(start, end));
      isLineStart = piece[end - 1] === LINE_FEED;
      start = end;
    }
  }
  if (!isLineStart) out.write(Buffer.of(LINE_FEED));
}

function writeText(results: TaskResults, hasTags: boolean, out: BatchWriter): void {
  const { index, history: { graph } } = results;
  for (const task of results.snapshot.tasksIn("done")) {
    if (hasTags) writeTagged(graph.id(task), index.piecesOf(task), out);
    else for (const piece of index.piecesOf(task)) out.write(piece);
  }
}

/** Cells pass through as Latin-1, one character a byte, so output that is not UTF-8 stays as it is. */
function writeCsv(results: TaskResults, out: BatchWriter): void {
  const { size, sweepValues } = results.history;
  const writeRow = (texts: readonly string[], output: Buffer): void => {
    const cells = [...texts.map((text) => Buffer.from(forStdout(text))), output].map((cell) => cell.toString("latin1"));
    const options = { quoted_match: /\r/ };
    out.write(Buffer.from(stringify([cells.map((cell) => cell.replace(FORMULA, "'$&"))], options), "latin1"));
  };
  const names = sweepValues?.names ?? [];
  const [id, state, seconds, output] = OWN_COLUMNS.map((name) => names.includes(name) ? `task_${name}` : name);
  writeRow([id!, ...names, state!, seconds!], Buffer.from(output!));
  for (let task = 0; task < size; task++) {
    const { id, values, state, seconds, output } = results.rowOf(task);
    writeRow([id, ...values, state, `${seconds ?? ""}`], output.at(-1) === LINE_FEED ? output.subarray(0, -1) : output);
  }
}

function writeJson(results: TaskResults, out: BatchWriter): void {
  const { size, sweepValues } = results.history;
  for (let task = 0; task < size; task++) {
    const { id, values, state, seconds = null, output } = results.rowOf(task);
    const named = sweepValues && Object.fromEntries(sweepValues.names.map((name, at) => [name, values[at]]));
    const row = JSON.stringify({ id, values: named, state, seconds, output: output.toString() });
    out.write(Buffer.from(`${task === 0 ? "[" : ","}${forStdout(row)}\n`));
  }
  out.write(Buffer.from(size === 0 ? "[]\n" : "]\n"));
}

function warnOfUnfinished({ counts }: Snapshot): void {
  if (counts.done === counts.total) return;
  const states = TASK_STATES.filter((state) => state !== "done" && counts[state] > 0)
    .map((state) => `${formatCount(counts[state])} ${state}`);
  printWarning(
    `this is the output of ${formatCount(counts.done)} of ${counted(counts.total, "task")} (${states.join(", ")})`,
  );
}

/** Prints nothing unless it can print all. */
export function showAllLogs(history: History, { tag = false, format, json }: AllOptions): void {
  if (!history.knowsAllTasks) {
    throw new DroverError(
      `the order of the input is not known; ${history.notes.join("; ") || "it cannot be read again"}`,
    );
  }
  const results = new TaskResults(history);
  const isTable = json || format === "csv";
  const losses = describeLosses(
    history.size,
    (task) => results.problemOf(task, isTable),
    (task) => history.graph.id(task),
  );
  if (losses) throw new DroverError(`${losses}\nA run with -o FILE or --keep-order keeps output of any size`);
  history.notes.forEach(printWarning);
  const out = new BatchWriter(show);
  if (json) writeJson(results, out);
  else if (isTable) writeCsv(results, out);
  else writeText(results, tag, out);
  out.flush();
  results.index.close();
  warnOfUnfinished(results.snapshot);
  if (history.lastRun?.source.kind === "jdl") printMessage("a job's StdOutput is in its own file, and not here");
}
