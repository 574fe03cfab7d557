// Where a rank runs TypeScript functions: each thread is alone in a process, which takes a native crash for the rank
// and can be killed with all that a function has started.
import process from "node:process";
import { ownProgram } from "../../../ffi/layout.ts";
import { FUNCTIONS_COMMAND } from "../../base/internal.ts";
import { printWarning } from "../../base/print.ts";
import { describeStatus, signalOf, statusOfExit } from "../../base/status.ts";
import type { Assignment } from "../../engine/protocol/messages.ts";
import type { Completion } from "../../engine/worker/runner.ts";
import { withoutLauncherVariables } from "../../system/mpi/launcher.ts";
import { messageCodec } from "../../system/threads/channel.ts";
import type { RunnerContext } from "../process/context.ts";
import type { Call, Printed } from "./call.ts";
import { type Answer, describeCrash, functionThreads } from "./caller.ts";
import { type ReusedProcess, ReusedProcesses } from "./processes.ts";
import type { Thrown } from "./stack.ts";

export interface FunctionAsker {
  answered(answer: Answer): void;
  noted(printed: Printed): void;
  /** `exit` is that of the process, if it died with the thread. */
  crashed(thrown: Thrown, exit?: Completion): void;
}

export interface FunctionThread {
  readonly startupSeconds?: number;
  ask(call: Call, asker: FunctionAsker): void;
  release(): void;
  end(): void;
}

export interface FunctionThreadSource {
  take(assignment: Assignment): FunctionThread;
  close(): void | Promise<void>;
}

/** Functions see the variables that the workflow's own code has set. */
function changedVariables({ environment: { inherited } }: RunnerContext): Record<string, string> {
  const variables = Object.entries(withoutLauncherVariables(process.env));
  return Object.fromEntries(variables.filter(([name, value]) => inherited[name] !== value));
}

function describeExit({ status, reason }: Completion): Thrown {
  const usual = status === 0 ? "its process exited with code 0" : "its process crashed";
  return { summary: reason ?? usual, text: "" };
}

class IsolatedThread implements FunctionThread {
  private standIn: FunctionThread | undefined;

  /** `fallBack` gives the thread to use if the process cannot be started. */
  constructor(private readonly home: ReusedProcess, private readonly fallBack: (why: Completion) => FunctionThread) {}

  get startupSeconds(): number {
    return this.standIn ? 0 : this.home.startupSeconds;
  }

  ask(call: Call, asker: FunctionAsker): void {
    const { home, standIn } = this;
    if (standIn) return standIn.ask(call, asker);
    home.call("", [messageCodec.pack(call)], {
      printed: (fd, bytes) => asker.noted([fd, bytes]),
      died: (exit) => {
        // A signal says nothing about the host: the job may be ending.
        if (!home.hasStarted && !signalOf(exit.status)) return (this.standIn = this.fallBack(exit)).ask(call, asker);
        asker.crashed(describeExit(exit), { ...exit, status: exit.status || statusOfExit(1) });
      },
      answered(head, body): void {
        if (head.length === 0) return asker.answered(messageCodec.unpack(body));
        home.end();
        asker.crashed(messageCodec.unpack(body));
      },
    });
  }

  release(): void {
    (this.standIn ?? this.home).release();
  }

  end(): void {
    (this.standIn ?? this.home).end();
  }
}

/** On a host that cannot start processes, the functions run in the rank after all. */
function inProcesses(context: RunnerContext, argv: string[]): FunctionThreadSource {
  const processes = new ReusedProcesses(context), env = changedVariables(context);
  let threads: FunctionThreadSource | undefined;
  return {
    take(assignment): FunctionThread {
      if (threads) return threads.take(assignment);
      const { task, id, cpus, extras } = assignment;
      // The runtime reserves far more address space than it uses, so it gets no memory limit.
      const own = { task, id, argv, cpus, memory: 0, extras: { env, gpus: extras?.gpus, cpuIds: extras?.cpuIds } };
      return new IsolatedThread(processes.take(own), ({ status, reason = describeStatus(status) }) => {
        if (!threads) printWarning(`functions run inside drover, since it cannot start a process for them (${reason})`);
        return (threads ??= threadsInThisProcess(context)).take(assignment);
      });
    },
    async close(): Promise<void> {
      await threads?.close();
      await processes.close();
    },
  };
}

export function threadsInThisProcess({ reactor }: RunnerContext): FunctionThreadSource {
  const threads = functionThreads(reactor);
  return {
    take(): FunctionThread {
      const thread = threads.take();
      return {
        ask: (call, asker) => thread.ask(call, { ...asker, crashed: (...why) => asker.crashed(describeCrash(...why)) }),
        release: () => thread.release(),
        end: () => thread.end(),
      };
    },
    close: () => threads.close(),
  };
}

/** Under Deno the threads stay in the rank, since another process would not get the program's import map. */
export function isolatedThreads(context: RunnerContext): FunctionThreadSource {
  const argv = ownProgram("api/function-process", FUNCTIONS_COMMAND);
  return argv ? inProcesses(context, argv) : threadsInThisProcess(context);
}
