// Turns an ended attempt into requests for the writer: its forwarded data, then its output. Large streams are fetched
// from the worker on the way, so the methods yield whenever they have to wait.
import { Buffer } from "node:buffer";
import { LINE_FEED } from "../../base/lines.ts";
import { statusOfExit } from "../../base/status.ts";
import type { EndedAttempt } from "../coordinator/events.ts";
import { HEAD_BYTES, INLINE_BYTES, type Outcome, type Result } from "../protocol/messages.ts";
import type { Outputs } from "./outputs.ts";
import { type Puller, StreamLost } from "./puller.ts";
import type { StandingBlocks } from "./take-back.ts";
import type { WriteQueue } from "./writer/queue.ts";
import type { AttemptIntent, StreamName } from "./writer/requests.ts";

/** Turns a success into a failure, because its data could not be stored. */
export function failResult(result: Result, outcome: Outcome, reason: string, isForwardingFailure = false): void {
  if (result.outcome !== "done") return;
  result.outcome = outcome;
  result.status = statusOfExit(1);
  result.details = { ...result.details, reason, isForwardingFailure };
}

export class Feeder {
  /** The last stdout of the present attempt did not end in a line feed. */
  private isMidLine = false;

  constructor(
    private readonly writes: WriteQueue,
    private readonly outputs: Outputs,
    private readonly puller: Puller,
    private readonly standingBlocks: StandingBlocks,
  ) {}

  hasData({ worker, result: { details } }: EndedAttempt): boolean {
    if (!worker) return false;
    const { merged, recordOf } = this.outputs;
    return !merged || recordOf !== undefined || (details?.stdout ?? details?.stderr ?? details?.forwards) !== undefined;
  }

  /** All that it has to store is a little stdout, for the file that all tasks share. */
  isPlain({ result: { details } }: EndedAttempt): boolean {
    if (!this.outputs.merged || this.outputs.recordOf || details!.stderr || details!.forwards) return false;
    return details!.stdout!.bytes.length === details!.stdout!.size;
  }

  feedPlain(attempts: readonly EndedAttempt[]): void {
    const parts: Uint8Array[] = [];
    for (const { result: { details } } of attempts) if (details?.stdout) parts.push(details.stdout.bytes);
    this.output("stdout", parts.length === 1 ? parts[0]! : Buffer.concat(parts));
    this.end(true);
  }

  announce(attempts: readonly EndedAttempt[]): void {
    const intents = attempts.map(({ id, result }): AttemptIntent => ({
      id,
      blocks: result.details!.forwards!.map(({ target, size, crc, head, bytes }) => (
        { target, size, crc, head: head ?? bytes.subarray(0, HEAD_BYTES) }
      )),
      standing: this.standingBlocks.of(id),
    }));
    this.writes.add({ kind: "announce", attempts: intents }, 0, false);
  }

  /** An attempt that forwards data must have been announced. */
  *feed(attempt: EndedAttempt): Generator<void> {
    const { id, result } = attempt;
    if (result.details?.forwards) yield* this.unlessLost(result, this.feedBlocks(attempt));
    if (!this.outputs.merged) this.writes.add({ kind: "create", id }, 0, false);
    this.isMidLine = this.outputs.merged?.stdout.isMidLine ?? false;
    yield* this.unlessLost(result, this.feedStreams(attempt));
    this.feedRecord(attempt);
    this.end(result.outcome === "done");
  }

  private output(stream: StreamName, bytes: Uint8Array, ifFailed?: Uint8Array): void {
    const { merged } = this.outputs;
    const isMidLine = bytes.at(-1) !== LINE_FEED;
    if (merged) {
      this.outputs.beforeWrite?.(merged[stream], bytes);
      merged[stream].isMidLine = isMidLine;
    }
    if (stream === "stdout" || (merged && merged.stdout === merged.stderr)) this.isMidLine = isMidLine;
    this.writes.add({ kind: "output", stream, bytes, ifFailed }, bytes.length, bytes.length > INLINE_BYTES);
  }

  private end(isDone: boolean): void {
    this.writes.add({ kind: "end", isDone }, 0, false);
  }

  private *unlessLost(result: Result, feeding: Generator<void>): Generator<void> {
    try {
      yield* feeding;
    } catch (error) {
      if (!(error instanceof StreamLost)) throw error;
      failResult(result, "lost", error.message);
    }
  }

  private *feedBlocks({ worker, result }: EndedAttempt): Generator<void> {
    this.writes.add({ kind: "forward" }, 0, false);
    for (const [index, forward] of result.details!.forwards!.entries()) {
      yield* this.puller.pull(worker!.address, forward, (bytes) => {
        this.writes.add({ kind: "block", index, bytes }, bytes.length, true);
      });
    }
  }

  private *feedStreams({ worker, result: { details } }: EndedAttempt): Generator<void> {
    for (const stream of ["stdout", "stderr"] as const) {
      const payload = details?.[stream];
      if (payload) yield* this.puller.pull(worker!.address, payload, (bytes) => this.output(stream, bytes));
    }
  }

  /** The record states the attempt's status, and only the writer will know whether storing has failed it. */
  private feedRecord(attempt: EndedAttempt): void {
    const { recordOf } = this.outputs;
    if (!recordOf) return;
    const lineOf = (result: Result): Buffer =>
      Buffer.from(`${this.isMidLine ? "\n" : ""}${recordOf(Object.create(attempt, { result: { value: result } }))}\n`);
    const { result } = attempt;
    const mayFail = result.outcome === "done" && result.details?.forwards;
    this.output("stdout", lineOf(result), mayFail ? lineOf({ ...result, status: statusOfExit(1) }) : undefined);
  }
}
