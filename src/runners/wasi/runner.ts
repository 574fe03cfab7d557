// Runs a WASI module on one of the rank's threads. No process is started.
import { resolve } from "node:path";
import { causeOf } from "../../base/errors.ts";
import { escapeControls } from "../../base/print.ts";
import { Signal, statusOfExit } from "../../base/status.ts";
import { requireFolderName } from "../../base/working-folder.ts";
import type { RunnerContext } from "../process/context.ts";
import { findProgram } from "../process/lookup.ts";
import { Spool } from "../process/spool.ts";
import type { Assignment } from "../../engine/protocol/messages.ts";
import { type Thread, Threads } from "../../system/threads/threads.ts";
import { type Completion, type Execution, type Runner, streamOf } from "../../engine/worker/runner.ts";
import { Modules } from "./modules.ts";
import { Control, type Ending, type ModuleOutput, type Order, type Shared } from "./order.ts";
import type { StreamFiles } from "../../engine/graph/task.ts";

function orderFor(assignment: Assignment, { environment }: RunnerContext): Order {
  const { argv, extras = {} } = assignment;
  const env = { ...environment.shared.variables, ...environment.variablesOf(assignment) };
  const cwd = resolve(extras.cwd ?? ".");
  // A line of a command list has them as its payload, since `files` would change the hash that journals hold for it.
  const { stdin, stdout, stderr } = extras.files ?? extras.payload as StreamFiles | undefined ?? {};
  return {
    ...{ stdin, stdout, stderr },
    argv,
    env,
    cwd,
    modulePath: resolve(cwd, findProgram(argv[0]!, env.PATH, cwd) ?? argv[0]!),
    inputs: extras.inputs ?? [],
    pipes: extras.pipeForwards?.map(({ source }) => source) ?? [],
    sources: extras.fileForwards?.map(({ source }) => source) ?? [],
  };
}

class RunningModule implements Execution {
  private readonly control = new Int32Array(new SharedArrayBuffer(8));
  private readonly spools: (Spool | undefined)[] = [];
  private signalSent = 0;
  private isOver = false;

  constructor(
    private readonly thread: Thread<Order, Ending, ModuleOutput>,
    private readonly assignment: Assignment,
    private readonly complete: (completion: Completion) => void,
  ) {}

  start(order: Order, module: WebAssembly.Module): this {
    this.thread.ask(order, {
      noted: (written) => this.keep(written),
      answered: (ending) => this.finish(ending),
      crashed: (error) => this.finish({ exitCode: 1, reason: `its thread crashed: ${causeOf(error ?? "it exited")}` }),
    }, { module, control: this.control } satisfies Shared);
    return this;
  }

  output(): Pick<Completion, "stdout" | "stderr"> {
    return { stdout: this.spools[0], stderr: this.spools[1] };
  }

  /** A module has no signal handlers, so any signal ends it. */
  signal(signal: number): void {
    if (this.isOver) return;
    this.signalSent = signal;
    Atomics.store(this.control, Control.isStopped, 1);
    Atomics.notify(this.control, Control.isStopped);
    if (signal !== Signal.kill) return;
    this.thread.end();
    this.finish({});
  }

  private keep([stream, bytes]: ModuleOutput): void {
    (this.spools[stream] ??= new Spool(stream >= 2)).append(bytes);
    Atomics.sub(this.control, Control.unreadBytes, bytes.length);
    Atomics.notify(this.control, Control.unreadBytes);
  }

  private finish({ exitCode, reason, ...usage }: Ending): void {
    const { pipeForwards = [], fileForwards = [] } = this.assignment.extras ?? {};
    const [stdout, stderr, ...forwarded] = this.spools;
    const problem = this.spools.find((spool) => spool?.problem)?.problem;
    this.isOver = true;
    this.thread.release();
    this.complete({
      ...usage,
      status: exitCode === undefined ? this.signalSent : statusOfExit(exitCode || (problem ? 1 : 0)),
      reason: reason ?? problem,
      stdout,
      stderr,
      forwards: [...pipeForwards, ...fileForwards].flatMap(({ target }, at) => {
        const stream = forwarded[at];
        return stream ? { target, stream } : [];
      }),
    });
  }
}

export function wasiRunner(context: RunnerContext): Runner {
  requireFolderName();
  const threads = new Threads<Order, Ending, ModuleOutput>("runners/wasi-thread", context.reactor);
  const modules = new Modules();
  return {
    start(assignment, complete): Execution {
      const order = orderFor(assignment, context);
      let module: WebAssembly.Module;
      try {
        module = modules.get(order.modulePath);
      } catch (error) {
        const reason = `cannot run ${assignment.argv[0]}: ${causeOf(error)}`;
        complete({ status: statusOfExit(1), reason, stderr: streamOf(escapeControls(`${reason}\n`)) });
        return { signal: () => {} };
      }
      return new RunningModule(threads.take(), assignment, complete).start(order, module);
    },
    close: () => threads.close(),
  };
}
