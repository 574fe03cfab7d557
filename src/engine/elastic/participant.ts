// One process's part in an elastic run. It finds the coordinator or becomes it, and keeps one worker going under each
// coordinator in turn. Like the worker it is handed its clock, record and network, so the simulator can drive it.
import { ExitCode } from "../../base/errors.ts";
import { describeHolder, type Holder } from "../../system/lock/holder.ts";
import { LEAVE_SECONDS } from "../coordinator/membership.ts";
import { describeStop } from "../coordinator/wording.ts";
import type { Departure, Dismissal, Join } from "../protocol/elastic.ts";
import type { Connection, ToWorker, Welcome, WorkerLink } from "../protocol/messages.ts";
import type { Worker } from "../worker/worker.ts";
import type { MissedEnd } from "./missed-end.ts";
import { LONGEST_GAP_SECONDS, type OwnerRecord, OwnerWatch } from "./owner-watch.ts";

/** The record is read often just after a coordinator has gone, and ever less often as nothing comes of it. */
const LOOK_SECONDS = { least: 0.02, most: 0.5, share: 0.1 } as const;
/** A live coordinator is never silent for this share of the rank timeout. From then on its record is watched. */
const QUIET_SHARE = 0.4;
const REDIAL_SECONDS = { least: 0.05, most: 2 } as const;
/** For a live coordinator that cannot be reached: when to say so, and the least time before giving up. */
const UNREACHABLE_SECONDS = { warning: 3, least: 15 } as const;
/** How long a leaving process waits for a coordinator to take its last results. */
const LAST_RESULTS_SECONDS = 3;
const STOPPED: Departure = { kind: "left", message: "the coordinator stopped it" };

export interface ParticipantOptions {
  readonly clock: () => number;
  readonly record: OwnerRecord;
  readonly missedEnd: MissedEnd;
  readonly introduction: Pick<Join, "process" | "offer" | "idleTimeout">;
  /** When it must leave; Infinity if never. */
  readonly deadline: number;
  readonly rankTimeout: number;
  readonly grace: number;
  /** Why this process cannot work under that owner, if it cannot. */
  objectionTo(owner: Holder): string | undefined;
  /** Undefined while the owner has published no port. */
  dial(owner: Holder): Connection | undefined;
  createWorker(welcome: Welcome, link: WorkerLink): Worker;
  warn(text: string): void;
}

export class Participant {
  /** It has made itself the owner. The caller must start a coordinator, and `attach` it. */
  hasWon = false;
  /** Set when the process is to exit. */
  dismissal: Dismissal | undefined;
  private readonly watch: OwnerWatch;
  private worker: Worker | undefined;
  private connection: Connection | undefined;
  private phase: "dialling" | "greeted" | "welcomed" = "dialling";
  private continues = false;
  private agreesWithLastOwner = false;
  private departure: { readonly reason: Departure; readonly at: number } | undefined;
  private pings = 0;
  private steppedAt: number;
  private lookAt = 0;
  private dialAt = 0;
  private redialSeconds: number = REDIAL_SECONDS.least;
  /** These count only the time in which this process has been running. */
  private silentSeconds = 0;
  private aloneSeconds = 0;
  private unreachableSeconds = 0;
  private lastFailure: Connection["failure"];
  private hasWarned = false;
  /** The connection to the present owner has broken, so if it is alive it has given this worker's tasks away. */
  private isCutOff = false;

  constructor(private readonly options: ParticipantOptions) {
    this.watch = new OwnerWatch(options.record);
    this.steppedAt = options.clock();
  }

  /** The latest time at which `step` must be called if nothing happens. */
  get nextStepAt(): number {
    const { departure, options: { deadline, rankTimeout } } = this;
    const ownAt = this.isWatching ? this.lookAt : this.steppedAt + Math.min(1, rankTimeout * QUIET_SHARE);
    const leaveAt = departure ? this.steppedAt + LOOK_SECONDS.most : deadline;
    return this.dismissal ? Infinity : Math.min(ownAt, leaveAt, this.worker?.nextStepAt ?? Infinity);
  }

  /** Some coordinator has welcomed it. */
  get hasWorked(): boolean {
    return this.worker !== undefined;
  }

  /** Connects it to the coordinator in its own process. */
  attach(link: WorkerLink): void {
    this.connection = { ...link, isOpen: true, failure: undefined, close: () => {} };
    this.steppedAt = this.options.clock();
    this.greet();
  }

