// One scheduling pass. It looks at queue heads and never at the tasks behind them.
import { NONE } from "./column";
import { gang, gatherAnyHosts, gatherIdleHosts } from "./gangs";
import { groupHost, settleGroup } from "./groups";
import {
  dropHold,
  dropHopelessHold,
  heldFor,
  heldHosts,
  heldRoomReadyAt,
  holdRoom,
  holdsLimits,
  holdWholeHosts,
  slotInHeldRoom,
} from "./hold";
import { freeCpus, slotHost } from "./hosts";
import { forgetShortTime, needTimeUntil, wasTimeShort } from "./lifetimes";
import { parkOnLimit, waitsForLimit } from "./limits";
import { outbox } from "./mailbox";
import { beginPass, cannotFinishInTime, decide, decisionCount, expectedEndOf, now } from "./pass";
import {
  ANY_HOST,
  bestQueue,
  busyQueues,
  firstLeaf,
  leastCpus,
  leastGpus,
  leastMemory,
  popReady,
  queueHead,
  queueRule,
  tidyQueues,
  topQueue,
} from "./queues";
import { instantTasks, makeReady } from "./readiness";
import { isInstant, maySpan, requestPool } from "./requests";
import { findSlot, fitsOneHost, hasFreeSlot, mayHaveRoom, noteNothingFits, searchEveryHost } from "./room";
import { occupy, occupyWholeHosts, slotDevices, slotEnd } from "./slots";
import { DEFERRED, enter, outranks, READY, request, runtime, state } from "./tasks";

/** Stands for a slot when the hosts in `gang` are the place. */
const WHOLE_HOSTS: i32 = -2;
/** Stands for a slot when the head does not belong in its queue any more. */
const MISPLACED: i32 = -3;
/** Stands for a slot when the head must wait for a counted limit. */
const PARKED: i32 = -4;
/** The caller makes objects for each decision, and a step of many passes keeps some of them to its end. */
const INSTANT_TASKS_PER_PASS = 4;

let mostDecisions = 0;
let nextInstant = 0;
let foundQueue = NONE;
let foundSlot = NONE;
/** Tasks expected to take no longer than this may use held room. */
let backfillSeconds: f64 = 0;
let backfillCpus = 0;
let hasSeenEstimates = false;

function needsWholeHosts(taskRequest: i32): bool {
  return maySpan(taskRequest) && !fitsOneHost(taskRequest, ANY_HOST);
}

function placeHead(queue: i32): i32 {
  const task = queueHead[queue];
  const rule = queueRule[queue];
  if (state[task] != READY || cannotFinishInTime(task) || (rule <= 0 && groupHost(task) != NONE)) return MISPLACED;
  if (queue != heldFor && waitsForLimit(task)) return PARKED;
  needTimeUntil(expectedEndOf(task));
  if (needsWholeHosts(request[task])) return gatherIdleHosts(request[task], queue != heldFor) ? WHOLE_HOSTS : NONE;
  const slot = findSlot(request[task], rule);
  const isBrief = runtime[task] > 0 && runtime[task] <= backfillSeconds && requestPool[request[task]] == 0;
  return slot == NONE && (queue == heldFor || isBrief) ? slotInHeldRoom(request[task], rule) : slot;
}

function takeHead(queue: i32, place: i32): void {
  if (place == PARKED) return parkOnLimit(queue);
  const task = popReady(queue);
  if (place == MISPLACED) {
    if (state[task] != READY) return;
    if (cannotFinishInTime(task)) enter(task, DEFERRED);
    else makeReady(task, ANY_HOST);
    return;
  }
  let slot = place;
  if (place == WHOLE_HOSTS) {
    needTimeUntil(expectedEndOf(task));
    gatherIdleHosts(request[task], queue != heldFor);
    slot = occupyWholeHosts(gang, request[task]);
  } else occupy(slot, request[task]);
  if (queue == heldFor) dropHold();
  slotEnd[slot] = runtime[task] > 0 ? now + runtime[task] : Infinity;
  if (runtime[task] > 0) hasSeenEstimates = true;
  settleGroup(task, slotHost[slot]);
  decide(task, slot, slotDevices[slot]);
}

