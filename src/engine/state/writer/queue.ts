// The coordinator's side of the writer. It gathers requests while a batch is under way, and never blocks.
import { Buffer } from "node:buffer";
import {
  HEARTBEAT_SECONDS,
  type LogKind,
  type StreamName,
  type WriteAnswer,
  type WriteRequest,
  type WriterLink,
} from "./requests.ts";

/** A batch costs about as much as starting a process, so writes that nobody waits for share one this often. */
const BATCH_PERIOD_SECONDS = 0.04;
/** So many may go without that pause, which puts the tasks of a short or slow run on record at once. */
const BURST_BATCHES = 25;
/** This much is worth a batch of its own. */
const FULL_BATCH_BYTES = 256 << 10;
const STALL_SECONDS = 1;
/** Roughly what a request takes in memory besides its data. */
const BYTES_PER_REQUEST = 128;

/** A file that is appended to through the writer. */
export interface QueuedLog {
  /** The bytes must not change afterwards. */
  append(bytes: Uint8Array | string): void;
}

/** After an error, what was asked for may not be in the file. */
type Written = (isWithoutError: boolean, answer: WriteAnswer) => void;

export class WriteQueue {
  /** The last batch has been sent. */
  isClosed = false;
  private requests: WriteRequest[] = [];
  private waitingBytes = 0;
  private callbacks: Written[] = [];
  private underWay: { sentAt: number; bytes: number; callbacks: Written[] } | undefined;
  private readonly flushers: (() => void)[] = [];
  private hasMessages = false;
  private isAwaited = false;
  private sentAt = -Infinity;
  /** Each batch moves this on by one period. */
  private budgetUsedUntil = 0;

  constructor(private readonly link: WriterLink, private readonly clock: () => number) {}

  /** What it holds in memory. Callers keep this bounded by starting no more tasks. */
  get bytes(): number {
    return this.waitingBytes + (this.underWay?.bytes ?? 0);
  }

  get isUnderWay(): boolean {
    return this.underWay !== undefined;
  }

  /** Somebody waits for the next batch, and may add more after it. */
  get hasCallbacks(): boolean {
    return this.callbacks.length > 0;
  }

  /** When the batch under way counts as stalled; Infinity if there is none. */
  get stallsAt(): number {
    return this.underWay ? this.underWay.sentAt + STALL_SECONDS : Infinity;
  }

  get isStalled(): boolean {
    return this.underWay !== undefined && this.clock() >= this.stallsAt;
  }

  /** When the next batch is due. Even an empty one has a use: it makes the writer renew the owner record. */
  get sendAt(): number {
    if (this.isAwaited || this.waitingBytes >= FULL_BATCH_BYTES) return 0;
    return this.requests.length > 0 ? this.budgetAt : this.sentAt + HEARTBEAT_SECONDS / 4;
  }

  /** When a batch may go that nobody waits for. */
  get budgetAt(): number {
    return this.budgetUsedUntil - BURST_BATCHES * BATCH_PERIOD_SECONDS;
  }

  /** Has what was added go as soon as the writer is free. */
  hurry(): void {
    this.isAwaited = true;
  }

  /** With `isAwaited` it goes as soon as the writer is free. */
  add(request: WriteRequest, bytes: number, isAwaited: boolean): void {
    this.requests.push(request);
    this.waitingBytes += bytes + BYTES_PER_REQUEST;
    this.isAwaited ||= isAwaited;
  }

  /** `flush` must append what its owner has buffered. It is called before each batch, and so before any DONE line. */
  openLog(path: string, as: LogKind, flush?: () => void): QueuedLog {
    this.add({ kind: "open", path, as }, 0, false);
    return this.logAt(path, flush);
  }

  /** The same for a file that the writer has open already. */
  logAt(path: string, flush?: () => void): QueuedLog {
    if (flush) this.flushers.push(flush);
    return {
      append: (data) => {
        const bytes = typeof data === "string" ? Buffer.from(data) : data;
        this.add({ kind: "append", path, bytes }, bytes.length, false);
      },
    };
  }

  /** Makes `text` the file's whole content. */
  replace(path: string, text: string): void {
    this.add({ kind: "replace", path, text }, text.length, true);
  }

  print(stream: StreamName, text: string): void {
    this.hasMessages = true;
    this.add({ kind: "print", stream, text }, text.length, true);
  }

  /** Takes back the messages for stderr that have not been sent. */
  takeMessages(): string {
    if (!this.hasMessages) return "";
    this.hasMessages = false;
    let text = "";
    this.requests = this.requests.filter((request) => {
      if (request.kind !== "print" || request.stream !== "stderr") return true;
      text += request.text;
      return false;
    });
    return text;
  }

  /** Calls back once the writer has dealt with all that has been added so far. */
  afterWritten(callback: Written, isAwaited: boolean): void {
    this.callbacks.push(callback);
    this.isAwaited ||= isAwaited;
  }

  /** Only the last batch may be sent while another is under way. */
  send(isUrgent: boolean, isLast = false): void {
    const now = this.sentAt = this.clock();
    this.isClosed = isLast;
    this.link.send({ requests: this.requests, isUrgent, isLast });
    this.underWay = { sentAt: this.underWay?.sentAt ?? now, bytes: this.waitingBytes, callbacks: this.callbacks };
    [this.requests, this.waitingBytes, this.callbacks, this.isAwaited] = [[], 0, [], false];
    this.budgetUsedUntil = Math.min(Math.max(this.budgetUsedUntil, now), now + BURST_BATCHES * BATCH_PERIOD_SECONDS) +
      BATCH_PERIOD_SECONDS;
  }

  flushLogs(): void {
    for (const flush of this.flushers) flush();
  }

  receive(): WriteAnswer | undefined {
    const answer = this.underWay && this.link.receive();
    if (!answer) return undefined;
    const { callbacks } = this.underWay!;
    this.underWay = undefined;
    for (const callback of callbacks) callback(answer.error === undefined, answer);
    return answer;
  }
}
