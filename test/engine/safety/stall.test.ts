// A write that blocks, on a frozen file system or a pipe that nobody reads, holds up nothing but the writes behind it.
import { expect, test } from "bun:test";
import { readFileSync } from "node:fs";
import process from "node:process";
import { DROVER, scratch, sleep, until } from "../../support/drover.ts";
import { mpich } from "../../support/mpi.ts";
import { LOOP_DEVICES, NAMESPACES, needs } from "../../support/needs.ts";
import { dag, doneIds, processesIn, signalRanks } from "./support.ts";

/** STALL=300 tries the five minutes that the manual speaks of. */
const STALL_SECONDS = Number(process.env.STALL ?? 6);
const freezing = (...more) => needs(NAMESPACES, LOOP_DEVICES, "fsfreeze", "mkfs.ext4", ...more);
const ON_DISK = ["w.dag", "-r", "disk/w.rescue", "-o", "disk/out", "--summary", "disk/summary"];
const FREEZE = "touch freeze; until [ -e frozen ]; do sleep 0.05; done";

const runFreezable = (folder, command) =>
  folder.run(["unshare", "-m", `${import.meta.dirname}/freezable.sh`, ...command], { seconds: STALL_SECONDS + 100 });

freezing("mpiexec.mpich")("a run goes on after a stall longer than --rank-timeout, and loses nobody", async () => {
  const folder = scratch({
    "w.dag": `TASK long -p 9 sh -c '${FREEZE}; until [ -e thaw ]; do echo >>ticks; sleep 0.1; done'\n` +
      dag(
        20,
        (at) =>
          `TASK t${at} -f FD=disk/data sh -c 'until [ -e frozen ]; do sleep 0.05; done; echo t${at} | tee -a ran /proc/self/fd/$FD'`,
      ),
  });
  const rank = [DROVER, "--host-cpus=2", "--rank-timeout=4s", ...ON_DISK, "--pegasus"];
  // As in a batch job, drover's own messages go to the disk that stalls.
  const run = runFreezable(folder, [...mpich(3), "sh", "-c", 'exec "$@" 2>>disk/log', "-", ...rank]);
  await until(() => folder.lines("ran").length === 20);
  const ticks = folder.read("ticks").length;
  await sleep(STALL_SECONDS);
  expect(folder.read("ticks").length).toBeGreaterThan(ticks);
  folder.write("thaw", "");
  expect((await run).code, folder.read("kept/log")).toBe(0);
  expect(folder.read("kept/log")).not.toMatch(/silent|lost/);
  expect(folder.lines("kept/data").sort()).toEqual(folder.lines("ran").sort());
  expect(doneIds(folder, "kept/w.rescue")).toEqual(["long", ...folder.lines("ran")].sort());
}, (STALL_SECONDS + 120) * 1000);

freezing()("during a stall no more tasks start than memory can hold the output of", async () => {
  const folder = scratch({
    "w.dag": `TASK first -p 9 sh -c '${FREEZE}'\n` +
      dag(500, (at) => `TASK t${at} sh -c 'echo x >>ran; exec head -c 65000 /dev/zero'`),
  });
  const run = runFreezable(folder, [DROVER, "-j1", ...ON_DISK]);
  await until(() => folder.lines("ran").length > 200);
  let started = 0;
  while (started < (started = folder.lines("ran").length)) await sleep(1);
  const { pid } = processesIn(folder).find(({ rank }) => rank === 0);
  const peak = /VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))[1] * 1024;
  folder.write("thaw", "");
  expect((await run).code).toBe(0);
  expect(started).toBeLessThan(400);
  expect(peak).toBeLessThan(250e6);
  expect(doneIds(folder, "kept/w.rescue")).toHaveLength(501);
});

freezing()("a signal during a stall stops the tasks and is answered on stderr", async () => {
  const folder = scratch({
    "w.dag": `TASK a sh -c '${FREEZE}; echo a'
TASK b sh -c 'trap "touch stopped; exit" TERM; until [ -e frozen ]; do sleep 0.05; done; sleep 2; touch ready; sleep 300 & wait'\n`,
  });
  const run = runFreezable(folder, [DROVER, "-j2", "--host-cpus=2", "--grace=60s", ...ON_DISK]);
  await until(() => folder.has("ready"));
  signalRanks(folder, "SIGTERM");
  await until(() => folder.has("stopped") && run.stderrSoFar().includes("stopping on SIGTERM"));
  folder.write("thaw", "");
  expect((await run).code).toBe(75);
  expect([doneIds(folder, "kept/w.rescue"), folder.read("kept/out")]).toEqual([["a"], "a\n"]);
});

test("a run whose stdout nobody reads can be stopped, and leaves the task undone", async () => {
  const folder = scratch({ "w.dag": "TASK a head -c 1M /dev/zero\n" });
  const reader = "head -c 1 >begun; until [ -e code ]; do sleep 0.05; done";
  const run = folder.run(["sh", "-c", `{ ${DROVER} w.dag --grace=0s; echo $? >code; } | { ${reader}; }`]);
  await until(() => folder.has("begun") && folder.read("begun") !== "");
  signalRanks(folder, "SIGTERM");
  const { stderr } = await run;
  expect(stderr).toContain("not waiting any longer for a blocked write");
  expect([folder.read("code"), doneIds(folder)]).toEqual(["75\n", []]);
  expect((await folder.drover(["w.dag"])).bytes).toHaveLength(1 << 20);
});

test("with --keep-order, tasks go on while nobody reads, and all is printed afterwards", async () => {
  const folder = scratch({
    "w.dag":
      "TASK a -p 9 head -c 30M /dev/zero\nTASK b sh -c 'until [ -s begun ]; do sleep 0.05; done; touch b'\nTASK c touch c\nEDGE b c\n",
  });
  const reader = "dd bs=1 count=1 of=begun 2>/dev/null; until [ -e c ]; do sleep 0.05; done; wc -c";
  const { stdout } = await folder.run(["sh", "-c", `${DROVER} w.dag -j2 --host-cpus=2 --keep-order | { ${reader}; }`]);
  expect(Number(stdout)).toBe((30 << 20) - 1);
});