  /** The coordinator in its own process has handed over, and the process goes on as any other. */
  resign(): void {
    this.hasWon = false;
    this.disconnect();
  }

  /** Ends its tasks, hands in their results if it can, and is then dismissed. */
  leave(reason: Departure): void {
    if (this.departure) return;
    this.departure = { reason, at: this.options.clock() };
    if (this.phase !== "dialling") this.connection!.send({ kind: "leaving", reason });
    this.worker?.stop();
  }

  step(): void {
    // The coordinator in its own process does not sleep while mail for it is unread.
    while (this.dismissal && this.connection?.receive());
    if (this.dismissal) return;
    const now = this.options.clock();
    this.countTime(now);
    if (now >= this.options.deadline) this.leave({ kind: "time-limit" });
    if (this.connection?.isOpen && this.phase === "dialling") this.greet();
    if (this.phase === "greeted") this.receive();
    this.worker?.step();
    if (this.dismissal) return;
    if (this.connection?.failure) this.noteFailure(this.connection.failure, now);
    if (this.isWatching && now >= this.lookAt) this.look(now);
    if (this.departure && !this.hasWon) this.leaveIfDone(now);
  }

  private get isWatching(): boolean {
    return !this.hasWon && (this.phase !== "welcomed" || this.silentSeconds >= this.options.rankTimeout * QUIET_SHARE);
  }

  private countTime(now: number): void {
    const gap = now - this.steppedAt, seconds = Math.min(gap, LONGEST_GAP_SECONDS);
    this.steppedAt = now;
    this.silentSeconds += seconds;
    this.aloneSeconds += seconds;
    if (this.phase === "dialling") this.unreachableSeconds += seconds;
    if (gap <= LONGEST_GAP_SECONDS || this.phase !== "welcomed") return;
    this.worker!.isPaused = true;
    this.connection!.send({ kind: "ping", number: ++this.pings });
  }

  private greet(): void {
    const { introduction, deadline, clock } = this.options;
    const { continues, hasWorked, departure, connection } = this;
    const secondsLeft = deadline - clock();
    const inherited = this.worker?.carryover?.list() ?? [];
    connection!.send({ kind: "join", ...introduction, secondsLeft, hasWorked, continues, inherited });
    if (departure) connection!.send({ kind: "leaving", reason: departure.reason });
    this.phase = "greeted";
    this.silentSeconds = this.unreachableSeconds = 0;
  }

  /** Gives the next message that is for the worker, and deals with the others. */
  private receive(): ToWorker | undefined {
    for (let message; !this.dismissal && this.phase !== "dialling" && (message = this.connection!.receive());) {
      if (this.silentSeconds > 0) this.watch.forget();
      this.silentSeconds = this.aloneSeconds = 0;
      if (message.kind === "bye") this.noteBye(message.dismissal);
      else if (message.kind === "welcome") return void this.noteWelcome(message);
      else if (message.kind === "pong") this.worker!.isPaused = message.number !== this.pings;
      else return message;
    }
  }

  private noteWelcome(welcome: Welcome): void {
    this.phase = "welcomed";
    this.continues = true;
    this.lastFailure = undefined;
    this.redialSeconds = REDIAL_SECONDS.least;
    this.isCutOff = this.hasWarned = false;
    if (this.worker) this.worker.rejoin();
    else {
      this.worker = this.options.createWorker(welcome, {
        send: (message) => this.phase === "welcomed" && this.connection!.send(message),
        receive: () => this.phase === "welcomed" ? this.receive() : undefined,
      });
    }
    if (this.departure) this.worker.stop();
  }

  private noteBye(dismissal: Dismissal | undefined): void {
    if (!dismissal) return this.disconnect();
    this.worker?.carryover?.noteRecorded(Infinity);
    const isOwnWish = dismissal.exitCode === ExitCode.stopped && !dismissal.message && this.departure;
    this.dismissal = isOwnWish ? this.ownDismissal() : dismissal;
  }

  private ownDismissal(): Dismissal {
    return { exitCode: ExitCode.stopped, message: `left the run: ${describeStop(this.departure!.reason)}` };
  }

  private noteFailure(failure: NonNullable<Connection["failure"]>, now: number): void {
    const wasWelcomed = this.phase === "welcomed";
    this.disconnect();
    this.lastFailure = wasWelcomed ? { ...failure, isRefused: true } : failure;
    if (wasWelcomed) return;
    this.dialAt = now + this.redialSeconds;
    this.redialSeconds = Math.min(2 * this.redialSeconds, REDIAL_SECONDS.most);
  }

