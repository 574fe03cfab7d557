import { expect, test } from "bun:test";
import { detectLauncher, withoutLauncherVariables } from "../../src/system/mpi/launcher.ts";
import { allocationEndTime } from "../../src/system/batch/allocation.ts";
import { srun } from "../../src/system/batch/slurm/srun.ts";
import { scratch } from "../support/drover.ts";

const variables = (text) => Object.fromEntries(text.split(" ").map((pair) => pair.split("=")));
const BATCH = "SLURM_JOB_ID=7 SLURM_PROCID=0 SLURM_NTASKS=9";
const STEP = `${BATCH} SLURM_STEP_ID=0 SLURM_PROCID=2 SLURM_STEP_NUM_TASKS=4`;

test.each([
  [`${STEP} PMIX_RANK=2 OMPI_COMM_WORLD_RANK=5 OMPI_COMM_WORLD_SIZE=8`, "Open MPI's mpiexec", 5, 8],
  [`${STEP} PMI_FD=6 PMI_RANK=5 PMI_SIZE=8 MPI_LOCALRANKID=1`, "MPICH's mpiexec (Hydra)", 5, 8],
  [`${STEP} PMI_FD=6 PMI_RANK=2 PMI_SIZE=4`, "srun --mpi=pmi2", 2, 4],
  [`${STEP} PMIX_RANK=2`, "srun --mpi=pmix", 2, 4],
  [`${STEP} PALS_APID=1 PALS_RANKID=2 PMI_RANK=2`, "srun --mpi=cray_shasta", 2, 4],
  [STEP, "srun --mpi=none", 2, 4],
  ["PALS_APID=1 PALS_RANKID=3 PMIX_RANK=3", "Cray's mpiexec (PALS)", 3, undefined],
  ["ALPS_APP_PE=3", "aprun", 3, undefined],
  ["JSM_NAMESPACE_RANK=1 JSM_NAMESPACE_SIZE=6 OMPI_COMM_WORLD_RANK=1", "jsrun", 1, 6],
  ["PMI_ID=1 PMI_PORT=a:1 MV2_COMM_WORLD_SIZE=2", "a PMI launcher", 1, 2],
  ["PMIX_RANK=1", "a PMIx launcher", 1, undefined],
])("%s is %s, and its tasks see no launcher", (text, name, rank, size) => {
  expect(detectLauncher(variables(text))).toMatchObject({ name, rank, size });
  expect(detectLauncher(withoutLauncherVariables(variables(text)))).toBeUndefined();
});

test.each(["HOME=/", BATCH, `${STEP} SLURM_STEP_ID=4294967290`, "PMI_RANK="])("%s is no launcher", (text) => {
  expect(detectLauncher(variables(text))).toBeUndefined();
});

test("tasks keep the user's settings and the job's variables", () => {
  const env = variables(
    "OMPI_MCA_btl=tcp OMPI_MCA_orte_tmpdir_base=/x PMIX_MCA_gds=hash PMI_NO_FORK=1 I_MPI_ROOT=/i OMPI_CC=gcc " +
      "SLURM_JOB_ID=7 SLURM_JOB_NODELIST=n1 SLURM_CONF=/c SLURM_MPI_TYPE=pmi2 PBS_NODEFILE=/n",
  );
  expect(withoutLauncherVariables(env)).toEqual(env);
});

function secondsLeft(program, output, env) {
  const folder = scratch({ [program]: `#!/bin/sh\nprintf '%s\\n' '${output}'\n` });
  const now = Math.floor(Date.now() / 1000);
  const end = allocationEndTime({ PATH: folder.dir, ...env });
  return end && end - now;
}

test("the time limit comes from Slurm's variable, else from squeue's line for this job", () => {
  const job = { SLURM_JOB_ID: "7" };
  expect(allocationEndTime({})).toBeUndefined();
  expect(allocationEndTime({ ...job, SLURM_JOB_END_TIME: "1900000000" })).toBe(1900000000);
  expect(secondsLeft("squeue", "8 5:00\n7 1-02:03:04", job)).toBeWithin(93784, 93784 + 30);
  expect(secondsLeft("squeue", "7 UNLIMITED", job)).toBeUndefined();
  expect(secondsLeft("no-squeue", "", job)).toBeUndefined();
});

test("under PBS it comes from the job's start, else from the time used", () => {
  const job = { PBS_JOBID: "7.server" };
  const report = "Job Id: 7.server\n    resources_used.walltime = 00:10:00\n    Resource_List.walltime = 100:00:00";
  expect(secondsLeft("qstat", report, job)).toBeWithin(359400, 359400 + 30);
  const start = new Date(2020, 0, 2, 3, 4, 5).getTime() / 1000;
  const left = secondsLeft("qstat", `${report}\n    stime = Thu Jan  2 03:04:05 2020`, job);
  expect(left + Date.now() / 1000 - start).toBeWithin(360000 - 1, 360000 + 30);
});

test("an MPI task's srun passes --mem only in a job that has an amount of memory", () => {
  expect(srun.taskLine("MPICH", undefined, {})).not.toContain("--mem");
  expect(srun.taskLine("MPICH", undefined, { SLURM_MEM_PER_CPU: "2000" })).toContain(" --mem=0 ");
});
