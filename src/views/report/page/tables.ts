// The page's tables: the critical path, the programs, the failures and the runs.
import { formatTime } from "../../../base/time-of-day.ts";
import { counted, formatCount, formatDuration, formatSize } from "../../../base/units.ts";
import { lastLines, shorten } from "../../../engine/coordinator/wording.ts";
import { describeHosts } from "../../history/failures.ts";
import { describeEnding, describeFailure } from "../../history/phrases.ts";
import { allocatedHosts, programName } from "../../history/runs.ts";
import { formatShare } from "../advice.ts";
import type { Analysis } from "../analysis.ts";
import type { Durations, Program } from "../programs.ts";
import { sum } from "../series.ts";
import { type Markup, markup } from "./markup.ts";

const MOST_ROWS = 25;
const LONGEST_NAME = 60;
const LONGEST_COMMAND = 1000;
const STDERR_LINES = 20;
const FAILURES_OPEN = 3;
const PLOT_WIDTH = 160;

type Cell = Markup | string;

/** A heading that starts with a space marks a column of numbers. */
function table(headings: string[], rows: Cell[][], noun: string): Markup {
  const kinds = headings.map((heading) => heading.startsWith(" ") && markup` class="number"`);
  const body = rows.slice(0, MOST_ROWS).map((row) =>
    markup`<tr>${row.map((cell, at) => markup`<td${kinds[at]}>${cell}</td>`)}</tr>\n`
  );
  const more = rows.length > MOST_ROWS &&
    markup`<p class="aside">and ${counted(rows.length - MOST_ROWS, `more ${noun}`)}</p>`;
  const head = headings.map((heading, at) => markup`<th${kinds[at]}>${heading.trim()}</th>`);
  return markup`<div class="wide"><table><thead><tr>${head}</tr></thead><tbody>${body}</tbody></table></div>${more}`;
}

export function programLabel({ name, colour }: Pick<Program, "name" | "colour">): Markup {
  return markup`<span class="key"><i class="c${colour}"></i>${shorten(name, LONGEST_NAME)}</span>`;
}

function meter(share: number, colour: number): Markup {
  return markup`<span class="meter"><i class="c${colour}" style="width:${100 * share}%"></i></span>`;
}

export function criticalPathTable(
  { criticalPath, criticalSeconds, history: { graph }, axis, programOf }: Analysis,
): Markup {
  if (criticalPath.length === 0) return markup`<p>No task has run.</p>`;
  const length = `${formatDuration(criticalSeconds)}, ${formatShare(criticalSeconds / axis.span)} of the wall time`;
  const isLong = criticalPath.length > MOST_ROWS;
  const groups = Map.groupBy(criticalPath, ({ task }) => isLong ? programOf(task) : task);
  const rows = Array.from(groups.values(), (steps) => {
    const [program, seconds] = [programOf(steps[0]!.task), sum(steps, (step) => step.seconds)];
    const others = steps.length > 1 ? ` and ${formatCount(steps.length - 1)} more` : "";
    const name = shorten(graph.id(steps[0]!.task), LONGEST_NAME) + others;
    return [name, programLabel(program), formatDuration(seconds), meter(seconds / criticalSeconds, program.colour)];
  });
  return markup`<p>The longest chain of dependent tasks has ${counted(criticalPath.length, "task")} and takes ${length}.
No number of cores makes the run shorter than that.</p>${
    table(["Task", "Program", " Time", "Share"], rows, "program")
  }`;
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
    " Done",
    " Failed tries",
    " Shortest",
    " Median",
    " Longest",
    "Spread (log scale)",
    " Core time",
  ];
  return table([...headings, " Cores used / asked", " Memory used / asked"], rows, "program");
}

export function failureList({ failures: { causes, examples }, snapshot: { counts }, history }: Analysis): Markup {
  if (counts.failed === 0) return markup`<p>No task has failed.</p>`;
  const rows = causes.map((
    group,
  ) => [programName(group.program), shorten(group.cause, 200), describeHosts(group), formatCount(group.count)]);
  const items = examples.map((attempt, at) => {
    const stderr = lastLines(attempt.stderr?.[1], STDERR_LINES).join("\n");
    const command = history.commandOf(attempt.id);
    const text = [command && `$ ${shorten(command, LONGEST_COMMAND)}`, stderr].filter(Boolean).join("\n");
    const where = describeFailure(attempt, history.lastRun!);
    return markup`<details${at < FAILURES_OPEN && " open"}><summary><b>${shorten(attempt.id, 200)}</b>${where}</summary>
${text && markup`<pre>${text}</pre>`}${!stderr && markup`<p class="aside">Nothing on stderr.</p>`}</details>\n`;
  });
  const blocked = counts.blocked > 0 && `, which kept ${formatCount(counts.blocked)} more from running`;
  const more = counts.failed > examples.length &&
    markup`<p class="aside">These are ${examples.length} of them; <code>drover logs --failed</code> prints all.</p>`;
  return markup`<p>${counted(counts.failed, "task")} failed${blocked}.</p>${
    counts.failed > FAILURES_OPEN && table(["Program", "Cause", "Where", " Tasks"], rows, "cause")
  }${items}${more}`;
}

export function runTable({ axis, history }: Analysis): Markup {
  const rows = axis.stretches.map(({ run, from, to, cpus }) => [
    String(run.index + 1),
    formatTime(run.start),
    run.jobId ?? "–",
    formatCount(allocatedHosts(run).length),
    formatCount(cpus),
    formatDuration(to - from),
    formatCount(run.summary?.doneEarlier ?? run.doneEarlier),
    run === history.liveRun ? "alive" : describeEnding(run),
  ]);
  return table(
    [" Run", "Started", "Job", " Hosts", " Cores", " Time", " Done before", "Outcome"],
    rows.reverse(),
    "run",
  );
}
