// Stores each attempt in turn: its forwarded data, then its output, then its DONE line.
import { Buffer } from "node:buffer";
import { causeOf, trying } from "../../base/errors.ts";
import { statusOfExit } from "../../base/status.ts";
import type { EndedAttempt, OutputPlace } from "../coordinator/events.ts";
import { type Ledger, type LedgerClient, waitsForLedger } from "../coordinator/ledger.ts";
import type { Outcome, Payload } from "../protocol/messages.ts";
import { Commits } from "./commits.ts";
import { type AppendFile, type Disk, isOwnStream } from "./disk.ts";
import { Forwarding, ForwardingFailure } from "./forwarding.ts";
import { type Destination, NoDestination, type Outputs } from "./outputs.ts";
import { Puller, StreamLost } from "./puller.ts";
import type { RunState } from "./recovery.ts";
import { Targets } from "./targets.ts";

/** What may pile up in memory behind a large stream or a slow disk before no new task starts. */
const BACKLOG_BYTES = 32 << 20;
const BYTES_PER_ATTEMPT = 512;
const LINE_FEED = 10;

export interface LedgerOptions {
  readonly state: RunState;
  readonly disk: Disk;
  readonly outputs: Outputs;
  /** How many forwarding targets stay open. */
  readonly openTargets: number;
  readonly clock: () => number;
  warn(text: string): void;
}

function weightOf({ result: { details } }: EndedAttempt): number {
  const payloads = [details?.stdout, details?.stderr, ...details?.forwards ?? []];
  return payloads.reduce((sum, payload) => sum + (payload?.bytes.length ?? 0), BYTES_PER_ATTEMPT);
}

function spoil({ result }: EndedAttempt, outcome: Outcome, reason: string, isForwardingFailure = false): void {
  if (result.outcome !== "done") return;
  result.outcome = outcome;
  result.status = statusOfExit(1);
  result.details = { ...result.details, reason, isForwardingFailure };
}

export class DiskLedger implements Ledger {
  readonly commits: Commits;
  readonly targets: Targets;
  readonly mayFailAnyAttempt: boolean;
  private readonly wantsEveryAttempt: boolean;
  private readonly puller = new Puller();
  private readonly forwarding: Forwarding;
  private client!: LedgerClient;
  /** In order of arrival. */
  private readonly queue = new Set<EndedAttempt>();
  private storing: Generator<void> | undefined;
  private backlogBytes = 0;

  private queuedSuccesses = 0;
  private dropped = 0;
  private isUrgent = false;
  /** After a failure to store output nothing more is stored; after one to commit, nothing is committed either. */
  private failure: { error: unknown; isThrown: boolean; mayCommit: boolean } | undefined;

  constructor(private readonly options: LedgerOptions) {
    const { state, disk, openTargets, clock, warn } = options;
    this.mayFailAnyAttempt = options.outputs.isPerAttempt;
    this.wantsEveryAttempt = this.mayFailAnyAttempt || options.outputs.recordOf !== undefined;
    this.commits = new Commits(state, clock);
    this.targets = new Targets(disk, openTargets, (file) => this.commits.closeFile(file));
    this.forwarding = new Forwarding(state, this.targets, this.commits, this.puller, warn);
  }

  get unrecorded(): number {
    return this.dropped + this.queuedSuccesses + this.commits.pending;
  }

  get isBusy(): boolean {
    const hasCommits = this.commits.pending > 0 && this.failure?.mayCommit !== false;
    return this.queue.size > 0 || hasCommits || this.failure?.isThrown === false;
  }

