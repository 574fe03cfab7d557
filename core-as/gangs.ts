// Finds whole hosts for a task that no single host holds.
import { List, NONE } from "./column";
import { firstFreeSlot, hostAllocation, hostCpus, hostGpus, hostMemory, isOpen, poolHost, poolSize } from "./hosts";
import { hasTime } from "./lifetimes";
import { requestCpus, requestGpus, requestMemory, requestPool, WHOLE_GPU } from "./requests";
import { heldCpus, isAllowed } from "./room";
import { isIdle } from "./slots";

export const gang = new List<i32>();
let cpusShort: i64 = 0;
let memoryShort: i64 = 0;
let gpusShort: i64 = 0;

function isEnough(): bool {
  return cpusShort <= 0 && memoryShort <= 0 && gpusShort <= 0;
}

function enlist(request: i32, allocation: i32, idle: bool, skipHeld: bool): void {
  const pool = requestPool[request];
  for (let index = 0; index < poolSize(pool) && !isEnough(); index++) {
    const host = poolHost(pool, index);
    if (!isOpen[host] || !isAllowed(host, request, 0) || isIdle(host) != idle) continue;
    if (hostAllocation[host] != allocation || !hasTime(host)) continue;
    if (idle && (firstFreeSlot[host] == NONE || (skipHeld && heldCpus[host] > 0))) continue;
    gang.push(host);
    cpusShort -= hostCpus[host];
    memoryShort -= hostMemory[host];
    gpusShort -= hostGpus[host] * WHOLE_GPU;
  }
}

function begin(request: i32): void {
  gang.length = 0;
  cpusShort = requestCpus[request];
  memoryShort = requestMemory[request];
  gpusShort = requestGpus[request];
}

/** An MPI task stays within one allocation, so each is tried in turn. */
function gather(request: i32, takesBusy: bool, skipHeld: bool): bool {
  let tried = NONE;
  for (let host = 0; host < hostAllocation.length; host++) {
    // Allocations are numbered in the order of their first hosts.
    if (hostAllocation[host] <= tried) continue;
    tried = hostAllocation[host];
    begin(request);
    enlist(request, tried, true, skipHeld);
    if (takesBusy) enlist(request, tried, false, false);
    if (isEnough()) return true;
  }
  return false;
}

/** Fills `gang` with idle hosts, and says whether they are enough. */
export function gatherIdleHosts(request: i32, skipHeld: bool): bool {
  return gather(request, false, skipHeld);
}

/** The same with busy hosts after the idle ones: these are the hosts to wait for. */
export function gatherAnyHosts(request: i32): bool {
  return gather(request, true, false);
}
