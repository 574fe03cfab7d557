// Runs one attempt of a JDL node on this host: stages it, starts it as a process and delivers its outputs.
import { mkdirSync, mkdtempSync, rmdirSync, writeFileSync } from "node:fs";
import { causeOf, trying } from "../base/errors.ts";
import { signalOf, statusOfExit } from "../base/status.ts";
import type { RunnerContext } from "../processes/context.ts";
import type { Assignment } from "../protocol/messages.ts";
import { mpiexecLaunch } from "../sites/manager.ts";
import type { Completion, Execution, Runner } from "../worker/runner.ts";
import {
  closeStreams,
  directCommand,
  isSimple,
  openStreams,
  scriptCommand,
  scriptFailure,
  type Streams,
} from "./command.ts";
import { nodeFileText, type Share, sharesOf } from "./cpus.ts";
import { removeTree, type RunFolders } from "./folders.ts";
import type { Break, Order, Report } from "./order.ts";
import { deliverOutputs, NotProduced, stageInputs } from "./staging.ts";
import { NodeStates } from "./states.ts";
import { Terminal } from "./terminal.ts";

export class JobRunner implements Runner {
  /** Each rank has its own, so that ranks do not contend for one folder on a shared file system. */
  private readonly folder: string;
  private readonly nodeFiles = new Map<string, string>();
  private count = 0;

  constructor(readonly context: RunnerContext, readonly folders: RunFolders) {
    const what = `make a folder in ${folders.shown}, which all hosts must share`;
    this.folder = trying(what, () => mkdtempSync(`${folders.work}/${context.welcome.rank}-`));
  }

  start(assignment: Assignment, complete: (completion: Completion) => void): Execution {
    return new JobAttempt(this, assignment, `${this.folder}/${++this.count}`, complete);
  }

  nodeFile(shares: readonly Share[]): string {
    const text = nodeFileText(shares);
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

  private launch(): void {
    const { runner, order, order: { job }, folder, work, assignment: { id, extras } } = this;
    trying(
      `make a folder in ${runner.folders.shown}`,
      () => new Set([folder, work]).forEach((path) => mkdirSync(path)),
    );
    stageInputs(order, work, runner.folders);
    const shares = sharesOf(job.resources, extras!.hosts);
    const env: Record<string, string> = { DROVER_NODEFILE: runner.nodeFile(shares) };
    if (isSimple(job) && this.startDirectly(env)) return;
    if (job.checkpoint) {
      env.DROVER_CHKPT = (this.states = new NodeStates(job, id, runner.folders)).prepare(folder, work);
    }
    if (job.interactive) this.terminal = new Terminal(runner.context.reactor, job, work);
    const launch = job.mpi ? mpiexecLaunch(undefined, `-n ${job.resources.cpus}`) : undefined;
    this.usesScript = true;
    const command = scriptCommand(job, id, this.failureFile, launch);
    this.startProcess(command, env, this.terminal?.streams, (completion) => this.finish(completion));
  }

  /** Returns whether it started. If not, the script gets its turn: it also runs a file that has no `#!` line. */
  private startDirectly(given: Record<string, string>): boolean {
    const { order: { job }, work, assignment: { id, extras } } = this;
    const env = { ...given, DROVER_JOB_ID: id, GLITE_WMS_JOBID: id, ...extras!.env };
    const command = directCommand(job, work, extras!.env?.PATH ?? this.runner.context.environment.inherited.PATH);
    const streams = command && openStreams(job, work);
    if (!command || !streams) return false;
    let state: "starting" | "running" | "refused" = "starting";
    this.startProcess(command, env, streams, (completion) => {
      if (state === "running") this.finish(completion);
      else state = "refused";
    });
    closeStreams(streams);
    if (state !== "starting") return false;
    state = "running";
    return true;
  }

  private startProcess(
    argv: string[],
    env: Record<string, string>,
    streams: Streams | undefined,
    onEnd: (completion: Completion) => void,
  ): void {
    const { assignment, order: { job } } = this;
    // Only an MPICH job's CPUs are ranks. Any other starts once, and may use them as threads.
    const ranks = job.mpi ? job.resources.cpus : assignment.extras!.hosts?.[1] && assignment.cpus;
    const extras = { ...assignment.extras, cwd: this.work, env, streams, ranks };
    this.process = this.runner.context.processes.start({ ...assignment, argv, extras }, onEnd);
  }

  /** The program's own exit code, or its death, is no break. The death of the script around it is. */
  private breakOf({ status, reason }: Completion): { broke: Break; reason?: string } | undefined {
    if (status === 0 || !this.usesScript) return undefined;
    if (reason?.startsWith("cannot run")) return { broke: "shallow", reason };
    return signalOf(status) === 0 ? scriptFailure(this.failureFile) : { broke: "deep", reason };
  }

  private finish(completion: Completion): void {
    const { order, work, states } = this;
    let failure = this.breakOf(completion);
    let warnings = states?.warnings ?? [];
    this.terminal?.close();
    try {
      if (failure?.broke !== "shallow" && (order.job.outputs.length > 0)) {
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
