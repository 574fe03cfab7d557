// The analysis in plain words. Text between backticks is something to type.
import { counted, formatCount, formatDuration, formatSize } from "../../base/units.ts";
import { allocatedHosts } from "../history/runs.ts";
import type { Analysis } from "./analysis.ts";
import type { IdleCause } from "./idle.ts";
import type { Program } from "./programs.ts";

/** Shares of the allocation. */
const WORTH_TELLING = 0.005;
const WORTH_ACTING = 0.1;
const TOO_MUCH_WAITING = 0.25;
const PROGRAM_WORTH_ACTING = 0.05;
/** The margin that an advised request adds to the measured use. */
const MARGIN = 1.25;
const MEMORY_STEP = 64;
const MUCH_MEMORY = 1024;
const MANY_TASKS = 100;
const MOST_PROGRAM_HINTS = 4;

const CAUSES: Record<IdleCause, [title: string, text: string]> = {
  startUp: ["Start-up", "no task had started yet."],
  dependencies: ["Dependencies", "too few tasks were ready, as the rest waited for their parents."],
  tail: ["The tail", "the last tasks were still running, with nothing left to start."],
  slots: ["Too few slots", "tasks were ready and cores were free, but every slot was taken."],
  memory: ["Memory", "the running tasks had reserved their hosts' memory, which left cores free."],
  gpus: ["GPUs", "every GPU was taken, and the ready tasks needed one."],
  fit: ["No fit", "tasks were ready, but could not be placed on the cores that were free."],
  handOver: ["Between tasks", "tasks were so short that the moments from one to the next added up."],
};

export interface IdleReason {
  readonly cause: IdleCause;
  readonly title: string;
  readonly text: string;
  readonly coreSeconds: number;
}

export function formatShare(share: number): string {
  return share > 0 && share < 0.005 ? "<1%" : `${Math.round(100 * Math.min(share || 0, 1))}%`;
}

export function formatCoreTime(coreSeconds: number): string {
  const [unit, size] = coreSeconds >= 3600 ? ["hour", 3600] : coreSeconds >= 120 ? ["minute", 60] : ["second", 1];
  const amount = coreSeconds / size;
  return counted(amount >= 10 ? Math.round(amount) : Number(amount.toPrecision(2)), `core-${unit}`);
}

/** The largest first. */
export function idleReasons({ idle, allocated }: Analysis): IdleReason[] {
  return (Object.entries(idle) as [IdleCause, number][])
    .filter(([, coreSeconds]) => coreSeconds > WORTH_TELLING * allocated)
    .map(([cause, coreSeconds]) => ({ cause, title: CAUSES[cause][0], text: CAUSES[cause][1], coreSeconds }))
    .sort((left, right) => right.coreSeconds - left.coreSeconds);
}

/** Graham's bounds for a scheduler that leaves no core idle while a task is ready. */
function describeForecast({ busy, criticalSeconds }: Analysis, cpus: number): string {
  const least = Math.max(busy / cpus, criticalSeconds);
  const most = Math.max(least, busy / cpus + criticalSeconds * (1 - 1 / cpus));
  return most < 1.05 * least ? `about ${formatDuration(most)}` : `${formatDuration(least)} to ${formatDuration(most)}`;
}

function timeLimitFor(seconds: number): string {
  const minutes = Math.ceil(seconds * MARGIN / 60);
  return `${Math.floor(minutes / 60)}:${String(minutes % 60).padStart(2, "0")}:00`;
}

