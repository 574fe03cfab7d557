// A busy slot holds one reservation on its host. Prefetched tasks may take that over, one after another.
import { List, NONE } from "./column";
import {
  busySlots,
  changeGpuUse,
  chooseGpus,
  createHost,
  createSlot,
  firstFreeSlot,
  firstSlot,
  freeCpus,
  freeMemory,
  hostGpuReach,
  hostGpus,
  isOpen,
  removeFreeSlot,
  returnFreeSlot,
  slotCount,
  slotGpuReach,
  slotHost,
} from "./hosts";
import { chargeLimits } from "./limits";
import { outbox } from "./mailbox";
import { requestCpus, requestGpus, requestMemory, WHOLE_GPU } from "./requests";
import { addRoomForHost, refreshRoom } from "./room";

export const slotRequest = new List<i32>();
export const slotDevices = new List<u32>();
export const isBusy = new List<bool>();
/** When the running task should end; infinite if unknown. */
export const slotEnd = new List<f64>();
/** A task on several whole hosts runs in a slot of the first. That host links to the next, and so on. */
const nextWholeHost = new List<i32>();
const isSpanning = new List<bool>();
const isRetired = new List<bool>();
/** For each host, the slots that are not retired. */
const liveSlots = new List<i32>();
/** Besides the lack of live slots, two things close a host: a quarantine, and its worker not being ready yet. */
const isQuarantined = new List<bool>();
const isReady = new List<bool>();

let busySlotTotal: i32 = 0;
export let lastVacatedHost: i32 = 0;

export function addHost(cpus: i32, memory: i32, gpus: i32, hidden: bool): i32 {
  const host = createHost(cpus, memory, gpus, hidden);
  nextWholeHost.push(NONE);
  liveSlots.push(0);
  isQuarantined.push(false);
  isReady.push(true);
  addRoomForHost();
  return host;
}

/** Adds slots to the newest host, and returns the number of the first. */
export function addSlots(count: i32, gpuReach: u32): i32 {
  const first = slotHost.length;
  for (let added = 0; added < count; added++) {
    const host = slotHost[createSlot(gpuReach)];
    liveSlots[host] += 1;
    slotRequest.push(NONE);
    slotDevices.push(0);
    isBusy.push(false);
    slotEnd.push(0);
    isSpanning.push(false);
    isRetired.push(false);
  }
  if (count > 0) refreshRoom(slotHost[first]);
  return first;
}

function charge(slot: i32, sign: i32): void {
  const host = slotHost[slot];
  const request = slotRequest[slot];
  busySlotTotal += sign;
  busySlots[host] += sign;
  chargeLimits(request, sign);
  if (!isSpanning[slot]) {
    freeCpus[host] -= sign * requestCpus[request];
    freeMemory[host] -= sign * requestMemory[request];
    changeGpuUse(host, slotDevices[slot], sign * min(requestGpus[request], WHOLE_GPU));
  }
  refreshRoom(host);
}

export function occupy(slot: i32, request: i32): void {
  const devices = requestGpus[request] == 0 || isSpanning[slot] ? 0 : chooseGpus(slot, requestGpus[request]);
  occupyDevices(slot, request, devices);
}

export function occupyDevices(slot: i32, request: i32, devices: u32): void {
  removeFreeSlot(slot);
  slotRequest[slot] = request;
  slotDevices[slot] = devices;
  isBusy[slot] = true;
  charge(slot, 1);
}

/** Nothing fits a host whose free CPUs are below zero, not even a task that asks for none. */
const WHOLE_HOST: i32 = 1 << 30;

export function occupyWholeHosts(hosts: List<i32>, request: i32): i32 {
  const slot = firstFreeSlot[hosts[0]];
  for (let at = 0; at < hosts.length; at++) {
    nextWholeHost[hosts[at]] = at + 1 < hosts.length ? hosts[at + 1] : NONE;
    freeCpus[hosts[at]] -= WHOLE_HOST;
    refreshRoom(hosts[at]);
  }
  isSpanning[slot] = true;
  occupy(slot, request);
  return slot;
}

export function isIdle(host: i32): bool {
  return busySlots[host] == 0 && freeCpus[host] >= 0;
}

export function busySlotCount(): i32 {
  return busySlotTotal;
}

/** Ends the slot's reservation. */
export function vacate(slot: i32): void {
  isBusy[slot] = false;
  if (!isRetired[slot]) returnFreeSlot(slot);
  charge(slot, -1);
  lastVacatedHost = slotHost[slot];
  if (!isSpanning[slot]) return;
  isSpanning[slot] = false;
  for (let host = slotHost[slot]; host != NONE; host = nextWholeHost[host]) {
    freeCpus[host] += WHOLE_HOST;
    refreshRoom(host);
  }
}

/** Lists the hosts of a task that spans several; for any other task, none. */
export function listSpannedHosts(slot: i32): i32 {
  outbox.length = 0;
  if (isSpanning[slot]) { for (let host = slotHost[slot]; host != NONE; host = nextWholeHost[host]) outbox.push(host); }
  return outbox.length;
}

/** The slot's rank is gone. */
export function retireSlot(slot: i32): void {
  if (isRetired[slot]) return;
  isRetired[slot] = true;
  if (!isBusy[slot]) removeFreeSlot(slot);
  const host = slotHost[slot];
  liveSlots[host] -= 1;
  // With the rank goes the way to its GPUs, and with the last rank the host. No task may go on waiting for either.
  hostGpuReach[host] = 0;
  for (let other = firstSlot[host]; other < firstSlot[host] + slotCount[host] && hostGpus[host] > 0; other++) {
    if (!isRetired[other]) hostGpuReach[host] = max(hostGpuReach[host], <i32> popcnt(slotGpuReach[other]));
  }
  refreshOpen(host);
}

export function setHostOpen(host: i32, open: bool): void {
  isQuarantined[host] = !open;
  refreshOpen(host);
}

export function setHostReady(host: i32, ready: bool): void {
  isReady[host] = ready;
  refreshOpen(host);
}

function refreshOpen(host: i32): void {
  isOpen[host] = isReady[host] && !isQuarantined[host] && liveSlots[host] > 0;
  refreshRoom(host);
}
