// Passes over the tasks added since the last release. All are loops, since a chain may be millions deep.
import { Column, List, NONE } from "./column";
import { edgeChild, firstEdge, nextEdge, removeEdgeAfter } from "./edges";
import { firstMember, nextMember } from "./groups";
import { outbox } from "./mailbox";
import {
  countIn,
  DONE,
  enter,
  group,
  heapChild,
  heapSibling,
  ids,
  pathLength,
  releasedCount,
  request,
  runtime,
  state,
  WAITING,
} from "./tasks";
import { isInstant } from "./requests";

const unsortedParents = heapChild;
/** The parent that last named each task, plus one. */
const namedBy = heapSibling;
/** The new tasks, parents before children. */
const sorted = new List<i32>();
let analysedCount = 0;

function mergeDuplicateEdges(parent: i32): void {
  let previous = 0;
  for (let edge = firstEdge(parent); edge != 0; edge = nextEdge(parent, previous)) {
    const child = edgeChild[edge];
    if (child >= releasedCount) {
      if (namedBy[child] == parent + 1) {
        removeEdgeAfter(parent, previous);
        continue;
      }
      namedBy[child] = parent + 1;
      unsortedParents[child] += 1;
    }
    previous = edge;
  }
}

/** Every task left unsorted has an unsorted parent, so walking up from one must come round. */
function listCycle(): void {
  let task = NONE;
  for (let parent = ids.count - 1; parent >= releasedCount; parent--) {
    if (unsortedParents[parent] == 0) continue;
    task = parent;
    for (let edge = firstEdge(parent); edge != 0; edge = nextEdge(parent, edge)) {
      if (edgeChild[edge] >= releasedCount) namedBy[edgeChild[edge]] = parent + 1;
    }
  }
  for (; unsortedParents[task] > 0; task = namedBy[task] - 1) unsortedParents[task] = 0;
  const start = task;
  do {
    task = namedBy[task] - 1;
    outbox.push(task);
  } while (task != start);
}

/** Merges duplicate edges and sorts the new tasks. Lists a cycle, children first, if there is one. */
export function analyse(): i32 {
  outbox.length = 0;
  sorted.length = 0;
  // Tasks that are analysed for a second time before their release still bear the marks of the first.
  for (let task = releasedCount; task < analysedCount; task++) namedBy[task] = 0;
  analysedCount = ids.count;
  sorted.reserve(ids.count - releasedCount);
  for (let task = releasedCount; task < ids.count; task++) mergeDuplicateEdges(task);
  // A task is sorted in its turn if it can be, which keeps memory access close to file order.
  let visited = 0;
  for (let turn = releasedCount; turn < ids.count; turn++) {
    if (unsortedParents[turn] == 0) sorted.push(turn);
    for (; visited < sorted.length; visited++) {
      const task = sorted[visited];
      for (let edge = firstEdge(task); edge != 0; edge = nextEdge(task, edge)) {
        const child = edgeChild[edge];
        if (child < releasedCount) continue;
        unsortedParents[child] -= 1;
        if (unsortedParents[child] == 0 && child < turn) sorted.push(child);
      }
    }
  }
  if (sorted.length < ids.count - releasedCount) listCycle();
  return outbox.length;
}

/** Tasks with no estimate count as average ones; with no estimates at all, paths are counted in tasks. */
export function measurePaths(): void {
  let total: f64 = 0;
  let known = 0;
  for (let task = releasedCount; task < ids.count; task++) {
    total += runtime[task];
    if (runtime[task] > 0) known++;
  }
  const typical = <f32> (known == 0 ? 1 : total / known);
  for (let at = sorted.length - 1; at >= 0; at--) {
    const task = sorted[at];
    let longest: f32 = 0;
    for (let edge = firstEdge(task); edge != 0; edge = nextEdge(task, edge)) {
      longest = max(longest, pathLength[edgeChild[edge]]);
    }
    pathLength[task] = longest + (isInstant(request[task]) ? 0 : runtime[task] > 0 ? runtime[task] : typical);
  }
}

function undo(task: i32): void {
  if (task < releasedCount || state[task] != DONE) return;
  enter(task, WAITING);
  outbox.push(task);
}

function undoDependentsOf(task: i32, groupSeen: Column<bool>): void {
  for (let edge = firstEdge(task); edge != 0; edge = nextEdge(task, edge)) undo(edgeChild[edge]);
  if (group[task] == 0) return;
  groupSeen.reserve(group[task] + 1);
  if (groupSeen[group[task]]) return;
  groupSeen[group[task]] = true;
  for (let member = firstMember(group[task]); member != NONE; member = nextMember(member)) undo(member);
}

/** A new task marked done must run again if a parent or a member of its group will run. Lists those. */
export function undoDependents(): i32 {
  outbox.length = 0;
  if (countIn(DONE) == 0 || countIn(DONE) == ids.count) return 0;
  const groupSeen = new Column<bool>();
  for (let task = releasedCount; task < ids.count; task++) if (state[task] != DONE) undoDependentsOf(task, groupSeen);
  for (let at = 0; at < outbox.length; at++) undoDependentsOf(outbox[at], groupSeen);
  return outbox.length;
}

export function pathLengthOf(task: i32): f32 {
  return pathLength[task];
}
