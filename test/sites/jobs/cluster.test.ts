// Real Slurm and a real sshd.
import { existsSync, readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect } from "bun:test";
import { ROOT, until } from "../../support/drover.ts";
import { LAUNCHERS } from "../../support/mpi.ts";
import { needs } from "../../support/needs.ts";
import { sharedRig, SLURM, SSH } from "../../support/rig.ts";
import {
  expectAwkwardTextToSurvive,
  expectFoldersAndBytesToSurvive,
  gate,
  resource,
  resourcesFile,
  states,
  STEPS_JOB,
  stepsJdl,
  user,
} from "./support.ts";

const rig = sharedRig({ slurm: true, ssh: true });
const test = needs(...SLURM, ...SSH);
const away = (type, options) => resource("away", type, { ssh: "rig", ...options });
const userOf = async (site, files) => user(files, { rig: await rig(), sites: site && [site] });

test("this machine's Slurm is found with no set-up, and described as sinfo describes it", async () => {
  const me = await userOf(null);
  const sites = await me.json(["sites"]);
  expect(sites.map(({ name }) => name)).toEqual(["slurm", "local"]);
  expect(sites[0].attributes).toMatchObject({
    GlueCEName: "debug",
    GlueCEInfoLRMSType: "slurm",
    GlueCEStateStatus: "Production",
    GlueCEInfoTotalCPUs: 8,
    GlueCEStateFreeCPUs: 8,
    GlueCEPolicyMaxWallClockTime: 999999999,
    GlueHostMainMemoryRAMSize: 4000,
    GlueHostArchitectureSMPSize: 4,
  });
  const job = await me.finish("--cpus", "6", "--time", "5m", "--", "sh", "-c", 'cat "$DROVER_NODEFILE"');
  expect(job).toMatchObject({ outcome: "Done (Success)", site: "slurm" });
  expect(me.lines("out/stdout").length).toBe(6);
  expect(new Set(me.lines("out/stdout"))).toEqual(new Set(["n1", "n2"]));
});

test("a partition's state, time limit and features are matched, and hosts are laid out as asked", async () => {
  const jdl = (more) =>
    `Executable = "/bin/cat"; Arguments = "$DROVER_NODEFILE"; StdOutput = "o"; OutputSandbox = "o"; ${more}`;
  const me = await userOf(resource("big", "slurm"), {
    "spread.jdl": jdl("CpuNumber = 3; HostNumber = 2; CPUTime = 7200"),
    "dense.jdl": jdl("CpuNumber = 6; SMPGranularity = 3"),
    "whole.jdl": jdl('WholeNodes = true; HostNumber = 1; Requirements = Member("fat", other.RunTimeEnvironment)'),
  });
  await me.run(["scontrol", "create", "PartitionName=short", "Nodes=n2", "MaxTime=1:30:00", "State=DRAIN"]);
  await me.run(["scontrol", "update", "NodeName=n2", "AvailableFeatures=fat"]);
  expect((await me.json(["sites"]))[1].attributes).toMatchObject({
    GlueCEName: "short",
    GlueCEStateStatus: "Draining",
    GlueCEPolicyMaxWallClockTime: 90,
    GlueHostApplicationSoftwareRunTimeEnvironment: ["fat", "MPICH"],
  });
  await me.run(["scontrol", "delete", "PartitionName=short"]);
  for (const [file, cpusPerHost] of [["spread.jdl", [1, 2]], ["dense.jdl", [3, 3]], ["whole.jdl", [4]]]) {
    const job = await me.finish(file), hosts = Map.groupBy(me.lines("out/o"), (host) => host);
    expect([...hosts.values()].map(({ length }) => length).sort(), job.printed).toEqual(cpusPerHost);
  }
  await me.finish("--mpi", "--nodes", "2", "--cpus", "3", "--", "hostname");
  expect(me.lines("out/stdout").sort()).toEqual(["n1", "n1", "n2"]);
});

for (const type of ["bsh", "slurm", "pbs"]) {
  needs(...SLURM, ...SSH, "qsub")(`names and arguments cross SSH and ${type} unchanged`, async () => {
    const session = "<rem_tmp_dir>~/my $jobs 'here'</rem_tmp_dir>";
    await expectAwkwardTextToSurvive(await userOf(away(type, { session })));
  });
}

