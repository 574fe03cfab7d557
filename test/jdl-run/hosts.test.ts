import { expect } from "bun:test";
import { DROVER, ROOT, scratch } from "../support/drover.ts";
import { LAUNCHERS, mpich } from "../support/mpi.ts";
import { NAMESPACES, needs } from "../support/needs.ts";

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
