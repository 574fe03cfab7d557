// Picks the runner for each task. All but the one for processes are loaded when they are first needed.
import { causeOf } from "../base/errors.ts";
import { statusOfExit } from "../base/status.ts";
import { gpuEnvironment } from "../system/host/capacity.ts";
import { Children } from "./process/children.ts";
import { ProcessRunner } from "./process/process-runner.ts";
import { TaskEnvironment } from "./process/task-environment.ts";
import { StartLimiter } from "./start-limiter.ts";
import type { RunnerContext, RunnerFactory } from "./process/context.ts";
import type { Assignment } from "../engine/protocol/messages.ts";
import { isModule, WASI_RUNNER } from "./wasi/order.ts";
import {
  type Completion,
  type Execution,
  HOST_SCRIPT_RUNNER,
  type Runner,
  type RunnerSource,
} from "../engine/worker/runner.ts";

export const PROCESS_RUNNER = "process";
const STAGING_RUNNER = "staging";
const DECLARED_FILES_RUNNER = "declared-files";

/** By the name that `TaskSpec.runner` gives. */
const BUILT_IN: Record<string, RunnerFactory> = {
  [HOST_SCRIPT_RUNNER]: async (context) => (await import("./process/host-script.ts")).hostScriptRunner(context),
  mpi: async (context) => new (await import("./process/mpi-task.ts")).MpiTaskRunner(context),
  [WASI_RUNNER]: async (context) => (await import("./wasi/runner.ts")).wasiRunner(context),
};

function runnerNameOf({ argv, extras }: Assignment): string {
  if (extras?.declared) return DECLARED_FILES_RUNNER;
  if (extras?.files?.scratch) return STAGING_RUNNER;
  return extras?.runner ?? (extras?.ranks ? "mpi" : isModule(argv[0]!) ? WASI_RUNNER : PROCESS_RUNNER);
}

export class Runners implements Runner {
  private readonly factories: Record<string, RunnerFactory>;
  private readonly loaded = new Map<string, Runner>();
  private readonly loading = new Map<string, Promise<Runner>>();

  constructor(private readonly context: RunnerContext, extra: Readonly<Record<string, RunnerFactory>> = {}) {
    const staging: RunnerFactory = async ({ reactor }) => (await import("./staging.ts")).stagingRunner(reactor, this);
    const declared: RunnerFactory = async ({ reactor, welcome }) =>
      new (await import("./declared-files.ts")).DeclaredFilesRunner(reactor, welcome.settings, this);
    this.factories = { ...BUILT_IN, [STAGING_RUNNER]: staging, [DECLARED_FILES_RUNNER]: declared, ...extra };
  }

  start(assignment: Assignment, complete: (completion: Completion) => void): Execution {
    const name = runnerNameOf(assignment);
    const runner = name === PROCESS_RUNNER ? this.context.processes : this.loaded.get(name);
    return runner ? runner.start(assignment, complete) : this.startWhenLoaded(name, assignment, complete);
  }

  async close(): Promise<void> {
    for (const runner of this.loaded.values()) await runner.close?.();
  }

  private startWhenLoaded(name: string, assignment: Assignment, complete: (completion: Completion) => void): Execution {
    const { reactor } = this.context;
    if (!this.loading.has(name)) this.loading.set(name, Promise.try(this.factories[name]!, this.context));
    let execution: Execution | undefined;
    let isUnwanted = false;
    reactor.asyncWork++;
    this.loading.get(name)!.then((runner) => {
      this.loaded.set(name, runner);
      if (isUnwanted) complete({ status: statusOfExit(1) });
      else execution = runner.start(assignment, complete);
    }).catch((error) => complete({ status: statusOfExit(1), reason: causeOf(error) })).finally(() => {
      reactor.asyncWork--;
      reactor.wake();
    });
    return {
      get stagingSeconds(): number | undefined {
        return execution?.stagingSeconds;
      },
      output: () => execution?.output?.(),
      signal: (signal, verdict) => execution ? execution.signal(signal, verdict) : void (isUnwanted = true),
    };
  }
}

/** The built-in runners, and those that only one kind of input needs. */
export function runnersWith(extra: Readonly<Record<string, RunnerFactory>> = {}): RunnerSource {
  return ({ welcome, reactor, facts, variables }) => {
    const environment = new TaskEnvironment(variables, welcome, (names) => gpuEnvironment(facts, names));
    const children = new Children(reactor, environment.shared, welcome.slots);
    const processes = new ProcessRunner(reactor, children, environment, welcome.settings);
    return new StartLimiter(new Runners({ welcome, reactor, children, environment, processes }, extra));
  };
}
