// The page's failures: those that stand, with what they block, and those of earlier tries and runs.
import { counted, formatCount } from "../../../base/units.ts";
import { shorten } from "../../../base/wording.ts";
import { plainLines } from "../../../engine/coordinator/wording.ts";
import { TAIL_BYTES } from "../../../engine/protocol/messages.ts";
import { describeHosts } from "../../history/failures.ts";
import type { History } from "../../history/history.ts";
import { describeAttempt, describeFailure, describeTask } from "../../history/phrases.ts";
import { hostNameOf, type PastAttempt, programName } from "../../history/runs.ts";
import type { Snapshot } from "../../history/snapshot.ts";
import type { Analysis } from "../analysis.ts";
import { commandLine, type Markup, markup } from "./markup.ts";
import { table } from "./tables.ts";

const LONGEST_NAME = 200;
const LONGEST_COMMAND = 1000;
const OUTPUT_LINES = 20;
const FAILURES_OPEN = 3;
const BLOCKED_NAMED = 10;
/** Bounds the search behind each failure, since thousands may block the same million tasks. */
const BLOCKED_COUNTED = 100_000;

function nameOf(history: History, id: string): string {
  return shorten(describeTask(history, id), LONGEST_NAME);
}

/** The command, and the end of stderr, or of stdout if stderr is empty. `logs` shows only a task's last attempt unasked. */
function output(history: History, attempt: PastAttempt, isLast: boolean): Markup {
  const name = plainLines(attempt.stderr?.[1]).length > 0 ? "stderr" : "stdout";
  const [size = 0, tail] = attempt[name] ?? [];
  const lines = plainLines(tail), shown = lines.slice(-OUTPUT_LINES);
  const isTailOnly = size > Math.min(tail?.length ?? 0, TAIL_BYTES);
  if (isTailOnly && shown.length > 0 && shown.length === lines.length) shown[0] = `…${shown[0]}`;
  const command = history.commandOf(attempt.id);
  const text = [command && `$ ${shorten(command, LONGEST_COMMAND)}`, ...shown].filter(Boolean).join("\n");
  const source = name === "stdout" && `Nothing on stderr${shown.length > 0 ? "; this is stdout. " : " or stdout."}`;
  const more = isLast && attempt.id.length <= LONGEST_NAME &&
    markup` ${commandLine("logs", history, attempt.id)} shows more.`;
  const cut = (isTailOnly || shown.length < lines.length) &&
    markup`Earlier output is cut: this is the last ${counted(shown.length, "line")} of ${
      counted(size, "byte")
    }.${more}`;
  return markup`${text && markup`<pre>${text}</pre>`}${
    (source || cut) && markup`<p class="aside">${source}${cut}</p>`
  }`;
}

/** The nearest first. */
function tasksBlockedBy(snapshot: Snapshot, failed: number): number[] {
  const found = new Set([failed]);
  for (const task of found) {
    if (found.size > BLOCKED_COUNTED) break;
    for (const child of snapshot.history.graph.children(task)) {
      if (snapshot.stateOf(child) === "blocked") found.add(child);
    }
  }
  return [...found].slice(1);
}

function blockedBy({ snapshot, history, history: { graph } }: Analysis, id: string): Markup | false {
  const tasks = tasksBlockedBy(snapshot, graph.find(id)!);
  const names = tasks.slice(0, BLOCKED_NAMED).map((task) => nameOf(history, graph.id(task))).join(", ");
  const count = (tasks.length >= BLOCKED_COUNTED ? "at least " : "") + counted(tasks.length, "task");
  return tasks.length > 0 &&
    markup`<p class="blocks">It blocks ${count}: ${names}${tasks.length > BLOCKED_NAMED && ", …"}</p>`;
}

function standingFailures(analysis: Analysis): Markup {
  const { failures: { causes, examples }, snapshot: { counts }, history } = analysis;
  const rows = causes.map((group) => [
    programName(group.program),
    shorten(group.cause, LONGEST_NAME),
    describeHosts(group),
    formatCount(group.count),
  ]);
  const items = examples.map((attempt, at) =>
    markup`<details${at < FAILURES_OPEN && " open"}><summary><b>${nameOf(history, attempt.id)}</b>${
      describeFailure(attempt, history.lastRun!)
    }</summary>\n${output(history, attempt, true)}${blockedBy(analysis, attempt.id)}</details>\n`
  );
  const blocked = counts.blocked > 0 && `, which kept ${formatCount(counts.blocked)} more from running`;
  const more = counts.failed > examples.length &&
    markup`<p class="aside">These are ${examples.length} of them; ${
      commandLine("logs", history, "--failed")
    } prints all.</p>`;
  return markup`<p>${counted(counts.failed, "task")} failed${blocked}.</p>${
    counts.failed > FAILURES_OPEN && table(["Program", "Cause", "Where", " Tasks"], rows, "cause")
  }${items}${more}`;
}

function failuresBefore({ earlierFailures: { count, examples }, history, snapshot }: Analysis): Markup {
  const items = examples.toReversed().map(({ attempt, task, run }) => {
    const host = hostNameOf(run, attempt), when = `run ${run.index + 1}, try ${attempt.number}`;
    const now = task < history.size ? `now ${snapshot.stateOf(task)}` : "no longer in the workflow";
    return markup`<details><summary><b>${nameOf(history, attempt.id)}</b>${host && ` on ${host}`} in ${when}: ${
      describeAttempt(attempt)
    } <span class="aside">(${now})</span></summary>\n${output(history, attempt, false)}</details>\n`;
  });
  const more = count > examples.length &&
    markup`<p class="aside">These are the latest ${examples.length}; ${
      commandLine("report", history, "--format", "csv")
    } lists all.</p>`;
  return markup`<div id="earlier-failures"><p>${
    counted(count, "attempt")
  } failed in earlier tries or runs.</p>${items}${more}</div>`;
}

export function failureList(analysis: Analysis): Markup {
  const [hasStanding, hasEarlier] = [analysis.snapshot.counts.failed > 0, analysis.earlierFailures.count > 0];
  if (!hasStanding && !hasEarlier) return markup`<p>No task has failed.</p>`;
  return markup`${hasStanding && standingFailures(analysis)}${hasEarlier && failuresBefore(analysis)}`;
}
