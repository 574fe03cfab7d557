// Starts one process of an HTCondor job, in place or in a scratch folder.
import { existsSync, mkdirSync } from "node:fs";
import { basename, dirname, resolve } from "node:path";
import { causeOf } from "../../base/errors.ts";
import type { TaskFiles } from "../../engine/graph/task.ts";
import type { Assignment } from "../../engine/protocol/messages.ts";
import type { Completion, Execution, Runner } from "../../engine/worker/runner.ts";
import { failedWith } from "../../runners/async-attempt.ts";
import type { RunnerContext } from "../../runners/process/context.ts";
import { isExecutableFile } from "../../runners/process/lookup.ts";
import { stagingRunner } from "../../runners/staging.ts";
import { temporaryFolder } from "../../system/temporary-folder.ts";
import { passedVariables } from "./environment.ts";
import type { CondorOrder } from "./order.ts";
import type { CondorJob, FileTransfer } from "./submit/job.ts";

export class JobRunner {
  private readonly staging: Runner;
  private readonly runnable = new Set<string>();
  private readonly environments = new Map<string, Record<string, string>>();

  constructor(private readonly context: RunnerContext) {
    this.staging = stagingRunner(context.reactor, context.processes);
  }

  start(assignment: Assignment, { job, variables }: CondorOrder, complete: (result: Completion) => void): Execution {
    const { argv, cwd, env, getenv, streams, staysInPlace } = job!;
    const extras = {
      ...assignment.extras,
      cwd,
      env,
      files: streams,
      inherited: this.environmentFor(getenv, variables),
    };
    const transfer = job!.transfer ?? (staysInPlace || this.canRunInPlace(argv[0]!) ? undefined : { newFilesTo: "." });
    for (const path of [streams?.stdout, streams?.stderr]) {
      const folder = path?.includes("/") && dirname(resolve(cwd ?? ".", path));
      try {
        if (folder) mkdirSync(folder, { recursive: true });
      } catch (error) {
        complete(failedWith(`cannot make the folder ${folder}: ${causeOf(error)}`));
        return { signal: () => {} };
      }
    }
    if (!transfer) return this.context.processes.start({ ...assignment, argv, extras }, complete);
    const [words, files] = this.transferred(job!, transfer);
    return this.staging.start({ ...assignment, argv: words, extras: { ...extras, files } }, complete);
  }

  private transferred({ argv, streams }: CondorJob, transfer: FileTransfer): [string[], TaskFiles] {
    const [program = "", ...words] = argv, inputs = [...transfer.inputs ?? []];
    if (streams?.stdin && streams.stdin !== "/dev/null") inputs.push({ from: streams.stdin, to: "./" });
    if (!transfer.leavesExecutable) inputs.push({ from: program, to: "./", isExecutable: true });
    const scratch = { scratch: temporaryFolder(), folderVariables: ["_CONDOR_SCRATCH_DIR"] };
    const files = { ...transfer, ...streams, ...scratch, inputs };
    return [transfer.leavesExecutable ? argv : [`./${basename(program)}`, ...words], files];
  }

  /** A program that is missing is best reported by the attempt to start it. */
  private canRunInPlace(program: string): boolean {
    if (!this.runnable.has(program) && isExecutableFile(program)) this.runnable.add(program);
    return this.runnable.has(program) || !existsSync(program);
  }

  private environmentFor(getenv = "", variables?: CondorOrder["variables"]): Record<string, string> {
    const key = variables ? JSON.stringify([getenv, variables]) : getenv;
    if (!this.environments.has(key)) {
      this.environments.set(
        key,
        passedVariables({ ...this.context.environment.shared.variables, ...variables }, getenv),
      );
    }
    return this.environments.get(key)!;
  }
}
