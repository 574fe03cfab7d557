// Turns attempts into the journal's rows.
import { Buffer } from "node:buffer";
import { ByteWriter } from "../../base/byte-writer.ts";
import type { Attempt, EndedAttempt, OutputPlace } from "../coordinator/events.ts";
import type { Graph } from "../graph/graph.ts";
import { OUTCOMES, type Payload, TAIL_BYTES } from "../protocol/messages.ts";
import {
  FIELD_BYTES,
  LONG_HEADER_BYTES,
  putArrayHeader,
  putBoolean,
  putField,
  putInteger,
  putLongArrayHeader,
  putNumber,
  putTextHeader,
} from "./fields.ts";
import type { OutputRow } from "./journal-records.ts";

/** A row ends after the last field that it needs; see `AttemptRow`. */
const FieldCount = { ofStart: 6, ofEnd: 15, withDetails: 19, withHosts: 20, withHashes: 22, withSite: 23 } as const;
const DONE = OUTCOMES.indexOf("done");
const FIRST_CAPACITY = 1 << 16;

/** `isResult` is for a done task's stdout. If no file has it, the journal keeps all that came with the report. */
function outputRow(payload: Payload | undefined, place: OutputPlace | undefined, isResult = false): OutputRow | null {
  if (!payload) return null;
  const isOnlyCopy = isResult && place?.offset === undefined && place?.path !== "/dev/null";
  const { size, bytes } = payload;
  return [
    size,
    isOnlyCopy || bytes.length <= TAIL_BYTES ? bytes : bytes.subarray(-TAIL_BYTES),
    place?.path ?? null,
    place?.offset ?? null,
  ];
}

function fieldCountOf({ result: { details }, spannedHosts }: EndedAttempt, hasHashes: boolean): number {
  if (details?.site !== undefined) return FieldCount.withSite;
  if (hasHashes) return FieldCount.withHashes;
  if (spannedHosts) return FieldCount.withHosts;
  return details ? FieldCount.withDetails : FieldCount.ofEnd;
}

export class AttemptRows {
  count = 0;
  private readonly out = new ByteWriter(FIRST_CAPACITY);
  /** Row after row names the same program, so it is encoded once. */
  private program = "";
  private programBytes = Buffer.alloc(0);

  constructor(private readonly graph: Graph) {
    this.out.length = LONG_HEADER_BYTES;
  }

  /** Adds a `StartRow`. */
  addStart(attempt: Attempt): void {
    this.begin(attempt, attempt.startedAt, FieldCount.ofStart);
  }

  /** Adds an `AttemptRow`. */
  addEnd(attempt: EndedAttempt): void {
    const { out } = this, { request, result, program } = attempt;
    if (program !== this.program) [this.program, this.programBytes] = [program, Buffer.from(program)];
    const parentsHash = this.graph.parentsHashOf(attempt.task);
    const hasHashes = parentsHash !== 0 || attempt.inputsStamp !== 0;
    const fieldCount = fieldCountOf(attempt, hasHashes), { programBytes } = this;
    this.begin(attempt, result.start, fieldCount);
    out.reserve(FieldCount.ofEnd * FIELD_BYTES + programBytes.length);
    const { view } = out;
    let at = putNumber(view, out.length, result.seconds);
    at = putInteger(view, at, result.outcome === "done" ? DONE : OUTCOMES.indexOf(result.outcome));
    at = putInteger(view, at, result.status);
    at = putBoolean(view, at, attempt.isFinalFailure);
    at = putInteger(view, at, attempt.commandHash);
    out.length = putTextHeader(view, at, programBytes.length);
    out.putBytes(programBytes, 0, programBytes.length);
    at = putNumber(view, out.length, request.memory);
    at = putNumber(view, at, request.gpus);
    out.length = putNumber(view, at, result.cpuSeconds);
    if (fieldCount > FieldCount.ofEnd) this.addRest(attempt, fieldCount, hasHashes ? parentsHash : undefined);
  }

  /** The rows so far as one array. The bytes are good until the next row is added. */
  take(): Uint8Array {
    const { out } = this;
    putLongArrayHeader(out.view, 0, this.count);
    const list = out.take();
    [this.count, out.length] = [0, LONG_HEADER_BYTES];
    return list;
  }

  private begin({ task, number, worker, slot, request }: Attempt, start: number, fieldCount: number): void {
    const { out, graph } = this, idLength = graph.idLength(task);
    out.reserve((1 + FieldCount.ofStart) * FIELD_BYTES + idLength);
    const { view } = out;
    out.length = putTextHeader(view, putArrayHeader(view, out.length, fieldCount), idLength);
    graph.copyId(task, out);
    let at = putInteger(view, out.length, number);
    at = putInteger(view, at, worker?.host.index ?? -1);
    at = putInteger(view, at, slot);
    at = putNumber(view, at, start);
    out.length = putNumber(view, at, request.cpus);
    this.count++;
  }

  private addRest(attempt: EndedAttempt, fieldCount: number, parentsHash: number | undefined): void {
    const { out } = this, { outcome, details } = attempt.result;
    putField(out, details?.peakMemory);
    putField(out, details?.reason);
    putField(out, outputRow(details?.stdout, attempt.stdoutPlace, outcome === "done"));
    putField(out, outputRow(details?.stderr, attempt.stderrPlace));
    if (fieldCount >= FieldCount.withHosts) putField(out, attempt.spannedHosts?.map((host) => host.index));
    if (fieldCount >= FieldCount.withHashes) {
      putField(out, parentsHash);
      putField(out, parentsHash === undefined ? undefined : attempt.inputsStamp);
    }
    if (fieldCount >= FieldCount.withSite) putField(out, details!.site);
  }
}
