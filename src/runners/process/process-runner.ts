// Runs a task as a process and gathers what it wrote.
import { getAffinity, setAffinity } from "../../../ffi/affinity.ts";
import { type Exit, ownPeakMemory, signalGroup } from "../../../ffi/process.ts";
import { currentTime } from "../../base/clock.ts";
import { causeOf } from "../../base/errors.ts";
import { escapeControls } from "../../base/print.ts";
import { exitCodeOf, Signal, statusOfExit } from "../../base/status.ts";
import { formatSize } from "../../base/units.ts";
import { oomKillCount } from "../../system/oom.ts";
import type { Assignment, WorkerSettings } from "../../engine/protocol/messages.ts";
import { type Completion, type Execution, type Runner, streamOf } from "../../engine/worker/runner.ts";
import { WAIT_AFTER_EXIT } from "../../engine/worker/slot.ts";
import { Capture } from "./capture.ts";
import type { Child, Children } from "./children.ts";
import { type ForwardSource, removeSources, removeStaleSources, takeSources } from "./forward-sources.ts";
import { isGroupAlive } from "./groups.ts";
import type { Reactor } from "../../system/reactor.ts";
import { explainStartFailure, isPermanentFailure } from "./start-failure.ts";
import type { TaskEnvironment } from "./task-environment.ts";

/** How long output is awaited from processes that a task left in the background. */
const LINGER_SECONDS = 0.5;
const GROUP_POLL_SECONDS = 0.02;
/** Pipes that such processes still hold. Each takes a descriptor, so beyond this the oldest is closed. */
const MOST_ABANDONED_PIPES = 32;

export class ProcessRunner implements Runner {
  private abandoned: Capture[] = [];
  private explainedOomKills = oomKillCount();
  private ownMemory = 0;

  constructor(
    readonly reactor: Reactor,
    readonly children: Children,
    readonly environment: TaskEnvironment,
    readonly settings: WorkerSettings,
  ) {}

  start(assignment: Assignment, complete: (completion: Completion) => void): Execution {
    return new RunningProcess(this, assignment, complete);
  }

  abandon(capture: Capture): void {
    capture.abandon();
    this.abandoned = [...this.abandoned.filter((other) => other.isOpen), capture];
    if (this.abandoned.length > MOST_ABANDONED_PIPES) this.abandoned.shift()!.close();
  }

  /** Whether the kernel has killed a process for lack of memory that no failure has been put down to. */
  claimOomKill(): boolean {
    if (oomKillCount() <= this.explainedOomKills) return false;
    this.explainedOomKills++;
    return true;
  }

  /** A child's peak starts at drover's own size, so only a larger one is the child's. */
  peakOf({ peakMemory }: Exit): number | undefined {
    if (peakMemory > this.ownMemory) this.ownMemory = ownPeakMemory() + 1;
    return peakMemory > this.ownMemory ? peakMemory : undefined;
  }
}

class RunningProcess implements Execution {
  /** stdout, stderr, then the forwarding pipes. */
  private readonly captures: Capture[] = [];
  private readonly startedAt = currentTime();
  private child: Child | undefined;
  private exit: Exit | undefined;
  private signalSent = 0;
  private isLingering = false;
  private hasLingered = false;
  private isOver = false;

  constructor(
    private readonly runner: ProcessRunner,
    private readonly assignment: Assignment,
    private readonly complete: (completion: Completion) => void,
  ) {
    try {
      this.launch();
    } catch (error) {
      this.isOver = true;
      for (const capture of this.captures) capture.letGo();
      const [cause, program] = [explainStartFailure(error), assignment.argv[0]];
      const stderr = streamOf(
        escapeControls(`Unable to exec command ${program} for task ${assignment.id}: ${cause}\n`),
      );
      const isPermanent = isPermanentFailure(error);
      complete({ status: statusOfExit(1), reason: `cannot run ${program}: ${cause}`, stderr, isPermanent });
    }
  }

  signal(signal: number): void {
    if (this.isOver) return;
    this.signalSent = signal;
    signalGroup(this.child!.group, signal);
    if (this.exit) this.settle();
  }

  private get isLimited(): boolean {
    return this.runner.settings.strictLimits && this.assignment.memory > 0;
  }

