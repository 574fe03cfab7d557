// What every rank has, and the worker that it becomes when the coordinator welcomes it.
import type { MpiWorld } from "../../../ffi/mpi.ts";
import { currentTime } from "../../base/clock.ts";
import { SuspensionDetector } from "../../base/suspension.ts";
import type { RankFacts } from "../../system/host/capacity.ts";
import type { Reactor } from "../../system/reactor.ts";
import type { Welcome, WorkerLink } from "../protocol/messages.ts";
import type { Runner } from "../worker/runner.ts";
import { Worker } from "../worker/worker.ts";
import type { FrontEnd } from "./front-end.ts";
import type { RunOptions } from "./options.ts";
import type { RunParts } from "./parts.ts";
import type { StopSignals } from "./signals.ts";

export interface Rank {
  readonly frontEnd: FrontEnd;
  readonly options: RunOptions;
  readonly parts: RunParts;
  readonly facts: RankFacts;
  /** The variables for tasks, as they were before MPI started. */
  readonly variables: Record<string, string>;
  readonly reactor: Reactor;
  readonly signals: StopSignals;
  readonly world: MpiWorld | undefined;
  /** False once another rank is known to be gone. */
  isWorldWhole: boolean;
}

/** Ranks wait this many times the usual limit for each other at the start, when a large workflow is being read. */
export const STARTUP_PATIENCE = 10;

export function becomeWorker(
  rank: Rank,
  welcome: Welcome,
  link: WorkerLink,
  isRemote: boolean,
): [Worker, Required<Runner>] {
  const { frontEnd, parts, reactor, facts, variables } = rank;
  const runner = (frontEnd.runners ?? parts.runners)({ welcome, reactor, facts, variables });
  const suspensions = new SuspensionDetector(currentTime());
  return [new Worker({ welcome, link, runner, isRemote, clock: currentTime, suspensions }), runner];
}
