import { expect, test } from "bun:test";
import { readdirSync } from "node:fs";
import { availableParallelism } from "node:os";
import { join } from "node:path";
import { DROVER, scratch, until } from "../../support/drover.ts";
import { LAUNCHERS, mpich } from "../../support/mpi.ts";
import { needs } from "../../support/needs.ts";
import { sharedRig, SLURM } from "../../support/rig.ts";

const rig = sharedRig({ slurm: true, affinity: true });
const CPUS = availableParallelism();
const HALF = Math.floor(CPUS / 2);
const AS_ROOT = { OMPI_ALLOW_RUN_AS_ROOT: "1", OMPI_ALLOW_RUN_AS_ROOT_CONFIRM: "1" };

async function withMember(compiler, dag) {
  const folder = scratch({ "a.dag": dag });
  await folder.run([compiler, join(import.meta.dirname, "member.c"), "-o", "member"]);
  return folder;
}

function ranksIn(stdout) {
  return stdout.trim().split("\n").sort().map((line) => {
    const [member, rank, size, host, threads, note, cpus] = line.split(" ");
    return { member, rank: Number(rank), size: Number(size), host, threads, note, cpus: cpus.split(",") };
  });
}

/** Four members that fill two nodes together, and one that needs both. */
const ENSEMBLE = [
  ...["a", "b", "c", "d"].map((name) => `TASK ${name} --ranks ${HALF} ./member ${name} a b c d`),
  `TASK wide --ranks ${2 * CPUS} --env NOTE=far ./member wide`,
].join("\n");

for (
  const [name, compiler, launcher] of [
    ["srun --mpi=pmi2", "mpicc.mpich", "srun -K --mpi=pmi2 --cpu-bind=none --ntasks-per-node=1"],
    ["srun --mpi=pmix", "mpicc.openmpi", "srun -K --mpi=pmix"],
    ["MPICH's mpiexec", "mpicc.mpich", "mpiexec.mpich -n 2 -ppn 1"],
    ["Open MPI's mpiexec", "mpicc.openmpi", "mpiexec.openmpi -npernode 1"],
  ]
) {
  needs(...SLURM, compiler)(`an ensemble runs on cores of its own under ${name} in a Slurm job`, async () => {
    const folder = await withMember(compiler, ENSEMBLE);
    const job = ["sbatch", "-N2", "--exclusive", "--mem=0", "--ntasks-per-node=1", "-o", "out", "-e", "err", "--wrap"];
    await (await rig()).run([...job, `${launcher} ${DROVER} -j auto --timeout 80s a.dag; echo $? >code`], {
      cwd: folder.dir,
    });
    await until(() => folder.lines("code").length > 0, 100);
    expect(folder.lines("code"), folder.read("err")).toEqual(["0"]);
    const { wide, ...members } = Object.groupBy(ranksIn(folder.read("out")), ({ member }) => member);
    expect(wide.map(({ size, note, threads }) => `${size} ${note} ${threads}`)).toEqual(
      Array(2 * CPUS).fill(`${2 * CPUS} far 1`),
    );
    expect(wide.map(({ host }) => host).sort()).toEqual([...Array(CPUS).fill("n1"), ...Array(CPUS).fill("n2")]);
    const cores = Object.values(members).flat().flatMap(({ host, cpus }) => cpus.map((cpu) => `${host}:${cpu}`));
    expect([cores.length, new Set(cores).size]).toEqual([4 * HALF, 4 * HALF]);
  });
}

needs(...SLURM, "mpicc.openmpi")(
  "under srun, a program of the other MPI starts, and a timeout ends a step",
  async () => {
    const dag = `TASK wide --ranks ${2 * CPUS} -p 1 --timeout 1s sleep 600\nTASK other --ranks 2 ./member other\n`;
    const folder = await withMember("mpicc.openmpi", dag);
    const argv = ["srun", "-K", "--mpi=pmi2", "-N2", DROVER, "-j", "auto", "a.dag"];
    const { stdout, stderr } = await (await rig()).run(["salloc", "-Q", "-N2", "--exclusive", ...argv], {
      cwd: folder.dir,
    });
    expect(stderr).toMatch(/wide on n\d: timed out/);
    expect(ranksIn(stdout).map(({ size }) => size)).toEqual([2, 2]);
  },
);

for (const { name, program, compiler } of LAUNCHERS) {
  needs(program, compiler)(`with no launcher, a program of ${name} gets its own mpiexec`, async () => {
    const folder = await withMember(compiler, "TASK a --ranks 2 ./member a\n");
    const { stdout, stderr } = await folder.drover(["a.dag"], { env: AS_ROOT });
    expect(stdout, stderr).not.toBe("");
    const [first, second] = ranksIn(stdout);
    expect([first.size, second.rank, first.cpus.length]).toEqual([2, 1, 1]);
    expect(first.cpus).not.toEqual(second.cpus);
  });
}

const SHOW = '#!/bin/sh\necho $1 $2 $3 $4 $(cat $5) $OMP_NUM_THREADS\nshift 5\nexec "$@"\n';
const OWN_LINE = ["--task-launcher", "./show {ranks} {cpus} {nodes} {hosts} {nodefile}"];

needs("mpiexec.mpich")("--task-launcher is told the ranks and hosts, and the node file goes away", async () => {
  const folder = scratch({ show: SHOW, "tmp/keep": "", "a.dag": "TASK a --ranks 3 -c 2 echo '{ranks}  $x'\n" });
  const argv = [...mpich(2, { hosts: 2 }), DROVER, "-j4", "--host-cpus=4", ...OWN_LINE, "a.dag"];
  const { stdout } = await folder.run(argv, { env: { TMPDIR: folder.path("tmp") } });
  expect(stdout).toBe("3 2 2 node0,node1 node0 node0 node1 2\n{ranks}  $x\n");
  expect(readdirSync(folder.path("tmp"))).toEqual(["keep"]);
});

test("a sweep of MPI programs fails with their exit codes and resumes", async () => {
  const folder = scratch({ show: SHOW });
  const sweep = () =>
    folder.drover(["sweep", "--host-cpus=4", "--ranks=2", "--values=f=show,late", ...OWN_LINE, "--", "ls", "{f}"]);
  expect((await sweep()).stderr).toMatch(/failed: f=late .*exit code 2/);
  folder.write("late", "");
  expect((await sweep()).stdout).toMatch(/^2 1 1 .*\nlate\n$/);
});

test("more ranks than CPUs are refused, and a missing mpiexec is named", async () => {
  const folder = scratch({ "a.dag": "TASK a --ranks 3 /bin/true\n" });
  expect((await folder.drover(["--host-cpus=2", "a.dag"])).code).toBe(2);
  const { stderr } = await folder.drover(["--host-cpus=3", "a.dag"], { env: { PATH: "/nowhere" } });
  expect(stderr).toContain("found no mpiexec on PATH; give --task-launcher");
});
