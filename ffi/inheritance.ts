// Keeps descriptors from tasks on systems where the child cannot close them all in one call.
import { readdirSync } from "node:fs";
import process from "node:process";
import { setCloseOnExec } from "./descriptors.ts";
import { runtime } from "./runtime.ts";

const libc = runtime.open("libc.so.6", { syscall: { args: ["word", "word", "word", "word"], returns: "word" } });

const CLOSE_RANGE = 436;
const LAST_FD = 0x7fffffff;
const RESCAN_MILLISECONDS = 1000;

/** DROVER_OLD_LIBC lets the tests take the paths that are meant for an older glibc or kernel. */
export const isOldSystemFaked: boolean = process.env.DROVER_OLD_LIBC !== undefined;

/** From Linux 5.9. */
export const canCloseRange: boolean = !isOldSystemFaked && libc.syscall(CLOSE_RANGE, LAST_FD, LAST_FD, 0) === 0;

let scannedAt = -Infinity;

/**
 * drover's own descriptors close on exec from the start. Those that it inherited or libmpi opened may not, but they are
 * there before the first task, so most calls need not look again.
 */
export function markDescriptorsCloseOnExec(): void {
  if (performance.now() < scannedAt + RESCAN_MILLISECONDS) return;
  for (const fd of readdirSync("/proc/self/fd").map(Number)) if (fd > 2) setCloseOnExec(fd);
  scannedAt = performance.now();
}
