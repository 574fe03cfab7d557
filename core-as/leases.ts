// Queues short tasks behind a busy slot, so that its worker never waits for a round trip.
import { Column, List, NONE } from "./column";
import { edgeChild, firstEdge, nextEdge } from "./edges";
import { isOpen, slotHost } from "./hosts";
import { cannotFinishInTime, decide } from "./pass";
import { ANY_HOST, popReady, queueHead, queueRule, topQueue } from "./queues";
import { fitsWithin } from "./requests";
import { busySlotTotal, slotDevices, slotLoad, slotRequest, takesLeases, unload } from "./slots";
import {
  countIn,
  flags,
  group,
  isMoreUrgent,
  NO_CHAIN,
  NO_LEASE,
  priority,
  READY,
  releasedCount,
  request,
  runtime,
  state,
  unfinishedParents,
  WAITING,
} from "./tasks";

/** Work kept queued behind a slot: several times the coordinator's longest sleep. */
const LEASE_SECONDS: f32 = 0.04;
const DEEPEST_LEASE: f32 = 2048;
/** Beyond this a round trip costs little, and a task stuck behind another costs much. */
const LONGEST_LEASED_SECONDS: f32 = 0.1;
const CHILDREN_EXAMINED = 16;

/** Running average of the durations seen, by request; 0 until one is. */
const typicalSeconds = new Column<f32>();
/** The task last handed to each slot, or NONE if nothing may follow it. */
const slotTail = new Column<i32>();
const isHungry = new Column<bool>();
const hungrySlots = new List<i32>();

function noteHungry(slot: i32): void {
  if (!takesLeases[slot] || isHungry[slot]) return;
  isHungry[slot] = true;
  hungrySlots.push(slot);
}

export function noteStarted(slot: i32, task: i32): void {
  slotTail.reserve(slot + 1);
  isHungry.reserve(slot + 1);
  typicalSeconds.reserve(slotRequest[slot] + 1);
  slotTail[slot] = runtime[task] > LONGEST_LEASED_SECONDS ? NONE : task;
  noteHungry(slot);
}

/** The slot's running task ended after `seconds`. Returns whether the slot is now free. */
export function vacate(slot: i32, seconds: f32): bool {
  const sample = max<f32>(1e-6, min(seconds, 2 * LONGEST_LEASED_SECONDS));
  const typical = typicalSeconds[slotRequest[slot]];
  typicalSeconds[slotRequest[slot]] = typical == 0 ? sample : typical + (sample - typical) / 8;
  noteHungry(slot);
  return unload(slot);
}

/** A task left the slot unstarted. The slot gets no more until it is free. */
export function withdraw(slot: i32): bool {
  slotTail[slot] = NONE;
  return unload(slot);
}

export function typicalSecondsIn(slot: i32): f32 {
  return typicalSeconds[slotRequest[slot]];
}

function mayJoin(task: i32, slot: i32): bool {
  return (flags[task] & NO_LEASE) == 0 && group[task] == 0 && runtime[task] <= LONGEST_LEASED_SECONDS &&
    fitsWithin(request[task], slotRequest[slot]) && !cannotFinishInTime(task);
}

/** The most urgent of the children that wait for nothing but this task, or NONE. */
function followerOf(task: i32): i32 {
  let follower = NONE;
  let examined = 0;
  for (let edge = firstEdge(task); edge != 0 && examined++ < CHILDREN_EXAMINED; edge = nextEdge(task, edge)) {
    const child = edgeChild[edge];
    if (child >= releasedCount || state[child] != WAITING || unfinishedParents[child] != 1) continue;
    if (follower == NONE || isMoreUrgent(child, follower)) follower = child;
  }
  return follower;
}

/** Adds what would be scheduled next anyway, if it fits the slot. */
function extend(slot: i32, mayTakeReady: bool): bool {
  const tail = slotTail[slot];
  const queue = topQueue();
  const top = queue == NONE ? NONE : queueHead[queue];
  const follower = followerOf(tail);
  const followerLeads = follower != NONE && (top == NONE || isMoreUrgent(follower, top));
  if (followerLeads && (flags[tail] & NO_CHAIN) == 0 && mayJoin(follower, slot)) {
    decide(follower, slot, tail, slotDevices[slot]);
    slotTail[slot] = follower;
  } else {
    if (top == NONE || !mayTakeReady || queueRule[queue] != ANY_HOST || !mayJoin(top, slot)) return false;
    if (followerLeads && priority[follower] > priority[top]) return false;
    decide(popReady(queue), slot, NONE, slotDevices[slot]);
    slotTail[slot] = top;
  }
  slotLoad[slot] += 1;
  return true;
}

export function leaseAhead(isAllowed: bool): void {
  // No slot takes more than its share of what is ready, so the last tasks of a run spread out.
  const share = countIn(READY) / max(1, busySlotTotal);
  while (hungrySlots.length > 0) {
    const slot = hungrySlots.pop();
    isHungry[slot] = false;
    if (!isAllowed || !takesLeases[slot] || slotLoad[slot] == 0 || slotTail[slot] == NONE) continue;
    const typical = typicalSecondsIn(slot);
    if (typical == 0 || typical > LONGEST_LEASED_SECONDS || !isOpen[slotHost[slot]]) continue;
    const depth = <i32> max<f32>(1, min(DEEPEST_LEASE, LEASE_SECONDS / typical));
    // Topping up only when half is gone makes for few, large messages.
    if (slotLoad[slot] - 1 > depth / 2) continue;
    while (slotLoad[slot] <= depth) if (!extend(slot, slotLoad[slot] <= share)) break;
  }
}
