import type { Welcome } from "../../engine/protocol/messages.ts";
import type { Runner } from "../../engine/worker/runner.ts";
import type { Children } from "./children.ts";
import type { ProcessRunner } from "./process-runner.ts";
import type { Reactor } from "../../system/reactor.ts";
import type { TaskEnvironment } from "./task-environment.ts";

/** What a rank offers to its runners. */
export interface RunnerContext {
  readonly welcome: Welcome;
  readonly reactor: Reactor;
  readonly children: Children;
  readonly environment: TaskEnvironment;
  /** Starts ordinary processes, for runners that only change the command. */
  readonly processes: ProcessRunner;
}

/** Called when the first task of its kind arrives. */
export type RunnerFactory = (context: RunnerContext) => Runner | Promise<Runner>;
