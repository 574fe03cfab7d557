// What the tests of starting processes share.
import { readFileSync } from "node:fs";
import { DROVER } from "../../support/drover.ts";

/** The two ways of starting a process, as the variables that choose them. */
export const STARTERS = [["the C routine", {}], ["posix_spawn", { DROVER_OLD_LIBC: "1" }]];

export const bash = (folder, script, env) => folder.run(["bash", "-c", script], { env: { DROVER, ...env } });

/** Runs a command under strace as if the kernel were older than 5.3, and counts the system calls by name. */
export async function traceOnOldKernel(folder, argv, env) {
  const refused = "close_range,pidfd_open";
  const filter = ["--seccomp-bpf", "-e", `trace=fcntl,vfork,${refused}`, "-e", `inject=${refused}:error=ENOSYS`];
  const result = await folder.run(["strace", "-f", "-o", "trace", ...filter, ...argv], { env });
  const trace = readFileSync(folder.path("trace"), "utf8");
  return { ...result, calls: (name) => trace.split(` ${name}(`).length - 1 };
}
