// Host scripts, memory limits and CPU affinity.
import { expect, test } from "bun:test";
import { availableParallelism } from "node:os";
import { liveProcess } from "../../../src/base/proc.ts";
import { DROVER, scratch, until } from "../../support/drover.ts";
import { mpich, openMpi } from "../../support/mpi.ts";
import { NAMESPACES, needs } from "../../support/needs.ts";
import { inModes, LOCAL, meeting, MPICH } from "./modes.ts";

const allGone = (folder) => until(() => folder.lines("pids").every((pid) => !liveProcess(Number(pid))));

needs("mpiexec.mpich", NAMESPACES)("the host script runs once on each host, before any task", async () => {
  const folder = scratch({
    "w.dag": "TASK a sort hosts",
    prepare: `#!/bin/sh
      test $(hostname) = node0 || sleep 0.3
      echo $(hostname) $# $PMC_RANK >>hosts; echo prepared
      sh -c 'trap "echo told >>told; exit" TERM; echo $$ >>pids; touch $0; while :; do sleep 0.05; done' $(hostname) &
      until test -e $(hostname); do sleep 0.01; done\n`,
  });
  const run = await folder.run([...mpich(4, { hosts: 2 }), DROVER, "w.dag"], { env: { PMC_HOST_SCRIPT: "./prepare" } });
  expect(run).toMatchObject({ code: 0, stdout: "node0 0\nnode1 0\n", stderr: expect.stringContaining("prepared") });
  await allGone(folder);
  expect(folder.lines("told")).toHaveLength(2);
});

for (const [ending, cause] of [["exit 3", "failed: exit code 3"], ["wait", "timed out after 2s"]]) {
  const modes = ending === "wait" ? [MPICH] : [LOCAL, MPICH];
  inModes(`a host script that has ${cause} stops the run and leaves nothing`, modes, async (command) => {
    const folder = scratch({ "w.dag": "TASK a touch ran", bad: `#!/bin/sh\nsleep 500 &\necho $! >pids\n${ending}\n` });
    const limit = ending === "wait" ? ["--host-script-timeout", "2s"] : [];
    const { code, stderr } = await folder.run([...command, "w.dag", "--host-script", "./bad", ...limit]);
    expect([code, stderr, folder.has("ran")]).toEqual([1, expect.stringContaining(cause), false]);
    await allGone(folder);
  });
}

test("a daemon that ignores SIGTERM is killed", async () => {
  const folder = scratch({ "w.dag": "TASK a true", stay: `#!/bin/sh\ntrap "" TERM\nsleep 500 &\necho $! >pids\n` });
  expect((await folder.drover(["w.dag", "--host-script", "./stay"])).code).toBe(0);
  expect(folder.lines("pids")).toHaveLength(1);
  await allGone(folder);
});

inModes("--strict-limits holds from the start, and above 4 GiB", [LOCAL, MPICH], async (command) => {
  const show = (id, options) => `TASK ${id} ${options} -f P=${id} sh -c 'cat /proc/self/limits >&$P'\n`;
  const folder = scratch({
    "w.dag": `${show("small", "-m 64")}${show("edge", "-m 4096")}${show("large", "-m 4196")}${show("free", "")}
      TASK clean -m 64 grep -E "^Sig(Blk|Ign)" /proc/self/status
      TASK greedy -m 50 dd if=/dev/zero of=/dev/null bs=100M count=1`,
  });
  const { code, stdout, stderr } = await folder.run([...command, "w.dag", "--strict-limits", "--host-memory", "8G"]);
  for (const [id, megabytes] of [["small", 64], ["edge", 4096], ["large", 4196]]) {
    const limits = folder.read(id).match(/(?<=Max (data size|stack size|resident set|address space) +)\S+ +\S+/g);
    expect(limits.join(" ").split(/ +/)).toEqual(Array(8).fill(`${megabytes * 2 ** 20}`));
  }
  expect(folder.read("free")).toMatch(/address space +unlimited/);
  expect([code, stdout.match(/\t0{16}/g).length]).toEqual([1, 2]);
  expect(stderr).toMatch(/greedy on .*memory limit of 50 MB/);
});

test("tasks with several CPUs are told their own, however many", async () => {
  const folder = scratch({
    "pairs.dag": meeting(2, "echo $PMC_AFFINITY", "-c 2"),
    "wide.dag": "TASK a -c 400 printenv PMC_AFFINITY",
  });
  expect((await folder.drover(["pairs.dag", "--host-cpus", "4"])).stdout.split("\n").sort()).toEqual([
    "",
    "0,1",
    "2,3",
  ]);
  expect((await folder.drover(["wide.dag", "--host-cpus", "400"])).stdout).toBe(`${[...Array(400).keys()]}\n`);
});

const CPUS = availableParallelism();
const pinnedTest = CPUS < 2 ? test.skip : needs("mpiexec.mpich", "mpiexec.openmpi");
const COUNT_CPUS = "env -u OMP_NUM_THREADS nproc";

for (
  const launcher of [mpich(2, { flags: ["-bind-to", "hwthread"] }), openMpi(2, { flags: ["--bind-to", "hwthread"] })]
) {
  pinnedTest(`the pinning of ${launcher[0]} is undone, unless --keep-affinity is given`, async () => {
    const folder = scratch({ "w.dag": `TASK a ${COUNT_CPUS}` });
    const cpus = async (...options) =>
      Number((await folder.run([...launcher, DROVER, "-s", "w.dag", ...options])).stdout);
    expect(await cpus()).toBeGreaterThanOrEqual(CPUS);
    expect(await cpus("--keep-affinity")).toBe(1);
  });
}

pinnedTest("--set-affinity binds a task to the CPUs that it is told, and no later task", async () => {
  const folder = scratch({
    "w.dag": `TASK a -c 2 sh -c 'echo $PMC_AFFINITY; taskset -cp $$ | sed "s/.* //"'\nTASK b ${COUNT_CPUS}\nEDGE a b`,
  });
  const [told, bound, later] = (await folder.drover(["w.dag", "--set-affinity"])).stdout.split("\n");
  expect([told.split(",").length, bound, Number(later) >= CPUS]).toEqual([2, told, true]);
});
