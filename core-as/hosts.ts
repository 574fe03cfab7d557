// Hosts own CPUs, memory and GPUs; slots are the places on them where one task runs at a time.
import { Column, List, NONE } from "./column";
import { hostDeadline } from "./lifetimes";
import { WHOLE_GPU } from "./requests";

const MOST_GPUS = 32;

export const hostCpus = new List<i32>();
export const hostMemory = new List<i32>();
export const hostGpus = new List<i32>();
/** The most devices that any one slot of the host can reach. */
export const hostGpuReach = new List<i32>();
export const freeCpus = new List<i32>();
export const freeMemory = new List<i32>();
export const freeGpus = new List<i32>();
/** Reached only through a pool that names it. */
export const isPrivate = new List<bool>();
export const isOpen = new List<bool>();
/** The batch job that it belongs to, as a number from 0 with none left out. */
export const hostAllocation = new List<i32>();
/** A host's slots have consecutive numbers. */
export const firstSlot = new List<i32>();
export const slotCount = new List<i32>();
export const busySlots = new List<i32>();
/** Free slots queue per host; a freed one joins the end. */
export const firstFreeSlot = new List<i32>();
const lastFreeSlot = new List<i32>();
const gpuUse = new Column<i16>();

export const slotHost = new List<i32>();
export const nextFreeSlot = new List<i32>();
/** One bit for each device that the slot's rank can address. */
export const slotGpuReach = new List<u32>();

/** Pool p is the hosts from poolStart[p] up to poolStart[p + 1], best first. Pool 0 is not listed. */
const poolStart = new List<i32>();
const poolHosts = new List<i32>();
poolStart.push(0);
poolStart.push(0);

export function createHost(cpus: i32, memory: i32, gpus: i32, hidden: bool): i32 {
  hostCpus.push(cpus);
  hostMemory.push(memory);
  hostGpus.push(min(gpus, MOST_GPUS));
  hostGpuReach.push(0);
  freeCpus.push(cpus);
  freeMemory.push(memory);
  freeGpus.push(min(gpus, MOST_GPUS) * WHOLE_GPU);
  isPrivate.push(hidden);
  isOpen.push(true);
  hostAllocation.push(0);
  hostDeadline.push(Infinity);
  firstSlot.push(slotHost.length);
  slotCount.push(0);
  busySlots.push(0);
  firstFreeSlot.push(NONE);
  lastFreeSlot.push(NONE);
  gpuUse.reserve(hostCpus.length * MOST_GPUS);
  return hostCpus.length - 1;
}

/** Adds a slot to the newest host. */
export function createSlot(gpuReach: u32): i32 {
  const host = hostCpus.length - 1;
  const slot = slotHost.length;
  slotHost.push(host);
  slotGpuReach.push(gpuReach);
  nextFreeSlot.push(NONE);
  slotCount[host] += 1;
  hostGpuReach[host] = max(hostGpuReach[host], <i32> popcnt(gpuReach));
  returnFreeSlot(slot);
  return slot;
}

export function returnFreeSlot(slot: i32): void {
  const host = slotHost[slot];
  nextFreeSlot[slot] = NONE;
  if (firstFreeSlot[host] == NONE) firstFreeSlot[host] = slot;
  else nextFreeSlot[lastFreeSlot[host]] = slot;
  lastFreeSlot[host] = slot;
}

export function removeFreeSlot(slot: i32): void {
  const host = slotHost[slot];
  let previous = NONE;
  for (let other = firstFreeSlot[host]; other != slot; other = nextFreeSlot[other]) previous = other;
  if (previous == NONE) firstFreeSlot[host] = nextFreeSlot[slot];
  else nextFreeSlot[previous] = nextFreeSlot[slot];
  if (lastFreeSlot[host] == slot) lastFreeSlot[host] = previous;
}

/** Devices for `amount`, as bits, or 0. A fraction joins the fullest device with room, to keep others whole. */
export function chooseGpus(slot: i32, amount: i32): u32 {
  const host = slotHost[slot];
  let chosen: u32 = 0;
  let fullest = -1;
  for (let device = 0; device < hostGpus[host]; device++) {
    const bit = <u32> 1 << device;
    const use = <i32> gpuUse[host * MOST_GPUS + device];
    if ((slotGpuReach[slot] & bit) == 0 || use + min(amount, WHOLE_GPU) > WHOLE_GPU) continue;
    if (amount >= WHOLE_GPU) {
      chosen |= bit;
      if (<i32> popcnt(chosen) * WHOLE_GPU >= amount) return chosen;
    } else if (use > fullest) {
      chosen = bit;
      fullest = use;
    }
  }
  return amount >= WHOLE_GPU ? 0 : chosen;
}

export function changeGpuUse(host: i32, devices: u32, amountEach: i32): void {
  for (let rest = devices; rest != 0; rest &= rest - 1) {
    gpuUse[host * MOST_GPUS + <i32> ctz(rest)] += <i16> amountEach;
    freeGpus[host] -= amountEach;
  }
}

export function addPoolHost(host: i32): void {
  poolHosts.push(host);
}

/** Makes a pool of the hosts added since the last one. */
export function closePool(): i32 {
  poolStart.push(poolHosts.length);
  return poolStart.length - 2;
}

/** With `poolHost`, walks the hosts that a pool might use; private ones must still be skipped for pool 0. */
export function poolSize(pool: i32): i32 {
  return pool == 0 ? hostCpus.length : poolStart[pool + 1] - poolStart[pool];
}

export function poolHost(pool: i32, index: i32): i32 {
  return pool == 0 ? index : poolHosts[poolStart[pool] + index];
}
