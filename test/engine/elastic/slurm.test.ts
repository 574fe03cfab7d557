import { expect } from "bun:test";
import process from "node:process";
import { DROVER, ROOT, until } from "../../support/drover.ts";
import { runJob } from "../../sites/slurm/jobs.ts";
import { needs } from "../../support/needs.ts";
import { sharedRig, SLURM } from "../../support/rig.ts";
import { elasticFolder, gates } from "./support.ts";

const rig = sharedRig({ slurm: true });

needs(...SLURM)("two jobs share a run, which outlives the coordinator's job and a killed node", async () => {
  const ids = ["a", "b", "c", "d"];
  const folder = elasticFolder({ "w.dag": gates(ids) });
  folder.write("gate", folder.read("gate").replace("$WHO", "$SLURM_JOB_ID $(hostname) $PPID"));
  const run = async (...argv) => (await (await rig()).run(argv, { cwd: folder.dir })).stdout.trim();
  const line = `srun --no-kill --ntasks-per-node=1 sh -c '${DROVER} --elastic -j1 w.dag; echo $? >>codes'`;
  const submit = () => run("sbatch", "--parsable", "--no-kill", "-N2", "-n2", "--wrap", line);
  const startsIn = (job) => folder.lines("starts").map((each) => each.split(" ")).filter((words) => words[1] === job);
  const first = await submit();
  await until(() => startsIn(first).length === 2);
  const second = await submit();
  await until(() => startsIn(second).length === 2);
  expect(folder.owner().jobId).toBe(first);

  await run("scancel", first);
  await until(() => folder.owner()?.jobId === second);
  const [killed, kept] = startsIn(second).sort((start) => start[2] === folder.owner()?.host ? -1 : 1);
  process.kill(Number(killed[3]), "SIGKILL");
  await until(() => folder.lines("codes").includes("137"));
  folder.write("go", "");
  await until(() => folder.lines("codes").includes("0"));
  expect(folder.doneIds()).toEqual(ids);
  expect(folder.lines("ends").sort()).toEqual(ids);
  expect([folder.startsOf(kept[0]), folder.startsOf(killed[0])]).toEqual([1, 2]);
});

needs(...SLURM, "mpiexec.mpich")("slurm-elastic.sh runs an MPI task across its nodes", async () => {
  const folder = elasticFolder({ "w.dag": "TASK wide --ranks 8 hostname\n" });
  const args = ["--nodes=2", `${ROOT}/examples/batch/slurm-elastic.sh`, "--host-cpus=4", "w.dag"];
  const { code, lines, stderr } = await runJob(await rig(), folder, args);
  expect([code, lines.join(" ")], stderr).toEqual([0, "n1 n1 n1 n1 n2 n2 n2 n2"]);
});
