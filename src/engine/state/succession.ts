// An elastic run has no owner for a moment when its coordinator changes. To other commands it is alive all the same.
import { statSync } from "node:fs";
import { currentTime } from "../../base/clock.ts";
import { until } from "../../base/until.ts";
import type { Holder } from "../../system/lock/holder.ts";
import { realDisk } from "./disk.ts";
import { isDeadHere, readInheritance } from "./inheritance.ts";
import { liveOwner, readOwner, WATCH_SECONDS } from "./owner.ts";
import type { StatePaths } from "./paths.ts";

const POLL_SECONDS = 0.05;
/** From the last coordinator's last sign of life. */
export const SUCCESSION_SECONDS: number = 2 * WATCH_SECONDS;

/** The live owner. If there is none but processes of an elastic run may be left, it waits for one to take over. */
export async function awaitCoordinator({ owner: record, journal }: StatePaths): Promise<Holder | undefined> {
  let owner = liveOwner(record);
  if (owner) return owner;
  const writtenAt = (statSync(journal, { throwIfNoEntry: false })?.mtimeMs ?? 0) / 1000;
  const end = Math.min(currentTime(), Math.max(writtenAt, readOwner(record)?.heartbeat ?? 0)) + SUCCESSION_SECONDS;
  if (currentTime() >= end) return undefined;
  const candidates = [...readInheritance(realDisk, journal, currentTime(), isDeadHere).processes.values()];
  await until(() => (owner = liveOwner(record)) !== undefined || candidates.every(isDeadHere), end, POLL_SECONDS);
  return owner;
}
