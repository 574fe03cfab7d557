// The size and time limit for doing the same work again, from a workflow that has come to its end.
import { counted, formatCount, formatDuration } from "../../../base/units.ts";
import type { Analysis } from "../analysis.ts";
import { sum } from "../series.ts";
import { formatCoreTime, formatShare } from "../wording.ts";
import { boundsFor, code, describeBounds, type Hint, hint, nameOf, timeLimitFor, WORTH_ACTING } from "./hint.ts";

/** A share of the allocation. */
const TOO_MUCH_WAITING = 0.25;

/** By kind of input. JDL has no way to say it. */
const HOW_TO_START_FIRST: Record<string, Hint> = {
  dag: hint`give it a higher priority than the others, as with ${code("-p 1")} on its TASK line`,
  flow: hint`give its node a higher ${code("priority")} than the others`,
  commands: hint`move its line to the top of the list`,
  sweep: hint`put its values first in the sweep`,
};

/** For a task on the critical path that was queued behind much shorter ones, and so ended the run late. */
function orderAdvice(analysis: Analysis): Hint | undefined {
  const { axis: { span, latest }, busy, allocated, idle, criticalPath, criticalSeconds, waited, times } = analysis;
  const how = HOW_TO_START_FIRST[latest.run.source.kind];
  if (!how || criticalPath.length === 0) return undefined;
  if (idle.coreSeconds.tail + idle.coreSeconds.dependencies < WORTH_ACTING * allocated) return undefined;
  const step = criticalPath.reduce((worst, step) => waited[step.task]! > waited[worst.task]! ? step : worst);
  const chain = sum(criticalPath.slice(criticalPath.indexOf(step)), ({ seconds }) => seconds);
  const usual = times.seconds.reduce((total, seconds) => total + seconds) / latest.tally.attempts;
  const mostGain = Math.min(waited[step.task]!, span - Math.max(criticalSeconds, busy / latest.cpus));
  // In any order, the cores finish about one usual task apart.
  const sureGain = Math.min(mostGain, span - busy / latest.cpus - usual);
  if (sureGain < WORTH_ACTING * span || chain < 2 * usual) return undefined;
  const takes = `${step === criticalPath.at(-1) ? "it takes" : "it and the tasks after it take"} ${
    formatDuration(chain)
  }`;
  return hint`Start ${nameOf(analysis, step.task)} first: ${how}. It was queued for ${
    formatDuration(waited[step.task]!)
  }
    and ${takes}, so the run could end up to ${formatDuration(mostGain)} sooner.`;
}

function coreAdvice(analysis: Analysis, again: Hint): Hint[] {
  const { axis: { span, latest: { cpus, presences, run } }, busy, allocated, criticalSeconds, programs } = analysis;
  const { dependencies, tail, memory, gpus, limits, fit, retries } = analysis.idle.coreSeconds;
  const forecast = (cores: number): string => describeBounds(boundsFor(busy, criticalSeconds, cores));
  // The forecasts assume that a ready task waits for nothing but a core.
  if (memory + gpus + limits + fit + retries > WORTH_ACTING * allocated) return [again];
  const hosts = presences.length, step = hosts > 1 ? Math.round(cpus / hosts) : 1;
  const fewer = step * Math.ceil(Math.max(busy / allocated * cpus, ...programs.map((program) => program.cpus)) / step);
  // Fewer hosts have less memory and fewer GPUs too.
  const needsOnlyCores = programs.every((program) =>
    presences.every(({ host }) => program.gpus === 0 && program.memoryPerCpu * host.cpus <= host.memory)
  );
  if (dependencies + tail > TOO_MUCH_WAITING * allocated && fewer < cpus && (hosts === 1 || needsOnlyCores)) {
    const size = hosts > 1
      ? `${counted(fewer / step, "host")} instead of ${hosts}`
      : `${counted(fewer, "core")} instead of ${cpus}`;
    return [
      hint`Request ${size}. The critical path takes ${formatDuration(criticalSeconds)} however many cores there are; on
        ${formatCount(fewer)} the run should take ${forecast(fewer)}.`,
    ];
  }
  if (criticalSeconds > span / 2) {
    const share = formatShare(criticalSeconds / span);
    return [again, hint`More cores would gain little, as the critical path is ${share} of the wall time.`];
  }
  const hasLimits = run.limits !== undefined || analysis.history.graph.limits.size > 0;
  if (busy < (1 - TOO_MUCH_WAITING) * allocated || hasLimits) return [again];
  const more = needsOnlyCores && hosts === 1 ? formatCount(2 * cpus) : counted(2 * hosts, "such host");
  return [again, hint`More cores would be put to use: ${more} should take ${forecast(2 * cpus)}.`];
}

export function sizeAdvice(analysis: Analysis): Hint[] {
  const { axis: { span, worked, latest }, busy, wasted, allocated, times, history, snapshot, outside } = analysis;
  const isPartlyKnown = !history.runs[0]!.isFresh && worked[0]!.run.doneEarlier > 0;
  if (isPartlyKnown) return [hint`Some tasks were done before these runs, so they cannot size the whole workflow.`];
  if (worked.some(({ run }) => run.isElastic)) {
    const work = formatCoreTime(busy - wasted), path = formatDuration(analysis.criticalSeconds);
    return snapshot.counts.failed > 0 || times.repeated > 0
      ? []
      : [hint`The same work takes ${work}, and at least ${path} however many hosts join.`];
  }
  const again = hint`For the same work on ${counted(latest.cpus, "core")}, request a time limit of ${
    timeLimitFor(span)
  }.`;
  if (worked.length > 1) {
    const isAlike = worked.every(({ cpus }) => cpus === latest.cpus);
    if (isAlike && times.repeated === 0 && wasted < WORTH_ACTING * allocated) return [again];
    return [
      hint`These ${counted(worked.length, "run")} ${
        isAlike ? "repeated work" : "differ in size"
      }, so their time is no guide
        to the next. ${code("drover plan")} forecasts it from the tasks' own times.`,
    ];
  }
  if (outside > 0 || analysis.isPathPartial) return [again];
  const order = orderAdvice(analysis);
  return order ? [order, again] : coreAdvice(analysis, again);
}
