// Runs one attempt of a JDL node on this host: stages it, starts it as a process and delivers its outputs.
import { mkdirSync, mkdtempSync, writeFileSync } from "node:fs";
import { causeOf, trying } from "../../base/errors.ts";
import { shellJoin } from "../../base/shell.ts";
import { signalOf, statusOfExit } from "../../base/status.ts";
import type { RunnerContext } from "../../runners/process/context.ts";
import { hostsOfRanks, MpiTaskRunner } from "../../runners/process/mpi-task.ts";
import type { Assignment } from "../../engine/protocol/messages.ts";
import { Runners } from "../../runners/registry.ts";
import type { LaunchLine } from "../../system/batch/manager.ts";
import type { Completion, Execution, Runner } from "../../engine/worker/runner.ts";
import { isModule } from "../../runners/wasi/order.ts";
import { type Hosts, hostsToUse } from "./cpus.ts";
import { AsyncAttempt, failedWith } from "../../runners/async-attempt.ts";
import { closeStreams, type Descriptors, openStreams, removeScratch } from "../../runners/staging.ts";
import { copyAll } from "../../system/copy.ts";
import { directCommand, findExecutable, isSimple, withEnvironment } from "./direct.ts";
import type { RunFolders } from "./folders.ts";
import { moduleTask } from "./module.ts";
import type { Break, NodeOrder, NodeReport } from "./order.ts";
import { scriptCommand, scriptFailure } from "./script.ts";
import { deliverOutputs, inputsOf, NotProduced } from "./staging.ts";
import { NodeStates } from "./states.ts";
import { JobTerminal } from "./terminal.ts";

/** A shell's exit code for a program that it cannot find. */
const NOT_FOUND = 127;

export class NodeRunner implements Runner {
  /** Each rank has its own, so that ranks do not contend for one folder on a shared file system. */
  private readonly folder: string;
  private readonly nodeFiles = new Map<string, string>();
  private count = 0;
  private lazyMpi: MpiTaskRunner | undefined;
  readonly modules: Runners;

  constructor(readonly context: RunnerContext, readonly folders: RunFolders) {
    this.modules = new Runners(context);
    const what = `make a folder in ${folders.shown}, which all hosts must share`;
    this.folder = trying(what, () => mkdtempSync(`${folders.work}/${context.welcome.rank}-`));
  }

  start(assignment: Assignment, complete: (completion: Completion) => void): Execution {
    const folder = `${this.folder}/${++this.count}`;
    return new AsyncAttempt(
      this.context.reactor,
      (attempt) => new NodeAttempt(this, assignment, folder, attempt).run(),
      complete,
    );
  }

