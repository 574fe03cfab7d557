// Messages as MessagePack, but for the two kinds that come in batches. There the numbers of all tasks travel as one
// block and their words or their output as another, which is much quicker than a value each.
import { Buffer, isAscii } from "node:buffer";
import { Packr } from "msgpackr/pack";
import { ByteWriter } from "../../base/byte-writer.ts";
import type { EncodedCommand } from "../graph/task.ts";
import { EncodedAssignment } from "../protocol/encoded-assignment.ts";
import {
  type Details,
  type Extras,
  OUTCOMES,
  type Payload,
  type QueuedAssignment,
  type Report,
  type Result,
  type RunMessage,
  type ToCoordinator,
  type ToWorker,
} from "../protocol/messages.ts";

/** `rest` holds what is rare: the extras of assignments, or the details of results. */
type Batch<Rare> = [numbers: Uint8Array, bytes: Uint8Array, rest: Rare[]];
type PackedRun = Batch<Extras>;
type PackedReport = Batch<Details>;

/** No MessagePack begins with this byte. The lengths of a batch's two blocks follow it, then they, then its rest. */
const BATCH_MARK = 0xc1;
const BATCH_HEADER_BYTES = 9;
const NUMBERS_PER_ASSIGNMENT = 12;
const NUMBERS_OF_TERMS = 8;
const NUMBERS_PER_PLAIN_SUCCESS = 5;
const NUMBERS_PER_RESULT = 11;

/** In place of the numbers of an assignment that say the same as those of the one before it. */
const SAME_TERMS = Infinity;
/** In place of the last numbers of a result that is a success and has nothing more to tell. */
const PLAIN_SUCCESS = -1;
/** In place of the length of a first word that is the same as that of the assignment before it. */
const SAME_PROGRAM = -1;

const codec = new Packr({ useRecords: true, moreTypes: true });

/** Holds the numbers of one message at a time. */
let numbers = new Float64Array(1024);
/** And its ids and commands, as UTF-8 with nothing between the words. */
const words = new ByteWriter(4096);

function reserve(count: number): void {
  if (count <= numbers.length) return;
  const larger = new Float64Array(2 * count);
  larger.set(numbers);
  numbers = larger;
}

function firstNumbers(count: number): Buffer {
  return Buffer.from(numbers.buffer, 0, 8 * count);
}

/** The copy aligns them. Returns how many there are. */
function loadNumbers(bytes: Uint8Array): number {
  reserve(bytes.length / 8);
  firstNumbers(bytes.length / 8).set(bytes);
  return bytes.length / 8;
}

/** All but the task, its words and its extras. */
function hasSameTerms(one: QueuedAssignment, other: QueuedAssignment): boolean {
  return one.cpus === other.cpus && one.memory === other.memory && one.queue === other.queue &&
    one.maxWait === other.maxWait && one.after === other.after && one.isAwaited === other.isAwaited &&
    one.priority === other.priority && one.pathSeconds === other.pathSeconds;
}

/** These two put the count of words and then their lengths at `numbers[at]`, and return the next free position. */
function packWords(argv: readonly string[], at: number, isSameProgram: boolean): number {
  reserve(at + 1 + argv.length);
  numbers[at++] = argv.length;
  for (let word = 0; word < argv.length; word++) {
    numbers[at++] = word === 0 && isSameProgram ? SAME_PROGRAM : words.putText(argv[word]!);
  }
  return at;
}

function packEncodedWords({ text, start, end, program }: EncodedCommand, at: number, isSameProgram: boolean): number {
  reserve(at + 1 + end - start);
  words.reserve(end - start);
  const { bytes } = words, countAt = at++;
  let from = start, to = words.length;
  if (isSameProgram) {
    numbers[at++] = SAME_PROGRAM;
    from += program.length + 1;
  }
  for (let wordStart = to; from < end; from++) {
    const byte = text[from]!;
    if (byte !== 0) bytes[to++] = byte;
    else {
      numbers[at++] = to - wordStart;
      wordStart = to;
    }
  }
  numbers[countAt] = at - countAt - 1;
  words.length = to;
  return at;
}

