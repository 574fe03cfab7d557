// Runs units on a rank: functions on its threads, and commands in the way that any task is run.
import { Buffer } from "node:buffer";
import { causeOf, DroverError } from "../../base/errors.ts";
import { Signal, statusOfExit } from "../../base/status.ts";
import type { Printed } from "../../runners/function/call.ts";
import {
  type FunctionThread,
  type FunctionThreadSource,
  isolatedThreads,
  threadsInThisProcess,
} from "../../runners/function/isolation.ts";
import type { Thrown } from "../../runners/function/stack.ts";
import type { RunnerContext } from "../../runners/process/context.ts";
import { Spool } from "../../runners/process/spool.ts";
import { type Assignment, CHUNK_BYTES } from "../../engine/protocol/messages.ts";
import { Runners } from "../../runners/registry.ts";
import type { Completion, Execution, Runner, Stream } from "../../engine/worker/runner.ts";
import { FileError } from "./files.ts";
import { callOf, closeFolder, openFolder, runSteps } from "./steps.ts";
import type { Step, Unit, UnitFailure } from "./unit.ts";
import { AsyncAttempt } from "../../runners/async-attempt.ts";
import { removeScratch } from "../../runners/staging.ts";

class StepFailed extends Error {}

/** What earlier steps of a unit have written, and then the one that is running. It is only for reading. */
function joined(first: Stream | undefined, second: Stream | undefined): Stream | undefined {
  if (!first || !second) return first ?? second;
  const read = (offset: number, length: number): Uint8Array => {
    const inFirst = Math.max(0, Math.min(length, first.size - offset));
    return Buffer.concat([
      first.read(offset, inFirst),
      second.read(Math.max(0, offset - first.size), length - inFirst),
    ]);
  };
  return { size: first.size + second.size, crc: 0, read, release: () => {} };
}

export class UnitRunner implements Runner {
  readonly threads: FunctionThreadSource;
  readonly localThreads: FunctionThreadSource;
  readonly commands: Runners;

  constructor(readonly context: RunnerContext) {
    this.threads = isolatedThreads(context);
    this.localThreads = threadsInThisProcess(context);
    this.commands = new Runners(context);
  }

  start(assignment: Assignment, complete: (completion: Completion) => void): Execution {
    const unit = assignment.extras!.payload as Unit, running = new RunningUnit(this, assignment, unit);
    const [step] = unit.steps;
    const isLoneCall = unit.steps.length === 1 && typeof step!.action !== "string" && !step!.files && !unit.outputs;
    if (isLoneCall) return running.callAlone(step!, complete);
    return new AsyncAttempt(this.context.reactor, (attempt) => running.run(attempt), complete);
  }

  async close(): Promise<void> {
    await this.localThreads.close();
    await this.threads.close();
    await this.commands.close();
  }
}

class RunningUnit {
  private readonly completion: Completion = { status: 0 };
  private thread: FunctionThread | undefined;

  constructor(
    private readonly runner: UnitRunner,
    private readonly assignment: Assignment,
    private readonly unit: Unit,
  ) {}

  /** The commonest unit needs no folder and no promise. */
  callAlone(step: Step, complete: (completion: Completion) => void): Execution {
    return this.ask(step, [], (hasMadeFolder) => {
      const { unit, completion } = this;
      this.thread!.release();
      if (!hasMadeFolder || unit.isShared || completion.status !== 0) return complete(completion);
      new AsyncAttempt(this.runner.context.reactor, () => removeScratch(unit.folder).then(() => completion), complete);
    });
  }

  async run(attempt: AsyncAttempt): Promise<Completion> {
    const { unit, completion } = this;
    const runStep = async (start: (done: () => void) => Execution): Promise<void> => {
      const { status } = await attempt.run((complete) => start(() => complete(completion)));
      if (status !== 0) throw new StepFailed();
    };
    try {
      if (unit.problem !== undefined) throw new DroverError(unit.problem);
      await openFolder(unit);
      completion.value = await runSteps(unit, {
        copyOptions: attempt.copyOptions,
        call: (step, earlier) =>
          runStep((done) => this.ask(step, earlier, done)).then(() => completion.value as Uint8Array),
        command: (step, argv) => runStep((done) => this.startCommand(step, argv, done)),
      });
      await closeFolder(unit);
    } catch (error) {
      completion.status ||= statusOfExit(1);
      if (!(error instanceof StepFailed)) completion.reason = causeOf(error);
      completion.value = error instanceof FileError
        ? { kind: error.kind, producer: error.producer } satisfies UnitFailure
        : undefined;
    }
    this.thread?.release();
    return completion;
  }

