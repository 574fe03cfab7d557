// The one way in which tasks and host scripts are started: in a process group that cannot outlive drover.
import { Buffer } from "node:buffer";
import { closeRaw, Lifeline, openPipe, openRaw, readRaw, writeRaw } from "../../../ffi/descriptors.ts";
import { isOldSystemFaked } from "../../../ffi/inheritance.ts";
import { type Exit, openExitWatch, reap, signalGroup } from "../../../ffi/process.ts";
import { cString } from "../../../ffi/runtime.ts";
import { spawn } from "../../../ffi/spawn.ts";
import { type Environment, NativeString } from "../../../ffi/strings.ts";
import { DroverError } from "../../base/errors.ts";
import { Signal } from "../../base/status.ts";
import { findProgram } from "./lookup.ts";
import { explainMissing } from "./start-failure.ts";
import type { Reactor } from "../../system/reactor.ts";

/** Groups with processes that outlived their task. Each takes two descriptors, so beyond this the oldest is killed. */
const MOST_LEFTOVER_GROUPS = 16;
const PROGRAMS_CACHED = 1024;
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
  private readonly programs = new Map<string, NativeString>();
  private readonly oomScore = openRaw(cString("/proc/self/oom_score_adj"), true);
  private readonly ownOomScore = Buffer.alloc(8);

  constructor(private readonly reactor: Reactor, private readonly environment: Environment) {
    const fd = openRaw(cString("/proc/self/oom_score_adj"), false);
    readRaw(fd, this.ownOomScore);
    closeRaw(fd);
  }

  /** Throws if the program cannot be started. Call `forget` once its group need no longer be signalled. */
  start(launch: Launch, onExit: (exit: Exit) => void): Child {
    const { argv, environment, addedVariables, input = this.emptyInput, outputs, cwd, memoryLimit } = launch;
    const path = this.pathOf(argv[0]!, environment, cwd);
    const lifeline = this.spareLifelines.pop() ?? new Lifeline();
    let pid: number;
    // The child inherits the score, so it is the kernel's first choice from its first instruction on.
    writeRaw(this.oomScore, FIRST_TO_BE_KILLED);
    try {
      pid = spawn({ path, argv, environment, addedVariables, cwd, memoryLimit, fds: [input, ...outputs], lifeline });
    } catch (error) {
      this.spareLifelines.push(lifeline);
      this.programs.delete(argv[0]!);
      throw explainMissing(error, argv[0]!, cwd);
    } finally {
      writeRaw(this.oomScore, this.ownOomScore);
    }
    this.awaitExit(pid, onExit);
    return { group: pid, lifeline };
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

  private pathOf(name: string, environment: Environment, cwd: string | undefined): NativeString {
    const isCacheable = environment === this.environment && cwd === undefined;
    const cached = isCacheable ? this.programs.get(name) : undefined;
    if (cached) return cached;
    const found = findProgram(name, environment.variables.PATH, cwd);
    if (found === undefined) throw new DroverError("No such file or directory (not on PATH or in the working folder)");
    if (this.programs.size === PROGRAMS_CACHED) this.programs.clear();
    const path = new NativeString(found);
    if (isCacheable) this.programs.set(name, path);
    return path;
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
