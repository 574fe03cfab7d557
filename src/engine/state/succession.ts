// An elastic run has no owner for a moment when its coordinator changes. To other commands it is alive all the same.
import { statSync } from "node:fs";
import { setTimeout } from "node:timers/promises";
import { currentTime } from "../../base/clock.ts";
import type { Holder } from "../../system/lock/holder.ts";
import { realDisk } from "./disk.ts";
import { isDeadHere, readInheritance } from "./inheritance.ts";
import { liveOwner, readOwner, WATCH_SECONDS } from "./owner.ts";
import type { StatePaths } from "./paths.ts";

const POLL_MILLISECONDS = 50;
/** From the last coordinator's last sign of life. */
const SUCCESSION_SECONDS = 2 * WATCH_SECONDS;

/** The live owner. If there is none but processes of an elastic run may be left, it waits for one to take over. */
export async function awaitCoordinator({ owner: record, journal }: StatePaths): Promise<Holder | undefined> {
  let owner = liveOwner(record);
  if (owner) return owner;
  const writtenAt = (statSync(journal, { throwIfNoEntry: false })?.mtimeMs ?? 0) / 1000;
  const end = Math.min(currentTime(), Math.max(writtenAt, readOwner(record)?.heartbeat ?? 0)) + SUCCESSION_SECONDS;
  if (currentTime() >= end) return undefined;
  const heirs = [...readInheritance(realDisk, journal, currentTime(), isDeadHere).processes.values()];
  while (!(owner = liveOwner(record)) && currentTime() < end && !heirs.every(isDeadHere)) {
    await setTimeout(POLL_MILLISECONDS);
  }
  return owner;
}