  private startCommand({ env, isMpi }: Step, argv: string[], done: () => void): Execution {
    const { assignment, completion } = this;
    const ranks = isMpi ? assignment.extras!.ranks : undefined;
    const extras = {
      ...assignment.extras,
      runner: undefined,
      payload: undefined,
      ranks,
      cwd: this.unit.folder,
      env,
      inputs: assignment.extras!.inputs ?? ["."],
    };
    const command = this.runner.commands.start({ ...assignment, argv, extras }, ({ stdout, stderr, ...rest }) => {
      const cpuSeconds = (completion.cpuSeconds ?? 0) + (rest.cpuSeconds ?? 0);
      Object.assign(completion, rest, { cpuSeconds });
      if (stdout) this.addStream("stdout", stdout);
      if (stderr) this.addStream("stderr", stderr);
      done();
    });
    return {
      get stagingSeconds(): number | undefined {
        return command.stagingSeconds;
      },
      output(): ReturnType<Required<Execution>["output"]> {
        const { stdout, stderr } = command.output?.() ?? {};
        return { stdout: joined(completion.stdout, stdout), stderr: joined(completion.stderr, stderr) };
      },
      signal: (signal, verdict) => command.signal(signal, verdict),
    };
  }

  private ask(step: Step, earlier: readonly Uint8Array[], done: (hasMadeFolder?: boolean) => void): Execution {
    const { assignment, completion, runner, unit } = this;
    const variables = assignment.extras!.gpus
      ? { ...runner.context.environment.variablesOf(assignment), ...step.env }
      : step.env;
    const thread = this.thread ??= (unit.isLocal ? runner.localThreads : runner.threads).take(assignment);
    let isOver = false;
    const finish = (hasMadeFolder?: boolean): void => {
      isOver = true;
      done(hasMadeFolder);
    };
    thread.ask(callOf(step, earlier, unit.folder, assignment.cpus, variables), {
      noted: (printed) => this.print(printed),
      crashed: (thrown, exit) => {
        this.fail(thrown);
        if (exit) Object.assign(completion, { status: exit.status, outcome: exit.outcome });
        finish();
      },
      answered: ([returned, hasMadeFolder]) => {
        if (returned instanceof Uint8Array) completion.value = returned;
        else this.fail(returned);
        finish(hasMadeFolder);
      },
    });
    return {
      get stagingSeconds(): number | undefined {
        return thread.startupSeconds;
      },
      output: () => completion,
      // A function cannot be asked to end, so it gets no grace.
      signal: () => {
        if (isOver) return;
        thread.end();
        completion.status = Signal.kill;
        finish();
      },
    };
  }

  private fail({ summary, text }: Thrown): void {
    Object.assign(this.completion, { status: statusOfExit(1), reason: summary, value: undefined });
    if (text !== "" && text !== summary) this.print([2, `${text}\n`]);
  }

  private print([fd, data]: Printed): void {
    this.spoolOf(fd === 1 ? "stdout" : "stderr").append(typeof data === "string" ? Buffer.from(data) : data);
  }

  private spoolOf(name: "stdout" | "stderr"): Spool {
    const stream = this.completion[name];
    if (stream instanceof Spool) return stream;
    this.completion[name] = new Spool(false);
    if (stream) this.addStream(name, stream);
    return this.spoolOf(name);
  }

  private addStream(name: "stdout" | "stderr", stream: Stream): void {
    if (!this.completion[name]) return void (this.completion[name] = stream);
    const spool = this.spoolOf(name);
    for (let at = 0; at < stream.size; at += CHUNK_BYTES) {
      spool.append(stream.read(at, Math.min(CHUNK_BYTES, stream.size - at)));
    }
    stream.release(true);
  }
}
