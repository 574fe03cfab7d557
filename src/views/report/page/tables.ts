// The page's tables: the slowest tasks, the critical path, the programs, the hosts and the runs.
import { formatTime } from "../../../base/time-of-day.ts";
import { counted, formatCount, formatDuration, formatSize } from "../../../base/units.ts";
import { shorten } from "../../../base/wording.ts";
import { describeEnding, describeResources, describeTask } from "../../history/phrases.ts";
import type { Analysis } from "../analysis.ts";
import { COLOURS, type Durations, type Program } from "../programs.ts";
import { sum } from "../series.ts";
import type { PathStep } from "../task-times.ts";
import { formatShare } from "../wording.ts";
import { type Markup, markup } from "./markup.ts";

const MOST_ROWS = 25;
const SLOWEST_SHOWN = 10;
const LONGEST_NAME = 120;
const PLOT_WIDTH = 160;
/** In a long chain, a task keeps a row of its own if it takes this many times the median. */
const STANDS_OUT = 1.5;

type Cell = Markup | string;

/**
 * A heading that starts with a space marks a column of numbers, and one that ends with a space a column that a narrow
 * screen does without.
 */
export function table(headings: string[], rows: Cell[][], noun: string): Markup {
  const kinds = headings.map((heading) =>
    markup` class="${heading.startsWith(" ") ? "number" : "name"}${heading.endsWith(" ") && " minor"}"`
  );
  const body = rows.slice(0, MOST_ROWS).map((row) =>
    markup`<tr>${row.map((cell, at) => markup`<td${kinds[at]}>${cell}</td>`)}</tr>\n`
  );
  const more = rows.length > MOST_ROWS &&
    markup`<p class="aside">and ${counted(rows.length - MOST_ROWS, `more ${noun}`)}</p>`;
  const head = headings.map((heading, at) => markup`<th${kinds[at]}>${heading.trim()}</th>`);
  return markup`<div class="wide"><table><thead><tr>${head}</tr></thead><tbody>${body}</tbody></table></div>${more}`;
}

function nameOf({ history }: Analysis, task: number): string {
  return shorten(describeTask(history, history.graph.id(task)), LONGEST_NAME);
}

export function programLabel({ name, colour }: Pick<Program, "name" | "colour">): Markup {
  return markup`<span class="key"><i class="c${colour}"></i>${shorten(name, LONGEST_NAME)}</span>`;
}

function meter(share: number, colour: number): Markup {
  return markup`<span class="meter"><i class="c${colour}" style="width:${100 * share}%"></i></span>`;
}

export function slowestTable(analysis: Analysis): Markup {
  const { times, snapshot, programOf } = analysis;
  const [tasks, hostNames] = [times.slowest(SLOWEST_SHOWN), [...times.hostNames.keys()]];
  if (tasks.length === 0) return markup`<p>No task has run.</p>`;
  const rows = tasks.map((task) => {
    const [program, state, seconds] = [programOf(task), snapshot.stateOf(task), times.seconds[task]!];
    return [
      markup`${nameOf(analysis, task)}${state !== "done" && markup` <span class="aside">(${state})</span>`}`,
      program ? programLabel(program) : "",
      hostNames[times.hosts[task]!]!,
      formatDuration(seconds),
      meter(seconds / times.seconds[tasks[0]!]!, program?.colour ?? COLOURS),
    ];
  });
  return table(["Task", "Program ", "Host", " Time", "Beside the slowest "], rows, "task");
}

/** A chain that is too long to list, with the neighbours between its slow tasks put together. */
function fold(path: PathStep[]): PathStep[][] {
  if (path.length <= MOST_ROWS) return path.map((step) => [step]);
  const slowest = path.toSorted((one, other) => other.seconds - one.seconds);
  const median = slowest[path.length >> 1]!.seconds;
  const alone = new Set(slowest.slice(0, MOST_ROWS >> 1).filter(({ seconds }) => seconds > STANDS_OUT * median));
  const groups: PathStep[][] = [];
  path.forEach((step, at) => {
    if (at === 0 || alone.has(step) || alone.has(path[at - 1]!)) groups.push([step]);
    else groups.at(-1)!.push(step);
  });
  return groups;
}

export function criticalPathTable(analysis: Analysis): Markup {
  const { criticalPath, criticalSeconds, axis, programOf } = analysis;
  if (criticalPath.length === 0) return markup`<p>No task has run.</p>`;
  const length = `${formatDuration(criticalSeconds)}, ${formatShare(criticalSeconds / axis.span)} of the wall time`;
  const rows = fold(criticalPath).map((steps) => {
    const programs = new Set(steps.map(({ task }) => programOf(task))), seconds = sum(steps, (step) => step.seconds);
    const program = programs.size === 1 && [...programs][0] ||
      { name: counted(programs.size, "program"), colour: COLOURS };
    const longest = steps.reduce((most, step) => Math.max(most, step.seconds), 0);
    const others = steps.length > 1 &&
      markup` to ${nameOf(analysis, steps.at(-1)!.task)} <span class="aside">(${
        counted(steps.length, "task")
      } of up to ${formatDuration(longest)})</span>`;
    const name = markup`${nameOf(analysis, steps[0]!.task)}${others}`;
    return [name, programLabel(program), formatDuration(seconds), meter(seconds / criticalSeconds, program.colour)];
  });
  return markup`<p>The longest chain of dependent tasks has ${counted(criticalPath.length, "task")} and takes ${length}.
No number of cores makes the run shorter than that.${
    analysis.isPathPartial && " It may be longer still, since tasks were added after others had ended."
  }</p>${table(["Task", "Program ", " Time", "Share "], rows, "task")}`;
}

