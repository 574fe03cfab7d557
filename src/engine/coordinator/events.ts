// What the coordinator tells its listeners. Whatever records or shows a run is one; the coordinator knows none of them.
import type { Request, TaskOptions, TaskSpec } from "../graph/task.ts";
import type { Host } from "../graph/workflow.ts";
import type { ProcessIdentity } from "../protocol/elastic.ts";
import type { HostScriptResult, Result } from "../protocol/messages.ts";

export interface WorkerInfo {
  /** Its MPI rank, or the number of its connection; zero or less inside the coordinator's process. */
  readonly address: number;
  readonly host: Host;
  /** Its position among the workers of its host. */
  readonly hostRank: number;
  readonly slots: number;
  /** If it is a relay: the ranks that it speaks for, itself first. Each has one of its slots. */
  readonly ranks?: readonly number[];
  /** Its name for each device of the host, or undefined where it cannot reach one. */
  readonly gpuNames: readonly (string | undefined)[];
  /** Messages take time, so it reports on a timer and is watched for silence. */
  readonly isRemote: boolean;
  /** While true, a task is sent to it only when the journal has the start. */
  recordsStartsFirst?: boolean;
}

/** Hosts in order of index, and workers in order of host. */
export interface Layout {
  readonly hosts: readonly Host[];
  readonly workers: readonly WorkerInfo[];
}

/** Where a stream went: a file and the offset in it, or just a name such as "stdout". */
export interface OutputPlace {
  readonly path: string;
  readonly offset?: number;
}

export interface Attempt {
  readonly task: number;
  readonly id: string;
  /** This may be made anew each time it is read. The four fields after it are parts of it that cost nothing. */
  readonly spec: TaskSpec;
  readonly options: TaskOptions;
  readonly program: string;
  readonly commandHash: number;
  readonly inputsStamp: number;
  readonly request: Request;
  /** From 1 in each run. */
  readonly number: number;
  /** Undefined for a task that runs nothing. */
  readonly worker: WorkerInfo | undefined;
  /** -1 until it starts, and for a task that runs nothing. */
  slot: number;
  /** When the coordinator sent it, or for a prefetched attempt when it heard of the start. */
  startedAt: number;
  /** Every host of an MPI task that has several to itself. */
  spannedHosts: readonly Host[] | undefined;
  result: Result | undefined;
  /** It failed, and the task has no try left. */
  isFinalFailure: boolean;
  stdoutPlace: OutputPlace | undefined;
  stderrPlace: OutputPlace | undefined;
}

export type EndedAttempt = Attempt & { result: Result };

export type StopReason =
  /** A request stops a run as a signal would, and in an elastic run it stops every process. */
  | { readonly kind: "signal"; readonly signal: number; readonly isRequested?: boolean }
  | { readonly kind: "time-limit" }
  | { readonly kind: "error"; readonly message: string }
  /** The coordinator of an elastic run has given way to another. With `staysInRun` its process goes on as a worker. */
  | { readonly kind: "left"; readonly message: string; readonly isFailure?: boolean; readonly staysInRun?: boolean };

export interface Arrival {
  /** When the process must leave; Infinity if it has no time limit. */
  readonly deadline: number;
  /** It carries the run over from the last coordinator, with the tries that have been used. */
  readonly continues: boolean;
}

/** Ready tasks of an elastic run that no present host can take. The request is that of the example. */
export interface Shortage {
  /** To follow "waits for", as in "a host with 8 CPUs". */
  readonly waitsFor: string;
  tasks: number;
  readonly example: string;
  readonly cpus: number;
  readonly memory: number;
  readonly gpus: number;
  readonly pool: string | undefined;
  /** The expected time, where that is what no host has. */
  readonly seconds: number | undefined;
}

export interface Demand {
  /** Tasks whose parents are done and that have not started, those of the shortages included. */
  readonly ready: number;
  readonly running: number;
  readonly shortages: readonly Shortage[];
  /** Of the ready tasks, those that a counted limit keeps from starting however many hosts there are. */
  readonly limited?: number;
}

/** For any other reason, only the coordinator's own process leaves an elastic run. */
export function endsWholeRun(reason: StopReason): boolean {
  return reason.kind === "error" || (reason.kind === "signal" && reason.isRequested === true);
}

export interface Summary {
  readonly total: number;
  readonly done: number;
  /** Done before this run began. */
  readonly doneEarlier: number;
  readonly failed: number;
  readonly blocked: number;
  readonly interrupted: number;
  /** Only if the coordinator of an elastic run has handed over: the tasks that go on running on other hosts. */
  readonly handedOver?: number;
  /** Not started because they could not have finished in time. */
  readonly deferred: number;
  readonly attempts: number;
  /** From the coordinator's start, and from the first dispatch. */
  readonly seconds: number;
  readonly makespan: number;
  /** The sum of the attempts' durations, and the same weighted by their CPUs. */
  readonly taskSeconds: number;
  readonly reservedCpuSeconds: number;
  readonly cpus: number;
  readonly slots: number;
  readonly stopReason: StopReason | undefined;
  readonly reachedMaxFailures: boolean;
  /** A task finished, or one that keeps its own checkpoints ran. */
  readonly progressed: boolean;
  /** The input's controller may set it, where its own rules decide whether a run that was not stopped has succeeded. */
  exitCode?: number;
}

