// A job whose Executable is a WASI module. No shell runs, so the job must not need one.
import { DroverError } from "../../base/errors.ts";
import { plainWords } from "../../base/shell.ts";
import type { JobDescription } from "../../languages/jdl/job.ts";
import type { Assignment } from "../../engine/protocol/messages.ts";
import { type Redirections, WASI_RUNNER } from "../../runners/wasi/order.ts";
import { findExecutable, isSimple } from "./direct.ts";

/** `task` is the job as a process would get it, in the folder that holds its InputSandbox. */
export function moduleTask(job: JobDescription, task: Assignment, searchPath: string): Assignment {
  const words = plainWords(job.arguments);
  if (!words) throw new DroverError("no shell reads the Arguments of a WASI module; put $, *, > and the like in ' '");
  if (!isSimple(job)) {
    throw new DroverError(
      "a WASI module needs a Normal job with no Prologue or Epilogue, and streams in its own folder",
    );
  }
  const program = findExecutable(job, task.extras!.cwd!, searchPath) ?? job.executable;
  const payload: Redirections = { stdin: job.stdInput, stdout: job.stdOutput, stderr: job.stdError };
  return {
    ...task,
    argv: [program, ...words],
    extras: { ...task.extras, runner: WASI_RUNNER, payload, inputs: ["."] },
  };
}
