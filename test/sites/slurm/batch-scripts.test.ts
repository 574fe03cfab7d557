// The scripts in examples/batch, and a script written for pegasus-mpi-cluster.
import { expect, test } from "bun:test";
import { readdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import process from "node:process";
import { meeting } from "../../engine/run/modes.ts";
import { DROVER, ROOT, scratch } from "../../support/drover.ts";
import { needs } from "../../support/needs.ts";
import { sharedRig } from "../../support/rig.ts";
import { runJob, slurmTest } from "./jobs.ts";

const rig = sharedRig({ slurm: true, cpus: 2 });
const BATCH = join(ROOT, "examples/batch");

slurmTest.each([
  ["slurm.sh", "--nodes=2", ["n1", "n1", "n2", "n2"]],
  ["slurm-per-core.sh", "--ntasks=4", ["n1", "n2", "n2"]],
])("%s fills both nodes", async (script, size, hosts) => {
  const folder = scratch({ "my work.dag": meeting(hosts.length, "hostname") });
  const { code, lines, stderr } = await runJob(await rig(), folder, [size, join(BATCH, script), "my work.dag"]);
  expect([code, lines], stderr).toEqual([0, hosts]);
});

slurmTest("slurm-one-node.sh keeps to the CPUs and memory that were granted", async () => {
  const folder = scratch({ "w.dag": "TASK a printenv PMC_RANK" });
  const args = ["--cpus-per-task=1", "--mem=300", join(BATCH, "slurm-one-node.sh"), "--resource-log", "w.dag"];
  expect(await runJob(await rig(), folder, args)).toMatchObject({ code: 0, lines: ["0"] });
  expect(folder.lines("w.dag.resource")[0]).toMatch(/,1,1,300,n[12]$/);
});

slurmTest("a job for pegasus-mpi-cluster fails with its task, and resumes when submitted again", async () => {
  const folder = scratch({ "w.dag": "#@ 1 a b \nTASK a true\n#@ 2 a b \nTASK b test -e mended\n\nEDGE a b\n" });
  symlinkSync(DROVER, folder.path("pegasus-mpi-cluster"));
  const args = ["-N2", "-n3", "--wrap", "srun --mpi=pmi2 ./pegasus-mpi-cluster --max-wall-time 60 w.dag"];
  const first = await runJob(await rig(), folder, args);
  expect([first.code, first.lines[0]]).toEqual([1, expect.stringContaining('"failed", tasks=2, submitted=2')]);
  folder.write("mended", "");
  const second = await runJob(await rig(), folder, args);
  expect([second.code, second.lines[0]]).toEqual([0, expect.stringContaining('"ok", tasks=2, submitted=1')]);
});

// There is no PBS or Cray to test on, so these show only that the scripts reach their launcher with the right words.
// The real launcher behind the fake one must not see the node file, or it would try to reach those hosts.
for (const [script, words] of [["pbs.sh", "drover"], ["cray-pbs.sh", "-n 2 --ppn 1 --cpu-bind none drover"]]) {
  needs("mpiexec.mpich")(`${script} runs the DAG in the folder that it was submitted from`, async () => {
    const folder = scratch({
      "home dir/work.dag": "TASK a echo ran",
      nodes: "a\na\nb\n",
      mpiexec:
        `#!/bin/sh\necho with "$@"\nuntil test "$1" = drover; do shift; done\nshift\nexec env -i PATH="$PATH" mpiexec.mpich -n 2 "${DROVER}" "$@"\n`,
    });
    const env = {
      PATH: `${folder.dir}:${process.env.PATH}`,
      PBS_O_WORKDIR: folder.path("home dir"),
      PBS_NODEFILE: folder.path("nodes"),
    };
    expect(await folder.run([join(BATCH, script)], { env }))
      .toMatchObject({ code: 0, stdout: `with ${words} -j auto work.dag\nran\n` });
  });
}

test.each(readdirSync(BATCH).filter((name) => name.endsWith(".sh")))("%s is valid for sh", async (script) => {
  expect(await scratch().run(["sh", "-n", join(BATCH, script)])).toMatchObject({ code: 0, stderr: "" });
});

slurmTest("the wrapper in docs/pegasus.md runs a clustered job on both nodes", async () => {
  const wrapper = /#!\/bin\/sh\n.*\n/.exec(readFileSync(join(ROOT, "docs/pegasus.md"), "utf8"))[0];
  const folder = scratch({ "pmc-wrapper": wrapper, "job.in": meeting(4, "hostname") });
  symlinkSync(DROVER, folder.path("pegasus-mpi-cluster"));
  const args = ["-N2", "--exclusive", "--wrap", "PATH=$PWD:$PATH pmc-wrapper --max-wall-time 60 job.in"];
  const { code, lines, stderr } = await runJob(await rig(), folder, args);
  expect([code, lines.slice(-4)], stderr).toEqual([0, ["n1", "n1", "n2", "n2"]]);
  expect(lines[0]).toStartWith('[cluster-summary stat="ok", tasks=4');
});