for (const { name, compiler } of LAUNCHERS) {
  needs(...SLURM, ...SSH, compiler)(
    `an MPICH job built with ${name} is one world, under Slurm and without`,
    async () => {
      const sites = [away("slurm"), resource("here", "bsh", { manager: "<mpi_enabled>1</mpi_enabled>" })];
      const jdl = (ranks) =>
        `JobType = "MPICH"; NodeNumber = ${ranks}; Executable = "hello"; InputSandbox = "hello";
      StdOutput = "o"; OutputSandbox = "o"`;
      const me = user({ "five.jdl": jdl(5), "two.jdl": jdl(2) }, { rig: await rig(), sites });
      await me.run([compiler, join(ROOT, "test/system/hello.c"), "-o", "hello"]);
      for (const [file, site, ranks] of [["five.jdl", "away", 5], ["two.jdl", "here", 2]]) {
        const job = await me.finish(file, "--site", site);
        expect(me.lines("out/o"), job.printed).toEqual(Array(ranks).fill(`world of ${ranks}`));
      }
    },
  );
}

for (const type of ["slurm", "pbs"]) {
  needs(...SLURM, "qsub")(`cancel ends queued and running jobs through ${type}`, async () => {
    const me = await userOf(resource("big", type));
    const running = await me.submit("--", "sh", "-c", `touch ${me.path("began")}; sleep 100`);
    const queued = await me.submit(`--scheduler-option=${type === "pbs" ? "-h" : "--hold"}`, "--", "true");
    await until(() => me.has("began"));
    expect((await me.status(queued)).state).toBe("Scheduled");
    expect((await me.json(["cancel", running, queued])).map(({ state }) => state)).toEqual(["Cancelled", "Cancelled"]);
    await until(async () => (await me.run(["squeue", "-h"])).stdout === "");
  });
}

test("Slurm's refusal is told at once", async () => {
  const me = await userOf(resource("big", "slurm"));
  const { code, stdout, stderr } = await me.drover(["submit", "--scheduler-option=--constraint=unicorn", "--", "true"]);
  expect([code, stderr]).toEqual([1, expect.stringContaining("Invalid feature")]);
  expect((await me.status(stdout.trim())).state).toBe("Aborted");
});

test("a Checkpointable job that Slurm kills is retried from its last saved step, over SSH", async () => {
  const me = await userOf(away("slurm"), STEPS_JOB);
  me.write("a.jdl", stepsJdl(me.dir, "scancel $SLURM_JOB_ID; sleep 100", "RetryCount = 1"));
  const job = await me.finish("a.jdl");
  expect(states(job)).toContain("Done (Failed)");
  expect(job, job.printed).toMatchObject({ outcome: "Done (Success)", attempts: 2 });
  expect([me.lines("ran"), me.lines("out/finished")]).toEqual([["a", "b", "b", "c"], ["a", "b", "c"]]);
});

test("a dropped connection is no verdict on a job, even while it is handed over", async () => {
  const me = await userOf(null);
  // With `cut`, what is asked reaches the site and the end of the answer is lost.
  me.write(
    "flaky-ssh",
    `#!/bin/sh
if [ -e ${me.path("down")} ]; then echo "Connection refused" >&2; exit 255; fi
ssh "$@" 2>${me.path("said")}$$; [ ! -e ${me.path("cut")} ] && cat ${me.path("said")}$$ >&2`,
  );
  const manager = `<pre_subm_cmd>echo x | tee -a ${me.path("handed")} ${me.path("cut")}</pre_subm_cmd>`;
  const session = `<ssh_path>${me.path("flaky-ssh")}</ssh_path>`;
  me.write(".home/resources.xml", resourcesFile(away("slurm", { manager, session })));
  const script = `echo ran >>${me.path("ran")}; ${gate(me.path("go"))}; touch ${me.path("ended")}`;
  const id = await me.submit("--", "sh", "-c", script);
  expect(await me.status(id)).toMatchObject({ state: "Ready", reason: expect.stringContaining("cannot be reached") });
  await me.run(["rm", "cut"]);
  await until(async () => (await me.status(id)).state === "Running");
  me.write("down", "");
  me.write("go", "");
  await until(() => me.has("ended"));
  await until(async () => (await me.status(id)).reason?.includes("Connection refused"));
  expect((await me.status(id)).state).toBe("Running");
  expect((await me.drover(["sites"])).stdout).toContain("away cannot be reached: Connection refused");
  await me.run(["rm", "down"]);
  expect(await me.wait(id)).toMatchObject({ state: "Done (Success)", attempts: 1 });
  expect([me.lines("handed"), me.lines("ran")]).toEqual([["x"], ["ran"]]);
});