function sizeAdvice(analysis: Analysis): string[] {
  const { axis, busy, allocated, idle, criticalSeconds, programs, snapshot: { counts, runState } } = analysis;
  const { run, cpus } = axis.stretches.findLast((stretch) => stretch.cpus > 0) ?? axis.stretches[0]!;
  const left = counts.waiting + counts.interrupted + counts.running;
  if (busy === 0 || counts.done === 0) return [];
  if (left > 0) {
    const seconds = allocated / cpus * left / (counts.done + counts.failed);
    const ask = runState === "alive" ? "" : `, so resume with a time limit of \`${timeLimitFor(seconds)}\``;
    return [
      `With ${counted(left, "task")} to go, ${counted(cpus, "core")} need about ${formatDuration(seconds)} more ` +
      `if those are like the rest${ask}.`,
    ];
  }
  const hosts = allocatedHosts(run).length;
  const step = hosts > 1 ? Math.round(cpus / hosts) : 1;
  const fewer = step * Math.ceil(Math.max(busy / allocated * cpus, ...programs.map((program) => program.cpus)) / step);
  if (idle.dependencies + idle.tail > TOO_MUCH_WAITING * allocated && fewer < cpus) {
    const size = hosts > 1
      ? `${counted(fewer / step, "host")} instead of ${hosts}`
      : `${counted(fewer, "core")} instead of ${cpus}`;
    return [
      `Request ${size}. The critical path takes ${formatDuration(criticalSeconds)} however many cores there are; ` +
      `on ${formatCount(fewer)} the run should take ${describeForecast(analysis, fewer)}.`,
    ];
  }
  const again = `For the same work on ${counted(cpus, "core")}, request a time limit of \`${
    timeLimitFor(allocated / cpus)
  }\`.`;
  if (criticalSeconds > axis.span / 2) {
    return [
      again,
      `More cores would gain little, as the critical path is ${
        formatShare(criticalSeconds / axis.span)
      } of the wall time.`,
    ];
  }
  if (busy < (1 - TOO_MUCH_WAITING) * allocated) return [again];
  return [
    again,
    `More cores would be put to use: ${formatCount(2 * cpus)} should take ${describeForecast(analysis, 2 * cpus)}.`,
  ];
}

function limitAdvice({ idle, allocated, wasted, snapshot }: Analysis): string[] {
  const hints: [number, string][] = [
    [idle.slots, "Give drover a slot for every core, with `-j auto`."],
    [
      idle.memory,
      "Memory ran out before cores did. Lower the tasks' requests, or take hosts with more memory for each core.",
    ],
    [
      idle.gpus,
      "GPUs ran out before cores did. Request fewer cores for each GPU, or let tasks share one with `-g 0.5`.",
    ],
    [idle.fit, "Choose requests that divide a host's cores and memory evenly, so that none are left over."],
    [
      snapshot.counts.done >= MANY_TASKS ? idle.handOver : 0,
      "Put more work in each task, so that it lasts a second or longer.",
    ],
    [wasted, `Attempts that failed or were cut off took ${formatShare(wasted / allocated)} of the allocation.`],
  ];
  return hints.filter(([coreSeconds]) => coreSeconds > WORTH_ACTING * allocated).map(([, text]) => text);
}

function programAdvice(program: Program, { busy }: Analysis): string[] {
  const { name, cpus, cpusAsked, cpusUsed, memory, peakMemory, outOfMemory, timeouts } = program;
  const hints: string[] = [];
  if (outOfMemory > 0) hints.push(`${name} ran out of memory ${counted(outOfMemory, "time")}; raise its \`-m\`.`);
  if (timeouts > 0) hints.push(`${name} ran out of time ${counted(timeouts, "time")}; raise its \`--timeout\`.`);
  if (program.coreSeconds < PROGRAM_WORTH_ACTING * busy) return hints;
  if (cpusUsed !== undefined && (cpusUsed > 1.5 * cpusAsked || (cpusAsked > 1 && cpusUsed < cpusAsked / 2))) {
    const better = Math.max(1, Math.round(cpusUsed));
    const used = `uses ${cpusUsed.toFixed(1)}`;
    hints.push(
      cpusAsked === cpus
        ? `${name} reserves ${counted(cpus, "core")} and ${used}; give it \`-c ${better}\`.`
        : `On average ${name} reserves ${cpusAsked.toFixed(1)} cores and ${used}; check its tasks' \`-c\`.`,
    );
  }
  // A peak is left out when it is too small to tell from drover's own.
  if (peakMemory === undefined && cpusUsed !== undefined && memory >= MUCH_MEMORY && outOfMemory === 0) {
    hints.push(`${name} reserves ${formatSize(memory)} and uses too little to measure; lower its \`-m\`.`);
  }
  if (peakMemory !== undefined && outOfMemory === 0) {
    const better = MEMORY_STEP * Math.ceil(peakMemory * MARGIN / MEMORY_STEP);
    if (memory > 2 * better || peakMemory > (memory || MUCH_MEMORY)) {
      const reserved = memory > 0 ? formatSize(memory) : "no memory";
      hints.push(`${name} reserves ${reserved} and peaks at ${formatSize(peakMemory)}; give it \`-m ${better}\`.`);
    }
  }
  return hints;
}

export function advise(analysis: Analysis): string[] {
  const hints = analysis.programs.flatMap((program) => programAdvice(program, analysis));
  return [...sizeAdvice(analysis), ...limitAdvice(analysis), ...hints.slice(0, MOST_PROGRAM_HINTS)];
}
