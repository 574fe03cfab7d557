// What the scheduler needs when hosts come and go, and when a coordinator inherits tasks from another.
import { List, NONE } from "./column";
import { groupHost, settleGroup } from "./groups";
import { firstFreeSlot, freeCpus, freeMemory, hostAllocation } from "./hosts";
import { hostDeadline } from "./lifetimes";
import { ANY_HOST } from "./queues";
import { makeReady } from "./readiness";
import { requestCpus, requestMemory } from "./requests";
import { isIdle, occupyDevices, occupyWholeHosts, slotEnd } from "./slots";
import { countIn, DEFERRED, enter, ids, request, RUNNING, state } from "./tasks";

const inheritedHosts = new List<i32>();

/** Hosts with the same `allocation` can start an MPI task together. */
export function describeHost(host: i32, deadline: f64, allocation: i32): void {
  hostDeadline[host] = deadline;
  hostAllocation[host] = allocation;
}

/** Gives the tasks for which time was too short another chance, since a host has come. */
export function undefer(): void {
  for (let task = 0; task < ids.count && countIn(DEFERRED) > 0; task++) {
    if (state[task] == DEFERRED) makeReady(task, ANY_HOST);
  }
}

/** Takes a ready task that is not to be placed, because it has been run or may be running. */
export function withhold(task: i32): void {
  enter(task, RUNNING);
}

/** Names the next host of the task that `occupyFor` will be given. */
export function addInheritedHost(host: i32): void {
  inheritedHosts.push(host);
}

function isFree(taskRequest: i32): bool {
  const first = inheritedHosts[0];
  if (firstFreeSlot[first] == NONE) return false;
  if (inheritedHosts.length == 1) {
    return requestCpus[taskRequest] <= freeCpus[first] && requestMemory[taskRequest] <= freeMemory[first];
  }
  for (let at = 0; at < inheritedHosts.length; at++) if (!isIdle(inheritedHosts[at])) return false;
  return true;
}

/** Makes the reservation for a task that is running already. Returns its slot, or NONE if there is no room. */
export function occupyFor(task: i32, devices: u32): i32 {
  let slot = NONE;
  if (isFree(request[task])) {
    if (inheritedHosts.length > 1) slot = occupyWholeHosts(inheritedHosts, request[task]);
    else occupyDevices(slot = firstFreeSlot[inheritedHosts[0]], request[task], devices);
    slotEnd[slot] = Infinity;
  }
  inheritedHosts.length = 0;
  return slot;
}

export function groupHostOf(task: i32): i32 {
  return groupHost(task);
}

/** Ties the task's group to a host, or frees it with NONE. */
export function setGroupHost(task: i32, host: i32): void {
  settleGroup(task, host);
}
