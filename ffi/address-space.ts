// Bun reserves over 2 GiB of addresses as it starts, and uses little of them. Under a lower `ulimit -v` or `-d`, as on
// many login nodes, it cannot call into libc at all. This file therefore runs before the first such call, and makes none.
import { readFileSync, writeSync } from "node:fs";
import process from "node:process";
import { isCompiled } from "./layout.ts";
import { argumentsNotUtf8, variablesNotUtf8 } from "./received.ts";

const MEGABYTE = 2 ** 20;
/** Megabytes that are enough with Bun's own reservations, and with the small ones. */
const NEEDED = { usual: 2560, small: 1024 } as const;
/** Below this many megabytes the usual reservations leave a run little room. */
const RESTART_BELOW = 4096;
/** These are read only when a process starts: the compiler's reservation, and those of the two allocators. */
const SMALL_RESERVATIONS: Record<string, string> = {
  BUN_JSC_jitMemoryReservationSize: `${64 * MEGABYTE}`,
  MIMALLOC_ARENA_RESERVE: "64MiB",
  MALLOC_ARENA_MAX: "1",
};
/** Lists the variables that a restart added, so that they can be kept from tasks. */
const ADDED = "DROVER_RESTARTED_WITH";
const EXIT_REFUSED = 2;

function lowestLimit(): { flag: string; megabytes: number } {
  const table = readFileSync("/proc/self/limits", "latin1");
  const megabytes = (row: string): number => Number(table.match(`Max ${row} +(\\d+)`)?.[1] ?? Infinity) / MEGABYTE;
  const [space, data] = [megabytes("address space"), megabytes("data size")];
  return space <= data ? { flag: "-v", megabytes: space } : { flag: "-d", megabytes: data };
}

/** A restart keeps only stdin, stdout and stderr, and only text that is UTF-8. */
function wouldRestartLoseAnything(): boolean {
  const namesDescriptor = process.argv.some((word) => /\/(dev|proc\/self)\/fd\//.test(word));
  const hasLauncherSocket = process.env.PMI_FD !== undefined;
  return namesDescriptor || hasLauncherSocket || argumentsNotUtf8().length + variablesNotUtf8().size > 0;
}

/** Returns if there is room. Otherwise it starts drover again with small reservations, or exits and names the limit. */
export function fitAddressSpace(): void {
  const { flag, megabytes } = lowestLimit();
  if (megabytes >= RESTART_BELOW) return;
  const added = process.env[ADDED];
  if (added !== undefined) {
    for (const name of [ADDED, ...added.split(" ")]) delete process.env[name];
    return;
  }
  const canRestart = isCompiled && !wouldRestartLoseAnything();
  if (canRestart && megabytes >= NEEDED.small) {
    const names = Object.keys(SMALL_RESERVATIONS).filter((name) => process.env[name] === undefined);
    const env = { ...SMALL_RESERVATIONS, ...process.env, [ADDED]: names.join(" ") };
    process.execve!(process.execPath, [process.argv0, ...process.argv.slice(2)], env);
  }
  const needed = canRestart ? NEEDED.small : NEEDED.usual;
  if (megabytes >= needed) return;
  const [have, need] = [megabytes, needed].map((size) => Math.floor(size * 1024));
  writeSync(
    2,
    `drover: ulimit ${flag} is ${have}, which is too low to start; raise it with \`ulimit ${flag} ${need}\`\n`,
  );
  process.exit(EXIT_REFUSED);
}
