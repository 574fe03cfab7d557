// Stores attempts in the order in which they ended, through the writer. An attempt's data goes first. When the writer
// has answered, listeners hear of the attempt, and its DONE line follows their records in a later batch.
import { DroverError, ExitCode } from "../../base/errors.ts";
import { formatDuration } from "../../base/units.ts";
import type { EndedAttempt } from "../coordinator/events.ts";
import type { Ledger, LedgerClient } from "../coordinator/ledger.ts";
import type { Payload } from "../protocol/messages.ts";
import { Mailbox } from "../transport/mailbox.ts";
import { failResult, Feeder } from "./feeder.ts";
import type { Outputs } from "./outputs.ts";
import { Puller } from "./puller.ts";
import type { RunState } from "./recovery.ts";
import { DoneLines } from "./rescue.ts";
import type { WriteQueue } from "./writer/queue.ts";
import type { StoredAttempt, WriteAnswer } from "./writer/requests.ts";

/** What may pile up in memory behind a large stream or a slow disk before no new task starts. */
const BACKLOG_BYTES = 32 << 20;
/** A large stream is fetched only while the writer has less than this to do. */
const STREAM_BACKLOG_BYTES = 4 << 20;
const BYTES_PER_ATTEMPT = 1024;
const ATTEMPTS_PER_ANNOUNCEMENT = 4096;
const STALL_WARNING_SECONDS = 30;

export interface LedgerOptions {
  readonly state: RunState;
  readonly writes: WriteQueue;
  readonly outputs: Outputs;
  readonly clock: () => number;
  warn(text: string): void;
}

/** One attempt, or several plain ones whose stdout is written in one piece. */
interface Entry {
  readonly attempts: EndedAttempt[];
  readonly isPlain: boolean;
  /** What it takes in memory. */
  bytes: number;
  /** How many of its tasks the coordinator counts as done already. */
  successes: number;
  hasData: boolean;
  /** It forwards data, and the writer has not been told yet. */
  needsAnnouncing: boolean;
}

function payloadsOf({ result: { details } }: EndedAttempt): Payload[] {
  return [details?.stdout, details?.stderr, ...details?.forwards ?? []].filter((payload) => payload !== undefined);
}

function inlineBytesOf(attempt: EndedAttempt): number {
  return payloadsOf(attempt).reduce((sum, payload) => sum + payload.bytes.length, 0);
}

export class DiskLedger implements Ledger {
  readonly mayFailAnyAttempt: boolean;
  readonly writesOutputToFiles: boolean;
  targetHitRate = 1;
  leaseLoss: Ledger["leaseLoss"];
  private readonly writes: WriteQueue;
  private readonly puller: Puller;
  private readonly feeder: Feeder;
  private client!: LedgerClient;
  /** An entry passes through these two in turn: before the writer has been given all of it, and after. */
  private readonly unfed = new Set<Entry>();
  private readonly fed = new Set<Entry>();
  /** The last of `unfed`, if plain attempts can still join it. */
  private openEntry: Entry | undefined;
  private feeding: Generator<void> | undefined;
  private readonly answers = new Mailbox<StoredAttempt>();
  private backlogBytes = 0;
  /** Successes that are queued, or that were dropped after an error. */
  private unstored = 0;
  private readonly doneLines: DoneLines;
  /** How many DONE lines the writer has been given, and how many it has written. */
  private sent = 0;
  private committed = 0;
  private mayCommit = true;
  /** In order. Each is called once so many DONE lines have been written. */
  private readonly commitWaiters: { count: number; callback: () => void }[] = [];
  private syncAt = 0;
  private isUrgent = false;
  private isAbandoned = false;
  private hasWarnedOfStall = false;
  /** After an error no more attempts are stored. */
  private error: string | undefined;
  private isErrorThrown = false;

  constructor(private readonly options: LedgerOptions) {
    const { state, writes, outputs } = options;
    this.writes = writes;
    this.doneLines = new DoneLines(state.graph);
    this.mayFailAnyAttempt = !outputs.merged;
    this.writesOutputToFiles = outputs.merged?.namedFiles.length !== 0;
    this.puller = new Puller(() => writes.bytes < STREAM_BACKLOG_BYTES || !writes.isUnderWay);
    this.feeder = new Feeder(writes, outputs, this.puller, state.standingBlocks);
  }

  get unrecorded(): number {
    return this.unstored + this.doneLines.count + this.sent - this.committed;
  }

  get isBusy(): boolean {
    return this.unfed.size + this.fed.size > 0 || this.hasUncommitted || this.hasErrorToThrow;
  }

  get isFull(): boolean {
    return this.backlogBytes + this.writes.bytes > BACKLOG_BYTES;
  }

  get isStalled(): boolean {
    return this.writes.isStalled;
  }

