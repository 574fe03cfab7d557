import { cgroupFolders } from "./host/cgroup.ts";
import { readSystemFile } from "./system.ts";

/**
 * How many processes the kernel has killed for lack of memory. A kill counts in the victim's own group, whichever limit
 * was hit, so the innermost counter is the one least disturbed by other jobs.
 */
export function oomKillCount(root = ""): number {
  const files = cgroupFolders("memory", root).flatMap((at) => [`${at}/memory.events`, `${at}/memory.oom_control`]);
  for (const file of [...files, `${root}/proc/vmstat`]) {
    const count = readSystemFile(file)?.match(/^oom_kill (\d+)$/m)?.[1];
    if (count !== undefined) return Number(count);
  }
  return 0;
}
