// Whether a process group still has something running. Dead orphans stay in it until init collects them, which some
// containers do late or never, so asking the kernel is not enough.
import { readdirSync } from "node:fs";
import { signalGroup } from "../../../ffi/process.ts";
import { currentTime } from "../../base/clock.ts";
import { liveProcess } from "../../base/proc.ts";

/** All slots share one look at the process table for this long. */
const SNAPSHOT_SECONDS = 0.015;

let snapshot: { takenAt: number; groups: Set<number | undefined> } | undefined;

export function isGroupAlive(group: number): boolean {
  if (!signalGroup(group, 0)) return false;
  try {
    // Only a fresh look may call a group dead, since it may have begun after the last.
    if (!snapshot?.groups.has(group) || currentTime() > snapshot.takenAt + SNAPSHOT_SECONDS) {
      const pids = readdirSync("/proc").map(Number).filter(Boolean);
      snapshot = { groups: new Set(pids.map((pid) => liveProcess(pid)?.group)), takenAt: currentTime() };
    }
    return snapshot.groups.size === 0 || snapshot.groups.has(group);
  } catch {
    return true;
  }
}
