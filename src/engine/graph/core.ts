// The typed face of the Wasm core (core-as/index.ts), and the only code that touches its memory.
import { Buffer } from "node:buffer";
import type { ByteWriter } from "../../base/byte-writer.ts";
import { Refusal } from "../../base/errors.ts";
import { noteGarbage } from "./garbage.ts";
import { CORE_WASM } from "./generated/core.ts";

export const NONE = -1;

/** What the scanners say about a line; the numbers are those of core-as/host.ts. */
export const Finding = {
  unknownRecord: 0,
  taskWithoutId: 1,
  duplicateTask: 2,
  openQuote: 3,
  badEdge: 4,
  unknownTask: 5,
  repeatedDone: 6,
  cutOff: 7,
  shellOperator: 8,
  droppedBackslash: 9,
} as const;

export type FindingHandler = (kind: number, line: number, text: string, detail: number) => void;

/** A function that "lists" returns how many numbers it left in the outbox. Booleans come back as 0 or 1. */
export interface CoreExports {
  memory: WebAssembly.Memory;
  inboxAddress(length: number): number;
  outboxAddress(): number;

  addTask(idLength: number): number;
  findTask(idLength: number): number;
  taskCount(): number;
  countIn(state: number): number;
  idAddress(task: number): number;
  idLength(task: number): number;
  stateOf(task: number): number;
  lineOf(task: number): number;
  priorityOf(task: number): number;
  requestOf(task: number): number;
  runtimeOf(task: number): number;
  pathLengthOf(task: number): number;
  parentsHashOf(task: number): number;
  setRequest(task: number, request: number): void;
  setRuntime(task: number, seconds: number): void;
  setOrdering(task: number, priority: number, flags: number): void;
  joinGroup(task: number, group: number): void;
  addRequest(cpus: number, memory: number, milliGpus: number, kind: number): number;
  addLimit(size: number): number;
  addUse(request: number, limit: number, amount: number): void;

  addEdge(parent: number, child: number, line: number): void;
  edgeCount(): number;
  lineOfEdge(parent: number, child: number): number;
  listEdgeLines(task: number): number;
  listChildren(task: number): number;

  addPath(length: number): number;
  folderOfPath(path: number): number;
  joinPaths(inboxLength: number): number;
  joinedPathsAddress(): number;

  expectDag(tasks: number, edges: number, idBytes: number): void;
  scanDag(length: number, firstLine: number): number;
  textAddress(): number;
  linesScanned(): number;
  earlyEdgeCount(): number;
  finishDag(): void;
  scanRescue(length: number, firstLine: number): void;

  analyse(): number;
  undoDependents(): number;
  release(): number;
  enqueueIfFree(task: number): void;
  succeed(task: number): void;
  fail(task: number): void;
  retry(task: number, avoidedHost: number): void;
  giveBack(task: number): void;
  hold(task: number): void;
  unhold(task: number): void;
  omit(task: number): void;
  include(task: number): void;
  reset(task: number): void;
  noteQueued(isOn: boolean): void;
  takeQueued(): number;

  addHost(cpus: number, memory: number, gpus: number, isPrivate: boolean): number;
  addSlots(count: number, gpuReach: number): number;
  addPoolHost(host: number): void;
  closePool(): number;
  setPool(request: number, pool: number): void;
  setHostOpen(host: number, isOpen: boolean): void;
  setHostReady(host: number, isReady: boolean): void;
  describeHost(host: number, deadline: number, allocation: number): void;
  undefer(): void;
  withhold(task: number): void;
  addInheritedHost(host: number): void;
  occupyFor(task: number, devices: number): number;
  groupHostOf(task: number): number;
  setGroupHost(task: number, host: number): void;
  stopAwaitingHost(host: number): void;
  retireSlot(slot: number): void;
  canEverRun(request: number, avoidedHost: number): number;
  stopAvoidingHosts(): void;
  dispatch(now: number, secondsLeft: number, most: number): number;
  listSpannedHosts(slot: number): number;
  vacate(slot: number): void;
  hasFreeSlot(): number;
  busySlotCount(): number;
  roomFor(request: number, most: number): number;

  prefetchReady(host: number, reserved: number, longestSeconds: number, leastPriority: number): number;
  urgentChildOf(task: number): number;
  prefetchChild(parent: number, child: number, host: number, reserved: number, longestSeconds: number): number;
  forbidPrefetch(task: number): void;
}

let compiled: WebAssembly.Module | undefined;

export class Core {
  readonly exports: CoreExports;
  onFinding: FindingHandler = () => {};
  private view: Buffer = Buffer.alloc(0);

  constructor() {
    compiled ??= new WebAssembly.Module(Buffer.from(CORE_WASM, "base64"));
    const report = (kind: number, line: number, address: number, length: number, detail: number): void =>
      this.onFinding(kind, line, this.textAt(address, length), detail);
    // The core asserts nothing of its own, so it aborts only when an allocation is too large.
    const abort = (): never => {
      throw outOfRoom();
    };
    this.exports = new WebAssembly.Instance(compiled, { host: { report }, env: { abort } })
      .exports as unknown as CoreExports;
  }

  /** Growing the memory empties every view of it. */
  private get bytes(): Buffer {
    if (this.view.length === 0) this.view = Buffer.from(this.exports.memory.buffer);
    return this.view;
  }

  textAt(address: number, length: number): string {
    noteGarbage();
    return this.bytes.toString("utf8", address >>> 0, (address >>> 0) + length);
  }

  copyInto(out: ByteWriter, address: number, length: number): void {
    out.putBytes(this.bytes, address >>> 0, (address >>> 0) + length);
  }

  copyOf(address: number, length: number): Buffer {
    return Buffer.from(this.bytes.subarray(address >>> 0, (address >>> 0) + length));
  }

  /** Puts bytes or text in the inbox, and returns their length. */
  post(data: Uint8Array | string): number {
    noteGarbage();
    const isText = typeof data === "string";
    const address = this.exports.inboxAddress(isText ? data.length * 3 : data.length) >>> 0;
    if (isText) return this.bytes.write(data, address, data.length * 3);
    this.bytes.set(data, address);
    return data.length;
  }

  /** A copy of the numbers that the last call listed. */
  listed(count: number): number[] {
    const bytes = this.bytes;
    const start = this.exports.outboxAddress() >>> 0;
    const numbers = new Array<number>(count);
    for (let index = 0; index < count; index++) numbers[index] = bytes.readInt32LE(start + 4 * index);
    return numbers;
  }

  /** The same for long lists. */
  listedArray(count: number): Int32Array {
    return new Int32Array(this.bytes.buffer, this.exports.outboxAddress() >>> 0, count).slice();
  }
}

export function outOfRoom(): Refusal {
  return new Refusal("the workflow does not fit in the scheduler's memory (4 GiB at most); split it up");
}
