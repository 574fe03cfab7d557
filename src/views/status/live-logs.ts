// `drover logs` for a task that is running. Its output is still on its host, so the run is asked for it.
import { Buffer } from "node:buffer";
import { setTimeout } from "node:timers/promises";
import { currentTime } from "../../base/clock.ts";
import { DroverError } from "../../base/errors.ts";
import { LINE_FEED } from "../../base/lines.ts";
import { printMessage } from "../../base/print.ts";
import { printable } from "../../base/table.ts";
import { formatCount } from "../../base/units.ts";
import type { StreamWindow } from "../../engine/protocol/messages.ts";
import type { OutputRequest } from "../../engine/requests/requests.ts";
import { sendRequest } from "../../engine/requests/send.ts";
import { folderInPlace } from "../../sites/jobs/record.ts";
import { show, showJson, showLine } from "../display/view.ts";
import { attemptFields } from "../history/attempt-fields.ts";
import { History, type Subject } from "../history/history.ts";
import { describeAttempt } from "../history/phrases.ts";
import { type LogsOptions, piecesOf, showLog, STREAMS, WHOLE_BYTES } from "./logs.ts";
import { hasEnded, isRunOver, pauseAfterReading } from "./polling.ts";
import { TaskStatus } from "./task.ts";
import { UnmadeTasks } from "./unmade-tasks.ts";

const POLL_SECONDS = 0.2;

type OutputStream = typeof STREAMS[number];
type StreamOffsets = Record<OutputStream, number>;
type ReadOutput = { attempt: number; isRunning: boolean } & Record<OutputStream, StreamWindow>;

/** Undefined if the run has nothing of the task to read. */
async function readOutput({ paths, job }: Subject, request: OutputRequest): Promise<ReadOutput | undefined> {
  if (job && !folderInPlace(job)) throw new DroverError(`it is on the site of ${job.id}`);
  const answer = await sendRequest(paths, { kind: "output", ...request });
  if (!answer || answer.attempt === null) return undefined;
  const [stdout, stderr] = STREAMS.map((stream) => {
    const { bytes: [start, length], ...window } = answer[stream];
    return { ...window, bytes: answer.data.subarray(start, start + length) };
  });
  return { attempt: answer.attempt, isRunning: answer.isRunning, stdout: stdout!, stderr: stderr! };
}

function firstOffsets({ full }: LogsOptions): StreamOffsets {
  return full ? { stdout: 0, stderr: 0 } : { stdout: -WHOLE_BYTES, stderr: -WHOLE_BYTES };
}

/** Prints both streams of one attempt to stdout, piece by piece. */
class AttemptPrinter {
  readonly offsets: StreamOffsets = { stdout: 0, stderr: 0 };
  private midLineOf: OutputStream | undefined;

  constructor(readonly attempt: number) {}

  print(stream: OutputStream, offset: number, bytes: Uint8Array, why: string): void {
    const missed = offset - this.offsets[stream];
    if (missed > 0) printMessage(`leaving out ${formatCount(missed)} bytes of ${stream}${why}`);
    if (missed + bytes.length <= 0) return;
    this.offsets[stream] = offset + bytes.length;
    if (bytes.length === 0) return;
    if (this.midLineOf !== undefined && this.midLineOf !== stream) showLine("");
    show(bytes.subarray(Math.max(0, -missed)));
    this.midLineOf = bytes.at(-1) === LINE_FEED ? undefined : stream;
  }

  printWindow(stream: OutputStream, { offset, bytes }: StreamWindow): void {
    this.print(stream, offset, bytes, this.offsets[stream] === 0 ? "; --full prints from the start" : "");
  }
}

/** Reads one stream up to the size that it had in `first`. */
async function* windowsOf(
  subject: Subject,
  task: string,
  first: ReadOutput,
  stream: OutputStream,
): AsyncGenerator<StreamWindow> {
  const { attempt } = first, offsets = { stdout: Number.MAX_SAFE_INTEGER, stderr: Number.MAX_SAFE_INTEGER };
  for (let output: ReadOutput | undefined = first; output?.attempt === attempt;) {
    const { offset, bytes } = output[stream];
    yield output[stream];
    if (bytes.length === 0 || offset + bytes.length >= first[stream].size) return;
    output = await readOutput(subject, { task, attempt, ...offsets, [stream]: offset + bytes.length });
  }
}

