// Durations and use of resources, program by program.
import { type PastAttempt, programName } from "../history/runs.ts";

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
  timeouts = 0;
  outOfMemory = 0;
  /** Cores reserved, times seconds. */
  coreSeconds = 0;
  /** The largest requests, and the largest use seen. */
  cpus = 0;
  memory = 0;
  peakMemory: number | undefined;
  /** Sums over the attempts whose CPU time is known. */
  readonly measured = { seconds: 0, cpuSeconds: 0, coreSeconds: 0 };
  private readonly successes: number[] = [];

  constructor(readonly name: string) {}

  get done(): number {
    return this.successes.length;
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

  note({ outcome, seconds, cpus, cpuSeconds, memory, peakMemory }: PastAttempt, isCpuTimeKnown: boolean): void {
    this.attempts++;
    this.coreSeconds += seconds * cpus;
    this.cpus = Math.max(this.cpus, cpus);
    this.memory = Math.max(this.memory, memory);
    if (peakMemory !== undefined) this.peakMemory = Math.max(this.peakMemory ?? 0, peakMemory);
    if (outcome === "done") this.successes.push(seconds);
    else if (outcome !== "running" && outcome !== "interrupted") this.failures++;
    if (outcome === "timeout") this.timeouts++;
    if (outcome === "out-of-memory") this.outOfMemory++;
    if (outcome !== "done" || !isCpuTimeKnown) return;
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

  /** Sorts the programs by core time, and gives the first ones their colours. */
  rank(): Program[] {
    const ranked = [...this.byName.values()].sort((left, right) => right.coreSeconds - left.coreSeconds);
    ranked.slice(0, COLOURS).forEach((program, colour) => program.colour = colour);
    return ranked;
  }
}
