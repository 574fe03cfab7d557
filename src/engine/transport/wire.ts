// Messages as MessagePack. In the two kinds that come in batches, the numbers of all tasks travel as one block and
// their words or their output as another, which is much quicker than a value each.
import { Buffer } from "node:buffer";
import { Packr } from "msgpackr/pack";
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

type PackedRun = [numbers: Uint8Array, words: string, extras: Extras[]];
type PackedReport = [numbers: Uint8Array, output: Uint8Array, details: Details[]];

const NUMBERS_PER_ASSIGNMENT = 12;
const NUMBERS_OF_TERMS = 8;
const NUMBERS_PER_PLAIN_SUCCESS = 5;
const NUMBERS_PER_RESULT = 11;

/** In place of the numbers of an assignment that say the same as those of the one before it. */
const SAME_TERMS = Infinity;
/** In place of the last numbers of a result that is a success and has nothing more to tell. */
const PLAIN_SUCCESS = -1;
/** The decoder drops a byte order mark at the start of a string, which would shift every word after it. */
const WORDS_PREFIX = " ";

const codec = new Packr({ useRecords: true, moreTypes: true });

/** Holds the numbers of one message at a time. */
let numbers = new Float64Array(1024);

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

function packRun({ assignments, queues, pace }: RunMessage): PackedRun {
  const allExtras: Extras[] = [];
  let at = 0;
  let words = WORDS_PREFIX;
  reserve(3 + 2 * queues.length);
  numbers[at++] = pace.interval;
  numbers[at++] = pace.leastGap;
  numbers[at++] = queues.length;
  for (const { queue, width } of queues) {
    numbers[at++] = queue;
    numbers[at++] = width;
  }
  let previous: QueuedAssignment | undefined;
  for (const assignment of assignments) {
    const { extras, id, argv } = assignment;
    reserve(at + NUMBERS_PER_ASSIGNMENT + argv.length);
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
    numbers[at++] = id.length;
    numbers[at++] = argv.length;
    words += id;
    for (let word = 0; word < argv.length; word++) {
      numbers[at++] = argv[word]!.length;
      words += argv[word];
    }
  }
  return [firstNumbers(at), words, allExtras];
}

function unpackRun([bytes, words, allExtras]: PackedRun): RunMessage {
  const end = loadNumbers(bytes);
  let at = 0;
  const pace = { interval: numbers[at++]!, leastGap: numbers[at++]! };
  const queues: RunMessage["queues"] = [];
  for (let left = numbers[at++]!; left > 0; left--) {
    queues.push({ queue: numbers[at++]! | 0, width: numbers[at++]! | 0 });
  }
  const assignments: QueuedAssignment[] = [];
  for (let offset = WORDS_PREFIX.length, termsAt = 0; at < end;) {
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
    const id = words.slice(offset, offset += numbers[at++]! | 0);
    const argv = new Array<string>(numbers[at++]! | 0);
    for (let word = 0; word < argv.length; word++) argv[word] = words.slice(offset, offset += numbers[at++]! | 0);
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

export function encodeToWorker(message: ToWorker): Uint8Array {
  return codec.pack(message.kind === "run" ? packRun(message) : message);
}

export function decodeToWorker(bytes: Uint8Array): ToWorker {
  const value = codec.unpack(bytes);
  return Array.isArray(value) ? unpackRun(value as PackedRun) : value;
}

export function encodeToCoordinator(message: ToCoordinator): Uint8Array {
  return codec.pack(message.kind === "report" ? packReport(message) : message);
}

export function decodeToCoordinator(bytes: Uint8Array): ToCoordinator {
  const value = codec.unpack(bytes);
  return Array.isArray(value) ? unpackReport(value as PackedReport) : value;
}