test("the scheduler is asked rarely, however many jobs and commands there are", async () => {
  const me = await userOf(null);
  for (const tool of ["sinfo", "squeue", "sbatch", "scancel", "scontrol"]) {
    me.write(`bin/${tool}`, `#!/bin/sh\necho ${tool} >>${me.path("calls")}; exec ${tool} "$@"`);
  }
  const site = resource("big", "slurm", { delay: 3000, manager: `<slurm_path>${me.path("bin")}</slurm_path>` });
  me.write(".home/resources.xml", resourcesFile(site));
  const began = Date.now(), ids = [];
  for (let job = 0; job < 4; job++) ids.push(await me.submit("--scheduler-option=--hold", "--", "true"));
  for (const id of ids) await me.status(id);
  const rounds = 1 + Math.floor((Date.now() - began) / 30_000);
  expect(me.lines("calls").filter((tool) => tool === "sinfo").length).toBeLessThanOrEqual(rounds + 1);
  expect(me.lines("calls").filter((tool) => tool === "squeue").length).toBeLessThanOrEqual(2 * rounds + 1);
  await me.drover(["cancel", ...ids]);
});

const ON_BOTH_HOSTS = Array.from(
  { length: 2 },
  (_, task) =>
    `TASK t${task} -c 3 sh -c "hostname >>hosts; until [ $(wc -l <hosts) = 2 ]; do sleep 0.05; done; echo $NOTE"`,
).join("\n");

needs(...SLURM, "mpiexec")("the script of --dry-run can be given to sbatch as it is", async () => {
  const me = await userOf(null, { "my work.dag": ON_BOTH_HOSTS });
  const flags = "--nodes 2 --time 2h --memory 2G --partition debug --account a1 --tries 2 --host-cpus 4 --stdout o"
    .split(" ");
  const more = ["--setup", "export NOTE='set up'", "--scheduler-option=--comment=a b"];
  const { stdout } = await me.drover(["submit", "my work.dag", ...flags, ...more, "--dry-run"]);
  for (const line of ["nodes=2", "time=02:00:00", "mem=2048M", "account=a1", "exclusive", 'comment="a b"']) {
    expect(stdout).toContain(`#SBATCH --${line}\n`);
  }
  expect(stdout).toMatch(
    /^srun -K --cpu-bind=none --ntasks-per-node=1 \S+ run --slots auto --tries 2 .* 'my work.dag'$/m,
  );
  expect(await me.json(["status"])).toEqual([]);
  me.write("job.sh", stdout);
  await me.run(["sbatch", "job.sh"]);
  await until(() => me.lines("o").length === 2);
  expect([me.lines("o"), me.lines("hosts").sort()]).toEqual([["set up", "set up"], ["n1", "n2"]]);
});

needs(...SLURM, ...SSH, "mpiexec")("a workflow runs on a remote Slurm, which gets drover once", async () => {
  const me = await userOf(away("slurm"), { "w.dag": ON_BOTH_HOSTS });
  const bin = join((await rig()).home, ".gmJobManager/bin");
  const copies = () => existsSync(bin) ? readdirSync(bin).map((name) => statSync(join(bin, name, "drover")).ino) : [];
  const job = await me.finish("w.dag", "--nodes", "2", "--time", "10m", "--host-cpus", "4", "--output", "hosts");
  expect(job, me.read("out/w.dag.err")).toMatchObject({ outcome: "Done (Success)", reason: "2 of 2 tasks done" });
  expect(me.lines("out/hosts").sort()).toEqual(["n1", "n2"]);
  expect(me.lines("out/w.dag.rescue").length).toBe(2);
  const first = copies();
  me.write("two.dag", 'TASK a sh -c "mkdir tried && exec sleep 100; true"\nTASK b true\nEDGE b a');
  const again = await me.finish("two.dag", "--cpus", "1", "--max-wall-time", "0.03", "--until-done");
  expect(again).toMatchObject({ outcome: "Done (Success)", attempts: 2 });
  expect([first.length, copies()]).toEqual([1, first]);
});

test("folders and names that are not UTF-8 cross SSH in both directions", async () => {
  await expectFoldersAndBytesToSurvive(await userOf(away("bsh")), "submit");
});

test("a named workflow on another machine gets its folders and brings its state back", async () => {
  const me = await userOf(away("bsh"), { "w.dag": "TASK a cat data/sub/f\n", "data/sub/f": "deep\n" });
  expect((await me.drover(["submit", "w.dag", "--name", "no/such"])).code).toBe(2);
  const job = await me.finish("w.dag", "--name", "x", "--input", "data");
  expect([job.outcome, me.read("out/w.dag.out"), me.lines("out/x.rescue")]).toEqual(["Done (Success)", "deep\n", [
    "DONE a",
  ]]);
});