/** From the shortest to the longest, with a box round the middle half. The scale is logarithmic. */
function boxPlot(durations: Durations, colour: number, least: number, most: number): Markup {
  const x = (seconds: number): number =>
    2 + (PLOT_WIDTH - 4) * (Math.log(Math.max(seconds, least) / least) / Math.log(most / least) || 0);
  const [from, to] = [x(durations.lowerQuartile), x(durations.upperQuartile)];
  return markup`<svg class="box" viewBox="0 0 ${PLOT_WIDTH} 14"><path class="tick" d="M${x(durations.least)} 7H${
    x(durations.most)
  }"/>
<rect class="c${colour}" x="${from - 1.5}" y="2" width="${to - from + 3}" height="10" rx="1.5"/></svg>`;
}

export function programTable({ programs }: Analysis): Markup {
  const all = programs.map((program) => program.durations());
  const known = all.slice(0, MOST_ROWS).filter((durations) => durations !== undefined);
  const least = Math.max(1e-4, Math.min(...known.map((durations) => durations.least)));
  const most = Math.max(least, ...known.map((durations) => durations.most));
  const total = sum(programs, (program) => program.coreSeconds);
  const rows = programs.map((program, at) => {
    const [durations, { cpusAsked, cpusUsed, memory, peakMemory }] = [all[at], program];
    return [
      programLabel(program),
      formatCount(program.done),
      program.failures > 0 ? markup`<b class="bad">${formatCount(program.failures)}</b>` : "0",
      ...[durations?.least, durations?.median, durations?.most].map((time) =>
        time === undefined ? "–" : formatDuration(time)
      ),
      durations ? boxPlot(durations, program.colour, least, most) : "",
      formatShare(program.coreSeconds / total),
      `${cpusUsed?.toFixed(1) ?? "–"} / ${cpusAsked}`,
      [peakMemory, memory].map((megabytes) => megabytes ? formatSize(megabytes) : "–").join(" / "),
    ];
  });
  const headings = [
    "Program",
    " Done ",
    " Failed tries",
    " Shortest ",
    " Median ",
    " Longest",
    "Spread (log scale) ",
    " Core time ",
  ];
  return table([...headings, " Cores used / asked", " Memory used / asked"], rows, "program");
}

/** The processes of the elastic runs, those that were lost first. */
export function hostTable({ axis }: Analysis): Markup {
  const stays = axis.worked.flatMap(({ run, presences }) =>
    presences.flatMap((presence) => run.stays ? { ...presence, stay: run.stays.get(presence.place)! } : [])
  );
  const rows = stays.sort((one, other) => +(other.stay.cause === "lost") - +(one.stay.cause === "lost"))
    .map(({ host, from, to, stay }) => [
      host.name,
      stay.jobId ?? "–",
      describeResources(host),
      formatDuration(from),
      formatDuration(to - from),
      stay.cause === "lost" ? markup`<b class="bad">lost</b>` : stay.cause ?? "stayed",
    ]);
  return table(["Host", "Job ", "Size ", " Joined at", " Stayed for", "Outcome"], rows, "host");
}

export function runTable({ axis, history, snapshot }: Analysis): Markup {
  const rows = axis.stretches.map(({ run, tally, presences, cpus }) => {
    // A task that failed on a host which was then quarantined has not failed after all.
    const failed = run === history.lastRun ? snapshot.counts.failed : run.summary?.failed ?? tally.failed;
    const ending = run.summary?.reachedMaxFailures ? "reached --max-failures" : describeEnding(run);
    return [
      String(run.index + 1),
      formatTime(run.start),
      run.jobId ?? "–",
      formatCount(presences.length),
      formatCount(cpus),
      formatDuration(run.end - run.start),
      formatCount(run.isElastic ? run.doneEarlier : run.summary?.doneEarlier ?? run.doneEarlier),
      formatCount(tally.done),
      failed > 0 ? markup`<b class="bad">${formatCount(failed)}</b>` : "0",
      formatCount(tally.cutOff),
      run === history.liveRun ? "alive" : tally.isEmpty && tally.done === 0 ? "nothing to do" : ending,
    ];
  });
  const headings = [
    " Run",
    "Started ",
    "Job ",
    " Hosts ",
    " Cores ",
    " Time",
    " Done before ",
    " Done",
    " Failed",
    " Cut off",
  ];
  return table([...headings, "Outcome"], rows.reverse(), "run");
}
