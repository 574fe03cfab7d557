// What a run learns about the batch job around it, from scripted replies. No real PBS server is involved.
import { expect, test } from "bun:test";
import { hostname } from "node:os";
import process from "node:process";
import { combineRanks } from "../../src/system/host/capacity.ts";
import { probeGpus } from "../../src/system/host/gpus.ts";
import { scratch } from "../support/drover.ts";

const HERE = hostname();

/** The CPUs, memory and GPUs that a job may use of a host with 16, 64000 and 4. */
function granted(host, attributes, variables = {}, nodes = "") {
  const qstat = attributes
    ? `cat <<'END'\nJob Id: 7.head\n${attributes.map((line) => `    ${line}\n`).join("")}END`
    : "exit 1";
  const folder = scratch({ qstat: `#!/bin/sh\n${qstat}\n`, nodes });
  const env = { PATH: `${folder.dir}:${process.env.PATH}`, PBS_JOBID: "7", PBS_NODEFILE: folder.path("nodes") };
  const rank = {
    hostname: host,
    cpuIds: [...Array(16).keys()],
    memory: 64000,
    topology: { cores: [], sockets: [] },
    gpus: probeGpus({ CUDA_VISIBLE_DEVICES: "0,1,2,3" }, folder.dir),
  };
  const { cpus, memory, gpuCount } = combineRanks([rank], {}, { ...env, ...variables });
  return [cpus, memory, gpuCount];
}

test("OpenPBS: the chunks and vnodes of a host add up", () => {
  const job = ["exec_vnode = (a[0]:ncpus=2:mem=1048576kb+a[1]:ncp\n\tus=1:ngpus=1)+(b:ncpus=8)+(a:ncpus=2:mem=1gb)"];
  expect(granted("a.cluster", job, { NCPUS: "3" })).toEqual([5, 2048, 1]);
  expect(granted("b", job, { NCPUS: "3" })).toEqual([8, 64000, 4]);
  expect(granted("unlisted", job, { NCPUS: "3" })).toEqual([16, 64000, 4]);
});

test("Torque: CPUs come from exec_host, and memory from the job's request", () => {
  const hosts = "exec_host = a/0-2,5+b/0+b/1";
  expect(granted("a", [hosts, "Resource_List.mem = 4gb"])).toEqual([4, 2048, 4]);
  expect(granted("b", [hosts, "Resource_List.pmem = 100mb"])).toEqual([2, 200, 4]);
});

test.each(["Resource_List.place = scatter:excl", "node_exclusive = True"])("with %s a job has whole hosts", (line) => {
  expect(granted("a", ["exec_vnode = (a:ncpus=1:mem=1gb)", line])).toEqual([16, 64000, 4]);
});

test("without a list of hosts, the job's totals and variables count", () => {
  expect(granted(HERE, ["Resource_List.ncpus = 1", "Resource_List.mem = 1gb"])).toEqual([1, 1024, 4]);
  expect(granted(HERE, undefined, { NCPUS: "2" }, `${HERE}\n`)).toEqual([2, 64000, 4]);
  expect(granted("b", undefined, {}, "a\nb\nb\nb\n")).toEqual([3, 64000, 4]);
});

test("a run keeps to a grant of 1 CPU and 1 GB, and calls qstat once", async () => {
  const folder = scratch({
    "bin/qstat": `#!/bin/sh\necho asked >>calls; printf 'Job Id: 7\\n    exec_vnode = (${HERE}:ncpus=1:mem=1gb)\\n'`,
    "wide.dag": "TASK a -c 2 true",
    "large.dag": "TASK a -m 2G true",
    "fits.dag": "TASK a -m 1G true",
  });
  const env = { PBS_JOBID: "7", PATH: `${folder.path("bin")}:${process.env.PATH}` };
  const run = async (...args) => (await folder.drover(args, { env })).code;
  expect(await run("fits.dag")).toBe(0);
  expect(folder.lines("calls")).toHaveLength(1);
  expect([await run("wide.dag"), await run("large.dag"), await run("--host-cpus=2", "wide.dag")]).toEqual([2, 2, 0]);
});

test.each([
  ["hangs", "sleep 15", "squeue gave no answer within 10s"],
  ["fails", "echo 'Socket timed out' >&2; exit 1", "squeue failed (Socket timed out)"],
])("when squeue %s, the run goes on with a warning", async (_, script, cause) => {
  const folder = scratch({ "bin/squeue": `#!/bin/sh\n${script}`, "w.dag": "TASK a true" });
  const env = { SLURM_JOB_ID: "7", PATH: `${folder.path("bin")}:${process.env.PATH}` };
  const { code, stderr } = await folder.drover(["w.dag"], { env });
  expect(code).toBe(0);
  expect(stderr).toContain(`warning: the job's time limit is unknown, because ${cause}; --max-wall-time`);
});