  private launch(): void {
    const { runner, assignment, captures } = this;
    const { extras } = assignment;
    if (extras?.staleSince !== undefined) removeStaleSources(extras, extras.staleSince);
    const settle = (): void => this.settle();
    while (captures.length < 2 + (extras?.pipeForwards?.length ?? 0)) {
      captures.push(new Capture(runner.reactor, captures.length >= 2, settle));
    }
    const { environment, addedVariables } = runner.environment.encode(assignment);
    const memoryLimit = this.isLimited ? assignment.memory : undefined;
    const outputs = captures.map((capture) => capture.writeEnd);
    const { stdin: input, stdout, stderr } = extras?.streams ?? {};
    if (stdout !== undefined) outputs[0] = stdout;
    if (stderr !== undefined) outputs[1] = stderr;
    // A child inherits the CPU mask of the thread that starts it.
    const ownCpus = runner.settings.bindsCpus && extras?.cpuIds ? getAffinity() : undefined;
    if (ownCpus) setAffinity(extras!.cpuIds!);
    try {
      const launch = {
        argv: assignment.argv,
        environment,
        addedVariables,
        input,
        outputs,
        cwd: extras?.cwd,
        memoryLimit,
      };
      this.child = runner.children.start(launch, (exit) => {
        for (const capture of captures) capture.letGo();
        this.exit = exit;
        // A signal that came together with the exit interrupted no sleep, and must be seen before the doubt is over.
        if (currentTime() - this.startedAt >= WAIT_AFTER_EXIT.afterSeconds) runner.reactor.heedSignals();
        this.settle();
      });
    } finally {
      if (ownCpus) setAffinity(ownCpus);
    }
  }

  /** The process has ended, but others of its group may still have something to finish or to write. */
  private settle(): void {
    if (!this.exit || this.isOver) return;
    const { captures, runner: { reactor } } = this;
    if (this.signalSent !== 0 && this.signalSent !== Signal.kill && isGroupAlive(this.child!.group)) {
      return reactor.after(GROUP_POLL_SECONDS, () => this.settle());
    }
    const mayStillForward = this.signalSent === 0 && captures.some((capture, index) => index >= 2 && capture.isOpen);
    if (mayStillForward) return;
    if (this.hasLingered || !captures.some((capture) => capture.isOpen)) return this.finish(this.exit);
    if (this.isLingering) return;
    this.isLingering = true;
    reactor.after(LINGER_SECONDS, () => {
      this.hasLingered = true;
      this.settle();
    });
  }

  private finish(exit: Exit): void {
    const { runner, captures, assignment: { extras, memory } } = this;
    this.isOver = true;
    runner.children.forget(this.child!);
    let problem: string | undefined;
    for (const capture of captures) {
      if (capture.isOpen) runner.abandon(capture);
      problem ??= capture.spool?.problem;
    }
    const completion: Completion = {
      status: exit.status || (problem ? statusOfExit(1) : 0),
      reason: problem,
      cpuSeconds: exit.cpuSeconds,
      peakMemory: runner.peakOf(exit),
      stdout: captures[0]!.spool,
      stderr: captures[1]!.spool,
      forwards: extras?.pipeForwards?.flatMap(({ target }, index) => {
        const stream = captures[2 + index]!.spool;
        return stream ? { target, stream } : [];
      }),
    };
    if (exit.status !== 0 && this.signalSent === 0) {
      if (exitCodeOf(exit.status) === 128 + Signal.kill && runner.claimOomKill()) completion.outcome = "out-of-memory";
      else if (this.isLimited) completion.reason ??= `may have hit its memory limit of ${formatSize(memory)}`;
    }
    if (!extras?.fileForwards) return this.complete(completion);
    if (completion.status === 0 && this.signalSent === 0) return this.forwardFiles(completion);
    removeSources(extras);
    this.complete(completion);
  }

  private forwardFiles(completion: Completion): void {
    let unchecked: ForwardSource[];
    try {
      const sources = takeSources(this.assignment.extras!);
      completion.forwards = [...completion.forwards ?? [], ...sources];
      unchecked = sources.map(({ stream }) => stream);
    } catch (error) {
      return this.complete({ ...completion, status: statusOfExit(1), reason: causeOf(error) });
    }
    // A large file is summed a chunk at a turn, so that the other slots go on.
    const check = (): void => {
      unchecked = unchecked.filter((source) => !source.checkMore());
      if (unchecked.length === 0) this.complete(completion);
      else this.runner.reactor.after(0, check);
    };
    check();
  }
}
