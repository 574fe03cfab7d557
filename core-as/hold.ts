// When the first task in line fits nowhere, room is kept back for it on a host, so that narrow tasks cannot starve it.
// So is its share of each counted limit, which they would otherwise take while it waits for the room.
import { List, NONE } from "./column";
import { gang, gatherAnyHosts } from "./gangs";
import {
  firstSlot,
  freeCpus,
  freeGpus,
  freeMemory,
  hostCpus,
  hostMemory,
  isOpen,
  poolHost,
  poolSize,
  slotCount,
} from "./hosts";
import { chargeLimits } from "./limits";
import { firstUse, requestCpus, requestGpus, requestMemory, requestPool } from "./requests";
import { canHold, heldCpus, heldGpus, heldMemory, isAllowed, refreshRoom, slotOn } from "./room";
import { isBusy, lastVacatedHost, slotEnd, slotRequest } from "./slots";

/** How many suitable hosts are compared, so that the choice costs the same on any machine. */
const HOSTS_COMPARED = 32;

export const heldHosts = new List<i32>();
/** The queue whose head the room is for. */
export let heldFor: i32 = NONE;
let heldRequest: i32 = NONE;
let isWholeHosts = false;

export function dropHold(): void {
  while (heldHosts.length > 0) {
    const host = heldHosts.pop();
    heldCpus[host] = heldMemory[host] = heldGpus[host] = 0;
    refreshRoom(host);
  }
  if (heldFor != NONE) chargeLimits(heldRequest, -1);
  heldFor = NONE;
}

export function holdsLimits(): bool {
  return heldFor != NONE && firstUse[heldRequest] != NONE;
}

function beginHold(queue: i32, request: i32, wholeHosts: bool): void {
  heldFor = queue;
  heldRequest = request;
  isWholeHosts = wholeHosts;
  chargeLimits(request, 1);
}

/** A host that was lost or quarantined will never have the room, so another must be chosen. */
export function dropHopelessHold(): void {
  for (let at = 0; at < heldHosts.length; at++) {
    if (isWholeHosts ? !isOpen[heldHosts[at]] : !canHold(heldHosts[at], heldRequest)) dropHold();
  }
}

function shareAvailable(free: i32, wanted: i32): f64 {
  return wanted == 0 ? 1 : min(1, <f64> free / wanted);
}

function nearestHost(request: i32, rule: i32): i32 {
  if (rule > 0) return canHold(rule - 1, request) ? rule - 1 : NONE;
  const pool = requestPool[request];
  let nearest = NONE;
  let nearestShare: f64 = -Infinity;
  for (let step = 0, compared = 0; step < poolSize(pool) && compared < HOSTS_COMPARED; step++) {
    const host = poolHost(pool, (lastVacatedHost + step) % poolSize(pool));
    if (!isAllowed(host, request, rule) || !canHold(host, request)) continue;
    compared++;
    const share = shareAvailable(freeCpus[host], requestCpus[request]) +
      shareAvailable(freeMemory[host], requestMemory[request]) + shareAvailable(freeGpus[host], requestGpus[request]);
    if (share <= nearestShare) continue;
    nearest = host;
    nearestShare = share;
  }
  return nearest;
}

/** Holds only what is lacking, memory first: CPUs can stay in use while memory is awaited. Holds never shrink. */
function tighten(host: i32, request: i32): void {
  if (freeMemory[host] < requestMemory[request]) heldMemory[host] = requestMemory[request];
  else if (freeGpus[host] < requestGpus[request]) heldGpus[host] = i32.MAX_VALUE;
  else if (freeCpus[host] < requestCpus[request]) heldCpus[host] = requestCpus[request];
  else if (requestGpus[request] > 0) heldGpus[host] = i32.MAX_VALUE;
  refreshRoom(host);
}

export function holdRoom(queue: i32, request: i32, rule: i32): void {
  if (heldFor == NONE) {
    const host = nearestHost(request, rule);
    if (host == NONE) return;
    heldHosts.push(host);
    beginHold(queue, request, false);
  }
  tighten(heldHosts[0], request);
}

export function holdWholeHosts(queue: i32, request: i32): void {
  if (heldFor != NONE || !gatherAnyHosts(request)) return;
  beginHold(queue, request, true);
  for (let at = 0; at < gang.length; at++) {
    const host = gang[at];
    heldHosts.push(host);
    heldCpus[host] = hostCpus[host];
    heldMemory[host] = hostMemory[host];
    refreshRoom(host);
  }
}

/** A slot on a held host, for the task that the room is for or for one that will be gone in time. */
export function slotInHeldRoom(request: i32, rule: i32): i32 {
  for (let at = 0; at < heldHosts.length; at++) {
    const slot = isAllowed(heldHosts[at], request, rule) ? slotOn(heldHosts[at], request) : NONE;
    if (slot != NONE) return slot;
  }
  return NONE;
}

function hasRoomBy(host: i32, time: f64): bool {
  let cpus = freeCpus[host];
  let memory = freeMemory[host];
  let gpus = freeGpus[host];
  for (let slot = firstSlot[host]; slot < firstSlot[host] + slotCount[host]; slot++) {
    if (!isBusy[slot]) continue;
    if (slotEnd[slot] > time && isWholeHosts) return false;
    if (slotEnd[slot] > time) continue;
    cpus += requestCpus[slotRequest[slot]];
    memory += requestMemory[slotRequest[slot]];
    gpus += requestGpus[slotRequest[slot]];
  }
  return isWholeHosts ||
    (cpus >= requestCpus[heldRequest] && memory >= requestMemory[heldRequest] && gpus >= requestGpus[heldRequest]);
}

/** When the held room should be complete, going by the expected times of what runs there; infinite if unknown. */
export function heldRoomReadyAt(): f64 {
  let latest: f64 = 0;
  for (let at = 0; at < heldHosts.length; at++) {
    const host = heldHosts[at];
    let earliest: f64 = hasRoomBy(host, 0) ? 0 : Infinity;
    for (let slot = firstSlot[host]; slot < firstSlot[host] + slotCount[host]; slot++) {
      if (isBusy[slot] && slotEnd[slot] < earliest && hasRoomBy(host, slotEnd[slot])) earliest = slotEnd[slot];
    }
    latest = max(latest, earliest);
  }
  return latest;
}