  /** The writer's answers wake the coordinator by themselves. */
  get nextStepAt(): number {
    const { writes } = this;
    if (this.hasErrorToThrow || (this.unfed.size > 0 && (!this.feeding || this.error !== undefined))) return 0;
    if (writes.isUnderWay) {
      if (this.isAbandoned && this.error === undefined) return writes.stallsAt;
      return this.hasWarnedOfStall ? Infinity : writes.stallsAt + STALL_WARNING_SECONDS;
    }
    return Math.min(this.sendAt, this.unfed.values().next().value?.needsAnnouncing ? this.syncAt : Infinity);
  }

  attach(client: LedgerClient): void {
    this.client = this.puller.client = client;
  }

  staleSince(task: number): number | undefined {
    return this.options.state.unfinishedSince.get(task);
  }

  receiveChunk(worker: number, held: number, bytes: Uint8Array): void {
    this.puller.receive(worker, held, bytes);
  }

  forgetWorker(worker: number): void {
    this.puller.forget(worker);
  }

  afterWritten(callback: () => void): void {
    this.writes.afterWritten(callback, true);
  }

  afterCommitted(callback: () => void): void {
    const count = this.sent + this.doneLines.count;
    this.writes.afterWritten((isWithoutError) => isWithoutError && this.commitWaiters.push({ count, callback }), false);
  }

  abandon(): void {
    this.isAbandoned = true;
  }

  submit(attempt: EndedAttempt, isJudged: boolean): void {
    const { result } = attempt;
    const hasData = this.feeder.hasData(attempt);
    if (!hasData && this.isIdle) return this.settle(attempt);
    const isPlain = !hasData || this.feeder.isPlain(attempt);
    let entry = isPlain ? this.openEntry : undefined;
    if (!entry) {
      const needsAnnouncing = result.details?.forwards !== undefined;
      this.unfed.add(entry = { attempts: [], isPlain, bytes: 0, successes: 0, hasData, needsAnnouncing });
      this.openEntry = isPlain ? entry : undefined;
    }
    const bytes = BYTES_PER_ATTEMPT + (isPlain ? result.details?.stdout?.size ?? 0 : inlineBytesOf(attempt));
    const successes = result.outcome === "done" && isJudged ? 1 : 0;
    entry.attempts.push(attempt);
    entry.hasData ||= hasData;
    entry.bytes += bytes;
    entry.successes += successes;
    this.backlogBytes += bytes;
    this.unstored += successes;
  }

  /** Puts a task on record that no attempt has made done. */
  noteDone(id: string): void {
    this.doneLines.add(id);
  }

  step(now: number, isUrgent: boolean): void {
    const { writes } = this;
    this.isUrgent = isUrgent;
    const answer = writes.receive();
    if (answer) this.onAnswer(answer, now);
    else if (writes.isUnderWay) this.watchStall(now);
    this.advance();
    if (!writes.isUnderWay && now >= this.sendAt) this.send(isUrgent, false);
    if (!this.hasErrorToThrow) return;
    this.isErrorThrown = true;
    throw new DroverError(this.error!);
  }

  /**
   * Call it again and again after the run, until it returns true: then the listeners' last records are written and the
   * files are closed. Throws if that has failed.
   */
  close(): boolean {
    const answer = this.writes.receive();
    if (answer) this.onAnswer(answer, this.options.clock());
    if (this.writes.isUnderWay) return false;
    if (!this.writes.isClosed) {
      this.send(true, !this.writes.hasCallbacks);
      return false;
    }
    const exitCode = this.leaseLoss?.isFailure === false ? ExitCode.stopped : ExitCode.failed;
    if (this.hasErrorToThrow) throw new DroverError(this.error!, exitCode);
    return true;
  }

  private get isIdle(): boolean {
    return this.unfed.size + this.fed.size === 0 && this.error === undefined;
  }

  private get hasUncommitted(): boolean {
    return (this.doneLines.count > 0 || this.committed < this.sent) && this.mayCommit;
  }

  private get hasErrorToThrow(): boolean {
    return this.error !== undefined && !this.isErrorThrown;
  }

  private get sendAt(): number {
    if (this.isUrgent && (this.hasUncommitted || this.fed.size > 0)) return 0;
    const linesAt = this.doneLines.count > 0 ? this.writes.budgetAt : this.hasUncommitted ? this.syncAt : Infinity;
    return Math.min(this.writes.sendAt, linesAt);
  }

  private send(isUrgent: boolean, isLast: boolean): void {
    this.writes.flushLogs();
    if (this.doneLines.count > 0) {
      const { count } = this.doneLines, bytes = this.doneLines.take();
      this.writes.add({ kind: "done", bytes, count }, bytes.length, false);
      this.sent += count;
    }
    this.writes.send(isUrgent, isLast);
  }

