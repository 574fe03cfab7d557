// How tasks become ready, finish and start over. A child counts its unfinished parents and never looks at them.
import { measurePaths } from "./analysis";
import { List, NONE } from "./column";
import { edgeChild, firstEdge, nextEdge } from "./edges";
import { groupHost } from "./groups";
import { outbox } from "./mailbox";
import { ANY_HOST, pushReady } from "./queues";
import { isInstant } from "./requests";
import {
  countIn,
  DONE,
  enter,
  FAILED,
  flags,
  HELD,
  ids,
  IN_QUEUE,
  noteAllReleased,
  OMITTED,
  READY,
  releasedCount,
  request,
  RUNNING,
  sequence,
  state,
  unfinishedParents,
  WAITING,
} from "./tasks";

/** Ready tasks that need no slot. */
export const instantTasks = new List<i32>();
const newlyQueued = new List<i32>();
const touched = new List<i32>();
let isNotingQueued = false;
let lastSequence: u32 = 0;

export function makeReady(task: i32, rule: i32): void {
  enter(task, READY);
  if (isInstant(request[task])) instantTasks.push(task);
  else if ((flags[task] & IN_QUEUE) == 0) pushReady(task, groupHost(task) == NONE ? rule : groupHost(task) + 1);
}

function enqueue(task: i32, rule: i32): void {
  if ((flags[task] & IN_QUEUE) == 0) sequence[task] = ++lastSequence;
  if (isNotingQueued) newlyQueued.push(task);
  makeReady(task, rule);
}

export function enqueueIfFree(task: i32): void {
  if (state[task] == WAITING && unfinishedParents[task] == 0) enqueue(task, ANY_HOST);
}

/** Hands the analysed tasks to the scheduler. Lists those that are free to run; the caller queues them in its order. */
export function release(): i32 {
  outbox.length = 0;
  const first = releasedCount;
  if (countIn(DONE) < ids.count) measurePaths();
  noteAllReleased();
  for (let task = first; task < ids.count; task++) {
    if (state[task] != DONE) continue;
    for (let edge = firstEdge(task); edge != 0; edge = nextEdge(task, edge)) {
      unfinishedParents[edgeChild[edge]] -= 1;
      if (edgeChild[edge] < first && unfinishedParents[edgeChild[edge]] == 0) outbox.push(edgeChild[edge]);
    }
  }
  for (let task = first; task < ids.count; task++) {
    if (state[task] == WAITING && unfinishedParents[task] == 0) outbox.push(task);
  }
  return outbox.length;
}

export function succeed(task: i32): void {
  if (state[task] == DONE) return;
  enter(task, DONE);
  if (task >= releasedCount) return;
  for (let edge = firstEdge(task); edge != 0; edge = nextEdge(task, edge)) {
    const child = edgeChild[edge];
    unfinishedParents[child] -= 1;
    if (child < releasedCount) enqueueIfFree(child);
  }
}

export function fail(task: i32): void {
  enter(task, FAILED);
}

/** Queues a task again, at the back and away from `avoidedHost` unless that is NONE. */
export function retry(task: i32, avoidedHost: i32): void {
  if (unfinishedParents[task] > 0) enter(task, WAITING);
  else enqueue(task, -(avoidedHost + 1));
}

/** A task that was handed out and never started keeps its place in the queue. */
export function giveBack(task: i32): void {
  if (unfinishedParents[task] > 0) enter(task, WAITING);
  else if (sequence[task] == 0) enqueue(task, ANY_HOST);
  else makeReady(task, ANY_HOST);
}

export function hold(task: i32): void {
  if (state[task] == WAITING || state[task] == READY) enter(task, HELD);
}

export function unhold(task: i32): void {
  if (state[task] != HELD) return;
  enter(task, WAITING);
  if (task < releasedCount) enqueueIfFree(task);
}

export function omit(task: i32): void {
  if (state[task] == WAITING || state[task] == RUNNING) enter(task, OMITTED);
}

export function include(task: i32): void {
  if (state[task] != OMITTED) return;
  enter(task, WAITING);
  if (task < releasedCount) enqueueIfFree(task);
}

/** Makes a task and the descendants that it had let through wait again, unless they are active, held or omitted. */
export function reset(root: i32): void {
  touched.push(root);
  while (touched.length > 0) {
    const task = touched.pop();
    const wasDone = state[task] == DONE;
    if (state[task] != RUNNING && state[task] != HELD && state[task] != OMITTED) enter(task, WAITING);
    if (!wasDone || task >= releasedCount) continue;
    for (let edge = firstEdge(task); edge != 0; edge = nextEdge(task, edge)) {
      unfinishedParents[edgeChild[edge]] += 1;
      touched.push(edgeChild[edge]);
    }
  }
  if (root < releasedCount) enqueueIfFree(root);
}

export function noteQueued(isOn: bool): void {
  isNotingQueued = isOn;
}

/** Lists the tasks queued since the last call. */
export function takeQueued(): i32 {
  outbox.length = 0;
  for (let at = 0; at < newlyQueued.length; at++) outbox.push(newlyQueued[at]);
  newlyQueued.length = 0;
  return outbox.length;
}
