// Why each task would run, in the words of `run --dry-run` and `status --task`.
import { type Graph, State } from "../graph/graph.ts";
import type { RunState } from "./recovery.ts";

export const NOT_DONE = "it is not done yet";

/** Each task that is neither done nor omitted, with a reason to follow its id. Call it before any task has run. */
export function* reasonsToRun(
  graph: Graph,
  { reruns, otherDoneIds }: Pick<RunState, "reruns" | "otherDoneIds">,
): Generator<[task: number, reason: string]> {
  const wouldRun = (task: number): boolean =>
    graph.stateOf(task) !== State.done && graph.stateOf(task) !== State.omitted;
  const followers = new Set(reruns.followers);
  /** For each task, a parent that would run, plus 1. */
  const parents = new Int32Array(graph.size);
  for (let task = 0; task < graph.size && followers.size + otherDoneIds.size > 0; task++) {
    if (wouldRun(task)) { for (const child of graph.children(task)) parents[child] ||= task + 1; }
  }
  for (let task = 0; task < graph.size; task++) {
    if (!wouldRun(task)) continue;
    const cause = reruns.causes.get(task);
    if (cause) yield [task, cause.reason];
    else if (!followers.has(task) && !otherDoneIds.has(graph.id(task))) yield [task, NOT_DONE];
    else if (parents[task] === 0) yield [task, "its group runs again"];
    else {
      const mayStay = reruns.undecided.has(task) ||
        (reruns.usesChecksums && !followers.has(task) && graph.files.has(task));
      yield [task, `it follows ${graph.id(parents[task]! - 1)}${mayStay ? ", unless its inputs stay the same" : ""}`];
    }
  }
}
