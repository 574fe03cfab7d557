// How long the tasks that are left will take. A task is taken to be like the finished ones of its program.
import { counted, formatDuration } from "../../../base/units.ts";
import type { Analysis } from "../analysis.ts";
import { sum } from "../series.ts";
import { longestChain } from "../task-times.ts";
import { formatCoreTime } from "../wording.ts";
import { boundsFor, describeBounds, type Hint, hint, MARGIN, nameOf, timeLimitFor } from "./hint.ts";

interface Remainder {
  coreSeconds: number;
  /** The sum of the requests. */
  cpus: number;
  /** By task. */
  readonly seconds: Float64Array;
  hasStatedTimes?: boolean;
  /** The tasks whose time nothing shows, and one of them. */
  unknown: number;
  example: number;
  /** The task that ran longest before it was cut off, and must start again from its beginning. */
  longestCutOff: number | undefined;
}

function estimate({ snapshot, history, history: { graph, size }, times, programOf }: Analysis): Remainder {
  const { cutOffAfter } = times, seconds = new Float64Array(size);
  const rest: Remainder = { coreSeconds: 0, cpus: 0, seconds, unknown: 0, example: 0, longestCutOff: undefined };
  for (let task = 0; task < size; task++) {
    const state = snapshot.stateOf(task);
    if (state === "done" || state === "failed" || graph.requestOf(task).isInstant) continue;
    const [program, stated] = [programOf(task), graph.runtimeOf(task)];
    const elapsed = state === "running" ? times.seconds[task]! : 0;
    const isCutOff = cutOffAfter[task]! > 0;
    // Such a task goes on from a checkpoint, and nothing says how far it had got.
    const resumes = isCutOff && history.specOf(task)?.options.restartable;
    const least = Math.max(elapsed, resumes ? 0 : cutOffAfter[task]!);
    const longest = stated || (program?.longest ?? 0);
    if (resumes || longest === 0 || least > longest * MARGIN) [rest.unknown, rest.example] = [rest.unknown + 1, task];
    if (stated > 0) rest.hasStatedTimes = true;
    const usual = stated || (program?.meanSeconds ?? 0);
    seconds[task] = Math.max(0, (least > usual ? Math.max(least, longest) : usual) - elapsed);
    // The journal has no requests for the nodes of a TypeScript workflow that have not run.
    const cpus = history.isTypeScript ? program?.cpus ?? 1 : graph.requestOf(task).cpus;
    rest.cpus += cpus;
    rest.coreSeconds += cpus * seconds[task]!;
    if (isCutOff && !resumes && least > (cutOffAfter[rest.longestCutOff ?? -1] ?? 0)) rest.longestCutOff = task;
  }
  return rest;
}

export function remainingAdvice(analysis: Analysis, left: number): Hint[] {
  const { history, snapshot: { counts, runState }, axis: { latest }, times, busy } = analysis;
  const rest = estimate(analysis), toGo = `With ${counted(left, "task")} to go`;
  const isAlive = runState === "alive";
  if (rest.unknown > 0 || history.size < counts.total) {
    if (rest.longestCutOff !== undefined && !isAlive) {
      const time = formatDuration(times.cutOffAfter[rest.longestCutOff]!);
      return [
        hint`${toGo}, the workflow needs at least ${time} more: ${
          nameOf(analysis, rest.longestCutOff)
        } was cut off after
          that long, and starts again from its beginning. This run does not show how much more.`,
      ];
    }
    const which = rest.unknown > 0 ? nameOf(analysis, rest.example) : "the rest";
    return [hint`${toGo}, the time left is unknown: no finished task shows how long ${which} will take.`];
  }
  const more = history.isTypeScript ? " The workflow may add more." : "";
  const basis = rest.hasStatedTimes ? "take the times expected of them" : "are like the finished ones";
  const chain = sum(longestChain(history, rest.seconds), (step) => step.seconds);
  if (latest.run.isElastic) {
    return [
      hint`${toGo}, about ${formatCoreTime(rest.coreSeconds)} are left if those ${basis}, and
        ${formatDuration(chain)} however many hosts join.${more}`,
    ];
  }
  // What kept cores idle while tasks were queued will do so again, so only the share that could be used is counted.
  const { slots, memory, gpus, fit, handOver, limits, unexplained } = analysis.idle.coreSeconds;
  const usable = busy / (busy + slots + memory + gpus + fit + handOver + limits + unexplained);
  const cores = Math.max(1, usable * latest.cpus);
  const bounds = Math.round(cores) >= rest.cpus
    ? boundsFor(chain, chain, 1)
    : boundsFor(rest.coreSeconds, chain, cores);
  const ask = isAlive || more ? "" : hint`, so resume with a time limit of ${timeLimitFor(bounds[1])}`;
  return [
    hint`${toGo}, the workflow needs ${describeBounds(bounds)} more on ${counted(latest.cpus, "core")} if those
      ${basis}${ask}.${more}`,
  ];
}
