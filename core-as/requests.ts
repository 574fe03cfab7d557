// The distinct requests of a workflow. The caller numbers them; tasks refer to them by number.
import { List, NONE } from "./column";

/** GPU amounts are in thousandths of a device. */
export const WHOLE_GPU: i32 = 1000;

/** Starts no process and needs no slot. */
const INSTANT: u8 = 1;
/** May take several whole hosts if no single one holds it. */
const SPANS_HOSTS: u8 = 2;

export const requestCpus = new List<i32>();
export const requestMemory = new List<i32>();
export const requestGpus = new List<i32>();
/** Number of a list of eligible hosts; 0 is every ordinary host. */
export const requestPool = new List<i32>();
const requestKind = new List<u8>();
/** What each request takes of the counted limits (limits.ts), as a linked list of uses. */
export const firstUse = new List<i32>();
export const nextUse = new List<i32>();
export const useLimit = new List<i32>();
export const useAmount = new List<i32>();

export function addRequest(cpus: i32, memory: i32, gpus: i32, kind: u8): i32 {
  requestCpus.push(cpus);
  requestMemory.push(memory);
  requestGpus.push(gpus);
  requestPool.push(0);
  firstUse.push(NONE);
  requestKind.push(kind);
  return requestKind.length - 1;
}

export function setPool(request: i32, pool: i32): void {
  requestPool[request] = pool;
}

export function addUse(request: i32, limit: i32, amount: i32): void {
  useLimit.push(limit);
  useAmount.push(amount);
  nextUse.push(firstUse[request]);
  firstUse[request] = nextUse.length - 1;
}

export function isInstant(request: i32): bool {
  return (requestKind[request] & INSTANT) != 0;
}

export function maySpan(request: i32): bool {
  return (requestKind[request] & SPANS_HOSTS) != 0;
}

/** Whether a task asking for `request` can run inside what was reserved for `reserved`. */
export function fitsWithin(request: i32, reserved: i32): bool {
  return requestKind[request] == 0 && requestKind[reserved] == 0 && requestCpus[request] == requestCpus[reserved] &&
    requestMemory[request] <= requestMemory[reserved] && requestGpus[request] == requestGpus[reserved] &&
    requestPool[request] == requestPool[reserved] && firstUse[request] == NONE && firstUse[reserved] == NONE;
}
