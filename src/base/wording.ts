// Long names and lists, cut to fit a message.
import { formatCount } from "./units.ts";

const EXAMPLES_SHOWN = 3;
const CYCLE_TASKS_SHOWN = 20;

/** A long name keeps both ends, where names tend to differ. */
export function shorten(text: string, length: number): string {
  if (text.length <= length) return text;
  return `${text.slice(0, Math.ceil(length / 2) - 1)}…${text.slice(-Math.floor(length / 2))}`.toWellFormed();
}

/** "a, b and 1,200 more", where `shown` are the first of `total`. */
export function listWithRest(shown: readonly (string | number)[], total: number): string {
  return shown.join(", ") + (total > shown.length ? ` and ${formatCount(total - shown.length)} more` : "");
}

/** "a, b, c and 7 more". */
export function someOf(examples: readonly (string | number)[], total: number = examples.length): string {
  return listWithRest(examples.slice(0, EXAMPLES_SHOWN), total);
}

/** "a -> b -> a". Only the tasks that are shown are asked for their ids. */
export function describeCycle<Task>(cycle: readonly Task[], idOf: (task: Task) => string): string {
  const ids = cycle.slice(0, CYCLE_TASKS_SHOWN).map((task) => idOf(task));
  if (cycle.length > ids.length) ids.push(`(${formatCount(cycle.length - ids.length)} more)`);
  return [...ids, ids[0]].join(" -> ");
}
