// Programs whose requests are far from what they use.
import { counted, formatDuration, formatSize } from "../../../base/units.ts";
import type { Analysis } from "../analysis.ts";
import type { Program } from "../programs.ts";
import { code, type Hint, hint, MARGIN } from "./hint.ts";

/** A share of the work. */
const PROGRAM_WORTH_ACTING = 0.05;
const MEMORY_STEP = 64;
const MUCH_MEMORY = 1024;
/** While tasks are left, a program's use is judged only from this many finished ones. */
const FAIR_SAMPLE = 10;
/** A task that times out has probably hung if the others of its program take less than this share of its time. */
const HUNG_SHARE = 0.25;

type RequestKey = "cpus" | "memory" | "timeout";

/** How the user writes a request, by kind of input. A value follows the name. */
const SPELLINGS: Record<string, Record<RequestKey, string>> = {
  dag: { cpus: "-c ", memory: "-m ", timeout: "--timeout " },
  flow: { cpus: "cpus: ", memory: "memory: ", timeout: "timeout: " },
};
const FOR_ALL_TASKS: Record<RequestKey, string> = {
  cpus: "--task-cpus ",
  memory: "--task-memory ",
  timeout: "--timeout ",
};

export function requestAdvice(program: Program, { busy, axis, snapshot: { counts } }: Analysis): Hint[] {
  const { name, cpus, cpusAsked, cpusUsed, memory, peakMemory, outOfMemory, timeouts } = program;
  const spelling = SPELLINGS[axis.latest.run.source.kind] ?? FOR_ALL_TASKS;
  const option = (key: RequestKey, value?: number): Hint =>
    code(value === undefined ? spelling[key].replace(/:? $/, "") : spelling[key] + value);
  const hints: Hint[] = [];
  if (outOfMemory > 0) {
    hints.push(hint`${name} ran out of memory ${counted(outOfMemory, "time")}; raise its ${option("memory")}.`);
  }
  if (timeouts > 0) {
    const isHung = program.done >= FAIR_SAMPLE && program.longest < HUNG_SHARE * program.timedOutAfter;
    const cure = isHung
      ? hint`the finished ones took ${formatDuration(program.longest)} at most, so look for a hang`
      : hint`raise its ${option("timeout")}, unless it hung`;
    hints.push(hint`${name} ran out of time ${counted(timeouts, "time")}; ${cure}.`);
  }
  const isKnown = program.done >= (counts.done === counts.total ? 1 : FAIR_SAMPLE);
  if (!isKnown || program.coreSeconds < PROGRAM_WORTH_ACTING * busy) return hints;
  if (cpusUsed !== undefined && (cpusUsed > 1.5 * cpusAsked || (cpusAsked >= 1.5 && cpusUsed < cpusAsked / 2))) {
    const used = `uses ${cpusUsed.toFixed(1)}`, better = Math.max(1, Math.round(cpusUsed));
    hints.push(
      cpusAsked === cpus
        ? hint`${name} reserves ${counted(cpus, "core")} and ${used}; give it ${option("cpus", better)}.`
        : hint`On average ${name} reserves ${cpusAsked.toFixed(1)} cores and ${used}; check its tasks' ${
          option("cpus")
        }.`,
    );
  }
  if (outOfMemory > 0) return hints;
  if (peakMemory === undefined) {
    // A peak is left out when it is too small to tell from drover's own.
    if (cpusUsed === undefined || memory < MUCH_MEMORY) return hints;
    const reserved = formatSize(memory);
    return [
      ...hints,
      hint`${name} reserves ${reserved} and uses too little to measure; lower its ${option("memory")}.`,
    ];
  }
  const better = MEMORY_STEP * Math.ceil(peakMemory * MARGIN / MEMORY_STEP);
  if (memory > 2 * better || peakMemory > (memory || MUCH_MEMORY)) {
    const [reserved, peak] = [memory > 0 ? formatSize(memory) : "no memory", formatSize(peakMemory)];
    hints.push(hint`${name} reserves ${reserved} and peaks at ${peak}; give it ${option("memory", better)}.`);
  }
  return hints;
}
