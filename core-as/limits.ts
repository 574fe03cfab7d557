// Counted limits, such as licences: they cap what runs at once over all hosts. A task's share is taken and given back
// with its slot. A queue whose head must wait for a limit is parked, so it holds no slot and blocks no other queue.
import { Column, List, NONE } from "./column";
import { parkQueue, queueHead, unparkQueue } from "./queues";
import { firstUse, nextUse, useAmount, useLimit } from "./requests";
import { outranks, request } from "./tasks";

const free = new List<i32>();
/** The most urgent task that found too little free. Less urgent ones wait too, or they could starve it. */
const firstInLine = new List<i32>();
/** The queues that are parked on each limit, as a linked list. */
const firstParked = new List<i32>();
const nextParked = new Column<i32>();
const isListed = new Column<bool>();

export function addLimit(size: i32): i32 {
  free.push(size);
  firstInLine.push(NONE);
  firstParked.push(NONE);
  return free.length - 1;
}

/** The use of a limit that keeps the task from starting now, or NONE. */
function blockedUse(task: i32): i32 {
  for (let use = firstUse[request[task]]; use != NONE; use = nextUse[use]) {
    const ahead = firstInLine[useLimit[use]];
    if (useAmount[use] > free[useLimit[use]] || (ahead != NONE && outranks(ahead, task))) return use;
  }
  return NONE;
}

export function waitsForLimit(task: i32): bool {
  return blockedUse(task) != NONE;
}

/** For a queue whose head waits for a limit. It comes back when a task that uses that limit ends. */
export function parkOnLimit(queue: i32): void {
  const task = queueHead[queue];
  const limit = useLimit[blockedUse(task)];
  if (firstInLine[limit] == NONE || outranks(task, firstInLine[limit])) firstInLine[limit] = task;
  parkQueue(queue);
  isListed.reserve(queue + 1);
  nextParked.reserve(queue + 1);
  if (isListed[queue]) return;
  isListed[queue] = true;
  nextParked[queue] = firstParked[limit];
  firstParked[limit] = queue;
}

/** `sign` is 1 when a task with this request starts, and -1 when it ends. */
export function chargeLimits(taskRequest: i32, sign: i32): void {
  for (let use = firstUse[taskRequest]; use != NONE; use = nextUse[use]) {
    const limit = useLimit[use];
    free[limit] -= sign * useAmount[use];
    if (sign > 0) continue;
    for (let queue = firstParked[limit]; queue != NONE; queue = nextParked[queue]) {
      isListed[queue] = false;
      unparkQueue(queue);
    }
    firstParked[limit] = firstInLine[limit] = NONE;
  }
}