/** Prints what the task has written so far if it is running, and otherwise what the journal has. */
export async function showLogSoFar(history: History, wanted: string, options: LogsOptions): Promise<void> {
  const status = new TaskStatus(history, wanted), { id, attempts } = status, { subject } = history;
  const last = attempts.at(-1);
  if (last?.attempt.outcome !== "running" || (options.attempt ?? attempts.length) !== attempts.length) {
    return showLog(history, status, options);
  }
  let output: ReadOutput | undefined;
  try {
    output = await readOutput(subject, { task: id, ...firstOffsets(options) });
  } catch (error) {
    if (!(error instanceof DroverError)) throw error;
    printMessage(`what the task has written so far cannot be read: ${error.message}`);
    return showLog(history, status, options);
  }
  if (!output) {
    const later = await History.read(subject);
    return showLog(later, new TaskStatus(later, id), options);
  }
  if (options.json) {
    const fields: Record<string, unknown> = attemptFields(history, last.attempt, last.run);
    for (const stream of STREAMS) {
      const pieces = await Array.fromAsync(windowsOf(subject, id, output, stream), ({ bytes }) => bytes);
      const all = Buffer.concat(pieces), bytes = Math.max(all.length, output[stream].size);
      fields[stream] = { text: all.toString(), isWhole: all.length === bytes, bytes, path: null, offset: null };
    }
    return showJson(fields);
  }
  const soFar = output.stdout.size + output.stderr.size > 0
    ? "this is its output so far"
    : "it has written nothing yet";
  const earlier = attempts.length > 1 ? ", and --attempt picks an earlier attempt" : "";
  printMessage(printable(`task ${id} is still running; ${soFar}. --follow goes on to its end${earlier}`));
  const printer = new AttemptPrinter(output.attempt);
  for (const stream of STREAMS) {
    for await (const window of windowsOf(subject, id, output, stream)) printer.printWindow(stream, window);
  }
}

/** Prints attempts for as long as the run has output of them. Returns the printer of the last. */
async function printWhileRunning(
  subject: Subject,
  task: string,
  printer: AttemptPrinter | undefined,
  options: LogsOptions,
): Promise<AttemptPrinter | undefined> {
  for (let isCurrent = false;;) {
    const position = isCurrent ? { attempt: printer!.attempt, ...printer!.offsets } : firstOffsets(options);
    const output: ReadOutput | undefined = await readOutput(subject, { task, ...position });
    if (!output) return printer;
    if (output.attempt !== printer?.attempt) {
      if (printer) printMessage(printable(`task ${task} is being tried again`));
      printer = new AttemptPrinter(output.attempt);
    }
    for (const stream of STREAMS) printer.printWindow(stream, output[stream]);
    isCurrent = output.isRunning;
    const isBehind = STREAMS.some((stream) => printer!.offsets[stream] < output[stream].size);
    if (isCurrent && !isBehind) await setTimeout(1000 * POLL_SECONDS);
  }
}

/** Waits for the task to start, and prints its output until it has ended or its run has. */
export async function followLog(find: () => Promise<Subject>, wanted: string, options: LogsOptions): Promise<void> {
  const unmade = new UnmadeTasks();
  for (let printer: AttemptPrinter | undefined, looks = 0;; looks++) {
    const start = currentTime(), history = await History.read(await find());
    const status = await unmade.find(history, () => new TaskStatus(history, wanted));
    if (!status) {
      await pauseAfterReading(start, POLL_SECONDS);
      continue;
    }
    const { id, task, snapshot, attempts } = status;
    if (hasEnded(snapshot, task) || await isRunOver(snapshot)) {
      const last = attempts.at(-1)?.attempt;
      if (!printer || last?.number !== printer.attempt) return showLog(history, status, options);
      // Only a run that was stopped leaves a rest, as one that ends by itself waits for whoever follows a task.
      for (const stream of STREAMS) {
        const row = last[stream];
        if (!row || row[0] <= printer.offsets[stream]) continue;
        for (const [offset, bytes] of piecesOf(row, true)) {
          printer.print(stream, offset, bytes, ", which were not stored");
        }
      }
      if (last.outcome !== "done") printMessage(printable(`task ${id} has ended: ${describeAttempt(last)}`));
      return;
    }
    if (status.state !== "running" && looks === 0) {
      printMessage(printable(`waiting for task ${id}: ${status.reason()}`));
    }
    if (status.state === "running") {
      printer = await printWhileRunning(history.subject, id, printer, options);
      await setTimeout(1000 * POLL_SECONDS);
    } else await pauseAfterReading(start, POLL_SECONDS);
  }
}