  close(): Promise<void> {
    return this.modules.close();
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
  private readonly work: string;
  private states: NodeStates | undefined;
  private terminal: JobTerminal | undefined;
  /** Why the program could not be started without the script. */
  private startFailure: string | undefined;
  private usesScript = false;

  constructor(
    private readonly runner: NodeRunner,
    private readonly assignment: Assignment,
    private readonly folder: string,
    private readonly attempt: AsyncAttempt,
  ) {
    this.order = assignment.extras!.payload as NodeOrder;
    this.work = this.order.job.checkpoint ? `${folder}/work` : folder;
  }

  async run(): Promise<Completion> {
    let completion: Completion;
    try {
      completion = await this.launch();
    } catch (error) {
      await removeScratch(this.folder);
      return {
        ...failedWith(error),
        value: { broke: error instanceof NotProduced ? "final" : "shallow" } satisfies NodeReport,
      };
    } finally {
      this.terminal?.close();
    }
    return await this.finish(completion);
  }

  private get failureFile(): string {
    return `${this.folder}.failure`;
  }

  /** What the job adds to the variables of any task. */
  private variables(given: Record<string, string>): Record<string, string> {
    const { assignment, runner: { context: { environment } } } = this;
    const outer = (): Record<string, string> => ({
      ...environment.shared.variables,
      ...environment.variablesOf(this.asProcess([], {}, undefined)),
    });
    return withEnvironment(
      this.order.job,
      { ...given, DROVER_JOB_ID: assignment.id, GLITE_WMS_JOBID: assignment.id },
      outer,
    );
  }

  private searchPath(env: Record<string, string>): string {
    return env.PATH ?? this.runner.context.environment.inherited.PATH ?? "";
  }

  private async launch(): Promise<Completion> {
    const { runner, attempt, order: { job }, folder, work, assignment: { id, extras } } = this;
    trying(
      `make a folder in ${runner.folders.shown}`,
      () => new Set([folder, work]).forEach((path) => mkdirSync(path)),
    );
    if (job.checkpoint) this.states = new NodeStates(job, id, runner.folders);
    const inputs = [...inputsOf(job, work, runner.folders), ...this.states?.partsInto(work) ?? []];
    if (inputs.length > 0) await copyAll(inputs, attempt.copyOptions);
    const hosts = hostsToUse(job.resources, extras!.hosts);
    const env: Record<string, string> = { DROVER_NODEFILE: runner.nodeFile(hosts, job.resources.cpus) };
    if (isModule(job.executable)) return await this.runModule(env);
    const direct = isSimple(job) ? await this.runDirectly(env) : undefined;
    if (direct) return direct;
    if (this.states) env.DROVER_CHKPT = this.states.prepare(folder);
    if (job.interactive) this.terminal = new JobTerminal(runner.context.reactor, job, work);
    const launch = job.mpi ? this.mpiLaunch(hosts, env) : undefined;
    this.usesScript = true;
    const task = this.asProcess(scriptCommand(job, id, this.failureFile, launch), env, this.terminal?.streams);
    return await attempt.run((complete) => runner.context.processes.start(task, complete));
  }

  /** The launcher that any MPI task gets, for the script to put before the program. */
  private mpiLaunch(hosts: Hosts, given: Record<string, string>): LaunchLine {
    const { assignment, order: { job }, work } = this;
    const { extras } = assignment;
    const env = this.variables(given);
    const ranks = job.resources.cpus;
    // The program tells which MPI to use. It may not exist until the Prologue has run.
    const argv = [findExecutable(job, work, this.searchPath(env)) ?? `${work}/${job.executable}`];
    const task = { ...assignment, argv, cpus: ranks, extras: { ...extras, ranks, hosts, env, cwd: work } };
    return {
      prepare: "",
      command: shellJoin(this.runner.mpi.launchCommand(task, `${this.folder}.hosts`).slice(0, -1)),
    };
  }

  /** Undefined if it did not start. Then the script gets its turn, which also runs a file that has no `#!` line. */
  private async runDirectly(given: Record<string, string>): Promise<Completion | undefined> {
    const { order: { job }, work, runner: { context: { processes } } } = this;
    const env = this.variables(given);
    const command = directCommand(job, work, this.searchPath(env));
    if (!command) return undefined;
    let streams: Descriptors;
    try {
      streams = openStreams({ stdin: job.stdInput, stdout: job.stdOutput, stderr: job.stdError }, work);
    } catch {
      // The script meets the same fault, and words it as a site would.
      return undefined;
    }
    const ending = this.attempt.run((complete) => processes.start(this.asProcess(command, env, streams), complete));
    closeStreams(streams);
    const completion = await ending;
    if (!completion.reason?.startsWith("cannot run")) return completion;
    this.startFailure = completion.reason;
  }

  private runModule(given: Record<string, string>): Promise<Completion> {
    const env = this.variables(given);
    const task = moduleTask(this.order.job, this.asProcess([], env, undefined), this.searchPath(env));
    return this.attempt.run((complete) => this.runner.modules.start(task, complete));
  }

  private asProcess(argv: string[], env: Record<string, string>, streams: Descriptors | undefined): Assignment {
    const { assignment, order: { job } } = this;
    // This sets the thread count: a job that starts once, on one host, may use all its CPUs as threads.
    const isSpread = (assignment.extras!.hosts?.length ?? 1) > 1;
    const ranks = job.mpi || isSpread ? assignment.cpus : undefined;
    return { ...assignment, argv, extras: { ...assignment.extras, cwd: this.work, env, streams, ranks } };
  }

  /** The attempt is broken if the script around the program gave up or was killed, however the program itself ended. */
  private breakOf({ status, reason }: Completion): { broke: Break; reason?: string } | undefined {
    if (status === 0 || !this.usesScript) return undefined;
    if (reason?.startsWith("cannot run")) return { broke: "shallow", reason };
    if (signalOf(status) !== 0) return { broke: "deep", reason };
    const isNotFound = status === statusOfExit(NOT_FOUND) && this.startFailure?.includes("interpreter");
    return isNotFound ? { broke: "shallow", reason: this.startFailure } : scriptFailure(this.failureFile);
  }

  private async finish(completion: Completion): Promise<Completion> {
    const { order, work, states, attempt: { isSignalled, copyOptions }, runner: { folders } } = this;
    let failure = this.breakOf(completion);
    if (this.terminal?.problem) failure ??= { broke: "deep", reason: this.terminal.problem };
    let warnings = states?.warnings ?? [];
    try {
      if (failure?.broke !== "shallow" && order.job.outputs.length > 0) {
        const missing = await deliverOutputs(order, { id: this.assignment.id, work, folders }, copyOptions);
        if (!isSignalled) warnings = [...warnings, ...missing];
      }
      if (completion.status === 0 && !isSignalled) states?.finish();
      await removeScratch(this.folder);
    } catch (error) {
      failure = {
        broke: "deep",
        reason: `${causeOf(error)}; its folder is kept: ${folders.keepUndelivered(this.folder)}`,
      };
    }
    if (failure) completion.status ||= statusOfExit(1);
    if (failure?.reason) completion.reason = failure.reason;
    if (failure || warnings.length > 0) completion.value = { broke: failure?.broke, warnings } satisfies NodeReport;
    return completion;
  }
}
