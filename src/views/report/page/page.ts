// The report as one HTML page. Its policy forbids any request, and any script but its own.
import { createHash } from "node:crypto";
import { formatTime } from "../../../base/time-of-day.ts";
import { counted, formatCount, formatDuration } from "../../../base/units.ts";
import { describeRunState } from "../../history/phrases.ts";
import { advise } from "../advice/advice.ts";
import type { Analysis } from "../analysis.ts";
import { COLOURS } from "../programs.ts";
import { formatCoreTime, formatShare, idleReasons } from "../wording.ts";
import { failureList } from "./failures.ts";
import { coresChart, timelineChart } from "./charts.ts";
import { Markup, markup } from "./markup.ts";
import { STYLE } from "./style.ts";
import { criticalPathTable, hostTable, programLabel, programTable, runTable, slowestTable } from "./tables.ts";
import { SCRIPT, taskTable } from "./task-table.ts";

function header({ snapshot, history, axis }: Analysis): Markup {
  const { runState, counts } = snapshot;
  const tone = counts.failed > 0 ? "bad" : runState === "interrupted" ? "warn" : "good";
  const badge = runState + (counts.failed > 0 ? `, ${formatCount(counts.failed)} failed` : "");
  const { run, cpus, presences } = axis.latest;
  const state = describeRunState(snapshot, runState === "finished" ? run : history.lastRun)
    .replace(/^./, (letter) => letter.toUpperCase());
  const hosts = counted(presences.length, "host");
  const size = run.isElastic
    ? `elastic, ${hosts} in all, up to ${counted(cpus, "core")} at once`
    : `${counted(cpus, "core")} on ${hosts}`;
  const job = run.jobId && !history.owner && !run.isElastic && ` · job ${run.jobId}`;
  return markup`<header><h1>${history.subject.name} <span class="state ${tone}">${badge}</span></h1>
<p>${state} · ${size}${job}${run !== history.lastRun && " · resumed since, with nothing to do"}</p>
${history.notes.map((note) => markup`<p class="warn">Note: ${note}.</p>`)}</header>`;
}

function figures({ snapshot: { counts }, axis, busy, allocated, criticalPath, criticalSeconds }: Analysis): Markup {
  const { total, done, failed, blocked, running } = counts;
  const tiles = [
    [
      "Tasks done",
      formatCount(done),
      `of ${formatCount(total)}${running > 0 ? `, ${formatCount(running)} running` : ""}`,
    ],
    ["Failed", formatCount(failed), blocked > 0 ? `blocking ${formatCount(blocked)} more` : "none blocked"],
    ["Wall time", formatDuration(axis.span), `in ${counted(axis.worked.length, "run")}`],
    ["Utilisation", formatShare(busy / allocated), `of ${formatCoreTime(allocated)}`],
    ["Critical path", formatDuration(criticalSeconds), counted(criticalPath.length, "task")],
  ];
  return markup`<dl>${
    tiles.map(([name, value, aside]) =>
      markup`<div><dt>${name}</dt><dd><b>${value}</b><span class="aside">${aside}</span></dd></div>`
    )
  }</dl>`;
}

function idleTime(analysis: Analysis): Markup {
  const { allocated, busy, outside } = analysis;
  const elsewhere = outside > 0 &&
    markup`<p>${
      counted(outside, "attempt")
    } ran on sites or in the coordinator, and took none of the cores counted here.</p>`;
  if (busy === 0) return elsewhere || markup`<p>No task has run.</p>`;
  const idle = Math.max(0, allocated - busy);
  const items = idleReasons(analysis).map(({ title, text, coreSeconds }) => {
    const share = coreSeconds / allocated;
    return markup`<li><b>${formatShare(share)}</b><span class="meter"><i class="c${COLOURS}" style="width:${
      100 * share
    }%"></i></span>
<span><b>${title}:</b> ${text}</span></li>`;
  });
  return markup`<p>Cores were idle for ${formatCoreTime(idle)}, ${formatShare(idle / allocated)} of the allocation.</p>
<ul class="shares">${items}</ul>${elsewhere}`;
}

function nextTime(analysis: Analysis): Markup {
  const items = advise(analysis).map((parts) =>
    markup`<li>${parts.map((part) => typeof part === "string" ? part : markup`<code>${part.code}</code>`)}</li>`
  );
  return items.length > 0 ? markup`<ul>${items}</ul>` : markup`<p>This run gives nothing to go by.</p>`;
}

function chartSection(id: string, title: string, keys: (Markup | false)[], chart: Markup): Markup {
  return markup`<section id="${id}"><div class="heading"><h2>${title}</h2><p class="legend">${keys}</p></div>
<div class="wide">${chart}</div></section>`;
}

function section(id: string, title: string, body: Markup): Markup {
  return markup`<section id="${id}"><h2>${title}</h2>\n${body}</section>`;
}

export function renderPage(analysis: Analysis): string {
  const { history, programs, timeline: { hasBars } } = analysis;
  const programKeys = [
    ...programs.slice(0, COLOURS).map(programLabel),
    programs.length > COLOURS && programLabel({ name: "others", colour: COLOURS }),
  ];
  const timelineKeys = [
    markup`<span class="aside">${hasBars ? "a bar for each attempt" : "the share of each host's cores in use"}</span>`,
    hasBars && markup`<span class="key"><i class="critical"></i>critical path</span>`,
    markup`<span class="key"><i class="failed"></i>failed</span>`,
  ];
  const scriptHash = createHash("sha256").update(SCRIPT).digest("base64");
  const policy = `default-src 'none'; style-src 'unsafe-inline'; img-src data:; script-src 'sha256-${scriptHash}'`;
  return markup`<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="${policy}">
<meta name="viewport" content="width=device-width, initial-scale=1"><link rel="icon" href="data:,">
<title>${history.subject.name} · drover report</title><style>${STYLE}</style></head>
<body>${header(analysis)}<main>
${figures(analysis)}
${chartSection("cores", "Cores in use", programKeys, coresChart(analysis))}
${chartSection("timeline", "Timeline by host", timelineKeys, timelineChart(analysis))}
<div class="pair">${section("idle", "Where the idle time went", idleTime(analysis))}
${section("advice", "What to request next time", nextTime(analysis))}</div>
${section("failures", "Failures", failureList(analysis))}
${section("slowest", "Slowest tasks", slowestTable(analysis))}
${section("programs", "Durations by program", programTable(analysis))}
${section("critical-path", "Critical path", criticalPathTable(analysis))}
${history.runs.some((run) => run.isElastic) && section("hosts", "Hosts", hostTable(analysis))}
${section("runs", "Runs", runTable(analysis))}
${section("tasks", "Tasks", taskTable(analysis))}
</main><footer>Made by drover at ${formatTime(history.now)}.</footer>
<script>${new Markup(SCRIPT)}</script></body></html>
`.source;
}
