// A task that is recorded as done has really run, whatever the machine puts in the way.
import { expect, test } from "bun:test";
import { readdirSync } from "node:fs";
import { numbered } from "../../engine/run/modes.ts";
import { DROVER, scratch } from "../../support/drover.ts";
import { needs } from "../../support/needs.ts";
import { bash, STARTERS, traceOnOldKernel } from "./support.ts";

// As in accounting and tracing tools, each wrapper fills a large local buffer and then calls the real function.
const WRAPPERS = `#define _GNU_SOURCE
#include <dlfcn.h>
#define WRAP(name) long name(long a, long b, long c) { \\
  volatile char buffer[BYTES]; \\
  for (int at = 0; at < BYTES; at++) buffer[at] = 0; \\
  return ((long (*)(long, long, long)) dlsym(RTLD_NEXT, #name))(a, b, c); \\
}
WRAP(execve) WRAP(dup2) WRAP(dup3) WRAP(setpgid) WRAP(chdir) WRAP(fchdir) WRAP(signal)
`;

needs("gcc").each([8192, 32768, 262144])("preloaded wrappers with buffers of %d bytes", async (bytes) => {
  for (const [, env] of STARTERS) {
    const folder = scratch({
      "wrap.c": WRAPPERS,
      "sub/keep": "",
      "w.dag": `${numbered(6, (at) => `TASK t${at} ${at % 2 ? "--cwd sub" : ""} touch f${at}`)}TASK gone ./gone\n`,
    });
    const built = await folder.run(["gcc", "-w", "-shared", "-fPIC", `-DBYTES=${bytes}`, "-o", "wrap.so", "wrap.c"]);
    expect(built.code, built.stderr).toBe(0);
    const { code, stderr } = await folder.drover(["w.dag"], { env: { ...env, LD_PRELOAD: folder.path("wrap.so") } });
    expect(stderr).toMatch(/failed: gone .*No such file/);
    expect([code, folder.lines("w.dag.rescue").length], stderr).toEqual([1, 6]);
    expect(["f0", "sub/f1", "f2", "sub/f3", "f4", "sub/f5"].filter((name) => !folder.has(name))).toEqual([]);
  }
});

needs("strace").each(["setpgid", "dup3", "chdir"])("a task whose %s fails is not run, and not done", async (call) => {
  const folder = scratch({ "w.dag": "TASK a --cwd . touch ran\n" });
  const failing = ["strace", "-f", "-o", "trace", "--seccomp-bpf", `-etrace=${call}`, `-einject=${call}:error=EIO`];
  const { code, stderr } = await folder.run([...failing, DROVER, "w.dag"]);
  expect(stderr).toMatch(/failed: a .*cannot run touch: Input\/output error/);
  expect([code, folder.has("ran"), folder.lines("w.dag.rescue")]).toEqual([1, false, []]);
});

needs("strace")("on an old kernel a start takes a handful of fcntl calls, and leaks no descriptor", async () => {
  const folder = scratch({ "w.dag": `${numbered(100, (at) => `TASK t${at} true`)}TASK list ls /proc/self/fd\n` });
  const argv = ["sh", "-c", 'exec "$0" w.dag 3</dev/null 7</dev/null', DROVER];
  const { code, stdout, calls } = await traceOnOldKernel(folder, argv);
  expect([code, stdout, calls("vfork")]).toEqual([0, "0\n1\n2\n3\n", 101]);
  expect(calls("fcntl")).toBeLessThan(101 * 10);
});

test("starting tasks leaves nothing in TMPDIR, and no variable of its own in the task", async () => {
  const folder = scratch({ "w.dag": "TASK a env\n", "tmp/keep": "" });
  const { stdout } = await folder.drover(["w.dag"], { env: { TMPDIR: folder.path("tmp") } });
  expect(stdout).toContain("PMC_TASK=a");
  expect(stdout).not.toContain("BUN_TMPDIR");
  expect(readdirSync(folder.path("tmp"))).toEqual(["keep"]);
});

test.each(STARTERS)("tasks get the user's limit on open files, with %s", async (_, env) => {
  // Around posix_spawn drover has the user's limit itself, so the task waits for it to have its own again.
  const own = `for try in $(seq 100); do grep "open files  *900" /proc/$PPID/limits && break; sleep 0.1; done`;
  const folder = scratch({ "w.dag": `TASK a sh -c 'ulimit -Sn; ulimit -Hn; ${own}'\n` });
  const { stdout } = await bash(folder, "ulimit -Sn 100; ulimit -Hn 900; exec $DROVER w.dag", env);
  expect(stdout).toMatch(/^100\n900\nMax open files +900 +900 /);
});

test("a command that is too long is not retried, and a missing program is", async () => {
  const folder = scratch({
    "w.dag": `TASK long -t 3 echo ${"x".repeat(200_000)}\nTASK name -t 3 ./${"x".repeat(300)}\nTASK gone -t 2 ./gone\n`,
  });
  const { stderr } = await folder.drover(["w.dag"]);
  const attempts = (id) => stderr.split(` for task ${id}: `).length - 1;
  expect(["long", "name", "gone"].map(attempts)).toEqual([1, 1, 2]);
});

test.each(STARTERS)("with %s, a task's folder never becomes drover's own", async (_, env) => {
  const task = (at) => `TASK t${at} --cwd sub -f OUT=all bash -c 'echo ${at} >&$OUT'`;
  const folder = scratch({ "sub/keep": "", "w.dag": numbered(300, task) });
  const { code, stderr } = await folder.drover(["-j", "8", "--host-cpus", "8", "w.dag"], { env });
  expect([code, stderr.includes("put back")], stderr).toEqual([0, false]);
  expect([folder.lines("all").length, readdirSync(folder.path("sub"))]).toEqual([300, ["keep"]]);
});
