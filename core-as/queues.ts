// Ready tasks queue by class: request, rough expected time and host rule. A tournament tree over the classes keeps
// the best task and the least demands below each node, so a search skips whatever cannot fit or cannot win.
import { Column, List, NONE } from "./column";
import { meld, singleton, withoutRoot } from "./heap";
import { requestCpus, requestGpus, requestMemory } from "./requests";
import { searchEveryHost } from "./room";
import { flags, IN_QUEUE, outranks, READY, request, runtime, state } from "./tasks";

/** A host rule is ANY_HOST, `host + 1` for that host only, or `-(host + 1)` for any but that one. */
export const ANY_HOST: i32 = 0;

export const queueHead = new List<i32>();
/** The task that was pushed last, while it is still in the queue. */
const queueLast = new List<i32>();
export const queueRule = new List<i32>();
/** Tasks that are out of their queue while they wait for a counted limit. */
const parkedHead = new List<i32>();
const queueRequest = new List<i32>();
const queueBand = new List<i32>();
const leafOf = new List<i32>();
const queueByKey = new Map<u64, i32>();
let cachedKey: u64 = u64.MAX_VALUE;
let cachedQueue = NONE;

/** Node 1 is the root, and the children of node n are 2n and 2n + 1. */
export const bestQueue = new Column<i32>();
export const leastCpus = new Column<i32>();
export const leastMemory = new Column<i32>();
export const leastGpus = new Column<i32>();
export let firstLeaf: i32 = 0;
export let busyQueues: i32 = 0;
let sortedQueues: i32 = 0;

/** Expected times a factor of two apart queue apart, so that short tasks are not hidden behind long ones. */
function bandOf(task: i32): i32 {
  return runtime[task] == 0 ? 0 : 33 - <i32> clz(<u32> min<f32>(runtime[task] * 16, 1e9));
}

function fillLeaf(queue: i32): void {
  const node = leafOf[queue];
  const isEmpty = queueHead[queue] == NONE;
  bestQueue[node] = isEmpty ? NONE : queue;
  leastCpus[node] = isEmpty ? i32.MAX_VALUE : requestCpus[queueRequest[queue]];
  leastMemory[node] = isEmpty ? i32.MAX_VALUE : requestMemory[queueRequest[queue]];
  leastGpus[node] = isEmpty ? i32.MAX_VALUE : requestGpus[queueRequest[queue]];
}

function pickBest(node: i32): void {
  const left = bestQueue[2 * node];
  const right = bestQueue[2 * node + 1];
  bestQueue[node] = right == NONE || (left != NONE && outranks(queueHead[left], queueHead[right])) ? left : right;
}

function pickLeast(node: i32): void {
  leastCpus[node] = min(leastCpus[2 * node], leastCpus[2 * node + 1]);
  leastMemory[node] = min(leastMemory[2 * node], leastMemory[2 * node + 1]);
  leastGpus[node] = min(leastGpus[2 * node], leastGpus[2 * node + 1]);
}

function compareDemands(left: i32, right: i32): i32 {
  const byCpus = requestCpus[queueRequest[left]] - requestCpus[queueRequest[right]];
  return byCpus != 0 ? byCpus : requestMemory[queueRequest[left]] - requestMemory[queueRequest[right]];
}

/** Like demands end up under the same nodes, which is what makes the least demands a useful bound. */
function rebuildTree(): void {
  sortedQueues = queueHead.length;
  firstLeaf = 1;
  while (firstLeaf < sortedQueues) firstLeaf *= 2;
  bestQueue.reserve(2 * firstLeaf);
  leastCpus.reserve(2 * firstLeaf);
  leastMemory.reserve(2 * firstLeaf);
  leastGpus.reserve(2 * firstLeaf);
  for (let node = firstLeaf; node < 2 * firstLeaf; node++) {
    bestQueue[node] = NONE;
    leastCpus[node] = leastMemory[node] = leastGpus[node] = i32.MAX_VALUE;
  }
  const order = new StaticArray<i32>(sortedQueues);
  for (let queue = 0; queue < sortedQueues; queue++) order[queue] = queue;
  order.sort(compareDemands);
  for (let at = 0; at < sortedQueues; at++) {
    leafOf[order[at]] = firstLeaf + at;
    fillLeaf(order[at]);
  }
  for (let node = firstLeaf - 1; node >= 1; node--) {
    pickBest(node);
    pickLeast(node);
  }
}