function packRun({ assignments, queues, pace }: RunMessage): PackedRun {
  const allExtras: Extras[] = [];
  let at = 0;
  reserve(3 + 2 * queues.length);
  numbers[at++] = pace.interval;
  numbers[at++] = pace.leastGap;
  numbers[at++] = queues.length;
  for (const { queue, width } of queues) {
    numbers[at++] = queue;
    numbers[at++] = width;
  }
  let previous: QueuedAssignment | undefined, lastProgram: string | undefined;
  for (const assignment of assignments) {
    const { extras } = assignment;
    reserve(at + NUMBERS_PER_ASSIGNMENT);
    numbers[at++] = assignment.task;
    if (previous && hasSameTerms(assignment, previous)) numbers[at++] = SAME_TERMS;
    else {
      numbers[at++] = assignment.cpus;
      numbers[at++] = assignment.memory;
      numbers[at++] = assignment.queue;
      numbers[at++] = assignment.maxWait;
      numbers[at++] = assignment.after;
      numbers[at++] = assignment.isAwaited ? 1 : 0;
      numbers[at++] = assignment.priority;
      numbers[at++] = assignment.pathSeconds;
    }
    previous = assignment;
    numbers[at++] = extras ? allExtras.push(extras) : 0;
    if (assignment instanceof EncodedAssignment) {
      const { graph, task, command } = assignment;
      numbers[at++] = graph.copyId(task, words);
      at = packEncodedWords(command, at, command.program === lastProgram);
      lastProgram = command.program;
    } else {
      const { id, argv } = assignment;
      numbers[at++] = words.putText(id);
      at = packWords(argv, at, argv[0] === lastProgram);
      lastProgram = argv[0];
    }
  }
  return [firstNumbers(at), words.take(), allExtras];
}

/** Gives the words in turn, by their lengths in bytes. Those of ASCII text are cut from one string, which is quickest. */
class WordReader {
  private readonly bytes: Buffer;
  private readonly text: string | undefined;
  private offset = 0;

  constructor({ buffer, byteOffset, length }: Uint8Array) {
    this.bytes = Buffer.from(buffer, byteOffset, length);
    this.text = isAscii(this.bytes) ? this.bytes.toString("latin1") : undefined;
  }

  next(length: number): string {
    const start = this.offset, end = this.offset = start + length;
    return this.text === undefined ? this.bytes.toString("utf8", start, end) : this.text.slice(start, end);
  }
}

function unpackRun([bytes, wordBytes, allExtras]: PackedRun): RunMessage {
  const reader = new WordReader(wordBytes);
  const end = loadNumbers(bytes);
  let at = 0;
  const pace = { interval: numbers[at++]!, leastGap: numbers[at++]! };
  const queues: RunMessage["queues"] = [];
  for (let left = numbers[at++]!; left > 0; left--) {
    queues.push({ queue: numbers[at++]! | 0, width: numbers[at++]! | 0 });
  }
  const assignments: QueuedAssignment[] = [];
  for (let termsAt = 0, program = ""; at < end;) {
    const task = numbers[at++]! | 0;
    if (numbers[at] === SAME_TERMS) at++;
    else at = (termsAt = at) + NUMBERS_OF_TERMS;
    const cpus = numbers[termsAt]! | 0;
    const memory = numbers[termsAt + 1]! | 0;
    const queue = numbers[termsAt + 2]! | 0;
    const maxWait = numbers[termsAt + 3]!;
    const after = numbers[termsAt + 4]! | 0;
    const isAwaited = numbers[termsAt + 5] === 1;
    const priority = numbers[termsAt + 6]! | 0;
    const pathSeconds = numbers[termsAt + 7]!;
    const extrasNumber = numbers[at++]! | 0;
    const id = reader.next(numbers[at++]! | 0);
    const argv = new Array<string>(numbers[at++]! | 0);
    for (let word = 0; word < argv.length; word++) {
      const length = numbers[at++]! | 0;
      argv[word] = length === SAME_PROGRAM ? program : reader.next(length);
    }
    if (argv.length > 0) program = argv[0]!;
    const extras = extrasNumber === 0 ? undefined : allExtras[extrasNumber - 1];
    assignments.push(
      { task, id, argv, cpus, memory, extras, queue, maxWait, after, isAwaited, priority, pathSeconds, expiresAt: 0 },
    );
  }
  return { kind: "run", assignments, queues, pace };
}

function isInline(payload: Payload | undefined): boolean {
  return payload === undefined ||
    (payload.held === undefined && payload.size === payload.bytes.length && payload.size > 0);
}

/** The usual details: a little output, and perhaps the memory used. */
function isJustOutput(details: Details): boolean {
  for (const key in details) {
    if (key !== "stdout" && key !== "stderr" && key !== "peakMemory" && details[key as keyof Details] !== undefined) {
      return false;
    }
  }
  return (details.stdout ?? details.stderr) !== undefined && isInline(details.stdout) && isInline(details.stderr);
}

