// How a kind of input plugs into a run. Every rank makes the front end; only the coordinator loads it.
import type { Coordinator } from "../coordinator/coordinator.ts";
import type { Listener } from "../coordinator/events.ts";
import type { DefaultRequest } from "../graph/graph.ts";
import type { Host, Workflow } from "../graph/workflow.ts";
import type { RunnerFactory } from "../../runners/process/context.ts";
import type { Reactor } from "../../system/reactor.ts";
import type { Commits } from "../state/commits.ts";
import type { RunRecord } from "../state/journal-records.ts";
import type { RunState } from "../state/recovery.ts";

export interface ActiveRun {
  readonly coordinator: Coordinator;
  readonly state: RunState;
  /** `noteWritten` from a listener's `ended` makes the task's DONE line wait for a store of the front end's own. */
  readonly commits: Commits;
  /** Call `wake` after changing the graph from a promise, and count pending promises in `asyncWork`. */
  readonly reactor: Reactor;
}

export interface FrontEnd {
  /** The run's state files are named after this. */
  readonly name: string;
  readonly source: RunRecord["source"];
  load(defaults: DefaultRequest): Workflow | Promise<Workflow>;
  /** For `check`, `graph` and `plan`, where `load` would leave out tasks that are added later or would touch files. */
  inspect?(defaults: DefaultRequest): Workflow | Promise<Workflow>;
  /** Runners beyond the built-in ones, by the name that `TaskSpec.runner` gives. */
  readonly runners?: Readonly<Record<string, RunnerFactory>>;
  /** Hosts inside the coordinator's process, of unlimited size, that run only the tasks whose pool names them. */
  readonly privateHosts?: readonly { readonly name: string; readonly slots: number }[];
  readonly listeners?: readonly Listener[];
  /** Tasks are added while it runs. */
  readonly grows?: boolean;
  /** The tasks write to the terminal themselves, so no progress is drawn on it. Read after `load`. */
  readonly usesTerminal?: boolean;
  /** Called once the hosts and the done tasks are known, while requests can still be changed. It may refuse the run. */
  fit?(hosts: readonly Host[], warn: (text: string) => void, state: RunState): void | Promise<void>;
  /** Called before the first task starts. */
  attach?(run: ActiveRun): void;
}
