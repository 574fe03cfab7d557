// Runs one attempt of a JDL node on this host: stages it, starts it as a process and delivers its outputs.
import { mkdirSync, mkdtempSync, rmdirSync, writeFileSync } from "node:fs";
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
import {
  closeStreams,
  directCommand,
  findExecutable,
  isSimple,
  openStreams,
  type Streams,
  withEnvironment,
} from "./direct.ts";
import { removeTree, type RunFolders } from "./folders.ts";
import { moduleTask } from "./module.ts";
import type { Break, Order, Report } from "./order.ts";
import { scriptCommand, scriptFailure } from "./script.ts";
import { deliverOutputs, NotProduced, stageInputs } from "./staging.ts";
import { NodeStates } from "./states.ts";
import { Terminal } from "./terminal.ts";

/** A shell's exit code for a program that it cannot find. */
const NOT_FOUND = 127;

export class JobRunner implements Runner {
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
    return new JobAttempt(this, assignment, `${this.folder}/${++this.count}`, complete);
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

class JobAttempt implements Execution {
  private readonly order: Order;
  private readonly work: string;
  private process: Execution | undefined;
  private states: NodeStates | undefined;
  private terminal: Terminal | undefined;
  /** Why the program could not be started without the script. */
  private startFailure: string | undefined;
  private usesScript = false;
  private wasSignalled = false;

  constructor(
    private readonly runner: JobRunner,
    private readonly assignment: Assignment,
    private readonly folder: string,
    private readonly complete: (completion: Completion) => void,
  ) {
    this.order = assignment.extras!.payload as Order;
    this.work = this.order.job.checkpoint ? `${folder}/work` : folder;
    try {
      this.launch();
    } catch (error) {
      const report: Report = { broke: error instanceof NotProduced ? "final" : "shallow" };
      removeTree(folder);
      complete({ status: statusOfExit(1), reason: causeOf(error), value: report });
    }
  }

  signal(signal: number): void {
    this.wasSignalled = true;
    this.process?.signal(signal);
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

  private launch(): void {
    const { runner, order, order: { job }, folder, work, assignment: { id, extras } } = this;
    trying(
      `make a folder in ${runner.folders.shown}`,
      () => new Set([folder, work]).forEach((path) => mkdirSync(path)),
    );
    stageInputs(order, work, runner.folders);
    const hosts = hostsToUse(job.resources, extras!.hosts);
    const env: Record<string, string> = { DROVER_NODEFILE: runner.nodeFile(hosts, job.resources.cpus) };
    if (isModule(job.executable)) return this.startModule(env);
    if (isSimple(job) && this.startDirectly(env)) return;
    if (job.checkpoint) {
      env.DROVER_CHKPT = (this.states = new NodeStates(job, id, runner.folders)).prepare(folder, work);
    }
    if (job.interactive) this.terminal = new Terminal(runner.context.reactor, job, work);
    const launch = job.mpi ? this.mpiLaunch(hosts, env) : undefined;
    this.usesScript = true;
    const command = scriptCommand(job, id, this.failureFile, launch);
    const task = this.asProcess(command, env, this.terminal?.streams);
    this.process = runner.context.processes.start(task, (completion) => this.finish(completion));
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

  /** Returns whether it started. If not, the script gets its turn: it also runs a file that has no `#!` line. */
  private startDirectly(given: Record<string, string>): boolean {
    const { order: { job }, work } = this;
    const env = this.variables(given);
    const command = directCommand(job, work, this.searchPath(env));
    const streams = command && openStreams(job, work);
    if (!command || !streams) return false;
    let isStarting = true;
    this.process = this.runner.context.processes.start(this.asProcess(command, env, streams), (completion) => {
      if (isStarting) this.startFailure = completion.reason;
      else this.finish(completion);
    });
    isStarting = false;
    closeStreams(streams);
    return this.startFailure === undefined;
  }

  private startModule(given: Record<string, string>): void {
    const env = this.variables(given);
    const task = moduleTask(this.order.job, this.asProcess([], env, undefined), this.searchPath(env));
    this.process = this.runner.modules.start(task, (completion) => this.finish(completion));
  }

  private asProcess(argv: string[], env: Record<string, string>, streams: Streams | undefined): Assignment {
    const { assignment, order: { job } } = this;
    // This sets the thread count: a job that starts once, on one host, may use all its CPUs as threads.
    const isSpread = (assignment.extras!.hosts?.length ?? 1) > 1;
    const ranks = job.mpi || isSpread ? assignment.cpus : undefined;
    return { ...assignment, argv, extras: { ...assignment.extras, cwd: this.work, env, streams, ranks } };
  }

  /** The program's own exit code, or its death, is no break. The death of the script around it is. */
  private breakOf({ status, reason }: Completion): { broke: Break; reason?: string } | undefined {
    if (status === 0 || !this.usesScript) return undefined;
    if (reason?.startsWith("cannot run")) return { broke: "shallow", reason };
    if (signalOf(status) !== 0) return { broke: "deep", reason };
    const isNotFound = status === statusOfExit(NOT_FOUND) && this.startFailure?.includes("interpreter");
    return isNotFound ? { broke: "shallow", reason: this.startFailure } : scriptFailure(this.failureFile);
  }

  private finish(completion: Completion): void {
    const { order, work, states } = this;
    let failure = this.breakOf(completion);
    let warnings = states?.warnings ?? [];
    this.terminal?.close();
    try {
      if (failure?.broke !== "shallow" && order.job.outputs.length > 0) {
        const missing = deliverOutputs(order, this.assignment.id, work, this.runner.folders);
        if (!this.wasSignalled) warnings = [...warnings, ...missing];
      }
      if (completion.status === 0 && !this.wasSignalled) states?.finish();
    } catch (error) {
      failure = { broke: "deep", reason: causeOf(error) };
      completion.status ||= statusOfExit(1);
    }
    this.removeFolder();
    if (failure?.reason) completion.reason = failure.reason;
    if (failure || warnings.length > 0) completion.value = { broke: failure?.broke, warnings } satisfies Report;
    this.complete(completion);
  }

  private removeFolder(): void {
    if (this.usesScript || this.order.job.inputs.length > 0) return removeTree(this.folder);
    try {
      rmdirSync(this.folder);
    } catch {
      removeTree(this.folder);
    }
  }
}
