import { expect } from "bun:test";
import { DROVER, ROOT, scratch, until } from "../../support/drover.ts";
import { LAUNCHERS, mpich } from "../../support/mpi.ts";
import { NAMESPACES, needs } from "../../support/needs.ts";
import { sharedRig, SLURM } from "../../support/rig.ts";

const rig = sharedRig({ slurm: true });
const RUN = [DROVER, "run", "job.jdl", "--dir", "out", "-j", "2", "--host-cpus", "2"];
const WHERE = 'Executable = "/bin/uname"; Arguments = "-n"; StdOutput = "host"; OutputSandbox = "host";';
const onTwoHosts = needs("mpiexec.mpich", NAMESPACES);

for (const { name, program, launch } of LAUNCHERS) {
  needs(program, NAMESPACES)(`under ${name}, each point runs on the host that it requires`, async () => {
    const folder = scratch({
      "job.jdl": `${WHERE} JobType = "Parametric"; Parameters = 12;
        Requirements = other.GlueCEInfoHostName == strcat("node", int("_PARAM_") % 2)`,
    });
    expect(await folder.run([...launch(2, { hosts: 2 }), ...RUN])).toMatchObject({ code: 0 });
    for (let point = 0; point < 12; point++) expect(folder.read(`out/Node_${point}/host`)).toBe(`node${point % 2}\n`);
  });
}

onTwoHosts("Rank chooses the host, files pass between hosts, and HostNumber spreads the CPUs", async () => {
  const folder = scratch({
    "job.jdl": `Type = "DAG"; ${WHERE} Dependencies = {{far, near}, {near, wide}}; Nodes = [
      far = [Description = [Rank = other.GlueCEInfoHostName == "node1"]];
      near = [Description = [SubmitTo = "node0"; InputSandbox = root.nodes.far.OutputSandbox;
        Arguments = "-n | cat host -"; StdOutput = "both"; OutputSandbox = "both"]];
      wide = [Description = [CpuNumber = 2; HostNumber = 2; Executable = "sort"; Arguments = "$DROVER_NODEFILE"]]]`,
  });
  expect(await folder.run([...mpich(2, { hosts: 2 }), ...RUN])).toMatchObject({ code: 0 });
  expect([folder.read("out/near/both"), folder.read("out/wide/host")]).toEqual(["node1\nnode0\n", "node0\nnode1\n"]);
});

onTwoHosts("NodesCollocation keeps all nodes on the host that suits each", async () => {
  const folder = scratch({
    "job.jdl": `Type = "Collection"; NodesCollocation = true; ${WHERE} Nodes = {[], [], [], [BannedSites = "node0"]}`,
  });
  await folder.run([...mpich(2, { hosts: 2 }), ...RUN]);
  expect([0, 1, 2, 3].map((node) => folder.read(`out/Node_${node}/host`))).toEqual(Array(4).fill("node1\n"));
});

const AS_ROOT = { OMPI_ALLOW_RUN_AS_ROOT: "1", OMPI_ALLOW_RUN_AS_ROOT_CONFIRM: "1" };

needs("mpiexec")("the MPICH example starts two ranks", async () => {
  const folder = scratch();
  const args = ["run", `${ROOT}/examples/jdl/mpich.jdl`, "--name", "job", "--host-cpus", "2"];
  expect(await folder.drover(args, { env: AS_ROOT })).toMatchObject({ code: 0 });
  expect(folder.read("job.output/ranks.out")).toBe("hello from a rank\n".repeat(2));
});

async function mpiJob(compiler, more) {
  const folder = scratch({
    "job.jdl": `JobType = "MPICH"; Executable = "hello"; InputSandbox = "hello"; ${more}`,
    "each": '#!/bin/sh\necho "$(uname -n) $NOTE $1 $(./hello)"',
  });
  await folder.run([compiler, `${ROOT}/test/system/hello.c`, "-o", "hello"]);
  return folder;
}

for (const { name, program, compiler } of LAUNCHERS) {
  needs(program, compiler)(`a program of ${name} is one world, with one Prologue`, async () => {
    const folder = await mpiJob(compiler, 'NodeNumber = 2; Prologue = "echo"; PrologueArguments = "first"');
    expect((await folder.run(RUN, { env: AS_ROOT })).stdout).toBe("first\nworld of 2\nworld of 2\n");
  });
}

needs(...SLURM, "mpicc.mpich")("an MPICH job spans the nodes of a Slurm allocation", async () => {
  const folder = await mpiJob(
    "mpicc.mpich",
    `NodeNumber = 2; HostNumber = 2; Executable = "each"; Arguments = "'a  b'"; InputSandbox = {"each", "hello"};
    Environment = "NOTE=far"; StdOutput = "ranks"; OutputSandbox = "ranks"`,
  );
  const line = `srun -K --mpi=pmi2 --cpu-bind=none ${DROVER} run -j auto job.jdl --dir out; echo $? >code`;
  const job = ["sbatch", "-N2", "--exclusive", "--mem=0", "--ntasks-per-node=1", "-o", "log", "--wrap", line];
  await (await rig()).run(job, { cwd: folder.dir });
  await until(() => folder.lines("code").length > 0, 100);
  expect(folder.lines("out/ranks").sort(), folder.read("log"))
    .toEqual(["n1 far a  b world of 2", "n2 far a  b world of 2"]);
});
