// Threads fed from a queue, for a program that needs no graph.
import { spawn } from "node:child_process";
import { availableParallelism, constants } from "node:os";
import process from "node:process";
import { withUserLimits } from "../../../ffi/limits.ts";
import { signalGroup } from "../../../ffi/process.ts";
import { causeOf, DroverError, Refusal } from "../../base/errors.ts";
import { writeAll } from "../../base/print.ts";
import { Signal } from "../../base/status.ts";
import { describeCrash, functionThreads } from "./caller.ts";
import type { Thrown } from "./stack.ts";
import type { TaskState } from "../../base/task-state.ts";
import { asKnownTask, type Task } from "./tasks.ts";
import { decode, encodeArguments } from "./values.ts";

export type PoolTaskState = "queued" | "running" | "done" | "failed" | "cancelled";

/** Await it for the result. That rejects if the task failed or was cancelled. */
export interface PoolTask<T> extends PromiseLike<T> {
  readonly state: PoolTaskState;
  /** Works on a queued task and on a running one. */
  cancel(): void;
}

export interface ThreadPool extends Disposable {
  call<A extends unknown[], R>(task: Task<A, R>, args: NoInfer<A>): PoolTask<R>;
  /** A string goes to /bin/sh, and a list is run word for word. The result is the exit code. */
  sh(command: string | readonly string[]): PoolTask<number>;
  /** Cancels what is left and ends the threads. The program does not exit before this. */
  close(): void;
}

/** Starts the work, and returns how to end it early. */
type Start<T> = (done: (value: T) => void, fail: (error: unknown) => void) => () => void;

class PoolEntry<T> implements PoolTask<T> {
  private taskState: Extract<TaskState, "waiting" | "running" | "done" | "failed"> = "waiting";
  private isCancelled = false;
  private readonly outcome = Promise.withResolvers<T>();
  private end: (() => void) | undefined;

  constructor(private readonly start: Start<T>, private readonly onOver: (entry: PoolEntry<T>) => void) {
    // Nobody need await a task that they cancel.
    this.outcome.promise.catch(() => {});
  }

  then: PromiseLike<T>["then"] = (onValue, onError) => this.outcome.promise.then(onValue, onError);

  get state(): PoolTaskState {
    return this.isCancelled ? "cancelled" : this.taskState === "waiting" ? "queued" : this.taskState;
  }

  run(): void {
    this.taskState = "running";
    this.end = this.start((value) => this.settle("done", value), (error) => this.settle("failed", error));
  }

  cancel(): void {
    if (this.taskState === "running") this.end!();
    this.isCancelled ||= !this.isOver;
    this.settle("failed", new DroverError("the task was cancelled"));
  }

  private get isOver(): boolean {
    return this.taskState === "done" || this.taskState === "failed";
  }

  private settle(state: "done" | "failed", result: unknown): void {
    if (this.isOver) return;
    this.taskState = state;
    if (state === "done") this.outcome.resolve(result as T);
    else this.outcome.reject(result);
    this.onOver(this);
  }
}

function errorOf(name: string, { summary, text }: Thrown): Error {
  const error = new DroverError(`task ${name} failed: ${summary}`);
  return Object.assign(error, { stack: `${error.message}\n${text}` });
}

function command(argv: readonly string[]): Start<number> {
  return (done, fail) => {
    const child = withUserLimits(() =>
      spawn(argv[0]!, argv.slice(1), { stdio: ["ignore", "inherit", "inherit"], detached: true })
    );
    child.on("error", (error) => fail(new DroverError(`cannot run ${argv[0]}: ${causeOf(error)}`)));
    child.on("exit", (code, signal) => done(code ?? 128 + constants.signals[signal!]));
    return () => child.pid !== undefined && signalGroup(child.pid, Signal.kill);
  };
}

/** `threads` is how many tasks run at a time (default: one less than the CPUs, and at least 1). */
export function threadPool(options: { readonly threads?: number } = {}): ThreadPool {
  const { threads: size = Math.max(1, availableParallelism() - 1) } = options;
  if (!Number.isInteger(size) || size < 1) throw new Refusal("threads must be a whole number, at least 1");
  const threads = functionThreads();
  const [queued, running] = [new Set<PoolEntry<never>>(), new Set<PoolEntry<never>>()];
  let next = queued.values();
  let isClosed = false;

  function fill(): void {
    while (running.size < size && queued.size > 0 && !isClosed) {
      const entry = next.next().value ?? (next = queued.values()).next().value!;
      queued.delete(entry);
      running.add(entry);
      entry.run();
    }
  }

  function submit<T>(start: Start<T>): PoolTask<T> {
    if (isClosed) throw new DroverError("the pool is closed");
    const entry = new PoolEntry(start as Start<never>, (over) => (queued.delete(over), running.delete(over), fill()));
    queued.add(entry);
    fill();
    return entry;
  }

  function close(): void {
    isClosed = true;
    for (const entry of [...queued, ...running]) entry.cancel();
    threads.close();
  }

  function call<A extends unknown[], R>(task: Task<A, R>, args: A): PoolTask<R> {
    const { fullName, name } = asKnownTask(task);
    const bytes = encodeArguments(name, args);
    return submit((done: (value: R) => void, fail) => {
      const thread = threads.take();
      thread.ask([fullName, bytes, [], [], name, process.cwd(), 1], {
        answered([returned]): void {
          thread.release();
          try {
            if (returned instanceof Uint8Array) done(decode(returned) as R);
            else fail(errorOf(name, returned));
          } catch (error) {
            fail(error);
          }
        },
        noted: ([fd, data]) => writeAll(fd, data),
        crashed: (error, exitCode) => fail(errorOf(name, describeCrash(error, exitCode))),
      });
      return () => thread.end();
    });
  }

  const sh = (words: string | readonly string[]): PoolTask<number> =>
    submit(command(typeof words === "string" ? ["/bin/sh", "-c", words] : words));
  return { call, sh, close, [Symbol.dispose]: close };
}
