import { expect } from "bun:test";
import { DROVER, scratch, until } from "../../support/drover.ts";
import { needs } from "../../support/needs.ts";
import { sharedRig, SLURM } from "../../support/rig.ts";
import { doneIds, HANGING, signalRanks, untilDeserted, untilHanging } from "./support.ts";

const rig = sharedRig({ slurm: true, cpus: 16 });
const slurmTest = needs(...SLURM, "mpiexec.mpich", "mpiexec.openmpi");
const RUN = `${DROVER} w.dag -o out --host-cpus 2`;

async function submit(folder, line, flags = []) {
  const script = `trap : TERM USR1; ${line}; echo $? >code`;
  const argv = ["sbatch", "--parsable", "-N2", "-n3", "-o", "log", ...flags, "--wrap", script];
  return (await (await rig()).run(argv, { cwd: folder.dir })).stdout.trim();
}

const exitCode = (folder) => until(() => folder.lines("code")[0], 100);

async function expectStopped(folder, cause) {
  await untilDeserted(folder);
  expect(doneIds(folder)).toEqual(["first"]);
  expect(folder.lines("out").sort(), folder.read("log")).toEqual(["first", "partial a", "partial b"]);
  expect(folder.read("log")).toContain("1 done, 0 failed, 0 blocked, 2 interrupted");
  expect(folder.read("log")).toContain(`stopped by ${cause}; run the same command again`);
}

async function cancel(line, flags, cause) {
  const folder = scratch(HANGING);
  const job = await submit(folder, line);
  await untilHanging(folder);
  await (await rig()).run(["scancel", ...flags, job]);
  await expectStopped(folder, cause);
  return folder;
}

// Slurm's shortest limit is a minute, of which a long grace leaves half. Other slow cases fill the wait.
slurmTest("a run stops before Slurm's time limit, on scancel, and when a rank never comes", async () => {
  const limited = scratch(HANGING);
  await submit(limited, `srun -K --mpi=pmi2 ${RUN} --grace 30s`, ["-t1"]);
  const incomplete = scratch({ ...HANGING, "all-but-one": '#!/bin/sh\n[ $SLURM_PROCID = 2 ] || exec "$@"\nexit 3\n' });
  await submit(incomplete, `srun --mpi=pmi2 ./all-but-one ${RUN} --rank-timeout 1s`);

  await cancel(RUN, [], "SIGTERM");
  await cancel(`srun -K --mpi=pmi2 ${RUN}`, [], "SIGTERM");
  const warned = await cancel(`srun -K --mpi=pmix ${RUN}`, ["--signal=USR1"], "SIGUSR1");
  expect(await exitCode(warned)).toBe("75");

  expect(await exitCode(incomplete)).not.toBe("0");
  await untilDeserted(incomplete);

  expect(await exitCode(limited)).toBe("75");
  await expectStopped(limited, "the time limit");
  expect(limited.read("log")).not.toContain("DUE TO TIME LIMIT");
});

slurmTest("without -K, a dead worker's task runs elsewhere", async () => {
  const folder = scratch({
    ...HANGING,
    hang: HANGING.hang.replace("sleep 300", "until [ -e go ]; do sleep 0.1; done"),
  });
  await submit(folder, `srun --mpi=pmi2 ${RUN} --rank-timeout 3s`);
  await untilHanging(folder);
  signalRanks(folder, "SIGKILL", 2);
  folder.write("go", "");
  await exitCode(folder);
  expect(folder.read("log")).toMatch(/rank 2 on n\d has been silent/);
  expect(doneIds(folder), folder.read("log")).toEqual(["a", "b", "first", "last"]);
  await untilDeserted(folder);
});

slurmTest("without -K, the workers leave when rank 0 dies", async () => {
  const folder = scratch(HANGING);
  await submit(folder, `srun --mpi=pmi2 ${RUN} --rank-timeout 3s`);
  await untilHanging(folder);
  signalRanks(folder, "SIGKILL", 0);
  expect(await exitCode(folder)).not.toBe("0");
  await untilDeserted(folder);
});
