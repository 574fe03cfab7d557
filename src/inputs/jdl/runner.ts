// Turns an attempt of a JDL node into an ordinary staged task. That is done here and not on the coordinator, because
// the command depends on this host's PATH and on the attempt's folder, and the outputs' names on what the job made.
import { mkdtempSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { trying } from "../../base/errors.ts";
import { shellJoin } from "../../base/shell.ts";
import { signalOf, statusOfExit } from "../../base/status.ts";
import type { RunnerContext } from "../../runners/process/context.ts";
import { hostsOfRanks, MpiTaskRunner } from "../../runners/process/mpi-task.ts";
import type { Assignment, Extras } from "../../engine/protocol/messages.ts";
import { PROCESS_RUNNER, Runners } from "../../runners/registry.ts";
import type { LaunchLine } from "../../system/batch/manager.ts";
import type { Completion, Execution, Runner } from "../../engine/worker/runner.ts";
import { isModule, WASI_RUNNER } from "../../runners/wasi/order.ts";
import { type Hosts, hostsToUse } from "./cpus.ts";
import { AsyncAttempt, failedWith } from "../../runners/async-attempt.ts";
import { runStaged } from "../../runners/staging.ts";
import { directCommand, findExecutable, scriptCommand, scriptFailure, withEnvironment } from "./command.ts";
import type { RunFolders } from "./folders.ts";
import type { Break, NodeOrder, NodeReport } from "./order.ts";
import { deliverOutputs, inputsOf, NotProduced } from "./sandboxes.ts";
import { NodeStates } from "./states.ts";
import { JobTerminal } from "./terminal.ts";

/** A shell's exit code for a program that it cannot find. */
const NOT_FOUND = 127;

export class NodeRunner implements Runner {
  /** Each rank has its own, so that ranks do not contend for one folder on a shared file system. */
  readonly folder: string;
  private readonly nodeFiles = new Map<string, string>();
  private lazyMpi: MpiTaskRunner | undefined;
  readonly runners: Runners;

  constructor(readonly context: RunnerContext, readonly folders: RunFolders) {
    this.runners = new Runners(context);
    const what = `make a folder in ${folders.shown}, which all hosts must share`;
    this.folder = trying(what, () => mkdtempSync(`${folders.work}/${context.welcome.rank}-`));
  }

  start(assignment: Assignment, complete: (completion: Completion) => void): Execution {
    return new AsyncAttempt(
      this.context.reactor,
      (attempt) => new NodeAttempt(this, assignment, attempt).run(),
      complete,
    );
  }

  close(): Promise<void> {
    return this.runners.close();
  }

  get mpi(): MpiTaskRunner {
    return this.lazyMpi ??= new MpiTaskRunner(this.context);
  }

  nodeFile(hosts: Hosts, cpus: number): string {
    const text = `${hostsOfRanks(hosts, cpus, 1).join("\n")}\n`;
    let path = this.nodeFiles.get(text);
    if (!path) {
      writeFileSync(path = `${this.folder}/hosts-${this.nodeFiles.size}`, text);
      this.nodeFiles.set(text, path);
    }
    return path;
  }
}

class NodeAttempt {
  private readonly order: NodeOrder;
  /** The working folder within the attempt's own, which a checkpointable job needs for other files. */
  private readonly work: string;
  private states: NodeStates | undefined;
  private broke: Break | undefined;
  private warnings: string[] = [];

  constructor(
    private readonly runner: NodeRunner,
    private readonly assignment: Assignment,
    private readonly attempt: AsyncAttempt,
  ) {
    this.order = assignment.extras!.payload as NodeOrder;
    this.work = this.order.job.checkpoint ? "work" : ".";
  }

  async run(): Promise<Completion> {
    const { order: { job }, runner: { folder: scratch, folders }, work } = this;
    let completion: Completion;
    try {
      if (job.checkpoint) this.states = new NodeStates(job, this.assignment.id, folders);
      completion = await runStaged(this.attempt, {
        scratch,
        home: ".",
        inputs: [...inputsOf(job, work, folders), ...this.states?.partsInto(work) ?? []],
        run: (folder) => this.runIn(folder),
        deliver: (folder, completion) => this.deliver(folder, completion),
        keep: (folder) => (this.broke = "deep", folders.keepUndelivered(folder)),
      });
    } catch (error) {
      this.broke = error instanceof NotProduced ? "final" : "shallow";
      completion = failedWith(error);
    }
    const report: NodeReport = { broke: this.broke, warnings: [...this.states?.warnings ?? [], ...this.warnings] };
    return report.broke || report.warnings!.length > 0 ? { ...completion, value: report } : completion;
  }

  private async runIn(folder: string): Promise<Completion> {
    const { runner, order: { job }, assignment: { id, extras } } = this;
    const { environment, reactor } = runner.context, cwd = join(folder, this.work);
    const hosts = hostsToUse(job.resources, extras!.hosts);
    const given: Record<string, string> = { DROVER_NODEFILE: runner.nodeFile(hosts, job.resources.cpus) };
    if (this.states) given.DROVER_CHKPT = this.states.prepare(folder, cwd);
    const outer = (): Record<string, string> => ({
      ...environment.shared.variables,
      ...environment.variablesOf(this.asTask([], { cwd })),
    });
    const env = withEnvironment(job, { ...given, DROVER_JOB_ID: id, GLITE_WMS_JOBID: id }, outer);
    const searchPath = env.PATH ?? environment.inherited.PATH ?? "";

    const command = directCommand(job, cwd, searchPath);
    const files = { stdin: job.stdInput, stdout: job.stdOutput, stderr: job.stdError };
    const direct = command && await this.start(command, { cwd, env, files });
    if (direct && (isModule(job.executable) || !hasNotStarted(direct))) return direct;

    // The script also runs a file that has no `#!` line, and words a failure to start as a site would.
    // The program tells which MPI to use. It may not exist until the Prologue has run.
    const program = findExecutable(job, cwd, searchPath) ?? `${cwd}/${job.executable}`;
    const launch = job.mpi ? this.mpiLaunch(program, { hosts, env, cwd }, `${folder}.hosts`) : undefined;
    const terminal = job.interactive ? new JobTerminal(reactor, job, cwd) : undefined;
    const script = scriptCommand(job, id, `${folder}.failure`, launch);
    const completion = await this.start(script, { cwd, env: given, streams: terminal?.streams, redirections: files })
      .finally(() => terminal?.close());
    const failure = breakOf(completion, `${folder}.failure`, direct?.reason) ??
      (terminal?.problem ? { broke: "deep", reason: terminal.problem } : undefined);
    if (!failure) return completion;
    this.broke = failure.broke;
    return { ...completion, status: completion.status || statusOfExit(1), reason: failure.reason ?? completion.reason };
  }

  /** The launcher that any MPI task gets, for the script to put before the program. */
  private mpiLaunch(program: string, more: Extras, nodefile: string): LaunchLine {
    const { assignment } = this, ranks = this.order.job.resources.cpus;
    const task = { ...assignment, argv: [program], cpus: ranks, extras: { ...assignment.extras, ...more, ranks } };
    return { prepare: "", command: shellJoin(this.runner.mpi.launchCommand(task, nodefile).slice(0, -1)) };
  }

  private asTask(argv: string[], more: Extras): Assignment {
    const { assignment, order: { job } } = this;
    // This sets the thread count: a job that starts once, on one host, may use all its CPUs as threads.
    const isSpread = (assignment.extras!.hosts?.length ?? 1) > 1;
    const ranks = job.mpi || isSpread ? assignment.cpus : undefined;
    const runner = isModule(job.executable) ? WASI_RUNNER : PROCESS_RUNNER;
    return { ...assignment, argv, extras: { ...assignment.extras, ...more, ranks, runner, inputs: ["."] } };
  }

  private start(argv: string[], more: Extras): Promise<Completion> {
    return this.attempt.run((complete) => this.runner.runners.start(this.asTask(argv, more), complete));
  }

  /** As on a site, the outputs of a job that was stopped are delivered too. */
  private async deliver(folder: string, completion: Completion): Promise<Completion> {
    const { order, attempt: { isSignalled, copyOptions }, runner: { folders }, assignment: { id } } = this;
    if (this.broke !== "shallow" && order.job.outputs.length > 0) {
      const warnings = await deliverOutputs(order, { id, work: join(folder, this.work), folders }, copyOptions);
      if (!isSignalled) this.warnings = warnings;
    }
    if (completion.status === 0 && !isSignalled) this.states?.finish();
    return completion;
  }
}

function hasNotStarted({ reason }: Completion): boolean {
  return reason?.startsWith("cannot run") ?? false;
}

/**
 * The attempt is broken if the script around the program gave up or was killed, however the program itself ended.
 * `startFailure` is why the program could not be started without the script.
 */
function breakOf(
  completion: Completion,
  failureFile: string,
  startFailure: string | undefined,
): { broke: Break; reason?: string } | undefined {
  const { status } = completion;
  if (status === 0) return undefined;
  if (hasNotStarted(completion)) return { broke: "shallow" };
  if (signalOf(status) !== 0) return { broke: "deep" };
  const isNotFound = status === statusOfExit(NOT_FOUND) && startFailure?.includes("interpreter");
  return isNotFound ? { broke: "shallow", reason: startFailure } : scriptFailure(failureFile);
}
