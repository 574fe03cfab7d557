// Task ids for lists and sweeps. An id comes from the command or the values, not from the position, so lines can be
// moved between runs. Rescue files hold these ids, so the rules must never change.
import process from "node:process";
import { Refusal, withContext } from "../../base/errors.ts";
import { someOf } from "../../base/wording.ts";
import { outOfRoom } from "../../engine/graph/core.ts";
import { type DefaultRequest, Graph } from "../../engine/graph/graph.ts";
import type { TaskOptions } from "../../engine/graph/task.ts";

const LONGEST_HINT = 40;
const DIGEST_DIGITS = 12;
const USUAL_ID_BYTES = 64;
const MOST_ID_BYTES = 1e9;
const PLAIN_VALUE = /^[\w.+-]{0,60}$/;

export function digestOf(text: string | Uint8Array, digits: number): string {
  // Loaded on first use, since every DAG's start-up passes through this module.
  return process.getBuiltinModule("node:crypto").hash("sha256", text, "hex").slice(0, digits);
}

function hintOf(text: string): string {
  return text.replace(/[^\w.+=,-]+/g, "_");
}

/** The start of the command, as far as a file name can hold it, and a digest of all of it. */
export function commandId(command: string): string {
  const hint = hintOf(command.slice(0, LONGEST_HINT)).replace(/^[._-]+|_$/g, "");
  return `${hint || "command"}-${digestOf(command, DIGEST_DIGITS)}`;
}

/** `i=17`. Where the text must be altered or cut, a digest is added so that ids stay unique. */
export function valuesId(names: readonly string[], values: readonly string[]): string {
  const text = names.map((name, at) => `${name}=${values[at]}`).join(",");
  const isPlain = names.every((name, at) => PLAIN_VALUE.test(name) && PLAIN_VALUE.test(values[at]!));
  if (isPlain && text.length <= 3 * LONGEST_HINT) return text;
  // The end of a long value is kept, since that is where paths differ.
  const hint = names.map((name, at) => `${name}=${values[at]!.slice(-LONGEST_HINT)}`).join(",");
  return `${hintOf(hint).slice(0, 2 * LONGEST_HINT)}-${digestOf(JSON.stringify([names, values]), DIGEST_DIGITS)}`;
}

function describe(graph: Graph, task: number, options: TaskOptions): void {
  try {
    graph.describe(task, options);
  } catch (error) {
    throw withContext(`task ${graph.id(task)}`, error);
  }
}

/** Tasks with these ids, and no edges but those of their files. The second with the same id becomes `ID@2`. */
export function graphOf(
  ids: Iterable<string>,
  size: number,
  defaults: DefaultRequest,
  optionsOf?: (task: number) => TaskOptions | undefined,
): Graph {
  const graph = new Graph(defaults);
  const repeats = new Map<number, number>();
  const addRepeat = (id: string): number => {
    const first = graph.find(id)!;
    repeats.set(first, (repeats.get(first) ?? 1) + 1);
    return graph.add(`${id}@${repeats.get(first)}`)!;
  };
  try {
    // Reserving once saves memory, since the core cannot free an array that it has outgrown.
    graph.core.exports.expectDag(size, 0, Math.min(size * USUAL_ID_BYTES, MOST_ID_BYTES));
    for (const id of ids) {
      const task = graph.add(id) ?? addRepeat(id), options = optionsOf?.(task);
      if (options) describe(graph, task, options);
    }
    const cycle = graph.analyse()?.map((task) => graph.id(task));
    if (cycle) throw new Refusal(`these tasks read one another's outputs in a cycle: ${someOf(cycle)}`);
  } catch (error) {
    // The core traps when its memory cannot grow.
    throw error instanceof WebAssembly.RuntimeError ? outOfRoom() : error;
  }
  return graph;
}
