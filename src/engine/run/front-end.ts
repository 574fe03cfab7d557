// How a kind of input plugs into a run. Every rank makes the front end; only the coordinator loads it.
import type { Reactor } from "../../system/reactor.ts";
import type { EndedAttempt, Listener, StopReason } from "../coordinator/events.ts";
import type { RetryDecision } from "../coordinator/verdicts.ts";
import type { DefaultRequest } from "../graph/graph.ts";
import type { TaskSpec } from "../graph/task.ts";
import type { Workflow } from "../graph/workflow.ts";
import type { Addition } from "../requests/requests.ts";
import type { DiskLedger } from "../state/disk-ledger.ts";
import type { RunRecord } from "../state/journal-records.ts";
import type { RunState } from "../state/recovery.ts";
import type { WriteQueue } from "../state/writer/queue.ts";
import type { RunnerSource } from "../worker/runner.ts";

export interface FrontEnd {
  /** The run's state files are named after this. */
  readonly name: string;
  readonly source: RunRecord["source"];
  /** What else decides the work, by the words that a message would use for it. Processes of an elastic run compare it. */
  readonly variant?: Readonly<Record<string, string>>;
  /** Reads the input, and changes no file. `check`, `graph`, `plan` and `status` only inspect it. */
  load(defaults: DefaultRequest, purpose: "run" | "inspect"): Workflow | Promise<Workflow>;
  /** For an input that has a part to play during the run. It is read after `load`. */
  readonly controller?: Controller;
  /** For an input whose tasks need runners of their own; see `runnersWith`. */
  readonly runners?: RunnerSource;
  /** Asked whenever an elastic run has no coordinator. The default is yes. It may throw, to give up waiting for one. */
  mayCoordinate?(): boolean;
}

/** The input's own part in a run. It hears what listeners hear, before they do, and only it may change the run. */
export interface Controller extends Listener {
  /** Called once the state is read. It may add tasks and may still refuse the run, so it must discard nothing. */
  open?(run: ActiveRun): void | Promise<void>;
  /** Takes the place of `open` and `begin` in a dry run. It may add tasks, and must change no file. */
  rehearse?(run: RunControls): void | Promise<void>;
  /** Called when nothing can refuse the run any more, before the first task starts. */
  begin?(run: ActiveRun): void;
  /** Sees each ended attempt before it is judged. For a failure, its answer overrules the count of tries. */
  review?(attempt: EndedAttempt): RetryDecision | undefined;
  /** A task that it added is still done from an earlier run, and will not run. */
  skipped?(task: number): void;
  /**
   * With this, a workflow that grows takes tasks from the run's client. They are in the graph with their edges, and are
   * scheduled when it returns. It is for the input to keep a record of them.
   */
  added?(tasks: readonly number[], addition: Addition): void;
  /** Completes the spec of such a task when an attempt is made. For one that is cancelled, parents may not be done. */
  specOf?(task: number, spec: TaskSpec): TaskSpec;
  /** For the client: what such a task returned when it was done earlier. */
  storedValue?(task: number): Uint8Array | undefined;
  /** For a workflow that grows: why a task that a request adds cannot follow this one, to follow this one's name. */
  objectionToChild?(task: number): string | undefined;
}

/** What a controller can do to a run, even a dry one. */
export interface RunControls {
  /**
   * Schedules the tasks that were put in the graph since the last call, and skips those that are still done from an
   * earlier run. Throws a Refusal if they form a cycle or one fits no host.
   */
  add(): void;
  /** For a workflow that grows: a request has added a task with this id, which need not be in the graph yet. */
  isReserved(id: string): boolean;
  /** Skips those of these ready tasks that are still done, then their children, as when a parent's rerun changed nothing. */
  skipIfDone(tasks: Iterable<number>): void;
  /** The input can add nothing until these tasks are done. Returns false if --only has left one of them out for good. */
  waitFor(tasks: Iterable<number>): boolean;
  /** Whether tasks are held while their files are looked at. */
  isChecking(): boolean;
  /** While true, the run does not end for lack of work. */
  keepOpen(isOpen: boolean): void;
  /** Fails a task for good, ending it first if it is running. */
  cancel(task: number): void;
  stop(reason: StopReason): void;
  warn(text: string): void;
  readonly state: RunState;
  readonly commits: Pick<DiskLedger, "noteDone">;
  /** Call `wake` after changing the graph from a promise, and count pending promises in `asyncWork`. */
  readonly reactor: Reactor;
}

export interface ActiveRun extends RunControls {
  /** Queues a task whose last attempt paused, after so many seconds. Call `add` if its request has changed. */
  resume(task: number, seconds: number): void;
  /** Whatever is written during the run goes through this, so that a stalled disk blocks nothing. */
  readonly writes: WriteQueue;
}
