// `drover logs`: tasks' output, from the tails in the journal and the files that it points into.
import { Buffer } from "node:buffer";
import { Refusal, trying } from "../../base/errors.ts";
import { LINE_FEED } from "../../base/lines.ts";
import { printMessage } from "../../base/print.ts";
import { printable } from "../../base/table.ts";
import { counted, formatCount } from "../../base/units.ts";
import { show, showJson, showLine } from "../display/view.ts";
import { attemptFields } from "../history/attempt-fields.ts";
import type { History } from "../history/history.ts";
import { hasFailed } from "../history/job-facts.ts";
import { describeAttempt, describeTask } from "../history/phrases.ts";
import { hostNameOf, type PastAttempt, type Run } from "../history/runs.ts";
import { Snapshot } from "../history/snapshot.ts";
import { realDisk } from "../../engine/state/disk.ts";
import type { OutputRow } from "../../engine/state/journal-records.ts";
import { diagnosticsOf } from "../../sites/jobs/output.ts";
import type { JobRecord } from "../../sites/jobs/record.ts";
import { ownStatus } from "../../sites/jobs/status.ts";
import { describeJob, describeJobFully } from "./job.ts";
import type { TaskStatus } from "./task.ts";

/** By kind of input: what sends a task's streams to files of its own. */
const OUTPUT_ATTRIBUTES: Readonly<Record<string, string>> = {
  "jdl": "StdOutput and StdError",
  "dagman": "output and error",
  "condor-submit": "output and error",
};

/** Larger streams are shown by their tail, unless all is asked for. */
export const WHOLE_BYTES: number = 1 << 20;
const CHUNK_BYTES = 1 << 20;
export const STREAMS = ["stdout", "stderr"] as const;

export interface LogsOptions {
  readonly json?: boolean;
  readonly full?: boolean;
  /** Counts the task's attempts over all runs, from 1. */
  readonly attempt?: number;
}

function readAt(path: string, offset: number, length: number): Buffer {
  const file = realDisk.openToRead(path);
  const buffer = Buffer.allocUnsafe(length);
  try {
    return buffer.subarray(0, file?.read(buffer, offset) ?? 0);
  } finally {
    file?.close();
  }
}

/** Compares the file with the tail in the journal, since it may have been moved or overwritten. */
function isStillInFile([size, tail, path, offset]: OutputRow): boolean {
  if (path === null || offset === null) return false;
  try {
    return readAt(path, offset + size - tail.length, tail.length).equals(tail);
  } catch {
    return false;
  }
}

function isShownWhole(row: OutputRow, full = false): boolean {
  return row[0] === row[1].length || ((full || row[0] <= WHOLE_BYTES) && isStillInFile(row));
}

/** Each piece comes with its offset in the stream. */
export function* piecesOf(row: OutputRow, full?: boolean): Generator<[number, Uint8Array]> {
  const [size, tail, path, offset] = row;
  if (size === tail.length) yield [0, tail];
  else if (!isShownWhole(row, full)) {
    const lines = tail.subarray(tail.subarray(0, -1).indexOf(LINE_FEED) + 1);
    yield [size - lines.length, lines];
  } else {
    for (let at = 0; at < size; at += CHUNK_BYTES) {
      yield [at, trying(`read ${path}`, () => readAt(path!, offset! + at, Math.min(CHUNK_BYTES, size - at)))];
    }
  }
}

function describeRest(stream: string, row: OutputRow): string {
  const [size, , path, offset] = row;
  const place = path === null
    ? "the rest was not stored"
    : offset === null
    ? `the rest went to ${path.startsWith("/") ? path : `the run's own ${path}`}`
    : isStillInFile(row)
    ? `all of it is in ${path} from byte ${offset}, and --full prints it`
    : `the rest went to ${path}, which no longer holds it`;
  return printable(`only the end of ${stream} is shown, out of ${formatCount(size)} bytes; ${place}`);
}

function logJson(history: History, attempt: PastAttempt, run: Run, full?: boolean): object {
  const [stdout, stderr] = STREAMS.map((stream) => {
    const row = attempt[stream] ?? [0, new Uint8Array(), null, null];
    const text = Buffer.concat(Array.from(piecesOf(row, full), ([, piece]) => piece)).toString();
    return { text, isWhole: isShownWhole(row, full), bytes: row[0], path: row[2], offset: row[3] };
  });
  return { ...attemptFields(history, attempt, run), stdout, stderr };
}