function packReport({ results, starts, returned }: Report): PackedReport {
  const allDetails: Details[] = [];
  const output: Uint8Array[] = [];
  reserve(2 + starts.length + returned.length + NUMBERS_PER_RESULT * results.length);
  let at = 0;
  for (const list of [starts, returned]) {
    numbers[at++] = list.length;
    for (const number of list) numbers[at++] = number;
  }
  for (const { task, start, seconds, cpuSeconds, status, outcome, details, rank } of results) {
    const usual = details && isJustOutput(details) ? details : undefined;
    if (usual?.stdout) output.push(usual.stdout.bytes);
    if (usual?.stderr) output.push(usual.stderr.bytes);
    numbers[at++] = task;
    numbers[at++] = start;
    numbers[at++] = seconds;
    numbers[at++] = cpuSeconds;
    if (outcome === "done" && status === 0 && !details && !rank) {
      numbers[at++] = PLAIN_SUCCESS;
      continue;
    }
    numbers[at++] = OUTCOMES.indexOf(outcome);
    numbers[at++] = status;
    numbers[at++] = details && !usual ? allDetails.push(details) : 0;
    numbers[at++] = usual?.stdout?.size ?? 0;
    numbers[at++] = usual?.stderr?.size ?? 0;
    numbers[at++] = usual?.peakMemory ?? -1;
    numbers[at++] = rank ?? 0;
  }
  return [firstNumbers(at), Buffer.concat(output), allDetails];
}

function unpackReport([bytes, output, allDetails]: PackedReport): Report {
  const end = loadNumbers(bytes);
  const { buffer } = output;
  let at = 0;
  let offset = output.byteOffset;
  const nextList = (): number[] => {
    const list = new Array<number>(numbers[at++]! | 0), first = at;
    for (let index = 0; index < list.length; index++) list[index] = numbers[first + index]! | 0;
    at += list.length;
    return list;
  };
  const nextPayload = (size: number): Payload | undefined => {
    if (size === 0) return undefined;
    offset += size;
    return { size, bytes: new Uint8Array(buffer, offset - size, size) };
  };
  const starts = nextList();
  const returned = nextList();
  const results: Result[] = [];
  while (at < end) {
    const task = numbers[at]! | 0, start = numbers[at + 1]!, seconds = numbers[at + 2]!, cpuSeconds = numbers[at + 3]!;
    if (numbers[at + 4] === PLAIN_SUCCESS) {
      results.push({
        task,
        start,
        seconds,
        cpuSeconds,
        status: 0,
        outcome: "done",
        details: undefined,
        rank: undefined,
      });
      at += NUMBERS_PER_PLAIN_SUCCESS;
      continue;
    }
    const stdout = nextPayload(numbers[at + 7]! | 0);
    const stderr = nextPayload(numbers[at + 8]! | 0);
    const peakMemory = numbers[at + 9]! < 0 ? undefined : numbers[at + 9];
    const detailsNumber = numbers[at + 6]! | 0;
    results.push({
      task,
      start,
      seconds,
      cpuSeconds,
      status: numbers[at + 5]! | 0,
      outcome: OUTCOMES[numbers[at + 4]! | 0]!,
      details: stdout || stderr
        ? { stdout, stderr, peakMemory }
        : detailsNumber
        ? allDetails[detailsNumber - 1]
        : undefined,
      rank: numbers[at + 10]! | 0 || undefined,
    });
    at += NUMBERS_PER_RESULT;
  }
  return { kind: "report", results, starts, returned };
}

function encodeBatch<Rare>([numbers, bytes, rest]: Batch<Rare>): Uint8Array {
  const header = Buffer.allocUnsafe(BATCH_HEADER_BYTES);
  header[0] = BATCH_MARK;
  header.writeUInt32BE(numbers.length, 1);
  header.writeUInt32BE(bytes.length, 5);
  return Buffer.concat(rest.length > 0 ? [header, numbers, bytes, codec.pack(rest)] : [header, numbers, bytes]);
}

function decodeBatch<Rare>(bytes: Uint8Array): Batch<Rare> {
  const header = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  const numbersEnd = BATCH_HEADER_BYTES + header.getUint32(1), restStart = numbersEnd + header.getUint32(5);
  const rest = restStart < bytes.length ? codec.unpack(bytes.subarray(restStart)) : [];
  return [bytes.subarray(BATCH_HEADER_BYTES, numbersEnd), bytes.subarray(numbersEnd, restStart), rest];
}

export function encodeToWorker(message: ToWorker): Uint8Array {
  return message.kind === "run" ? encodeBatch(packRun(message)) : codec.pack(message);
}

export function decodeToWorker(bytes: Uint8Array): ToWorker {
  return bytes[0] === BATCH_MARK ? unpackRun(decodeBatch(bytes)) : codec.unpack(bytes);
}

export function encodeToCoordinator(message: ToCoordinator): Uint8Array {
  return message.kind === "report" ? encodeBatch(packReport(message)) : codec.pack(message);
}

export function decodeToCoordinator(bytes: Uint8Array): ToCoordinator {
  return bytes[0] === BATCH_MARK ? unpackReport(decodeBatch(bytes)) : codec.unpack(bytes);
}
