// Between two coordinators nobody holds the lock of an elastic run, while its workers go on with their tasks.
// A run without --elastic would start those tasks again, so it first waits to see whether one of them takes over.
import { statSync } from "node:fs";
import { setTimeout } from "node:timers/promises";
import { currentTime } from "../../base/clock.ts";
import { trying } from "../../base/errors.ts";
import { printMessage } from "../../base/print.ts";
import { formatDuration } from "../../base/units.ts";
import { type Holder, livenessOf } from "../../system/lock/holder.ts";
import { realDisk } from "./disk.ts";
import { readEnding } from "./ending.ts";
import { isDeadHere, readInheritance } from "./inheritance.ts";
import { alreadyLocked, readOwner, TIMEOUT_SECONDS } from "./owner.ts";
import type { StatePaths } from "./paths.ts";
import { SUCCESSION_SECONDS } from "./succession.ts";

const POLL_SECONDS = 0.1;

function isAliveHere(process: Omit<Holder, "heartbeat">): boolean {
  return livenessOf({ ...process, heartbeat: 0 }, 0) === "alive";
}

/** A coordinator that has not given its record up is waited for by its workers for the rank timeout. */
function longestGapAfter(owner: Holder | undefined): number {
  const { options } = (owner?.elastic ?? {}) as { options?: Record<string, string> };
  return SUCCESSION_SECONDS + (Number(options?.["--rank-timeout"]) || 0);
}

/** Most runs are told from an unfinished elastic one without reading the whole journal. */
export function mayHaveWorkers(owner: Holder | undefined, journal: string): boolean {
  if (owner) return owner.elastic !== undefined;
  const ending = readEnding(realDisk, journal);
  return !ending || ending.summary.handedOver !== undefined;
}

/** Throws a Refusal if an elastic run turns out to be alive. */
async function watchForWorkers(name: string, paths: StatePaths, throwIfStopped: () => void): Promise<void> {
  const owner = readOwner(paths.owner);
  if (!mayHaveWorkers(owner, paths.journal)) return;
  if (owner && isAliveHere(owner)) throw alreadyLocked(name, owner);
  const writtenAt = (statSync(paths.journal, { throwIfNoEntry: false })?.mtimeMs ?? 0) / 1000;
  // These times are from other clocks, which may be behind.
  const lastSign = Math.min(currentTime(), Math.max(writtenAt, owner?.heartbeat ?? 0) + TIMEOUT_SECONDS);
  const end = lastSign + longestGapAfter(owner);
  if (currentTime() >= end) return;
  const workers = [...readInheritance(realDisk, paths.journal, currentTime(), isDeadHere).processes.values()];
  if (workers.length === 0) return;
  const patience = formatDuration(Math.ceil(end - currentTime()));
  printMessage(`an elastic run of ${name} may still be at work; waiting up to ${patience} for a sign of it`);
  for (; currentTime() < end && !workers.every(isDeadHere); await setTimeout(1000 * POLL_SECONDS)) {
    throwIfStopped();
    const latest = readOwner(paths.owner);
    if (latest?.heartbeat === owner?.heartbeat) continue;
    if (latest) throw alreadyLocked(name, latest);
    // The coordinator was alive, and has now either ended the run or handed it over.
    return await watchForWorkers(name, paths, throwIfStopped);
  }
  const survivor = workers.find(isAliveHere);
  if (survivor) throw alreadyLocked(name, { ...survivor, heartbeat: 0 });
}

/** The file is opened, since NFS may otherwise answer from its cache. */
function sizeOf(journal: string): number {
  const file = trying(`read ${journal}`, () => realDisk.openToRead(journal));
  const size = file?.size() ?? 0;
  file?.close();
  return size;
}

/**
 * Call it before taking the lock, which the workers need to take over. Throws a Refusal if one of them does.
 * Call the result under the lock: it is false if a coordinator may have come and gone since, and the wait must be repeated.
 */
export async function outwaitGap(name: string, paths: StatePaths, throwIfStopped: () => void): Promise<() => boolean> {
  const size = sizeOf(paths.journal);
  await watchForWorkers(name, paths, throwIfStopped);
  return () => sizeOf(paths.journal) === size;
}
