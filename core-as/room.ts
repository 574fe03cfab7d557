// What each host can offer right now, and where a request fits.
import { List, NONE } from "./column";
import {
  chooseGpus,
  firstFreeSlot,
  freeCpus,
  freeGpus,
  freeMemory,
  hostCpus,
  hostGpuReach,
  hostMemory,
  isOpen,
  isPrivate,
  nextFreeSlot,
  poolHost,
  poolSize,
} from "./hosts";
import { hasTime } from "./lifetimes";
import { NO_OFFER, OfferTree } from "./offers";
import { requestCpus, requestGpus, requestMemory, requestPool, WHOLE_GPU } from "./requests";

/** Asking this many one by one costs less than a bound that mixes the CPUs of one with the memory of another. */
const FEW_HOSTS = 8;

/** Kept back for a task that is waiting for room. */
export const heldCpus = new List<i32>();
export const heldMemory = new List<i32>();
export const heldGpus = new List<i32>();

const everyHost = new OfferTree();
/** A pass leaves no queue that fits any host, so the next need look only at the hosts that have changed since. */
const changedHosts = new OfferTree();
const changes = new List<i32>();
const hasChanged = new List<bool>();
let searched = everyHost;

/** Call after any change to a host. */
export function refreshRoom(host: i32): void {
  const hasSlot = isOpen[host] && firstFreeSlot[host] != NONE;
  const cpus = hasSlot ? max(0, freeCpus[host] - heldCpus[host]) : NO_OFFER;
  const memory = hasSlot ? max(0, freeMemory[host] - heldMemory[host]) : NO_OFFER;
  const gpus = hasSlot ? max(0, freeGpus[host] - heldGpus[host]) : NO_OFFER;
  everyHost.setOffer(host, cpus, memory, gpus);
  if (searched == everyHost) return;
  changedHosts.setOffer(host, cpus, memory, gpus);
  if (!hasChanged[host]) changes.push(host);
  hasChanged[host] = true;
}

export function noteNothingFits(): void {
  while (changes.length > 0) {
    const host = changes.pop();
    hasChanged[host] = false;
    changedHosts.setOffer(host, NO_OFFER, NO_OFFER, NO_OFFER);
  }
  searched = changedHosts;
}

/** A queue that was empty may fit anywhere. */
export function searchEveryHost(): void {
  searched = everyHost;
}

export function addRoomForHost(): void {
  heldCpus.push(0);
  heldMemory.push(0);
  heldGpus.push(0);
  hasChanged.push(false);
  if (hostCpus.length <= everyHost.firstLeaf) return;
  everyHost.grow();
  changedHosts.grow();
  for (let host = 0; host < hostCpus.length; host++) refreshRoom(host);
}

export function hasFreeSlot(): bool {
  return everyHost.firstLeaf > 0 && everyHost.offers(1, 0, 0, 0);
}

/** False means that no queue that asks for this much or more fits a host; true that one may. */
export function mayHaveRoom(cpus: i32, memory: i32, gpus: i32): bool {
  if (!searched.offers(1, cpus, memory, gpus)) return false;
  if (searched == everyHost || changes.length > FEW_HOSTS) return true;
  for (let at = 0; at < changes.length; at++) {
    if (searched.offers(searched.firstLeaf + changes[at], cpus, memory, gpus)) return true;
  }
  return false;
}

/** Whether the host would hold the request if it were idle. */
export function canHold(host: i32, request: i32): bool {
  return isOpen[host] && requestCpus[request] <= hostCpus[host] && requestMemory[request] <= hostMemory[host] &&
    requestGpus[request] <= hostGpuReach[host] * WHOLE_GPU && hasTime(host);
}

export function isAllowed(host: i32, request: i32, rule: i32): bool {
  if (rule > 0) return host == rule - 1;
  return host != -rule - 1 && (requestPool[request] != 0 || !isPrivate[host]);
}

/** A free slot of the host where the request fits, not counting what is held; or NONE. */
export function slotOn(host: i32, request: i32): i32 {
  if (!isOpen[host] || requestCpus[request] > freeCpus[host] || requestMemory[request] > freeMemory[host]) return NONE;
  if (!hasTime(host)) return NONE;
  let slot = firstFreeSlot[host];
  if (requestGpus[request] == 0) return slot;
  while (slot != NONE && chooseGpus(slot, requestGpus[request]) == 0) slot = nextFreeSlot[slot];
  return slot;
}

function slotBelow(node: i32, request: i32, rule: i32): i32 {
  if (!searched.offers(node, requestCpus[request], requestMemory[request], requestGpus[request])) return NONE;
  const host = node - searched.firstLeaf;
  if (host >= 0) return isAllowed(host, request, rule) ? slotOn(host, request) : NONE;
  const slot = slotBelow(2 * node, request, rule);
  return slot != NONE ? slot : slotBelow(2 * node + 1, request, rule);
}

/** The first host with room wins. Packing from the front leaves whole hosts for wide tasks. */
export function findSlot(request: i32, rule: i32): i32 {
  if (!mayHaveRoom(requestCpus[request], requestMemory[request], requestGpus[request])) return NONE;
  if (rule > 0) return slotBelow(searched.firstLeaf + rule - 1, request, rule);
  const pool = requestPool[request];
  if (pool == 0) return slotBelow(1, request, rule);
  for (let index = 0; index < poolSize(pool); index++) {
    const slot = slotBelow(searched.firstLeaf + poolHost(pool, index), request, rule);
    if (slot != NONE) return slot;
  }
  return NONE;
}

/** Whether some open host that the rule allows would hold the request. */
export function fitsOneHost(request: i32, rule: i32): bool {
  const pool = requestPool[request];
  for (let index = 0; index < poolSize(pool); index++) {
    const host = poolHost(pool, index);
    if (isAllowed(host, request, rule) && canHold(host, request)) return true;
  }
  return false;
}

function roomOn(host: i32, request: i32, most: i32): i32 {
  if (slotOn(host, request) == NONE) return 0;
  let limit = most;
  if (requestCpus[request] > 0) limit = min(limit, (freeCpus[host] - heldCpus[host]) / requestCpus[request]);
  if (requestMemory[request] > 0) limit = min(limit, (freeMemory[host] - heldMemory[host]) / requestMemory[request]);
  if (requestGpus[request] > 0) limit = min(limit, freeGpus[host] / requestGpus[request]);
  let count = 0;
  for (let slot = firstFreeSlot[host]; slot != NONE && count < limit; slot = nextFreeSlot[slot]) count++;
  return count;
}

function roomBelow(node: i32, request: i32, most: i32): i32 {
  if (most <= 0 || !everyHost.offers(node, requestCpus[request], requestMemory[request], requestGpus[request])) {
    return 0;
  }
  const host = node - everyHost.firstLeaf;
  if (host >= 0) return requestPool[request] == 0 && isPrivate[host] ? 0 : roomOn(host, request, most);
  const left = roomBelow(2 * node, request, most);
  return left + roomBelow(2 * node + 1, request, most - left);
}

/** About how many tasks with this request could start right now, up to `most`. */
export function roomFor(request: i32, most: i32): i32 {
  const pool = requestPool[request];
  if (pool == 0) return roomBelow(1, request, most);
  let count = 0;
  for (let index = 0; index < poolSize(pool) && count < most; index++) {
    count += roomBelow(everyHost.firstLeaf + poolHost(pool, index), request, most - count);
  }
  return count;
}