  private onAnswer(answer: WriteAnswer, now: number): void {
    this.committed = Math.max(this.committed, answer.committed);
    this.mayCommit &&= answer.mayCommit;
    this.targetHitRate = answer.targetHitRate;
    this.syncAt = now + answer.syncPause;
    this.hasWarnedOfStall = false;
    for (const warning of answer.warnings) this.options.warn(warning);
    if (this.error === undefined) { for (const stored of answer.stored) this.answers.put(stored); }
    this.settleAnswered();
    this.error ??= answer.error;
    if (answer.leaseExitCode) {
      this.leaseLoss ??= { message: answer.error!, isFailure: answer.leaseExitCode === ExitCode.failed };
    }
    const { commitWaiters } = this;
    while (this.error === undefined && commitWaiters[0] && commitWaiters[0].count <= this.committed) {
      commitWaiters.shift()!.callback();
    }
  }

  private watchStall(now: number): void {
    if (this.isAbandoned && now >= this.writes.stallsAt && this.error === undefined) {
      // The run is stopping for a reason of its own, which this must not replace.
      [this.error, this.isErrorThrown, this.mayCommit] = ["a write is blocked", true, false];
      this.options.warn("not waiting any longer for a blocked write; tasks that are not on record will run again");
    } else if (!this.hasWarnedOfStall && now >= this.writes.stallsAt + STALL_WARNING_SECONDS) {
      this.hasWarnedOfStall = true;
      const time = formatDuration(STALL_WARNING_SECONDS);
      this.options.warn(`a write of the run's state or output has been blocked for ${time}; running tasks go on`);
    }
  }

  private advance(): void {
    if (this.error !== undefined) {
      for (const entry of [...this.fed, ...this.unfed]) this.drop(entry);
      return;
    }
    if (this.unfed.size > 0 && (this.feeding ??= this.feedAll()).next().done) this.feeding = undefined;
    this.settleAnswered();
  }

  private *feedAll(): Generator<void> {
    for (const entry of this.unfed) {
      if (entry === this.openEntry) this.openEntry = undefined;
      // Announcing costs a sync of the journal. The longer it waits, the more attempts share that.
      while (entry.needsAnnouncing) {
        const isDue = this.isUrgent || this.isFull || this.options.clock() >= this.syncAt;
        if (isDue && !this.writes.isUnderWay) this.announce();
        else yield;
      }
      if (!entry.isPlain) yield* this.feeder.feed(entry.attempts[0]!);
      else if (entry.hasData) this.feeder.feedPlain(entry.attempts);
      // Other tasks may be waiting for these.
      if (entry.successes < entry.attempts.length) this.writes.hurry();
      this.unfed.delete(entry);
      this.fed.add(entry);
    }
  }

  private announce(): void {
    const entries = this.unfed.values().filter((entry) => entry.needsAnnouncing).take(ATTEMPTS_PER_ANNOUNCEMENT)
      .toArray();
    for (const entry of entries) entry.needsAnnouncing = false;
    this.feeder.announce(entries.map((entry) => entry.attempts[0]!));
  }

  private settleAnswered(): void {
    for (const entry of this.fed) {
      const stored = entry.hasData ? this.answers.take() : {};
      if (!stored) return;
      this.dequeue(entry);
      this.unstored -= entry.successes;
      let offset = stored.stdout?.offset;
      for (const attempt of entry.attempts) {
        const { details } = attempt.result;
        if (details?.stdout && stored.stdout) {
          attempt.stdoutPlace = { path: stored.stdout.path, offset };
          if (offset !== undefined) offset += details.stdout.size;
        }
        if (details?.stderr) attempt.stderrPlace = stored.stderr;
        if (stored.failure) failResult(attempt.result, "failed", stored.failure.reason, stored.failure.isForwarding);
        this.settle(attempt);
      }
    }
  }

  private drop(entry: Entry): void {
    this.dequeue(entry);
    this.openEntry = undefined;
    for (const attempt of entry.attempts) {
      failResult(attempt.result, "interrupted", this.error!);
      this.settle(attempt);
    }
  }

  private dequeue(entry: Entry): void {
    if (!this.fed.delete(entry)) this.unfed.delete(entry);
    this.backlogBytes -= entry.bytes;
  }

  private settle(attempt: EndedAttempt): void {
    const { outcome, details, start } = attempt.result;
    if (
      details && attempt.worker &&
      (details.forwards || details.stdout?.held !== undefined || details.stderr?.held !== undefined)
    ) {
      for (const payload of payloadsOf(attempt)) {
        this.puller.release(attempt.worker.address, payload, outcome === "done");
      }
    }
    if (outcome !== "done" && attempt.options.fileForwards) {
      this.options.state.unfinishedSince.set(attempt.task, start);
    }
    this.client.stored(attempt);
    if (outcome === "done") this.doneLines.add(attempt.task);
  }
}
