// Where a rank runs TypeScript functions: each thread is alone in a process, which takes a native crash for the rank
// and can be killed with all that a function has started.
import process from "node:process";
import { ownProgram } from "../../../ffi/layout.ts";
import { FUNCTIONS_COMMAND } from "../../base/internal.ts";
import { statusOfExit } from "../../base/status.ts";
import type { Assignment } from "../../engine/protocol/messages.ts";
import type { Completion } from "../../engine/worker/runner.ts";
import { withoutLauncherVariables } from "../../system/mpi/launcher.ts";
import { messageCodec } from "../../system/threads/channel.ts";
import type { RunnerContext } from "../process/context.ts";
import type { Call, Printed } from "./call.ts";
import { type Answer, describeCrash, functionThreads } from "./caller.ts";
import { ReusedProcesses } from "./processes.ts";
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

function inProcesses(context: RunnerContext, argv: string[]): FunctionThreadSource {
  const processes = new ReusedProcesses(context), env = changedVariables(context);
  return {
    take({ task, id, cpus, extras }): FunctionThread {
      // The runtime reserves far more address space than it uses, so it gets no memory limit.
      const own = { task, id, argv, cpus, memory: 0, extras: { env, gpus: extras?.gpus, cpuIds: extras?.cpuIds } };
      const taken = processes.take(own);
      const ask = (call: Call, asker: FunctionAsker): void =>
        taken.call("", [messageCodec.pack(call)], {
          printed: (fd, bytes) => asker.noted([fd, bytes]),
          died: (exit) => asker.crashed(describeExit(exit), { ...exit, status: exit.status || statusOfExit(1) }),
          answered(head, body): void {
            if (head.length === 0) return asker.answered(messageCodec.unpack(body));
            taken.end();
            asker.crashed(messageCodec.unpack(body));
          },
        });
      return {
        ask,
        release: () => taken.release(),
        end: () => taken.end(),
        get startupSeconds(): number {
          return taken.startupSeconds;
        },
      };
    },
    close: () => processes.close(),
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
