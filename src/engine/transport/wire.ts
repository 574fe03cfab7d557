// Messages as MessagePack. In the two kinds that come in batches, the numbers of all tasks travel as one block and
// their words as one string, which is much quicker than a value each.
import { Buffer } from "node:buffer";
import { Packr } from "msgpackr/pack";
import {
  type Assignment,
  type Details,
  type Extras,
  OUTCOMES,
  type Result,
  type ToCoordinator,
  type ToWorker,
} from "../protocol/messages.ts";

type PackedRun = [numbers: Uint8Array, words: string, extras: Extras[], patience: number];
type PackedReport = [numbers: Uint8Array, details: Details[], returned: number[]];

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

function packRun(assignments: readonly Assignment[], patience: number): PackedRun {
  const allExtras: Extras[] = [];
  let [at, words] = [0, ""];
  for (const { task, slot, after, cpus, memory, extras, id, argv } of assignments) {
    reserve(at + 8 + argv.length);
    numbers[at++] = task;
    numbers[at++] = slot;
    numbers[at++] = after;
    numbers[at++] = cpus;
    numbers[at++] = memory;
    numbers[at++] = extras ? allExtras.push(extras) : 0;
    numbers[at++] = id.length;
    numbers[at++] = argv.length;
    words += id;
    for (const word of argv) {
      numbers[at++] = word.length;
      words += word;
    }
  }
  return [firstNumbers(at), words, allExtras, patience];
}

function unpackRun([bytes, words, allExtras, patience]: PackedRun): ToWorker {
  const assignments: Assignment[] = [];
  for (let at = 0, offset = 0, end = loadNumbers(bytes); at < end;) {
    const task = numbers[at++]! | 0;
    const slot = numbers[at++]! | 0;
    const after = numbers[at++]! | 0;
    const cpus = numbers[at++]! | 0;
    const memory = numbers[at++]! | 0;
    const extrasNumber = numbers[at++]!;
    const id = words.slice(offset, offset += numbers[at++]!);
    const argv: string[] = [];
    for (let left = numbers[at++]!; left > 0; left--) argv.push(words.slice(offset, offset += numbers[at++]!));
    const extras = extrasNumber === 0 ? undefined : allExtras[extrasNumber - 1];
    assignments.push({ task, slot, after, id, argv, cpus, memory, extras });
  }
  return { kind: "run", assignments, patience };
}

function packReport(results: readonly Result[], returned: number[]): PackedReport {
  const allDetails: Details[] = [];
  let at = 0;
  reserve(8 * results.length);
  for (const { task, slot, start, seconds, cpuSeconds, status, outcome, details } of results) {
    numbers[at++] = task;
    numbers[at++] = slot;
    numbers[at++] = start;
    numbers[at++] = seconds;
    numbers[at++] = cpuSeconds;
    numbers[at++] = status;
    numbers[at++] = OUTCOMES.indexOf(outcome);
    numbers[at++] = details ? allDetails.push(details) : 0;
  }
  return [firstNumbers(at), allDetails, returned];
}

function unpackReport([bytes, allDetails, returned]: PackedReport): ToCoordinator {
  const results: Result[] = [];
  for (let at = 0, end = loadNumbers(bytes); at < end; at += 8) {
    results.push({
      task: numbers[at]! | 0,
      slot: numbers[at + 1]! | 0,
      start: numbers[at + 2]!,
      seconds: numbers[at + 3]!,
      cpuSeconds: numbers[at + 4]!,
      status: numbers[at + 5]! | 0,
      outcome: OUTCOMES[numbers[at + 6]!]!,
      details: numbers[at + 7] === 0 ? undefined : allDetails[numbers[at + 7]! - 1],
    });
  }
  return { kind: "report", results, returned };
}

export function encodeToWorker(message: ToWorker): Uint8Array {
  return codec.pack(message.kind === "run" ? packRun(message.assignments, message.patience) : message);
}

export function decodeToWorker(bytes: Uint8Array): ToWorker {
  const value = codec.unpack(bytes);
  return Array.isArray(value) ? unpackRun(value as PackedRun) : value;
}

export function encodeToCoordinator(message: ToCoordinator): Uint8Array {
  return codec.pack(message.kind === "report" ? packReport(message.results, message.returned) : message);
}

export function decodeToCoordinator(bytes: Uint8Array): ToCoordinator {
  const value = codec.unpack(bytes);
  return Array.isArray(value) ? unpackReport(value as PackedReport) : value;
}
