// The table of all tasks: its controls, its data, and the script that draws it.
import { counted, formatCount, formatDuration } from "../../../base/units.ts";
import { shorten } from "../../../base/wording.ts";
import { describeTask } from "../../history/phrases.ts";
import { programName } from "../../history/runs.ts";
import { TASK_STATES } from "../../history/snapshot.ts";
import type { Analysis } from "../analysis.ts";
import { commandLine, Markup, markup } from "./markup.ts";
import { showTasks, type TaskColumns } from "./task-script.ts";

const MOST_TASKS = 100_000;
const SLOWEST_KEPT = 10_000;
const LONGEST_NAME = 300;

export const SCRIPT: string = `(${showTasks})(${formatDuration}, ${formatCount})`;

function chooseTasks({ snapshot, times }: Analysis): number[] {
  if (times.size <= MOST_TASKS) return [...times.seconds.keys()];
  const failed = snapshot.tasksIn("failed").take(MOST_TASKS - SLOWEST_KEPT);
  return [...new Set([...failed, ...times.slowest(SLOWEST_KEPT)])];
}

function columnsOf({ history, snapshot, times, programOf }: Analysis, tasks: number[]): TaskColumns {
  const [words, hostNames] = [new Map<string, number>(), [...times.hostNames.keys()]];
  const placeOf = (word: string): number => words.get(word) ?? words.set(word, words.size).size - 1;
  const program = (task: number): string => programOf(task)?.name ?? programName(history.programOf(task));
  return {
    names: tasks.map((task) => shorten(describeTask(history, history.graph.id(task)), LONGEST_NAME)),
    states: tasks.map((task) => placeOf(snapshot.stateOf(task))),
    hosts: tasks.map((task) => placeOf(hostNames[times.hosts[task]!]!)),
    programs: tasks.map((task) => placeOf(shorten(program(task), LONGEST_NAME))),
    seconds: tasks.map((task) => Number(times.seconds[task]!.toFixed(3))),
    attempts: tasks.map((task) => times.attempts[task]!),
    words: [...words.keys()],
  };
}

export function taskTable(analysis: Analysis): Markup {
  const { history, snapshot: { counts } } = analysis;
  const tasks = chooseTasks(analysis), columns = columnsOf(analysis, tasks);
  // Without a `<`, no name can close the script element or open a comment in it.
  const data = new Markup(JSON.stringify(columns).replaceAll("<", "\\u003c"));
  const csv = commandLine("report", history, "--format", "csv");
  const rest = tasks.length < history.size &&
    markup`<p>Of ${
      counted(counts.total, "task")
    }, this table has the failed and the slowest. ${csv} lists every attempt.</p>`;
  const states = TASK_STATES.filter((state) => columns.states.includes(columns.words.indexOf(state)));
  const headings = [["Task", "name"], ["State", ""], ["Time", "number"], ["Host", "host"], ["Attempts", "number"], [
    "Program",
    "name minor",
  ]]
    .map(([title, kind]) => markup`<th class="${kind}"><button>${title}</button></th>`);
  return markup`${rest}<noscript><p>This table needs JavaScript. ${csv} lists every attempt.</p></noscript>
<p class="controls"><input type="search" placeholder="Search by task, host or program" aria-label="Search tasks">
<select aria-label="State"><option value="">Any state</option>${
    states.map((state) => markup`<option>${state}</option>`)
  }</select></p>
<div class="wide"><table><thead><tr>${headings}</tr></thead><tbody></tbody></table></div>
<p class="controls"><output class="aside"></output><button name="previous">Previous</button><button name="next">Next</button></p>
<script type="application/json">${data}</script>`;
}
