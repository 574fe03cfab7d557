// The coordinator's picture of a worker and its queues. A queue is a set of equal reservations, and the tasks that share them.
//
// The worker passes a reservation from an ended task to the next in line without asking, and the coordinator learns of
// it from a later report. It is safe because only counts matter. Each message tells the worker the queue's width, which
// is how many of its tasks may run at a time, and the coordinator gives up a reservation only when it has sent the
// queue too few tasks to use it.
import { NONE } from "../graph/core.ts";
import {
  commandHash,
  type EncodedCommand,
  encodedCommandHash,
  type Request,
  type TaskOptions,
  type TaskSpec,
} from "../graph/task.ts";
import type { Host, Workflow } from "../graph/workflow.ts";
import type { QueuedAssignment, Result, ToWorker } from "../protocol/messages.ts";
import { AttemptTable } from "./attempt-table.ts";
import type { Attempt, OutputPlace, WorkerInfo } from "./events.ts";

/** What the attempts of a run share. */
export interface AttemptSource {
  readonly workflow: Workflow;
  /** The program of the latest attempt. Most tasks have the same one, and so can share the string. */
  lastProgram: string;
  /** Attempts are few enough to hold on to their ids while they run. */
  keepsIds: boolean;
}

/**
 * An attempt as the coordinator keeps it. A large machine has over a million at a time, so each is one object: its id
 * and command are made again when they are needed, which costs less than having the garbage collector walk them.
 */
export class TrackedAttempt<Queue extends WorkerQueue | undefined> implements Attempt {
  readonly options: TaskOptions;
  readonly program: string;
  readonly commandHash: number;
  readonly inputsStamp: number;
  readonly request: Request;
  slot: number = NONE;
  startedAt = 0;
  spannedHosts: readonly Host[] | undefined = undefined;
  result: Result | undefined = undefined;
  isFinalFailure = false;
  stdoutPlace: OutputPlace | undefined = undefined;
  stderrPlace: OutputPlace | undefined = undefined;
  /** A child is next in line and waits only for it, so its end is reported at once unless that child is there too. */
  isAwaited = false;
  /** It was sent while its parent was still at the worker, and so has never been ready. */
  readonly isChained: boolean;
  /** The child that is chained to it. */
  child: SentAttempt | undefined = undefined;
  chain: Chain | undefined = undefined;
  nextInBucket: SentAttempt | undefined = undefined;
  private keptId: string | undefined = undefined;
  private keptSpec: TaskSpec | undefined;

  /** `parent` is the one that it is chained to, for as long as that has not come back. */
  constructor(
    private readonly source: AttemptSource,
    readonly task: number,
    readonly number: number,
    readonly queue: Queue,
    public parent: SentAttempt | undefined,
    command: EncodedCommand | undefined,
  ) {
    if (command) {
      this.program = command.program;
      this.options = command.options;
      this.commandHash = encodedCommandHash(command);
      this.inputsStamp = 0;
    } else {
      const spec = this.keptSpec = source.workflow.spec(task);
      const program = spec.program ?? spec.argv[0]!;
      if (program !== source.lastProgram) source.lastProgram = program;
      this.program = source.lastProgram;
      this.options = spec.options;
      this.commandHash = commandHash(spec);
      this.inputsStamp = spec.inputsStamp ?? 0;
    }
    this.request = source.workflow.graph.requestOf(task);
    this.isChained = parent !== undefined;
  }

  get id(): string {
    if (this.keptId !== undefined) return this.keptId;
    const id = this.source.workflow.graph.id(this.task);
    if (this.result || this.source.keepsIds) this.keptId = id;
    return id;
  }

  get spec(): TaskSpec {
    return this.keptSpec ?? this.source.workflow.spec(this.task);
  }

  get worker(): WorkerInfo | undefined {
    return this.queue?.member.info;
  }

  /** Call once it has been sent. A spec that may depend on when it is made is kept. */
  dropSpec(): void {
    if (!this.source.workflow.grows && this.keptSpec?.runner === undefined) this.keptSpec = undefined;
  }
}

/** An attempt that has been handed to a worker and has not come back. */
export type SentAttempt = TrackedAttempt<WorkerQueue>;

/** Tasks that wait at a worker one behind the other, each for the success of the one before it. */
export interface Chain {
  last: SentAttempt;
  /** How many of them have not come back. */
  length: number;
}

export interface Hold {
  readonly kind: "hold";
  isReleased: boolean;
}

/** A worker on the roster. */
export class Member {
  isAlive = true;
  isReady = false;
  readonly attempts: AttemptTable<SentAttempt> = new AttemptTable();
  readonly queues: Map<number, WorkerQueue> = new Map();
  /** It was sent a recall, and has not reported since. */
  owesReport = false;
  retiredSlots = 0;
  /** How many results it has sent. */
  reportedResults = 0;
  silentPeriods = 0;
  wasSentToThisPeriod = false;
  /** Messages that wait, in order, behind the holds that `Roster.hold` has put among them. */
  readonly held: (ToWorker | Hold)[] = [];
  /** What its next message will hold. */
  outgoing: QueuedAssignment[] = [];
  outgoingQueues: WorkerQueue[] = [];

  constructor(readonly info: WorkerInfo, readonly firstSlot: number) {}
}

export class WorkerQueue {
  /** How many slots are reserved. */
  width = 0;
  /** Prefetched tasks that need a reservation. A chained child does not until its parent has ended. */
  waiting = 0;
  /** Reserved slots whose task has ended, oldest first. The worker will start waiting tasks in them. */
  readonly spareSlots: number[] = [];
  /** The chains that may get another link. */
  chains: Chain[] | undefined;
  /** It is on the list of queues that may want more tasks. */
  isListed = false;
  /** Its width is part of the next message. */
  isInMessage = false;

  /**
   * Tasks with GPUs or CPUs of their own can take over only from a task with the same ones, so their queue has just
   * `ownSlot`, with `devices`. For all others `ownSlot` is NONE.
   */
  constructor(
    readonly member: Member,
    readonly number: number,
    readonly request: number,
    readonly ownSlot: number,
    readonly devices: number,
  ) {}

  addChain(chain: Chain): void {
    this.chains ??= [];
    // A queue that is never refilled would otherwise keep every chain that has ended.
    if (this.chains.length > 2 * (this.width + this.waiting)) {
      this.chains = this.chains.filter(({ length }) => length > 0);
    }
    this.chains.push(chain);
  }
}
