// The one way in which tasks and host scripts are started: in a process group that cannot outlive drover.
import { closeRaw, Lifeline, openPipe, openRaw } from "../../../ffi/descriptors.ts";
import { isOldSystemFaked } from "../../../ffi/inheritance.ts";
import { type Exit, isSignalIgnored, openExitWatch, reap, restoreSignal, signalGroup } from "../../../ffi/process.ts";
import { cString } from "../../../ffi/runtime.ts";
import { spawn } from "../../../ffi/spawn.ts";
import { StarterThreads } from "../../../ffi/starter-threads.ts";
import type { SpawnRequest } from "../../../ffi/starter.ts";
import type { EncodedEnvironment } from "../../../ffi/strings.ts";
import { sleepSync } from "../../base/clock.ts";
import { DroverError } from "../../base/errors.ts";
import { Signal } from "../../base/status.ts";
import { findOnPath, findProgram } from "./lookup.ts";
import { ProgramFinder } from "./programs.ts";
import { isShellLine, ShellLines } from "./shell-line.ts";
import { explainMissing, isBusyFile } from "./start-failure.ts";
import type { Reactor } from "../../system/reactor.ts";

/** Groups with processes that outlived their task. Each takes two descriptors, so beyond this the oldest is killed. */
const MOST_LEFTOVER_GROUPS = 16;
const SIGCHLD = 17;
const POLL_SECONDS = { least: 0.0003, most: 0.02 } as const;
/** A worker with fewer slots than this starts its tasks itself. Eight threads are more than it can keep busy. */
const SLOTS_PER_THREAD = 32;
const MOST_THREADS = 8;
const BUSY_FILE = { tries: 50, seconds: 0.002 } as const;

export interface Launch {
  readonly argv: readonly string[];
  readonly environment: EncodedEnvironment;
  readonly addedVariables: readonly string[];
  /** Its stdin, which is otherwise empty. */
  readonly input?: number;
  /** Its stdout, its stderr and any further descriptors. */
  readonly outputs: readonly number[];
  readonly cwd?: string;
  /** Megabytes that each of its processes may have. */
  readonly memoryLimit?: number;
}

export interface Child {
  readonly group: number;
  readonly lifeline: Lifeline;
}

function openEmptyInput(): number {
  const device = openRaw(cString("/dev/null"), false);
  if (device >= 0) return device;
  const { readEnd, writeEnd } = openPipe();
  closeRaw(writeEnd);
  return readEnd;
}

/** A program to start, and what remembers where it was found. */
interface Command {
  readonly argv: readonly string[];
  readonly programs: ProgramFinder;
}

export class Children {
  /** How many have been started and have not ended. */
  running = 0;
  private readonly emptyInput = openEmptyInput();
  private readonly spareLifelines: Lifeline[] = [];
  private leftovers: Child[] = [];
  private readonly programs: ProgramFinder;
  private readonly shellPrograms: ProgramFinder;
  private readonly shellLines: ShellLines;
  private threadsToMake: number;
  private threads: StarterThreads | undefined;

  constructor(private readonly reactor: Reactor, { variables }: EncodedEnvironment, slots: number) {
    this.programs = new ProgramFinder(findProgram, variables.PATH);
    this.shellPrograms = new ProgramFinder(findOnPath, variables.PATH);
    this.shellLines = new ShellLines(variables);
    this.threadsToMake = Math.min(Math.floor(slots / SLOTS_PER_THREAD), MOST_THREADS);
    // If drover inherits this signal as ignored, the kernel discards the exit status of every child.
    if (isSignalIgnored(SIGCHLD)) restoreSignal(SIGCHLD);
  }

  /** Throws if the program cannot be started. Call `forget` once its group need no longer be signalled. */
  start(launch: Launch, onExit: (exit: Exit) => void): Child {
    const command = this.commandOf(launch);
    try {
      return this.startCommand(launch, command, onExit);
    } catch (error) {
      if (command.programs !== this.shellPrograms) throw error;
      // Nothing has run. The shell has its own answer, be it to run a script that has no #! line, or to exit with 127.
      return this.startCommand(launch, this.shellCommand(launch.argv[2]!), onExit);
    }
  }