  private disconnect(): void {
    if (this.phase === "welcomed") {
      this.worker!.detach();
      this.isCutOff = true;
      this.lookAt = 0;
      // It was told to stop by a coordinator that then went away.
      if (this.worker!.isStopping) this.departure ??= { reason: STOPPED, at: this.steppedAt };
    }
    this.connection?.close();
    this.connection = undefined;
    this.phase = "dialling";
  }

  private look(now: number): void {
    const { watch, options: { record, rankTimeout } } = this;
    const hadOwner = watch.owner !== undefined;
    if (watch.look(now)) this.noteNewOwner();
    // Only a live owner renews or removes its record, so the run was going on when this process came.
    this.continues ||= watch.isRenewed || (hadOwner && !watch.owner);
    const { least, most, share } = LOOK_SECONDS;
    this.lookAt = now + Math.min(most, Math.max(least, this.silentSeconds * share));
    const { owner } = watch;
    const isAlive = owner && record.isAlive(owner);
    const objection = owner && this.options.objectionTo(owner);
    if (owner) this.agreesWithLastOwner = objection === undefined;
    const isSilent = objection !== undefined || this.lastFailure?.isRefused || this.silentSeconds >= rankTimeout;
    if (!owner || isAlive === false || (watch.isStale && isSilent)) return this.stand(owner);
    if (objection === undefined) return this.pursue(owner, now);
    if (isAlive || watch.isRenewed) this.dismissal = { exitCode: ExitCode.refused, message: objection };
  }

  private noteNewOwner(): void {
    this.disconnect();
    this.silentSeconds = this.unreachableSeconds = this.dialAt = 0;
    this.redialSeconds = REDIAL_SECONDS.least;
    this.lastFailure = undefined;
    this.isCutOff = this.hasWarned = false;
  }

  private stand(seen: Holder | undefined): void {
    if (this.departure) return;
    // Otherwise each process that the last coordinator had no connection to would resume the run, one after another.
    const outcome = this.options.missedEnd.dismissal();
    // A success may be that of another workflow, or of a coordinator that died before its files were safe.
    if (outcome?.exitCode !== ExitCode.ok || (this.agreesWithLastOwner && !seen)) this.dismissal = outcome;
    if (this.dismissal || !this.options.record.take(seen)) return;
    this.disconnect();
    this.hasWon = true;
  }

  /** For an owner that is alive, as far as can be told. */
  private pursue(owner: Holder, now: number): void {
    const { rankTimeout } = this.options;
    if (this.watch.isRenewed && this.phase !== "dialling" && this.silentSeconds >= rankTimeout) this.disconnect();
    if (this.watch.isRenewed && this.phase === "dialling") this.bearUnreachable(owner);
    if (!this.connection && now >= this.dialAt) this.connection = this.options.dial(owner);
  }

  private bearUnreachable(owner: Holder): void {
    const { unreachableSeconds, options: { rankTimeout, warn } } = this;
    const isLong = unreachableSeconds >= UNREACHABLE_SECONDS.warning;
    // The coordinator is about to run these tasks elsewhere, and two copies must not write one file.
    if (this.isCutOff || (isLong && this.aloneSeconds >= rankTimeout)) this.worker?.carryover?.discardAll();
    const cause = this.lastFailure?.cause ?? "no answer";
    const problem = `cannot reach the run's coordinator, ${describeHolder(owner)}, which is alive (${cause})`;
    if (unreachableSeconds >= Math.max(UNREACHABLE_SECONDS.least, 2 * rankTimeout)) {
      const advice = "--interface chooses another network, and `drover doctor --elastic` tests one";
      this.dismissal = { exitCode: ExitCode.failed, message: `${problem}; ${advice}` };
    } else if (isLong && !this.hasWarned) warn(`${problem}; still trying`);
    this.hasWarned ||= isLong;
  }

  private leaveIfDone(now: number): void {
    const { worker, options: { grace } } = this;
    const seconds = now - this.departure!.at;
    const hasResults = worker?.carryover?.hasOrphanedSuccess && this.aloneSeconds < LAST_RESULTS_SECONDS;
    const isDone = this.phase !== "welcomed" && !worker?.isBusy && !hasResults;
    if (isDone || seconds >= grace + LEAVE_SECONDS) this.dismissal = this.ownDismissal();
  }
}
