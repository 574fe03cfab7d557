// Durations and use of resources, program by program.
import { type PastAttempt, programName, type Run } from "../history/runs.ts";
import { hasFailed } from "./run-tally.ts";

/** A limit is needed because a list of commands may name a different script on every line. */
const MOST_PROGRAMS = 1000;
const OTHER_PROGRAMS = "(other programs)";
/** Programs after these share one colour. */
export const COLOURS = 8;

export interface Durations {
  readonly least: number;
  readonly lowerQuartile: number;
  readonly median: number;
  readonly upperQuartile: number;
  readonly most: number;
}

export class Program {
  colour: number = COLOURS;
  attempts = 0;
  failures = 0;
  /** These three are of the program's last run, since the user may have mended the request since an earlier one. */
  timeouts = 0;
  timedOutAfter = 0;
  outOfMemory = 0;
  /** The longest success. */
  longest = 0;
  /** Cores reserved, times seconds. */
  coreSeconds = 0;
  /** The largest requests, and the largest use seen. */
  cpus = 0;
  memory = 0;
  memoryPerCpu = 0;
  gpus = 0;
  peakMemory: number | undefined;
  /** Sums over the attempts whose CPU time is known. */
  readonly measured = { seconds: 0, cpuSeconds: 0, coreSeconds: 0 };
  private readonly successes: number[] = [];
  private successSeconds = 0;
  private lastRun: Run | undefined;

  constructor(readonly name: string) {}

  get done(): number {
    return this.successes.length;
  }

  get meanSeconds(): number {
    return this.successSeconds / Math.max(1, this.done);
  }

  /** The mean number of cores that a task really kept busy. */
  get cpusUsed(): number | undefined {
    return this.measured.seconds > 0 ? this.measured.cpuSeconds / this.measured.seconds : undefined;
  }

  /** The mean request of the same attempts, since tasks of one program may differ in size. */
  get cpusAsked(): number {
    const { seconds, coreSeconds } = this.measured;
    return seconds > 0 ? Math.round(10 * coreSeconds / seconds) / 10 : this.cpus;
  }

  /** `isMeasured`: its CPU time and peak memory are those of the whole task. */
  note(attempt: PastAttempt, run: Run, isMeasured: boolean): void {
    const { outcome, seconds, cpus, cpuSeconds, memory, gpus, peakMemory } = attempt;
    if (run !== this.lastRun) [this.lastRun, this.timeouts, this.timedOutAfter, this.outOfMemory] = [run, 0, 0, 0];
    this.attempts++;
    this.coreSeconds += seconds * cpus;
    this.cpus = Math.max(this.cpus, cpus);
    this.memory = Math.max(this.memory, memory);
    this.memoryPerCpu = Math.max(this.memoryPerCpu, memory / (cpus || 1));
    this.gpus = Math.max(this.gpus, gpus);
    if (peakMemory !== undefined && isMeasured) this.peakMemory = Math.max(this.peakMemory ?? 0, peakMemory);
    if (outcome === "timeout") [this.timeouts, this.timedOutAfter] = [this.timeouts + 1, seconds];
    if (outcome === "out-of-memory") this.outOfMemory++;
    if (outcome !== "done") return void (this.failures += Number(hasFailed(attempt)));
    this.successes.push(seconds);
    this.successSeconds += seconds;
    this.longest = Math.max(this.longest, seconds);
    if (!isMeasured || cpuSeconds === 0) return;
    this.measured.seconds += seconds;
    this.measured.cpuSeconds += cpuSeconds;
    this.measured.coreSeconds += seconds * cpus;
  }

  /** The durations of the attempts that succeeded. */
  durations(): Durations | undefined {
    if (this.done === 0) return undefined;
    const sorted = Float64Array.from(this.successes).sort();
    const at = (share: number): number => sorted[Math.round(share * (sorted.length - 1))]!;
    return { least: at(0), lowerQuartile: at(0.25), median: at(0.5), upperQuartile: at(0.75), most: at(1) };
  }
}

export class ProgramTable {
  private readonly byName = new Map<string, Program>();
  private last: { path: string; program: Program } | undefined;

  of(path: string): Program {
    if (this.last?.path === path) return this.last.program;
    let name = programName(path);
    if (this.byName.size >= MOST_PROGRAMS && !this.byName.has(name)) name = OTHER_PROGRAMS;
    if (!this.byName.has(name)) this.byName.set(name, new Program(name));
    return (this.last = { path, program: this.byName.get(name)! }).program;
  }

  find(path: string): Program | undefined {
    return this.byName.get(programName(path));
  }

  /** Sorts the programs by core time, and gives the first ones their colours. */
  rank(): Program[] {
    const ranked = [...this.byName.values()].sort((left, right) => right.coreSeconds - left.coreSeconds);
    ranked.slice(0, COLOURS).forEach((program, colour) => program.colour = colour);
    return ranked;
  }
}