  /**
   * Hands the start to a thread, and returns whether one took it. If that start fails, `onStarted` gets no child, and
   * nothing has run: call `start`, which tries what else there is, and explains.
   */
  startOnThread(launch: Launch, onStarted: (child: Child | undefined) => void, onExit: (exit: Exit) => void): boolean {
    // With nothing else to do, as in a chain, the hand-over would only add delay.
    const threads = this.running > 0 ? this.threadsWithRoom() : undefined;
    const request = threads && this.requestFor(launch, this.commandOf(launch));
    if (!request) return false;
    const { lifeline } = request;
    const isTaken = threads.submit(request, (pid) => {
      if (threads.pending === 0) this.reactor.unwatch(threads.replyFd);
      if (pid === undefined) this.spareLifelines.push(lifeline);
      else this.awaitExit(pid, onExit);
      onStarted(pid === undefined ? undefined : { group: pid, lifeline });
    });
    if (!isTaken) this.spareLifelines.push(lifeline);
    else if (threads.pending === 1) this.reactor.watch(threads.replyFd, () => threads.collect());
    return isTaken;
  }

  /** What is left of the group may run on, until drover ends. */
  forget(child: Child): void {
    if (!signalGroup(child.group, 0)) return void this.spareLifelines.push(child.lifeline);
    if (this.leftovers.push(child) <= MOST_LEFTOVER_GROUPS) return;
    const over = this.leftovers.filter(({ group }) => !signalGroup(group, 0));
    if (over.length === 0) {
      over.push(this.leftovers[0]!);
      signalGroup(over[0]!.group, Signal.kill);
    }
    this.leftovers = this.leftovers.filter((leftover) => !over.includes(leftover));
    this.spareLifelines.push(...over.map(({ lifeline }) => lifeline));
  }

  private threadsWithRoom(): StarterThreads | undefined {
    const wanted = this.threadsToMake;
    this.threadsToMake = 0;
    if (wanted > 0) this.threads = StarterThreads.create(wanted);
    if (this.threads?.isFull) this.threads.collect();
    return this.threads?.isFull ? undefined : this.threads;
  }

  private commandOf({ argv }: Launch): Command {
    if (!isShellLine(argv)) return { argv, programs: this.programs };
    const words = this.shellLines.withoutShell(argv[2]!);
    return words ? { argv: words, programs: this.shellPrograms } : this.shellCommand(argv[2]!);
  }

  private shellCommand(line: string): Command {
    return { argv: this.shellLines.withShell(line), programs: this.programs };
  }

  /** Undefined if there is no such program. */
  private requestFor(launch: Launch, { argv, programs }: Command): SpawnRequest | undefined {
    const { environment, addedVariables, input = this.emptyInput, outputs, cwd, memoryLimit } = launch;
    const path = programs.find(argv[0]!, environment.variables.PATH, cwd);
    if (!path) return undefined;
    const lifeline = this.spareLifelines.pop() ?? new Lifeline();
    return { path, argv, environment, addedVariables, cwd, memoryLimit, fds: [input, ...outputs], lifeline };
  }

  private startCommand(launch: Launch, command: Command, onExit: (exit: Exit) => void): Child {
    const request = this.requestFor(launch, command);
    if (!request) throw new DroverError("No such file or directory (not on PATH or in the working folder)");
    let pid: number;
    try {
      pid = this.spawn(request);
    } catch (error) {
      this.spareLifelines.push(request.lifeline);
      command.programs.forget(command.argv[0]!);
      throw explainMissing(error, command.argv[0]!, launch.cwd);
    }
    this.awaitExit(pid, onExit);
    return { group: pid, lifeline: request.lifeline };
  }

  /**
   * A program that is open for writing cannot be run. If drover has just copied this one, a thread's child may still
   * hold a copy of that descriptor, for the moment before it closes what it has inherited.
   */
  private spawn(request: SpawnRequest): number {
    for (let tries = this.threads ? BUSY_FILE.tries : 1;; sleepSync(BUSY_FILE.seconds)) {
      try {
        return spawn(request);
      } catch (error) {
        if (--tries === 0 || !isBusyFile(error)) throw error;
      }
    }
  }

  private awaitExit(pid: number, onExit: (exit: Exit) => void): void {
    this.running++;
    this.watchExit(pid, (exit) => {
      this.running--;
      onExit(exit);
    });
  }

  private watchExit(pid: number, onExit: (exit: Exit) => void): void {
    const watch = isOldSystemFaked ? -1 : openExitWatch(pid);
    if (watch < 0) return this.pollForExit(pid, onExit, POLL_SECONDS.least);
    this.reactor.watch(watch, () => {
      const exit = reap(pid);
      if (!exit) return;
      this.reactor.unwatch(watch);
      closeRaw(watch);
      onExit(exit);
    });
  }

  private pollForExit(pid: number, onExit: (exit: Exit) => void, seconds: number): void {
    this.reactor.after(seconds, () => {
      const exit = reap(pid);
      if (exit) onExit(exit);
      else this.pollForExit(pid, onExit, Math.min(seconds * 1.25, POLL_SECONDS.most));
    });
  }
}
