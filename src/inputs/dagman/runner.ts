// Runs a node on a worker: its PRE script, its job and its POST script, as one attempt. The last of them decides.
import { appendFileSync, existsSync, readFileSync } from "node:fs";
import { resolve } from "node:path";
import { crc32 } from "../../../ffi/checksum.ts";
import { trying } from "../../base/errors.ts";
import { describeStatus, statusOfExit } from "../../base/status.ts";
import { formatDuration } from "../../base/units.ts";
import { describeOutcome } from "../../engine/coordinator/wording.ts";
import { type Assignment, CHUNK_BYTES } from "../../engine/protocol/messages.ts";
import { type Completion, type Execution, joinStreams, type Runner } from "../../engine/worker/runner.ts";
import { AsyncAttempt, failedWith } from "../../runners/async-attempt.ts";
import type { RunnerContext } from "../../runners/process/context.ts";
import type { NodeScript } from "./dag.ts";
import { JobRunner } from "./job-runner.ts";
import { type CondorOrder, exitValueOf, type NodeProgress } from "./order.ts";
import { resultMacro, withMacros } from "./script-macros.ts";
import { evaluate } from "./submit/expressions.ts";

/** A file that cannot be read counts as changed. The coordinator then reads it, and reports the cause. */
function isCurrent({ job, sources = [] }: CondorOrder): boolean {
  try {
    return job !== undefined && sources.every(([path, checksum]) => crc32(readFileSync(path)) === checksum);
  } catch {
    return false;
  }
}

function paused(progress: NodeProgress, reason: string): Completion {
  return { status: 0, outcome: "paused", reason, value: progress };
}

class CondorAttempt {
  /** Of every program that has run. */
  private readonly completions: Completion[] = [];

  constructor(
    private readonly context: RunnerContext,
    private readonly jobs: JobRunner,
    private readonly attempt: AsyncAttempt,
    private readonly assignment: Assignment,
    private readonly order: CondorOrder,
  ) {}

  async run(): Promise<Completion> {
    const { completions } = this, last = await this.runStages().catch(failedWith);
    return {
      ...last,
      // A POST script may overrule the job, so no failure is sure to repeat itself.
      isPermanent: undefined,
      stdout: joinStreams(completions.flatMap(({ stdout }) => stdout ?? [])),
      stderr: joinStreams(completions.flatMap(({ stderr }) => stderr ?? [])),
      cpuSeconds: completions.reduce((sum, { cpuSeconds = 0 }) => sum + cpuSeconds, 0),
      peakMemory: Math.max(0, ...completions.map(({ peakMemory = 0 }) => peakMemory)) || undefined,
    };
  }

  private async runStages(): Promise<Completion> {
    const { attempt, order } = this, { pre, post, preSkip } = order.scripts ?? {};
    let progress: NodeProgress = { ...order.scripts?.progress ?? { stage: "job" }, deferral: undefined };
    let job: Completion | undefined;
    if (progress.stage === "pre" && pre) {
      const result = await this.runScript("PRE", pre, progress);
      if (result.outcome === "paused") return result;
      if (result.status !== 0) return exitValueOf(result.status) === preSkip ? { status: 0 } : result;
      progress = { stage: "job", preCode: 0 };
    }
    if (progress.stage !== "post") {
      if (!isCurrent(order)) return paused({ ...progress, stage: "job" }, "its job is submitted next");
      job = await this.runJob();
      if (!post || attempt.isSignalled) return job;
      const jobCode = exitValueOf(job.status);
      const problem = jobCode === 0 ? undefined : describeOutcome(job.outcome ?? "failed", job.status, job.reason);
      progress = { ...progress, stage: "post", jobCode, processCodes: [jobCode], problem };
    }
    const result = await this.runScript("POST", withMacros(post!, (name) => resultMacro(progress, name)), progress);
    if (result.status === 0 || progress.problem === undefined) return result;
    return { ...result, outcome: job?.outcome, reason: `${result.reason}, as did its job: ${progress.problem}` };
  }

  private async runProgram(start: Parameters<AsyncAttempt["run"]>[0]): Promise<Completion> {
    const completion = await this.attempt.run(start).catch(failedWith);
    this.completions.push(completion);
    return completion;
  }

  private async runJob(): Promise<Completion> {
    const { jobs, assignment, order, attempt } = this,
      { isNoop, retries: { count = 0, until = "false" } = {} } = order.job!;
    if (isNoop) return { status: 0 };
    for (let retry = 0;; retry++) {
      const result = await this.runProgram((complete) => jobs.start(assignment, order, complete));
      if (result.status === 0 || retry === count || attempt.isSignalled) return result;
      const exitCode = (key: string): string | undefined =>
        key === "exitcode" ? `${exitValueOf(result.status)}` : undefined;
      if (evaluate(until, { file: "retry_until", line: 1 }, exitCode) === true) return result;
    }
  }

  private async runScript(when: string, script: NodeScript, progress: NodeProgress): Promise<Completion> {
    const { assignment, order: { variables, scripts }, context } = this, cwd = scripts!.folder;
    const [name = "", ...words] = script.argv;
    const argv = [name.includes("/") || existsSync(resolve(cwd, name)) ? resolve(cwd, name) : name, ...words];
    const task = { ...assignment, argv, extras: { ...assignment.extras, cwd, env: variables } };
    const result = await this.runProgram((complete) => context.processes.start(task, complete));
    if (script.debug) this.appendOutput(result, resolve(cwd, script.debug.file), script.debug.streams);
    if (!result.reason && exitValueOf(result.status) === script.defer?.code) {
      const deferral = script.defer.seconds;
      return paused({ ...progress, deferral }, `its ${when} script is deferred for ${formatDuration(deferral)}`);
    }
    if (result.status === 0) return result;
    // A message leaves out an exit code of 1 if there is a reason, since drover's own failures have that code.
    const cause = result.reason ?? (result.status === statusOfExit(1) ? describeStatus(result.status) : undefined);
    return { ...result, reason: `its ${when} script failed${cause ? ` (${cause})` : ""}` };
  }

  private appendOutput(result: Completion, path: string, names: readonly ("stdout" | "stderr")[]): void {
    for (const stream of names.flatMap((name) => result[name] ?? [])) {
      for (let at = 0; at < stream.size; at += CHUNK_BYTES) {
        trying(`write ${path}`, () => appendFileSync(path, stream.read(at, Math.min(CHUNK_BYTES, stream.size - at))));
      }
    }
  }
}

export class CondorRunner implements Runner {
  private readonly jobs: JobRunner;

  constructor(private readonly context: RunnerContext) {
    this.jobs = new JobRunner(context);
  }

  start(assignment: Assignment, complete: (completion: Completion) => void): Execution {
    const { context, jobs } = this, order = assignment.extras!.payload as CondorOrder, { job } = order;
    // Most nodes are one plain process, which needs no promises.
    const isPlain = job && !order.scripts && !job.retries && !job.isNoop;
    if (isPlain && isCurrent(order)) return jobs.start(assignment, order, complete);
    const run = (attempt: AsyncAttempt): Promise<Completion> =>
      new CondorAttempt(context, jobs, attempt, assignment, order).run();
    return new AsyncAttempt(context.reactor, run, complete);
  }
}
