// Whole runs through sbatch, on two nodes that are as large as this machine and bind their tasks.
import { expect } from "bun:test";
import { availableParallelism } from "node:os";
import { meeting } from "../../engine/run/modes.ts";
import { scratch } from "../../support/drover.ts";
import { sharedRig } from "../../support/rig.ts";
import { runJob, slurmTest } from "./jobs.ts";

const CPUS = availableParallelism();
const rig = sharedRig({ slurm: true, affinity: true });

const LAUNCHERS = {
  "srun --mpi=pmi2": { on: "-K --cpu-bind=threads", off: "-K --cpu-bind=none" },
  "srun --mpi=pmix": { on: "-K --cpu-bind=threads", off: "-K --cpu-bind=none" },
  "mpiexec.mpich": { on: "-bind-to hwthread", off: "-bind-to none" },
  "mpiexec.openmpi": { on: "--use-hwthread-cpus --bind-to hwthread", off: "--bind-to none" },
};
const LAYOUTS = [
  { name: "core", perNode: CPUS, options: "", slots: { n1: CPUS - 1, n2: CPUS } },
  { name: "node", perNode: 1, options: "-j auto", slots: { n1: CPUS, n2: CPUS } },
];

for (const [launcher, bindings] of Object.entries(LAUNCHERS)) {
  for (const { name, perNode, options, slots } of LAYOUTS) {
    for (const [binding, flags] of Object.entries(bindings)) {
      slurmTest(`${launcher}, a rank on each ${name}, binding ${binding}: every slot works, unpinned`, async () => {
        const folder = scratch({ "w.dag": meeting(slots.n1 + slots.n2, "echo $(hostname) $(env -i nproc)") });
        const job = ["-N2", "--exclusive", `--ntasks-per-node=${perNode}`];
        const line = `${launcher} ${flags} drover ${options} w.dag`;
        const { code, lines, stderr } = await runJob(await rig(), folder, [...job, "--wrap", line]);
        expect(code, stderr).toBe(0);
        expect(lines).toEqual(Object.entries(slots).flatMap(([node, count]) => Array(count).fill(`${node} ${CPUS}`)));
        expect(stderr).not.toContain("warning");
      });
    }
  }
}

slurmTest("srun --mpi=none with several ranks runs nothing, and gives the line to use", async () => {
  const folder = scratch({ "w.dag": "TASK a touch ran" });
  const { code, stderr } = await runJob(await rig(), folder, ["-N2", "--wrap", "srun --mpi=none drover w.dag"]);
  expect([code > 0, folder.has("ran"), stderr]).toEqual([true, false, expect.stringContaining("srun --mpi=pmi")]);
});

slurmTest("a library that does not suit srun runs nothing, rather than everything twice", async () => {
  const folder = scratch({ "w.dag": "TASK a touch ran" });
  const line = "srun --mpi=pmix drover --mpi-lib libmpich.so.12 w.dag";
  const { code, stderr } = await runJob(await rig(), folder, ["-N2", "--wrap", line]);
  expect([code > 0, folder.has("ran"), stderr]).toEqual([true, false, expect.stringContaining("--mpi")]);
});
