// Runs Python calls in reused processes. `_work` in python/drover/__init__.py is the other side.
import { statusOfExit } from "../../base/status.ts";
import type { Assignment } from "../../engine/protocol/messages.ts";
import type { Completion, Execution, Runner } from "../../engine/worker/runner.ts";
import type { RunnerContext } from "../process/context.ts";
import { Spool } from "../process/spool.ts";
import { ReusedProcesses } from "./processes.ts";

/** The pickled call, then the values of the futures among its arguments. Text says why the call cannot be made. */
export type PythonCall = readonly Uint8Array[] | string;

/** The head of an answer. The body is the pickled result, or the exception if there is an `error`. */
interface PythonAnswer {
  readonly error?: string;
  readonly cpuSeconds: number;
  /** The process is to get no further call. */
  readonly isLast: boolean;
}

export class PythonRunner implements Runner {
  private readonly processes: ReusedProcesses;

  constructor(context: RunnerContext) {
    this.processes = new ReusedProcesses(context);
  }

  start(assignment: Assignment, complete: (completion: Completion) => void): Execution {
    const { id, memory, extras } = assignment, call = extras!.payload as PythonCall;
    if (typeof call === "string") {
      complete({ status: statusOfExit(1), reason: call, isPermanent: true });
      return { signal: () => {} };
    }
    const process = this.processes.take(assignment);
    const output: { stdout?: Spool; stderr?: Spool } = {};
    let isOver = false;
    const finish = (completion: Completion): void => {
      isOver = true;
      const problem = output.stdout?.problem ?? output.stderr?.problem;
      const loss = problem && completion.status === 0 && { status: statusOfExit(1), reason: problem, value: undefined };
      complete({ ...completion, ...output, ...loss });
    };
    process.call(JSON.stringify({ id, memory, lengths: call.map((part) => part.length) }), call, {
      printed: (fd, bytes) => (output[fd === 1 ? "stdout" : "stderr"] ??= new Spool(false)).append(bytes),
      answered(head, value): void {
        const { error, cpuSeconds, isLast }: PythonAnswer = JSON.parse(head.toString());
        if (isLast) process.end();
        else process.release();
        finish({ status: error === undefined ? 0 : statusOfExit(1), reason: error, cpuSeconds, value });
      },
      died({ status, outcome, reason = "its Python process died", isPermanent }): void {
        finish({ status: status || statusOfExit(1), outcome, reason, isPermanent });
      },
    });
    return {
      get stagingSeconds(): number {
        return process.startupSeconds;
      },
      output: () => output,
      // Native code may never look at a signal, and the process could not be reused after one, so there is no grace.
      signal(signal): void {
        if (isOver) return;
        process.end();
        finish({ status: signal });
      },
    };
  }

  close(): Promise<void> {
    return this.processes.close();
  }
}