/** Prints both of the task's streams to stdout. Returns whether the output ended with a line feed. */
function printStreams(attempt: PastAttempt, full: boolean | undefined, tell: (text: string) => void): boolean {
  let isLineWhole = true;
  for (const stream of STREAMS) {
    const row = attempt[stream];
    if (!row) continue;
    if (!isLineWhole) showLine("");
    if (!isShownWhole(row, full)) tell(describeRest(stream, row));
    for (const [, piece] of piecesOf(row, full)) show(piece);
    isLineWhole = row[1].at(-1) === LINE_FEED;
  }
  return isLineWhole;
}

/** The last attempts of the processes or inner nodes of a DAGMan node, which are tasks named `NODE+NAME`. */
function partsWithOutput(history: History, id: string): PastAttempt[] {
  const last = new Map<number, PastAttempt>();
  history.eachAttempt((attempt, task) => {
    if (attempt.id.startsWith(`${id}+`) && attempt.outcome !== "running") last.set(task, attempt);
  });
  return [...last].sort(([left], [right]) => left - right).map(([, attempt]) => attempt)
    .filter(({ stdout, stderr }) => stdout || stderr);
}

export function showLog(history: History, task: TaskStatus, options: LogsOptions): void {
  const { id, attempts, state } = task;
  if ((options.attempt ?? 0) > attempts.length) {
    throw new Refusal(`task ${id} has had ${counted(attempts.length, "attempt")}`);
  }
  const chosen = options.attempt
    ? attempts[options.attempt - 1]
    : attempts.findLast(({ attempt }) => attempt.outcome !== "running") ?? attempts.at(-1);
  if (options.json) return showJson(chosen ? logJson(history, chosen.attempt, chosen.run, options.full) : null);
  const tell = (text: string): void => printMessage(printable(`task ${id} ${text}`));
  if (!chosen) return tell(state === "done" ? "is done, but not in the journal" : `has not run: ${task.reason()}`);
  const { attempt } = chosen;
  if (attempt.outcome === "running") return tell("is still running; its output is collected when it ends");
  if (attempts.length > 1) {
    tell(
      `has had ${attempts.length} attempts; this is number ${
        attempts.indexOf(chosen) + 1
      }, and --attempt picks another`,
    );
  }
  const parts = attempts.some((each) => each.attempt.outcome === "paused") ? partsWithOutput(history, id) : [];
  if (!attempt.stdout && !attempt.stderr && parts.length === 0) {
    const names = OUTPUT_ATTRIBUTES[chosen.run.source.kind], hint = names ? `; ${names} go to the job's own files` : "";
    tell(`left no output (${describeAttempt(attempt)})${hint}`);
  }
  let isLineWhole = printStreams(attempt, options.full, printMessage);
  for (const part of parts) {
    showLine((isLineWhole ? "" : "\n") + printable(`==> ${part.id}: ${describeAttempt(part)} <==`));
    isLineWhole = printStreams(part, options.full, printMessage);
  }
}

export function showFailedLogs(history: History, options: LogsOptions): void {
  const snapshot = new Snapshot(history);
  let shown = 0;
  snapshot.eachFailure((attempt, _, run) => {
    if (options.json) {
      // There may be a million, so the list is written as it is read.
      return showLine((shown++ === 0 ? "[" : ",") + JSON.stringify(logJson(history, attempt, run, options.full)));
    }
    const host = hostNameOf(run, attempt);
    const heading = `==> ${describeTask(history, attempt.id)}${host && ` on ${host}`}: ${describeAttempt(attempt)} <==`;
    showLine((shown++ === 0 ? "" : "\n") + printable(heading));
    if (!printStreams(attempt, options.full, (text) => showLine(`(${text})`))) showLine("");
  });
  if (options.json) showLine(shown === 0 ? "[]" : "]");
  const { job } = history.subject;
  if (job && hasFailed(job) && (shown === 0 || snapshot.runState === "failed-to-start")) {
    // The JSON list holds attempts only.
    (options.json ? printMessage : showLine)(describeJobFully(job));
  } else if (shown === 0 && !options.json) {
    printMessage(`no task has failed${snapshot.runState === "queued" ? `; ${describeJob(job!)}` : ""}`);
  }
}

/** What a job that holds a workflow printed apart from the tasks' output. */
export function showJobLog(job: JobRecord, options: LogsOptions): void {
  if (options.json) showJson({ ...ownStatus(job), diagnostics: diagnosticsOf(job) });
  else showLine(describeJobFully(job));
}