  get isFull(): boolean {
    return this.backlogBytes > BACKLOG_BYTES;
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

  submit(attempt: EndedAttempt): void {
    const { details } = attempt.result;
    const hasNothingToWrite = !details && (!this.wantsEveryAttempt || !attempt.worker);
    if (hasNothingToWrite && this.queue.size === 0 && !this.failure) return this.settle(attempt);
    this.queue.add(attempt);
    this.backlogBytes += weightOf(attempt);
    if (this.isJudgedDone(attempt)) this.queuedSuccesses++;
    if (this.queue.size === 1) this.advance();
  }

  step(now: number, isUrgent: boolean): void {
    this.isUrgent = isUrgent;
    if (this.queue.size > 0) this.advance();
    this.isUrgent = false;
    try {
      if (this.failure?.mayCommit !== false) this.commits.write(now, isUrgent || this.failure !== undefined);
    } catch (error) {
      this.failure = {
        error: this.failure?.error ?? error,
        isThrown: this.failure?.isThrown ?? false,
        mayCommit: false,
      };
    }
    if (!this.failure || this.failure.isThrown) return;
    this.failure.isThrown = true;
    throw this.failure.error;
  }

  /** The coordinator counts it as done before it is stored. */
  private isJudgedDone({ result }: EndedAttempt): boolean {
    return result.outcome === "done" && !waitsForLedger(result, this);
  }

  private advance(): void {
    try {
      if (!this.failure && (this.storing ??= this.storeQueued()).next().done) this.storing = undefined;
    } catch (error) {
      this.failure = { error, isThrown: false, mayCommit: true };
    }
    if (!this.failure) return;
    for (const attempt of this.queue) {
      if (this.isJudgedDone(attempt)) this.dropped++;
      this.dequeue(attempt, this.isJudgedDone(attempt), weightOf(attempt));
      spoil(attempt, "interrupted", causeOf(this.failure.error));
      this.settle(attempt);
    }
  }

  private *storeQueued(): Generator<void> {
    for (const attempt of this.queue) {
      const [wasJudgedDone, weight] = [this.isJudgedDone(attempt), weightOf(attempt)];
      const undoForwards = attempt.result.details?.forwards && (yield* this.forward(attempt));
      if (attempt.worker) yield* this.writeOutput(attempt);
      if (attempt.result.outcome !== "done") undoForwards?.();
      this.dequeue(attempt, wasJudgedDone, weight);
      this.settle(attempt);
    }
  }

  private dequeue(attempt: EndedAttempt, wasJudgedDone: boolean, weight: number): void {
    this.queue.delete(attempt);
    this.backlogBytes -= weight;
    if (wasJudgedDone) this.queuedSuccesses--;
  }

  private *forward(attempt: EndedAttempt): Generator<void, (() => void) | undefined> {
    while (!this.forwarding.isPlanned(attempt)) {
      if (this.isUrgent || this.isFull || this.commits.maySync(this.options.clock())) this.forwarding.plan(this.queue);
      else yield;
    }
    try {
      return yield* this.forwarding.write(attempt);
    } catch (error) {
      if (error instanceof StreamLost) spoil(attempt, "lost", error.message);
      else if (error instanceof ForwardingFailure) spoil(attempt, "failed", error.message, true);
      else throw error;
      return undefined;
    }
  }

  private *writeOutput(attempt: EndedAttempt): Generator<void> {
    const { outputs } = this.options;
    const { stdout, stderr } = attempt.result.details ?? {};
    if (!stdout && !stderr && !this.wantsEveryAttempt) return;
    let destination: Destination;
    try {
      destination = outputs.destinationOf(attempt);
    } catch (error) {
      if (!(error instanceof NoDestination)) throw error;
      return spoil(attempt, "failed", error.message);
    }
    try {
      if (stdout) attempt.stdoutPlace = yield* this.copy(attempt, stdout, destination.stdout);
      if (stderr) attempt.stderrPlace = yield* this.copy(attempt, stderr, destination.stderr);
    } catch (error) {
      if (!(error instanceof StreamLost)) throw error;
      spoil(attempt, "lost", error.message);
    }
    const record = outputs.recordOf?.(attempt);
    if (record !== undefined) {
      this.append(destination.stdout, Buffer.from(`${destination.stdout.isMidLine ? "\n" : ""}${record}\n`));
    }
    if (outputs.isPerAttempt) {
      for (const file of [destination.stdout, destination.stderr]) {
        this.commits.closeFile(file);
      }
    }
  }

  private *copy(attempt: EndedAttempt, payload: Payload, file: AppendFile): Generator<void, OutputPlace> {
    const offset = file.isRegular && !isOwnStream(file) ? file.size() : undefined;
    yield* this.puller.pull(attempt.worker!.address, payload, (bytes) => this.append(file, bytes));
    return { path: file.path, offset };
  }

  private append(file: AppendFile, bytes: Uint8Array): void {
    this.options.outputs.beforeWrite?.(file, bytes);
    trying(`write to ${file.path}`, () => file.append(bytes));
    if (file.isRegular) this.commits.noteWritten(file, bytes.length);
    file.isMidLine = bytes.at(-1) !== LINE_FEED;
  }

  private settle(attempt: EndedAttempt): void {
    const { outcome, details, start } = attempt.result;
    if (details && attempt.worker) {
      for (const payload of [details.stdout, details.stderr, ...details.forwards ?? []]) {
        this.puller.release(attempt.worker.address, payload, outcome === "done");
      }
    }
    if (outcome !== "done" && attempt.spec.options.fileForwards) {
      this.options.state.unfinishedSince.set(attempt.task, start);
    }
    this.client.stored(attempt);
    if (outcome === "done") this.commits.noteDone(attempt.id);
  }
}
