// Picks the tasks that may be sent to a worker before it has room for them. Such a task waits there for a running one
// to end, and then takes over that one's reservation. The coordinator decides how many each worker gets.
import { NONE } from "./column";
import { edgeChild, firstEdge, nextEdge } from "./edges";
import { isOpen } from "./hosts";
import { hostDeadline } from "./lifetimes";
import { cannotFinishInTime, expectedEndOf } from "./pass";
import { popReady, queueHead, queueRule, topQueue } from "./queues";
import { fitsWithin } from "./requests";
import { isAllowed } from "./room";
import {
  enter,
  flags,
  group,
  isMoreUrgent,
  NO_CHAIN,
  NO_PREFETCH,
  priority,
  releasedCount,
  request,
  RUNNING,
  runtime,
  state,
  unfinishedParents,
  WAITING,
} from "./tasks";

const CHILDREN_EXAMINED = 16;

function mayPrefetch(task: i32, host: i32, reserved: i32, longestSeconds: f32): bool {
  return isOpen[host] && (flags[task] & NO_PREFETCH) == 0 && group[task] == 0 && runtime[task] <= longestSeconds &&
    fitsWithin(request[task], reserved) && !cannotFinishInTime(task) && expectedEndOf(task) <= hostDeadline[host];
}

/** Takes the first ready task of all if it can wait on that host, so the order of starts is kept. Otherwise NONE. */
export function prefetchReady(host: i32, reserved: i32, longestSeconds: f32, leastPriority: i32): i32 {
  const queue = topQueue();
  if (queue == NONE) return NONE;
  const task = queueHead[queue];
  if (priority[task] < leastPriority || !mayPrefetch(task, host, reserved, longestSeconds)) return NONE;
  if (!isAllowed(host, request[task], queueRule[queue])) return NONE;
  enter(popReady(queue), RUNNING);
  return task;
}

/** The child that waits for this task alone and would then go before every ready task, or NONE. */
export function urgentChildOf(task: i32): i32 {
  let best = NONE;
  let examined = 0;
  for (let edge = firstEdge(task); edge != 0 && examined++ < CHILDREN_EXAMINED; edge = nextEdge(task, edge)) {
    const child = edgeChild[edge];
    if (child >= releasedCount || state[child] != WAITING || unfinishedParents[child] != 1) continue;
    if (best == NONE || isMoreUrgent(child, best)) best = child;
  }
  if (best == NONE) return NONE;
  const queue = topQueue();
  return queue == NONE || isMoreUrgent(best, queueHead[queue]) ? best : NONE;
}

/** Takes a child to wait on the host where its parent is, if it can. */
export function prefetchChild(parent: i32, child: i32, host: i32, reserved: i32, longestSeconds: f32): bool {
  if ((flags[parent] & NO_CHAIN) != 0 || !mayPrefetch(child, host, reserved, longestSeconds)) return false;
  enter(child, RUNNING);
  return true;
}

export function forbidPrefetch(task: i32): void {
  flags[task] |= NO_PREFETCH;
}
