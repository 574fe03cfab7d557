// What each host can offer right now, with a tree over the hosts so that finding room takes logarithmic time.
import { Column, List, NONE } from "./column";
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
import { requestCpus, requestGpus, requestMemory, requestPool, WHOLE_GPU } from "./requests";

/** Kept back for a task that is waiting for room. */
export const heldCpus = new List<i32>();
export const heldMemory = new List<i32>();
export const heldGpus = new List<i32>();

/** The most on offer below each node; -1 where there is no free slot. Node 1 is the root. */
const mostCpus = new Column<i32>();
const mostMemory = new Column<i32>();
const mostGpus = new Column<i32>();
let firstLeaf = 0;

function combine(node: i32): bool {
  const cpus = max(mostCpus[2 * node], mostCpus[2 * node + 1]);
  const memory = max(mostMemory[2 * node], mostMemory[2 * node + 1]);
  const gpus = max(mostGpus[2 * node], mostGpus[2 * node + 1]);
  const hasChanged = cpus != mostCpus[node] || memory != mostMemory[node] || gpus != mostGpus[node];
  mostCpus[node] = cpus;
  mostMemory[node] = memory;
  mostGpus[node] = gpus;
  return hasChanged;
}

/** Call after any change to a host. */
export function refreshRoom(host: i32): void {
  const leaf = firstLeaf + host;
  mostCpus[leaf] = isOpen[host] && firstFreeSlot[host] != NONE ? max(0, freeCpus[host] - heldCpus[host]) : -1;
  mostMemory[leaf] = mostCpus[leaf] < 0 ? -1 : max(0, freeMemory[host] - heldMemory[host]);
  mostGpus[leaf] = mostCpus[leaf] < 0 ? -1 : max(0, freeGpus[host] - heldGpus[host]);
  let node = leaf >> 1;
  while (node >= 1 && combine(node)) node >>= 1;
}

export function addRoomForHost(): void {
  heldCpus.push(0);
  heldMemory.push(0);
  heldGpus.push(0);
  if (hostCpus.length <= firstLeaf) return;
  firstLeaf = max(1, firstLeaf * 2);
  mostCpus.reserve(2 * firstLeaf);
  mostMemory.reserve(2 * firstLeaf);
  mostGpus.reserve(2 * firstLeaf);
  for (let node = 0; node < 2 * firstLeaf; node++) mostCpus[node] = mostMemory[node] = mostGpus[node] = -1;
  for (let host = 0; host < hostCpus.length; host++) refreshRoom(host);
}

function offers(node: i32, cpus: i32, memory: i32, gpus: i32): bool {
  return cpus <= mostCpus[node] && memory <= mostMemory[node] && gpus <= mostGpus[node];
}

/** False means that no host has this much on offer; true that one may. */
export function mayHaveRoom(cpus: i32, memory: i32, gpus: i32): bool {
  return firstLeaf > 0 && offers(1, cpus, memory, gpus);
}

/** Whether the host would hold the request if it were idle. */
export function canHold(host: i32, request: i32): bool {
  return isOpen[host] && requestCpus[request] <= hostCpus[host] && requestMemory[request] <= hostMemory[host] &&
    requestGpus[request] <= hostGpuReach[host] * WHOLE_GPU;
}

export function isAllowed(host: i32, request: i32, rule: i32): bool {
  if (rule > 0) return host == rule - 1;
  return host != -rule - 1 && (requestPool[request] != 0 || !isPrivate[host]);
}

/** A free slot of the host where the request fits, not counting what is held; or NONE. */
export function slotOn(host: i32, request: i32): i32 {
  if (!isOpen[host] || requestCpus[request] > freeCpus[host] || requestMemory[request] > freeMemory[host]) return NONE;
  let slot = firstFreeSlot[host];
  if (requestGpus[request] == 0) return slot;
  while (slot != NONE && chooseGpus(slot, requestGpus[request]) == 0) slot = nextFreeSlot[slot];
  return slot;
}

function slotBelow(node: i32, request: i32, rule: i32): i32 {
  if (!offers(node, requestCpus[request], requestMemory[request], requestGpus[request])) return NONE;
  if (node >= firstLeaf) return isAllowed(node - firstLeaf, request, rule) ? slotOn(node - firstLeaf, request) : NONE;
  const slot = slotBelow(2 * node, request, rule);
  return slot != NONE ? slot : slotBelow(2 * node + 1, request, rule);
}

/** The first host with room wins. Packing from the front leaves whole hosts for wide tasks. */
export function findSlot(request: i32, rule: i32): i32 {
  if (!mayHaveRoom(requestCpus[request], requestMemory[request], requestGpus[request])) return NONE;
  if (rule > 0) return slotBelow(firstLeaf + rule - 1, request, rule);
  const pool = requestPool[request];
  if (pool == 0) return slotBelow(1, request, rule);
  for (let index = 0; index < poolSize(pool); index++) {
    const slot = slotBelow(firstLeaf + poolHost(pool, index), request, rule);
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