export interface Listener {
  /** The hosts are known and every task fits. */
  registered?(layout: Layout): void;
  /** A process has joined an elastic run, as a host of its own. */
  joined?(worker: WorkerInfo, process: ProcessIdentity, arrival: Arrival): void;
  /** Without `worker`, the process belonged to an earlier coordinator and never came back. */
  left?(process: ProcessIdentity, worker: WorkerInfo | undefined, cause: string): void;
  /** What waits in an elastic run, whenever that has changed, and every few seconds at most. */
  demanded?(demand: Demand): void;
  hostScriptStarted?(worker: WorkerInfo): void;
  hostScriptEnded?(worker: WorkerInfo, result: HostScriptResult): void;
  /** Tasks may start from now on. */
  begun?(): void;
  /** The task is ready to run, for the first time or again. */
  queued?(task: number): void;
  /** For a prefetched attempt, this comes when its worker reports that it has started. */
  started?(attempt: Attempt): void;
  /** No run of neighbouring CPUs was free for it, so it has none of its own. */
  cpusFragmented?(attempt: Attempt): void;
  /** The process is over. Its outcome can still turn to failure if its data cannot be stored. */
  exited?(attempt: EndedAttempt): void;
  /** The outcome is final and the output is written. */
  ended?(attempt: EndedAttempt): void;
  /** Follows `ended` if the outcome is not "done". A listener that needs only this costs a success nothing. */
  fellShort?(attempt: EndedAttempt): void;
  /** Tasks that had failed for good are ready again, because their host has been quarantined. */
  requeued?(tasks: readonly number[]): void;
  warned?(text: string): void;
  stopping?(reason: StopReason): void;
  /** After each step, before new tasks are sent out. Must be cheap. */
  tick?(now: number): void;
  /** When it wants a `tick` even if nothing happens. That `tick` must move it on. */
  nextTickAt?(): number;
  /** Once. After a stop it comes early, since a launcher may kill the job within a second. */
  summarised?(summary: Summary): void;
  /** Nothing follows. */
  closed?(summary: Summary): void;
}

export type Events = Required<Listener> & { readonly wantsQueued: boolean };

/** One listener that calls all the others. */
export function broadcastTo(listeners: readonly Listener[]): Events {
  function all<Name extends keyof Listener>(name: Name): Required<Listener>[Name] {
    type Handler = (first: unknown, second: unknown, third: unknown) => void;
    const handlers = listeners.flatMap((listener) => (listener[name] as Handler | undefined)?.bind(listener) ?? []);
    const handler: Handler = handlers.length === 1 ? handlers[0]! : (first, second, third) => {
      for (let at = 0; at < handlers.length; at++) handlers[at]!(first, second, third);
    };
    return handler as Required<Listener>[Name];
  }
  const having = (name: keyof Listener): Listener[] => listeners.filter((listener) => listener[name]);
  const [onStart, onExit, onEnd] = [having("started"), having("exited"), having("ended")];
  const timed = having("nextTickAt");
  const fellShort = all("fellShort");
  return {
    fellShort,
    nextTickAt: () => timed.reduce((soonest, listener) => Math.min(soonest, listener.nextTickAt!()), Infinity),
    wantsQueued: listeners.some((listener) => listener.queued),
    registered: all("registered"),
    joined: all("joined"),
    left: all("left"),
    demanded: all("demanded"),
    hostScriptStarted: all("hostScriptStarted"),
    hostScriptEnded: all("hostScriptEnded"),
    begun: all("begun"),
    queued: all("queued"),
    cpusFragmented: all("cpusFragmented"),
    requeued: all("requeued"),
    warned: all("warned"),
    stopping: all("stopping"),
    tick: all("tick"),
    summarised: all("summarised"),
    closed: all("closed"),
    // These three come for every attempt. The runtime can speed up a call only where few different functions are called.
    started(attempt) {
      for (let at = 0; at < onStart.length; at++) onStart[at]!.started!(attempt);
    },
    exited(attempt) {
      for (let at = 0; at < onExit.length; at++) onExit[at]!.exited!(attempt);
    },
    ended(attempt) {
      for (let at = 0; at < onEnd.length; at++) onEnd[at]!.ended!(attempt);
      if (attempt.result.outcome !== "done") fellShort(attempt);
    },
  };
}
