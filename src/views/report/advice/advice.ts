// What to do next time. Wrong advice costs core-hours, so each piece is given only where the run shows that it helps.
import { counted, formatCount } from "../../../base/units.ts";
import type { Analysis } from "../analysis.ts";
import { formatShare } from "../wording.ts";
import { code, type Hint, hint, nameOf, WORTH_ACTING } from "./hint.ts";
import { remainingAdvice } from "./remaining.ts";
import { requestAdvice } from "./requests.ts";
import { sizeAdvice } from "./size.ts";

const MANY_TASKS = 100;
const MOST_PROGRAM_HINTS = 4;
/** A run in which no more than this share of the tasks failed, blocking none, still shows how long the work takes. */
const FEW_FAILURES = 0.05;

function failureAdvice(analysis: Analysis, cannotSize: boolean): Hint {
  const { snapshot, snapshot: { counts: { failed, blocked, waiting } }, history: { lastRun, graph } } = analysis;
  const blocksOthers = (task: number): boolean => graph.children(task).length > 0;
  const example = snapshot.tasksIn("failed").find(blocksOthers) ?? snapshot.tasksIn("failed").next().value!;
  const others = failed > 1
    ? ` and the ${failed > 2 ? `${formatCount(failed - 1)} other failed tasks` : "other failed task"}`
    : "";
  const blocks = blocked > 0 ? `, which block${failed > 1 ? "" : "s"} ${counted(blocked, "task")}` : "";
  const stopped = lastRun!.summary?.reachedMaxFailures && waiting > 0
    ? hint` drover had stopped starting tasks on reaching ${code("--max-failures")}, with ${
      formatCount(waiting)
    } to go.`
    : "";
  return hint`Fix ${nameOf(analysis, example)}${others}${blocks}.${stopped}${
    cannotSize ? " This run cannot size the next." : ""
  }`;
}

/** What the run as a whole says about the next one. */
function verdict(analysis: Analysis): Hint[] {
  const { snapshot: { counts }, axis: { worked, latest }, history, busy, allocated, idle } = analysis;
  const left = counts.waiting + counts.interrupted + counts.running;
  const cannotSize = counts.blocked > 0 || counts.failed > FEW_FAILURES * (counts.done + counts.failed) ||
    (history.lastRun!.summary?.reachedMaxFailures === true && left > 0);
  const fix = counts.failed > 0 ? [failureAdvice(analysis, cannotSize)] : [];
  if (cannotSize || busy === 0) return fix;
  if (history.lastRun!.only && left > 0) {
    return [...fix, hint`With ${code("--only")} this was a part of the workflow, so it cannot size the whole.`];
  }
  // Its length was decided by whoever added the tasks.
  if (worked.some(({ run }) => run.isKeptOpen)) return fix;
  if (left > 0) return [...fix, ...remainingAdvice(analysis, left)];
  // A time that was measured with too few slots, or without some of the hosts, is wrong for a run that has them.
  const { slots, badHosts } = idle.coreSeconds;
  if (Math.max(lacksSlots(analysis) ? slots : 0, badHosts) > WORTH_ACTING * allocated) return fix;
  // A workflow in code that was stopped between two tasks has none left, and is not finished.
  const hasEnded = latest.run.summary !== undefined && !latest.run.stopReason;
  return history.isTypeScript && !hasEnded ? fix : [...fix, ...sizeAdvice(analysis)];
}

function lacksSlots({ axis }: Analysis): boolean {
  return axis.latest.presences.some(({ host }) => host.slots < host.cpus);
}

function bottleneckAdvice(analysis: Analysis): Hint[] {
  const { idle: { coreSeconds: idle, byLimit, remainders }, allocated, wasted, snapshot, axis: { latest } } = analysis;
  const share = (coreSeconds: number): string => `${formatShare(coreSeconds / allocated)} of the allocation`;
  // Fewer cores would slow down the parts of the run that did use them all.
  const orFewer = analysis.idle.saturatedSeconds > WORTH_ACTING * analysis.axis.span
    ? ""
    : ", or else request fewer cores";
  const hadNoWork = idle.dependencies + idle.tail + idle.noHost + idle.noWork;
  const hints: [coreSeconds: number, Hint][] = [
    [lacksSlots(analysis) ? idle.slots : 0, hint`Give drover a slot for every core, with ${code("-j auto")}.`],
    [idle.memory, hint`Memory ran out, which kept ${share(idle.memory)} idle. Take hosts with more memory${orFewer}.`],
    [idle.gpus, hint`GPUs ran out, which kept ${share(idle.gpus)} idle. Request more GPUs${orFewer}.`],
    [remainders, hint`Choose requests that divide a host's cores evenly, so that none are left over.`],
    ...Array.from(byLimit, ([name, coreSeconds]): [number, Hint] => [
      coreSeconds,
      hint`The limit ${code(name)} kept ${share(coreSeconds)} idle. Raise it if you can${orFewer}.`,
    ]),
    [idle.badHosts, hint`Lost or quarantined hosts kept ${share(idle.badHosts)} idle. The timeline shows which.`],
    [
      latest.run.isElastic ? hadNoWork : 0,
      hint`Hosts had nothing that they could run for ${share(hadNoWork)}. With ${
        code("--idle-timeout")
      }, or a shorter one,
        a batch job that has nothing to do is given back.`,
    ],
    [
      snapshot.counts.done >= MANY_TASKS ? idle.handOver : 0,
      hint`Put more work in each task, so that it lasts a second or longer.`,
    ],
    [snapshot.counts.failed > 0 ? 0 : wasted, hint`Attempts that failed or were cut off took ${share(wasted)}.`],
  ];
  return hints.filter(([coreSeconds]) => coreSeconds > WORTH_ACTING * allocated).map(([, text]) => text);
}

export function advise(analysis: Analysis): Hint[] {
  const hints = analysis.programs.flatMap((program) => requestAdvice(program, analysis));
  return [...verdict(analysis), ...bottleneckAdvice(analysis), ...hints.slice(0, MOST_PROGRAM_HINTS)];
}
