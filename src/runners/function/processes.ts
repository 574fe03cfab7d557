// Processes that run functions, one call at a time, and are reused so that their start and imports are paid for once.
// Each has a process group of its own, so a crash or a timeout costs one call and ends whatever that call started.
// A process reads a frame for each call from descriptor 3 and answers on 4. Its first frame only says that it is ready.
import { Buffer } from "node:buffer";
import { closeRaw, makeNonBlocking, openPipe, type Pipe, readRaw } from "../../../ffi/descriptors.ts";
import { currentTime } from "../../base/clock.ts";
import { Signal } from "../../base/status.ts";
import type { Assignment } from "../../engine/protocol/messages.ts";
import type { Completion, Execution } from "../../engine/worker/runner.ts";
import { FrameStream } from "../../system/frames.ts";
import type { RunnerContext } from "../process/context.ts";

/** Calls with other CPUs or GPUs need other processes, so a few more are kept than can run at once. */
const KEPT_PER_SLOT = 2;
const EXIT_WAIT_SECONDS = 2;
/** As much as a pipe holds, so one read gets all that was written before an answer. */
const chunk = Buffer.allocUnsafe(64 * 1024);

/** Exactly one of `answered` and `died` is called, unless the process is ended first. */
export interface CallListener {
  answered(head: Buffer, body: Buffer): void;
  /** The bytes are valid only during the call. */
  printed(fd: 1 | 2, bytes: Uint8Array): void;
  died(completion: Completion): void;
}

function openPipes(count: number): Pipe[] {
  const pipes: Pipe[] = [];
  try {
    while (pipes.length < count) pipes.push(openPipe());
    return pipes;
  } catch (error) {
    for (const { readEnd, writeEnd } of pipes) [readEnd, writeEnd].forEach(closeRaw);
    throw error;
  }
}

export class ReusedProcess {
  isTaken = true;
  /** Set once it has been reaped, or could not be started. */
  exit: Completion | undefined;
  isOver = false;
  private readonly startedAt = currentTime();
  private readyAt: number | undefined;
  private listener: CallListener | undefined;
  private isFirstCall = true;
  /** The read ends of its stdout and stderr, until they are closed. */
  private readonly outputs = new Map<1 | 2, number>();
  private readonly frames: FrameStream;
  private readonly execution: Execution | undefined;

  constructor(private readonly context: RunnerContext, assignment: Assignment, readonly key: string) {
    const { reactor, processes } = context;
    const [stdout, stderr, calls, answers] = openPipes(4) as [Pipe, Pipe, Pipe, Pipe];
    this.frames = new FrameStream(
      reactor,
      answers.readEnd,
      calls.writeEnd,
      (...frame) => this.hear(...frame),
      () => {},
    );
    for (const [fd, readEnd] of this.outputs.set(1, stdout.readEnd).set(2, stderr.readEnd)) {
      makeNonBlocking(readEnd);
      reactor.watch(readEnd, () => this.readOutput(fd));
    }
    const streams = { stdout: stdout.writeEnd, stderr: stderr.writeEnd };
    const pipes = [calls.readEnd, answers.writeEnd];
    const { cwd, env, gpus, cpuIds } = assignment.extras ?? {};
    const extras = { cwd, env, gpus, cpuIds, streams };
    this.execution = processes.startReused({ ...assignment, extras }, pipes, (completion) => this.noteExit(completion));
    [streams.stdout, streams.stderr, ...pipes].forEach(closeRaw);
  }

  /** How long the present call has waited for the process to start. That does not count towards its timeout. */
  get startupSeconds(): number {
    return this.isFirstCall ? (this.readyAt ?? currentTime()) - this.startedAt : 0;
  }

  get hasStarted(): boolean {
    return this.readyAt !== undefined;
  }

  call(head: string, body: readonly Uint8Array[], listener: CallListener): void {
    if (this.isOver) return listener.died(this.exit ?? { status: Signal.kill });
    this.listener = listener;
    this.frames.send(head, body);
  }

  release(): void {
    this.isTaken = false;
  }

  /** Kills it and all that it has started. What it has printed is still delivered. */
  end(): void {
    if (this.isOver) return;
    this.isOver = true;
    this.execution?.signal(Signal.kill);
    this.readOutputs();
    this.listener = undefined;
    this.frames.close();
    for (const fd of this.outputs.keys()) this.closeOutput(fd);
  }

  private hear(head: Buffer, body: Buffer): void {
    if (this.readyAt === undefined) return void (this.readyAt = currentTime());
    this.readOutputs();
    const { listener } = this;
    this.listener = undefined;
    this.isFirstCall = false;
    listener?.answered(head, body);
  }

  private noteExit(completion: Completion): void {
    this.exit = completion;
    // It may have answered just before it died. It must not be given the next call when that answer is heard.
    const { listener } = this;
    this.frames.receive();
    const isUnanswered = this.listener !== undefined && this.listener === listener;
    this.end();
    if (isUnanswered) listener!.died(completion);
  }

  private readOutputs(): void {
    this.readOutput(1);
    this.readOutput(2);
  }

  private readOutput(fd: 1 | 2): void {
    const readEnd = this.outputs.get(fd);
    const count = readEnd === undefined ? -1 : readRaw(readEnd, chunk);
    if (count > 0) this.listener?.printed(fd, chunk.subarray(0, count));
    else if (count === 0) this.closeOutput(fd);
  }

  private closeOutput(fd: 1 | 2): void {
    this.context.reactor.unwatch(this.outputs.get(fd)!);
    closeRaw(this.outputs.get(fd)!);
    this.outputs.delete(fd);
  }
}

export class ReusedProcesses {
  /** The oldest first. */
  private processes: ReusedProcess[] = [];

  constructor(private readonly context: RunnerContext) {}

  /** An idle process that runs `assignment.argv`, or a new one. It is the caller's until released or ended. */
  take(assignment: Assignment): ReusedProcess {
    const key = this.keyOf(assignment);
    const isIdle = (each: ReusedProcess): boolean => !each.isTaken && !each.isOver && !each.exit;
    const idle = this.processes.find((each) => each.key === key && isIdle(each));
    if (idle) {
      idle.isTaken = true;
      return idle;
    }
    this.processes = this.processes.filter((each) => !each.exit);
    const living = this.processes.filter((each) => !each.isOver);
    if (living.length >= KEPT_PER_SLOT * this.context.welcome.slots) living.find(isIdle)?.end();
    const started = new ReusedProcess(this.context, assignment, key);
    this.processes.push(started);
    return started;
  }

  /** Waits for the exits, so that a program which goes on after the run is left no zombies. */
  async close(): Promise<void> {
    for (const each of this.processes) each.end();
    const limit = currentTime() + EXIT_WAIT_SECONDS;
    while (this.processes.some((each) => !each.exit) && currentTime() < limit) await this.context.reactor.wait(limit);
  }

  /** Libraries read their thread count and GPUs once, so a process serves only calls that it would be started alike for. */
  private keyOf({ argv, cpus, memory, extras = {} }: Assignment): string {
    const { strictLimits, bindsCpus } = this.context.welcome.settings;
    const { cwd, env, gpus, cpuIds } = extras;
    return JSON.stringify([argv, cpus, cwd, env, gpus, strictLimits && memory, bindsCpus && cpuIds]);
  }
}
