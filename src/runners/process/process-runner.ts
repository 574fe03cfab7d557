// Runs a task as a process and gathers what it wrote.
import { getAffinity, setAffinity } from "../../../ffi/affinity.ts";
import { type Exit, ownPeakMemory, signalGroup } from "../../../ffi/process.ts";
import { currentTime } from "../../base/clock.ts";
import { causeOf } from "../../base/errors.ts";
import { escapeControls, onceEach, printWarning } from "../../base/print.ts";
import { exitCodeOf, Signal, statusOfExit } from "../../base/status.ts";
import { formatSize } from "../../base/units.ts";
import { oomKillCount } from "../../system/oom.ts";
import type { Assignment, WorkerSettings } from "../../engine/protocol/messages.ts";
import { type Completion, type Execution, type Runner, streamOf } from "../../engine/worker/runner.ts";
import { WAIT_AFTER_EXIT } from "../../engine/worker/slot.ts";
import { Capture } from "./capture.ts";
import type { Child, Children, Launch } from "./children.ts";
import { type ForwardSource, removeSources, removeStaleSources, takeSources } from "./forward-sources.ts";
import { keepEnds, redirectedOutput } from "./redirected-output.ts";
import { isGroupAlive } from "./groups.ts";
import type { Reactor } from "../../system/reactor.ts";
import { explainStartFailure, isPermanentFailure, isShortage } from "./start-failure.ts";
import type { TaskEnvironment } from "./task-environment.ts";
import { closeStreams, openStreams, withStreams } from "./streams.ts";

/** How long output is awaited from processes that a task left in the background. */
const LINGER_SECONDS = 0.5;
const GROUP_POLL_SECONDS = 0.02;
/** Pipes that such processes still hold. Each takes a descriptor, so beyond this the oldest is closed. */
const MOST_ABANDONED_PIPES = 32;

export class ProcessRunner implements Runner {
  /** How many of the children are reused for calls. */
  reused = 0;
  /** Tasks that found no process or descriptor left, although they were admitted. Each end of a task wakes one. */
  private waiting: RunningProcess[] = [];
  readonly warnOnce: (text: string) => void = onceEach(printWarning);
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

  /** For a process that is reused for calls. It gets `pipes` from descriptor 3 on, and its group ends with it. */
  startReused(assignment: Assignment, pipes: readonly number[], complete: (completion: Completion) => void): Execution {
    return new RunningProcess(this, assignment, complete, pipes);
  }

  /** Whether a child is running that will end by itself, and so make room for another. */
  get expectsExit(): boolean {
    return this.children.running > this.reused;
  }

  wait(task: RunningProcess): void {
    this.waiting.push(task);
  }

