// The real glibc of RHEL 7 and 8. drover is loaded by it, and the tasks by this machine's own.
import { expect } from "bun:test";
import { numbered } from "../engine/run/modes.ts";
import { STARTERS, traceOnOldKernel } from "../runners/process/support.ts";
import { condaEnvironment } from "../../scripts/conda.ts";
import { DROVER, scratch } from "../support/drover.ts";
import { needs } from "../support/needs.ts";

const TASKS = 100;
const CASES = ["2.17", "2.28"].flatMap((version) => STARTERS.map(([name, env]) => [version, name, env]));

needs("micromamba", "strace").each(CASES)("glibc %s, with %s", async (version, _, env) => {
  const lib = `${await condaEnvironment(`sysroot_linux-64=${version}`)}/x86_64-conda-linux-gnu/sysroot/lib64`;
  const folder = scratch({
    "sub/here": "",
    "w.dag": `${numbered(TASKS, (at) => `TASK t${at} true`)}
      TASK libc sh -c 'grep -m 1 -o "libc-[0-9.]*so" /proc/$PPID/maps'
      TASK folder --cwd sub ls
      TASK descriptors ls /proc/self/fd
      TASK signals grep -E "^Sig(Blk|Ign)" /proc/self/status
      TASK memory -m 100 sh -c 'ulimit -v'
      TASK gone ./gone\n`,
  });
  const drover = [`${lib}/ld-linux-x86-64.so.2`, "--library-path", lib, DROVER, "w.dag", "-j1", "--strict-limits"];
  const argv = ["sh", "-c", 'trap "" HUP USR2; exec "$@" 3</dev/null 7</dev/null', "sh", ...drover];
  const { code, stdout, stderr, calls } = await traceOnOldKernel(folder, argv, env);
  const none = "0000000000000000";
  expect(stdout, stderr).toBe(`libc-${version}.so\nhere\n0\n1\n2\n3\nSigBlk:\t${none}\nSigIgn:\t${none}\n102400\n`);
  expect(stderr).toContain("failed: gone");
  expect([code, folder.lines("w.dag.rescue").length]).toEqual([1, TASKS + 5]);
  expect(calls("fcntl")).toBeLessThan(TASKS * 10);
}, 600_000);
