import { hostname } from "node:os";
import { expect } from "bun:test";
import { runJob, slurmTest } from "../sites/slurm/jobs.ts";
import { openMpi } from "../support/mpi.ts";
import { needs } from "../support/needs.ts";
import { sharedRig } from "../support/rig.ts";
import { project, PYTHON, source } from "./support.ts";

const answers = [[1, -2], 999000, 6];
const rig = sharedRig({ slurm: true, cpus: 1 });
const science = () => project({ "science.py": source("science.py") });

needs(PYTHON)("SciPy and Dask run on this machine", async () => {
  const { stdout, stderr } = await (await science()).run([PYTHON, "science.py"]);
  expect(JSON.parse(stdout || "0"), stderr).toEqual({ answers, hosts: [hostname()], ranks: ["0"] });
});

needs(PYTHON, "mpiexec.openmpi")("SciPy and Dask run under MPI", async () => {
  const env = { LAUNCHER: openMpi(2).join(" ") };
  const { stdout, stderr } = await (await science()).run([PYTHON, "science.py"], { env });
  expect(JSON.parse(stdout || "0"), stderr).toEqual({ answers, hosts: [hostname()], ranks: ["0", "1"] });
});

slurmTest("SciPy and Dask use every node of a Slurm job, with no launcher line", async () => {
  const job = ["-N2", "--exclusive", "--wrap", `${PYTHON} science.py`];
  const { code, lines, stderr } = await runJob(await rig(), await science(), job);
  expect(code, stderr).toBe(0);
  expect(JSON.parse(lines[0])).toEqual({ answers, hosts: ["n1", "n2"], ranks: ["0", "1"] });
});