  /** A task that is woken may fail or wait again without having run, so the last one to end wakes them all. */
  wakeWaiting(): void {
    if (this.waiting.length === 0) return;
    this.waiting = this.waiting.filter((task) => task.isWaiting);
    do this.waiting.shift()?.retry(); while (this.waiting.length > 0 && !this.expectsExit);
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
  private waitingSince: number | undefined;
  private waitedSeconds = 0;
  private wasRead = false;

  private readonly onExit = (exit: Exit): void => {
    const { runner } = this;
    if (this.isReused) {
      runner.reused--;
      signalGroup(this.child!.group, Signal.kill);
    }
    for (const capture of this.captures) capture.letGo();
    this.exit = exit;
    // A signal that came together with the exit interrupted no sleep, and must be seen before the result is reported.
    if (currentTime() - this.startedAt >= WAIT_AFTER_EXIT.afterSeconds) runner.reactor.heedSignals();
    this.settle();
    runner.wakeWaiting();
  };

  constructor(
    private readonly runner: ProcessRunner,
    private readonly assignment: Assignment,
    private readonly complete: (completion: Completion) => void,
    private readonly callPipes?: readonly number[],
  ) {
    this.tryTo(() => this.launch());
  }

  /** Waiting for room does not count towards the timeout either. */
  get stagingSeconds(): number {
    return this.waitedSeconds + (this.waitingSince === undefined ? 0 : currentTime() - this.waitingSince);
  }

  get isWaiting(): boolean {
    return this.waitingSince !== undefined && !this.isOver;
  }

  retry(): void {
    if (!this.isWaiting) return;
    this.waitedSeconds = this.stagingSeconds;
    this.waitingSince = undefined;
    this.tryTo(() => this.startHere(this.prepare()));
  }

  output(): Pick<Completion, "stdout" | "stderr" | "redirected"> {
    const { captures, assignment: { extras } } = this, files = extras?.redirections ?? extras?.files;
    this.wasRead = true;
    // Until the process has started, the files hold an earlier attempt's output.
    const redirected = files && this.child && redirectedOutput(files, extras!.cwd ?? ".");
    return { stdout: captures[0]?.spool, stderr: captures[1]?.spool, redirected };
  }

  signal(signal: number): void {
    if (this.isOver) return;
    if (this.isWaiting) return this.endUnstarted({ status: signal });
    // A task that a thread is still starting gets the signal as soon as it exists.
    this.signalSent = signal;
    if (this.child) signalGroup(this.child.group, signal);
    if (this.exit) this.settle();
  }

  private get isReused(): boolean {
    return this.callPipes !== undefined;
  }

  private get isLimited(): boolean {
    return this.runner.settings.strictLimits && this.assignment.memory > 0;
  }

  private tryTo(start: () => void): void {
    try {
      start();
    } catch (error) {
      for (const capture of this.captures.splice(0)) capture.discard();
      this.onStartFailure(error);
    }
  }

  private onStartFailure(error: unknown): void {
    const { runner, assignment } = this;
    // Whoever gives streams may close them as soon as `start` returns.
    if (isShortage(error) && runner.expectsExit && !assignment.extras?.streams) {
      runner.warnOnce(`tasks wait for others to end: ${explainStartFailure(error)}`);
      this.waitingSince = currentTime();
      return runner.wait(this);
    }
    const [cause, program] = [explainStartFailure(error), assignment.argv[0]];
    const stderr = streamOf(
      escapeControls(`Unable to exec command ${program} for task ${assignment.id}: ${cause}\n`),
    );
    const isPermanent = isPermanentFailure(error);
    this.endUnstarted({ status: statusOfExit(1), reason: `cannot run ${program}: ${cause}`, stderr, isPermanent });
  }

  private endUnstarted(completion: Completion): void {
    this.isOver = true;
    this.complete(completion);
  }

  private launch(): void {
    const { runner, assignment: { extras } } = this;
    if (extras?.staleSince !== undefined) removeStaleSources(extras, extras.staleSince);
    const launch = this.prepare();
    const onStarted = (child: Child | undefined): void => {
      this.child = child;
      if (!child) this.tryTo(() => this.startHere(launch));
      if (this.signalSent !== 0) this.signal(this.signalSent);
    };
    const needsThisThread = (extras?.streams ?? extras?.files) !== undefined || this.cpusToBindTo !== undefined;
    if (needsThisThread || !runner.children.startOnThread(launch, onStarted, this.onExit)) this.startHere(launch);
  }

  private get cpusToBindTo(): number[] | undefined {
    return this.runner.settings.bindsCpus ? this.assignment.extras?.cpuIds : undefined;
  }

  private prepare(): Launch {
    const { runner, assignment, captures } = this;
    const { extras } = assignment;
    const settle = (): void => this.settle();
    while (captures.length < 2 + (extras?.pipeForwards?.length ?? 0)) {
      captures.push(new Capture(runner.reactor, captures.length >= 2, settle));
    }
    const { environment, addedVariables } = runner.environment.encode(assignment);
    const memoryLimit = this.isLimited ? assignment.memory : undefined;
    const outputs = captures.map((capture) => capture.writeEnd);
    if (this.callPipes) outputs.push(...this.callPipes);
    return { argv: assignment.argv, environment, addedVariables, outputs, cwd: extras?.cwd, memoryLimit };
  }

  private startHere(launch: Launch): void {
    const { runner, cpusToBindTo, assignment: { extras } } = this;
    const opened = extras?.files && openStreams(extras.files, extras.cwd ?? "."), streams = opened ?? extras?.streams;
    // A child inherits the CPU mask of the thread that starts it.
    const ownCpus = cpusToBindTo && getAffinity();
    if (cpusToBindTo && !setAffinity(cpusToBindTo)) {
      runner.warnOnce(
        "--set-affinity: some tasks run unbound, since this host does not offer the CPUs allotted to them",
      );
    }
    try {
      this.child = runner.children.start(streams ? withStreams(launch, streams) : launch, this.onExit);
      if (this.isReused) runner.reused++;
    } finally {
      if (ownCpus) setAffinity(ownCpus);
      if (opened) closeStreams(opened);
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
    const redirected = this.wasRead && this.output().redirected;
    if (redirected) completion.redirected = keepEnds(redirected);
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
