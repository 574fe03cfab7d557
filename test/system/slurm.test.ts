import { expect } from "bun:test";
import { availableParallelism } from "node:os";
import { join } from "node:path";
import process from "node:process";
import { DROVER, scratch, until } from "../support/drover.ts";
import { needs } from "../support/needs.ts";
import { sharedRig, SLURM, SSH } from "../support/rig.ts";

const rig = sharedRig({ slurm: true, ssh: true, affinity: true });
const slurmTest = needs(...SLURM, ...SSH, "mpiexec.mpich", "mpiexec.openmpi");
const CPUS = availableParallelism();

async function doctor(launcher) {
  const { code, stdout, stderr } = await (await rig()).run([...launcher, DROVER, "doctor", "--json"]);
  expect(stdout, stderr).toStartWith("{");
  return { code, ...JSON.parse(stdout) };
}

for (const [mode, abi] of [["pmi2", "MPICH"], ["pmix", "Open MPI"]]) {
  slurmTest(`srun --mpi=${mode} loads ${abi} and sees whole nodes though it binds`, async () => {
    const srun = ["srun", `--mpi=${mode}`, "-N2", "-n2", "--cpu-bind=map_cpu:0"];
    const findings = await doctor(["salloc", "-Q", "-N2", "--exclusive", "-t10", ...srun]);
    expect(findings).toMatchObject({
      code: 0,
      launcher: `srun --mpi=${mode}`,
      mpiLibraries: [{ abi }],
      hosts: [{ name: "n1", cpus: CPUS }, { name: "n2", cpus: CPUS }],
      warnings: [],
    });
    expect(findings.timeLeft).toBeWithin(400, 601);
  });

  slurmTest(`a task under srun --mpi=${mode} starts as an MPI program of its own`, async () => {
    const folder = scratch();
    const compiler = mode === "pmi2" ? "mpicc.mpich" : "mpicc.openmpi";
    await folder.run([compiler, join(import.meta.dirname, "hello.c"), "-o", "hello"]);
    const task = [process.execPath, join(import.meta.dirname, "as-task.ts"), folder.path("hello")];
    const { stdout, stderr } = await (await rig()).run(["srun", `--mpi=${mode}`, "-N2", ...task]);
    expect(stdout, stderr).toBe("world of 1\n");
  });
}

slurmTest("srun --mpi=none is refused with the lines to use", async () => {
  const { code, problems } = await doctor(["srun", "-K", "--mpi=none", "-n2"]);
  expect(code).not.toBe(0);
  expect(problems[0]).toMatch(/srun --mpi=pmi2[^]*srun --mpi=pmix/);
});

slurmTest("a job that shares its node keeps to its own CPUs and memory", async () => {
  const { hosts } = await doctor(["salloc", "-Q", "-n1", "--mem=100", "srun"]);
  expect(hosts).toMatchObject([{ cpus: 1, memory: 100 }]);
  const probe =
    `console.log(require("${import.meta.dirname}/../../src/system/host/capacity.ts").probeRank({}).cpuIds.length + "")`;
  expect((await (await rig()).run(["srun", "-n1", process.execPath, "-e", probe])).stdout).toBe("1\n");
});

slurmTest("a batch script is no launcher, and its idle node is pointed out", async () => {
  const folder = scratch();
  const script = `${DROVER} doctor --json >alone; mpiexec.mpich ${DROVER} doctor --json >hydra; touch end`;
  await (await rig()).run(["sbatch", "-N2", "-n2", "--wrap", script], { cwd: folder.dir });
  await until(() => folder.has("end"));
  const [alone, hydra] = ["alone", "hydra"].map((name) => JSON.parse(folder.read(name)));
  expect(alone).toMatchObject({ launcher: null, timeLeft: null, hosts: [{ name: "n1", cpus: 1 }] });
  expect(alone.warnings).toEqual([expect.stringContaining("2 nodes but tasks run on only 1")]);
  expect(hydra).toMatchObject({ launcher: "MPICH's mpiexec (Hydra)", ranks: 2, job: alone.job, warnings: [] });
});

slurmTest("the rig's login host reaches its Slurm", async () => {
  expect((await (await rig()).run(["ssh", "rig", "sinfo -h -o %N"])).stdout).toBe("n[1-2]\n");
});
