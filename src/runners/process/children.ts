// The one way in which tasks and host scripts are started: in a process group that cannot outlive drover.
import { Buffer } from "node:buffer";
import { closeRaw, Lifeline, openPipe, openRaw, readRaw, writeRaw } from "../../../ffi/descriptors.ts";
import { isOldSystemFaked } from "../../../ffi/inheritance.ts";
import { type Exit, isSignalIgnored, openExitWatch, reap, restoreSignal, signalGroup } from "../../../ffi/process.ts";
import { cString } from "../../../ffi/runtime.ts";
import { spawn } from "../../../ffi/spawn.ts";
import type { Environment } from "../../../ffi/strings.ts";
import { Signal } from "../../base/status.ts";
import { findOnPath, findProgram } from "./lookup.ts";
import { Programs } from "./programs.ts";
import { isShellLine, ShellLines } from "./shell-line.ts";
import { explainMissing } from "./start-failure.ts";
import type { Reactor } from "../../system/reactor.ts";

/** Groups with processes that outlived their task. Each takes two descriptors, so beyond this the oldest is killed. */
const MOST_LEFTOVER_GROUPS = 16;
const SIGCHLD = 17;
const POLL_SECONDS = { least: 0.0003, most: 0.02 } as const;
const FIRST_TO_BE_KILLED = Buffer.from("1000");

export interface Launch {
  readonly argv: readonly string[];
  readonly environment: Environment;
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

export class Children {
  private readonly emptyInput = openEmptyInput();
  private readonly spareLifelines: Lifeline[] = [];
  private leftovers: Child[] = [];
  private readonly programs: Programs;
  private readonly shellPrograms: Programs;
  private readonly shellLines: ShellLines;
  private readonly oomScore = openRaw(cString("/proc/self/oom_score_adj"), true);
  private readonly ownOomScore = Buffer.alloc(8);

  constructor(private readonly reactor: Reactor, { variables }: Environment) {
    this.programs = new Programs(findProgram, variables.PATH);
    this.shellPrograms = new Programs(findOnPath, variables.PATH);
    this.shellLines = new ShellLines(variables);
    // If drover inherits this signal as ignored, the kernel discards the exit status of every child.
    if (isSignalIgnored(SIGCHLD)) restoreSignal(SIGCHLD);
    const fd = openRaw(cString("/proc/self/oom_score_adj"), false);
    readRaw(fd, this.ownOomScore);
    closeRaw(fd);
  }

  /** Throws if the program cannot be started. Call `forget` once its group need no longer be signalled. */
  start(launch: Launch, onExit: (exit: Exit) => void): Child {
    if (!isShellLine(launch.argv)) return this.startProgram(launch, launch.argv, this.programs, onExit);
    const line = launch.argv[2]!;
    const words = this.shellLines.withoutShell(line);
    try {
      if (words) return this.startProgram(launch, words, this.shellPrograms, onExit);
    } catch {
      // Nothing has run. The shell has its own answer, be it to run a script that has no #! line, or to exit with 127.
    }
    return this.startProgram(launch, this.shellLines.withShell(line), this.programs, onExit);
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

  private startProgram(
    launch: Launch,
    argv: readonly string[],
    programs: Programs,
    onExit: (exit: Exit) => void,
  ): Child {
    const { environment, addedVariables, input = this.emptyInput, outputs, cwd, memoryLimit } = launch;
    const path = programs.find(argv[0]!, environment.variables.PATH, cwd);
    const lifeline = this.spareLifelines.pop() ?? new Lifeline();
    let pid: number;
    // The child inherits the score, so it is the kernel's first choice from its first instruction on.
    writeRaw(this.oomScore, FIRST_TO_BE_KILLED);
    try {
      pid = spawn({ path, argv, environment, addedVariables, cwd, memoryLimit, fds: [input, ...outputs], lifeline });
    } catch (error) {
      this.spareLifelines.push(lifeline);
      programs.forget(argv[0]!);
      throw explainMissing(error, argv[0]!, cwd);
    } finally {
      writeRaw(this.oomScore, this.ownOomScore);
    }
    this.awaitExit(pid, onExit);
    return { group: pid, lifeline };
  }

  private awaitExit(pid: number, onExit: (exit: Exit) => void): void {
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
