import { expect } from "bun:test";
import { user } from "../../sites/jobs/support.ts";
import { runJob, slurmTest } from "../../sites/slurm/jobs.ts";
import { DROVER } from "../../support/drover.ts";
import { sharedRig } from "../../support/rig.ts";
import { dagman, SAY, SAY_SUB } from "./support.ts";

const rig = sharedRig({ slurm: true, cpus: 2 });
const DAG = "JOB A s.sub\nSUBDAG EXTERNAL S in.dag\nPARENT A CHILD S\nSCRIPT POST S say 0 post\nFINAL F s.sub\n";
const FILES = { "in.dag": "JOB X s.sub\n" };

slurmTest("srun runs a DAGMan file as it is", async () => {
  const folder = dagman(DAG, FILES);
  const { code, stderr } = await runJob(await rig(), folder, [
    "-N2",
    "-n2",
    "--wrap",
    `srun --mpi=pmi2 ${DROVER} w.dag`,
  ]);
  expect([code, folder.lines("log")], stderr).toEqual([0, ["A", "X", "post", "F"]]);
});

slurmTest("submit runs one in a Slurm job", async () => {
  const me = await user({ "w.dag": DAG, say: SAY, "s.sub": SAY_SUB, ...FILES }, { rig: await rig(), sites: null });
  const job = await me.finish("w.dag", "--nodes", "2", "--time", "10m");
  expect([job.outcome, me.lines("log")]).toEqual(["Done (Success)", ["A", "X", "post", "F"]]);
});
