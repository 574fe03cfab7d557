// What is known of each task, as columns indexed by task number. Zero is every column's default.
import { Column, NONE } from "./column";
import { inbox } from "./mailbox";
import { NameTable } from "./names";

export const WAITING: u8 = 0;
export const READY: u8 = 1;
/** Handed to the coordinator: prefetched, running, being committed or waiting for a retry. */
export const RUNNING: u8 = 2;
export const DONE: u8 = 3;
export const FAILED: u8 = 4;
export const HELD: u8 = 5;
/** Ready, but expected to outlast the time that is left. */
export const DEFERRED: u8 = 6;
/** Not wanted in this run. */
export const OMITTED: u8 = 7;

/** Its children must wait for the coordinator, so none is chained behind it. */
export const NO_CHAIN: u8 = 1;
export const NO_PREFETCH: u8 = 2;
export const RESTARTABLE: u8 = 4;
/** Linked into a ready queue. A task that stops being ready is dropped only when it reaches the front. */
export const IN_QUEUE: u8 = 8;

export const ids = new NameTable();
export const state = new Column<u8>();
export const flags = new Column<u8>();
export const request = new Column<i32>();
export const priority = new Column<i32>();
export const unfinishedParents = new Column<i32>();
/** The sum of the hashes of the parents' ids, so their order does not matter. The journal stores this value. */
export const parentsHash = new Column<i32>();
/** Expected seconds; 0 is unknown. */
export const runtime = new Column<f32>();
/** Expected seconds from the task's start to the end of its last descendant. */
export const pathLength = new Column<f32>();
export const sequence = new Column<u32>();
/** Group number from 1; 0 is none. */
export const group = new Column<i32>();
export const sourceLine = new Column<i32>();
/** The newest outgoing edge, numbered from 1. */
export const lastEdge = new Column<i32>();
/** Links of the ready queues. Until a task is released they serve as scratch space. */
export const heapChild = new Column<i32>();
export const heapSibling = new Column<i32>();

const stateCounts = new Column<i32>();
stateCounts.reserve(8);

/** Tasks below this number are known to the scheduler; later ones are still being added. */
export let releasedCount: i32 = 0;

export function noteAllReleased(): void {
  releasedCount = ids.count;
}

export function reserveTasks(count: i32): void {
  if (count <= state.capacity) return;
  state.reserve(count);
  const capacity = state.capacity;
  flags.reserve(capacity);
  request.reserve(capacity);
  priority.reserve(capacity);
  unfinishedParents.reserve(capacity);
  parentsHash.reserve(capacity);
  runtime.reserve(capacity);
  pathLength.reserve(capacity);
  sequence.reserve(capacity);
  group.reserve(capacity);
  sourceLine.reserve(capacity);
  lastEdge.reserve(capacity);
  heapChild.reserve(capacity);
  heapSibling.reserve(capacity);
  ids.offsets.reserve(capacity + 1);
}

/** The new task's number, or NONE if the id is taken. */
export function declareTask(start: usize, length: i32): i32 {
  const task = ids.count;
  if (ids.intern(start, length) != task) return NONE;
  reserveTasks(task + 1);
  stateCounts[WAITING] += 1;
  return task;
}

/** Every change of state goes through here. */
export function enter(task: i32, next: u8): void {
  stateCounts[state[task]] -= 1;
  stateCounts[next] += 1;
  state[task] = next;
}

/** Priority, then the longer path to the end. Ties are false. */
export function isMoreUrgent(task: i32, other: i32): bool {
  if (priority[task] != priority[other]) return priority[task] > priority[other];
  return pathLength[task] > pathLength[other];
}

/** The order of the ready queues: urgency, then first in, first out. */
export function outranks(task: i32, other: i32): bool {
  if (priority[task] != priority[other]) return priority[task] > priority[other];
  if (pathLength[task] != pathLength[other]) return pathLength[task] > pathLength[other];
  return sequence[task] < sequence[other];
}

export function addTask(idLength: i32): i32 {
  return declareTask(inbox.address, idLength);
}

export function findTask(idLength: i32): i32 {
  return ids.find(inbox.address, idLength);
}

export function taskCount(): i32 {
  return ids.count;
}

export function countIn(which: u8): i32 {
  return stateCounts[which];
}

export function idAddress(task: i32): usize {
  return ids.addressOf(task);
}

export function idLength(task: i32): i32 {
  return ids.lengthOf(task);
}

export function stateOf(task: i32): u8 {
  return state[task];
}

export function lineOf(task: i32): i32 {
  return sourceLine[task];
}

export function priorityOf(task: i32): i32 {
  return priority[task];
}

export function requestOf(task: i32): i32 {
  return request[task];
}

export function runtimeOf(task: i32): f32 {
  return runtime[task];
}

export function parentsHashOf(task: i32): i32 {
  return parentsHash[task];
}

export function setRequest(task: i32, value: i32): void {
  request[task] = value;
}

export function setRuntime(task: i32, seconds: f32): void {
  runtime[task] = seconds;
}

/** Only for a task not yet released: the queues are ordered by these. */
export function setOrdering(task: i32, taskPriority: i32, taskFlags: u8): void {
  if (taskPriority != 0) priority[task] = taskPriority;
  if (taskFlags != 0) flags[task] |= taskFlags;
}