/** Looks below a node of the queue tree for the best head that has a place. */
function search(node: i32): void {
  const queue = bestQueue[node];
  if (queue == NONE || (foundQueue != NONE && !outranks(queueHead[queue], queueHead[foundQueue]))) return;
  if (!mayHaveRoom(leastCpus[node], leastMemory[node], leastGpus[node]) && leastCpus[node] > backfillCpus) return;
  if (node >= firstLeaf) {
    const place = placeHead(queue);
    if (place == NONE) return;
    foundQueue = queue;
    foundSlot = place;
    return;
  }
  const better = bestQueue[2 * node] == queue ? 2 * node : 2 * node + 1;
  search(better);
  search(better ^ 1);
}

function openBackfill(): void {
  backfillSeconds = 0;
  backfillCpus = -1;
  if (!hasSeenEstimates || heldFor == NONE) return;
  const readyAt = heldRoomReadyAt();
  if (readyAt == Infinity || readyAt <= now) return;
  backfillSeconds = readyAt - now;
  for (let at = 0; at < heldHosts.length; at++) backfillCpus = max(backfillCpus, freeCpus[heldHosts[at]]);
}

/** The first in line is stuck: keep room for it, and give the rest to whatever fits. */
function fillAround(queue: i32): void {
  const stuck = request[queueHead[queue]];
  if (needsWholeHosts(stuck)) holdWholeHosts(queue, stuck);
  else holdRoom(queue, stuck, queueRule[queue]);
  openBackfill();
  while (decisionCount() < mostDecisions) {
    foundQueue = NONE;
    search(1);
    if (foundQueue == NONE) break;
    takeHead(foundQueue, foundSlot);
  }
  backfillSeconds = 0;
}

function fillFreeSlots(): void {
  dropHopelessHold();
  while (hasFreeSlot() && decisionCount() < mostDecisions) {
    if (topQueue() != heldFor) dropHold();
    // Dropping a hold may have brought back queues that waited for its limits.
    const queue = topQueue();
    if (queue == NONE) return;
    const place = placeHead(queue);
    if (place != NONE) takeHead(queue, place);
    else return busyQueues > 1 || holdsLimits() ? fillAround(queue) : dropHold();
  }
}

function takeInstantTasks(): void {
  while (nextInstant < instantTasks.length && decisionCount() < INSTANT_TASKS_PER_PASS) {
    const task = instantTasks[nextInstant++];
    if (state[task] == READY) decide(task, NONE, 0);
  }
  if (nextInstant < instantTasks.length) return;
  instantTasks.length = 0;
  nextInstant = 0;
}

/** Lists up to `most` decisions, of three numbers each: task, slot (NONE for a task that needs none) and GPU bits. */
export function dispatch(time: f64, secondsLeft: f64, most: i32): i32 {
  mostDecisions = most;
  beginPass(time, secondsLeft);
  takeInstantTasks();
  // These finish at once and may release more urgent tasks, so they get a pass of their own.
  if (outbox.length > 0) return outbox.length;
  tidyQueues();
  forgetShortTime();
  fillFreeSlots();
  needTimeUntil(0);
  if (wasTimeShort) searchEveryHost();
  else if (decisionCount() < most) noteNothingFits();
  return outbox.length;
}

/** Whether the open hosts, once idle, would hold the request without `avoidedHost` (which may be NONE). */
export function canEverRun(taskRequest: i32, avoidedHost: i32): bool {
  return isInstant(taskRequest) || fitsOneHost(taskRequest, -(avoidedHost + 1)) ||
    (avoidedHost == NONE && maySpan(taskRequest) && gatherAnyHosts(taskRequest));
}