export function tidyQueues(): void {
  if (queueHead.length > sortedQueues + (sortedQueues >> 2)) rebuildTree();
}

function queueFor(taskRequest: i32, band: i32, rule: i32): i32 {
  const key = (<u64> taskRequest << 32) | (<u64> band << 26) | <u64> (rule & 0x3ffffff);
  if (key == cachedKey) return cachedQueue;
  cachedKey = key;
  if (queueByKey.has(key)) return cachedQueue = queueByKey.get(key);
  cachedQueue = queueHead.length;
  queueByKey.set(key, cachedQueue);
  queueHead.push(NONE);
  queueLast.push(NONE);
  parkedHead.push(NONE);
  queueRule.push(rule);
  queueRequest.push(taskRequest);
  queueBand.push(band);
  leafOf.push(firstLeaf + cachedQueue);
  if (cachedQueue >= firstLeaf) rebuildTree();
  return cachedQueue;
}

function setHead(queue: i32, head: i32): void {
  const old = queueHead[queue];
  if (head == old) return;
  queueHead[queue] = head;
  if (head == NONE) queueLast[queue] = NONE;
  if (old == NONE) searchEveryHost();
  const emptiedOrFilled = head == NONE || old == NONE;
  if (emptiedOrFilled) {
    busyQueues += head == NONE ? -1 : 1;
    fillLeaf(queue);
  }
  for (let node = leafOf[queue] >> 1; node >= 1; node >>= 1) {
    pickBest(node);
    if (emptiedOrFilled) pickLeast(node);
  }
}

export function pushReady(task: i32, rule: i32): void {
  flags[task] |= IN_QUEUE;
  const queue = queueFor(request[task], bandOf(task), rule);
  const last = queueLast[queue];
  // Tasks mostly come in the order in which they will leave. Hung below each other, they are popped with no sorting.
  if (last != NONE && outranks(last, task)) meld(last, singleton(task));
  else setHead(queue, meld(queueHead[queue], singleton(task)));
  queueLast[queue] = task;
}

export function popReady(queue: i32): i32 {
  const task = queueHead[queue];
  flags[task] &= ~IN_QUEUE;
  if (queueLast[queue] == task) queueLast[queue] = NONE;
  setHead(queue, withoutRoot(task));
  return task;
}

export function parkQueue(queue: i32): void {
  const head = queueHead[queue];
  setHead(queue, NONE);
  parkedHead[queue] = meld(parkedHead[queue], head);
}

export function unparkQueue(queue: i32): void {
  setHead(queue, meld(queueHead[queue], parkedHead[queue]));
  parkedHead[queue] = NONE;
}

/** The queue whose head goes first of all, or NONE. */
export function topQueue(): i32 {
  while (busyQueues > 0 && state[queueHead[bestQueue[1]]] != READY) popReady(bestQueue[1]);
  return busyQueues == 0 ? NONE : bestQueue[1];
}

/** Lets the retries that wait for another host run on any. */
export function stopAvoidingHosts(): void {
  for (let queue = 0; queue < queueHead.length; queue++) if (queueRule[queue] < 0) dropRule(queue);
}

/** Lets the tasks that wait for this one host run on any, unless their group is still tied to it. */
export function stopAwaitingHost(host: i32): void {
  for (let queue = 0; queue < queueHead.length; queue++) if (queueRule[queue] == host + 1) dropRule(queue);
}

function dropRule(queue: i32): void {
  unparkQueue(queue);
  const head = queueHead[queue];
  if (head == NONE) return;
  setHead(queue, NONE);
  const open = queueFor(queueRequest[queue], queueBand[queue], ANY_HOST);
  setHead(open, meld(queueHead[open], head));
}
