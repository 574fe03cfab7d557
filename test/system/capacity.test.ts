import { expect, test } from "bun:test";
import { getAffinity, setAffinity } from "../../ffi/affinity.ts";
import {
  combineRanks,
  gpuEnvironment,
  parseHostGpus,
  probeRank,
  unusedGrants,
} from "../../src/system/host/capacity.ts";
import { cgroupCpus, cgroupMemory } from "../../src/system/host/cgroup.ts";
import { probeGpus } from "../../src/system/host/gpus.ts";
import { oomKillCount } from "../../src/system/oom.ts";
import { readTopology } from "../../src/system/host/topology.ts";
import { DROVER, scratch, start } from "../support/drover.ts";
import { NAMESPACES, needs } from "../support/needs.ts";

const EMPTY_ROOT = "/nowhere";
const rank = (facts) => ({
  hostname: "a",
  cpuIds: [0],
  memory: 1000,
  topology: { cores: [], sockets: [] },
  gpus: probeGpus({}, EMPTY_ROOT),
  ...facts,
});
const gpuRank = (env, root = EMPTY_ROOT) => rank({ gpus: probeGpus(env, root) });

test("pinning is undone unless it is to be kept", () => {
  const all = getAffinity();
  expect(setAffinity([all[0], 5000])).toBe(true);
  expect(probeRank({ keepAffinity: true }, {}).cpuIds).toEqual([all[0]]);
  expect(probeRank({ keepAffinity: false }, {}).cpuIds).toEqual(expect.arrayContaining(all));
  expect(setAffinity([])).toBe(false);
  setAffinity(all);
});

needs("taskset")("with no launcher, taskset is respected", async () => {
  const { stdout } = await start(["taskset", "-c", String(getAffinity()[0]), DROVER, "doctor", "--json"]);
  expect(JSON.parse(stdout).hosts[0].cpus).toBe(1);
});

needs(NAMESPACES)("a host without /sys still has CPUs and memory", async () => {
  const { stdout } = await start(["unshare", "-m", "sh", "-c", `mount -t tmpfs none /sys && ${DROVER} doctor --json`]);
  const [{ cpus, memory }] = JSON.parse(stdout).hosts;
  expect(cpus).toBe(getAffinity().length);
  expect(memory).toBeGreaterThan(0);
});

test("Slurm's figures cap a host, and a memory of 0 means all", () => {
  const probe = (env) => combineRanks([probeRank({ keepAffinity: true }, env)], {});
  expect(probe({ SLURM_CPUS_ON_NODE: "1", SLURM_MEM_PER_CPU: "50" })).toMatchObject({ cpus: 1, memory: 50 });
  expect(probe({ SLURM_MEM_PER_NODE: "0" }).memory).toBe(probe({}).memory);
});

test("the tightest limit of any enclosing cgroup counts, in version 2", () => {
  const { dir } = scratch({
    "proc/self/cgroup": "0::/job/step/task\n",
    "sys/fs/cgroup/job/memory.max": `${2 ** 30}\n`,
    "sys/fs/cgroup/job/cpu.max": "250000 100000\n",
    "sys/fs/cgroup/job/memory.events": "oom 9\noom_kill 9\n",
    "sys/fs/cgroup/job/step/memory.max": "max\n",
    "sys/fs/cgroup/job/step/cpu.max": "max 100000\n",
    "sys/fs/cgroup/job/step/memory.events": "oom 3\noom_kill 2\noom_group_kill 0\n",
  });
  expect([cgroupCpus(dir), cgroupMemory(dir), oomKillCount(dir)]).toEqual([3, 1024, 2]);
});

test("and in version 1, also when a container hides the path", () => {
  const { dir } = scratch({
    "proc/self/cgroup": "4:memory:/job\n2:cpu,cpuacct:/docker/abc\n0::/\n",
    "sys/fs/cgroup/memory/memory.limit_in_bytes": "9223372036854771712\n",
    "sys/fs/cgroup/memory/job/memory.limit_in_bytes": `${2 ** 29}\n`,
    "sys/fs/cgroup/memory/job/memory.oom_control": "oom_kill_disable 0\nunder_oom 0\noom_kill 4\n",
    "sys/fs/cgroup/cpu/cpu.cfs_quota_us": "200000\n",
    "sys/fs/cgroup/cpu/cpu.cfs_period_us": "100000\n",
  });
  expect([cgroupCpus(dir), cgroupMemory(dir), oomKillCount(dir)]).toEqual([2, 512, 4]);
  expect([cgroupCpus(EMPTY_ROOT), cgroupMemory(EMPTY_ROOT), oomKillCount(EMPTY_ROOT)])
    .toEqual([undefined, undefined, 0]);
  expect(oomKillCount(scratch({ "proc/vmstat": "pgfault 1\noom_kill 6\n" }).dir)).toBe(6);
});

test("a host has the union of its ranks' CPUs, ordered by socket and core, however odd the topology", () => {
  const folder = scratch();
  for (let cpu = 0; cpu < 8; cpu++) {
    const at = `sys/devices/system/cpu/cpu${cpu}/topology`;
    folder.write(`${at}/thread_siblings_list`, `${cpu % 4},${cpu % 4 + 4}\n`);
    folder.write(`${at}/core_siblings_list`, cpu % 2 ? "1,3,5,7\n" : "0,2,4,6\n");
  }
  const host = (sets, overrides = {}) =>
    combineRanks(sets.map((cpuIds) => rank({ cpuIds, topology: readTopology(cpuIds, folder.dir) })), overrides);
  expect(host([[0, 1, 2, 3], [3, 4, 5, 6, 7]]))
    .toMatchObject({ cpus: 8, cpuIds: [0, 4, 2, 6, 1, 5, 3, 7], threadsPerCore: 2, threadsPerSocket: 4 });
  expect(host([[0, 1, 4]])).toMatchObject({ cpuIds: [0, 4, 1], threadsPerCore: 1, threadsPerSocket: 3 });
  folder.write("sys/devices/system/cpu/cpu8/topology/thread_siblings_list", "9-3,junk");
  expect(host([[8, 9]])).toMatchObject({ cpuIds: [8, 9], threadsPerCore: 1, threadsPerSocket: 2 });
  expect(host([[5]], { cpus: 3, memory: 7 }))
    .toMatchObject({ cpus: 3, memory: 7, cpuIds: [0, 1, 2], threadsPerCore: 1, threadsPerSocket: 3 });
});

test.each([
  ["the same list", ["4,6", "4,6"], {}, [["4", "6"], ["4", "6"]]],
  ["one each", ["4", "6"], {}, [["4", undefined], [undefined, "6"]]],
  ["UUIDs", ["GPU-ab-1", "GPU-ab-1,MIG-c"], {}, [["GPU-ab-1", undefined], ["GPU-ab-1", "MIG-c"]]],
  ["one shared device", ["0", "0"], { SLURM_GPUS_ON_NODE: "1" }, [["0"], ["0"]]],
  ["each its own as 0", ["0", "0"], { SLURM_GPUS_ON_NODE: "2" }, [["0", undefined], [undefined, "0"]]],
  ["none", ["", "NoDevFiles", "-1"], {}, [[], [], []]],
])("GPUs of ranks that are given %s", (_, lists, env, gpuNames) => {
  const host = combineRanks(lists.map((list) => gpuRank({ ...env, CUDA_VISIBLE_DEVICES: list })), {});
  expect([host.gpuCount, host.gpuNames]).toEqual([gpuNames[0].length, gpuNames]);
});

test("device files tell which GPUs a machine has and which one a rank's 0 is", () => {
  const machine = (...numbers) =>
    scratch(Object.fromEntries(["ctl", "-uvm", ...numbers].map((name) => [`dev/nvidia${name}`, ""]))).dir;
  expect(combineRanks([gpuRank({}, machine(2, 10))], {}).gpuNames).toEqual([["0", "1"]]);
  const ranks = [2, 3, 2].map((number) => gpuRank({ CUDA_VISIBLE_DEVICES: "0" }, machine(number)));
  expect(combineRanks(ranks, {}).gpuNames).toEqual([["0", undefined], [undefined, "0"], ["0", undefined]]);
});

test("a task sees only its devices, whichever vendor's variables the job set", () => {
  const both = { CUDA_VISIBLE_DEVICES: "4,6", ROCR_VISIBLE_DEVICES: "4,6" };
  const amd = scratch({ "dev/kfd": "", "dev/dri/renderD128": "", "sys/class/drm/renderD128/device/vendor": "0x1002" });
  expect(gpuEnvironment(gpuRank({}), ["1", "2"])).toEqual({ CUDA_VISIBLE_DEVICES: "1,2" });
  expect(gpuEnvironment(gpuRank({ ROCR_VISIBLE_DEVICES: "4,6" }), ["6"])).toEqual({ ROCR_VISIBLE_DEVICES: "6" });
  expect(gpuEnvironment(gpuRank(both), [])).toEqual({ CUDA_VISIBLE_DEVICES: "", ROCR_VISIBLE_DEVICES: "" });
  expect(gpuEnvironment(gpuRank(both, amd.dir), ["6"]))
    .toEqual({ CUDA_VISIBLE_DEVICES: "0", ROCR_VISIBLE_DEVICES: "6" });
});

test("--host-gpus takes a count or a list", () => {
  const names = (gpus) => combineRanks([gpuRank({ CUDA_VISIBLE_DEVICES: "4,6" })], { gpus }).gpuNames[0];
  expect(["0", "1", "3", "5,7", "5,"].map(names)).toEqual([[], ["4"], ["0", "1", "2"], ["5", "7"], ["5"]]);
  for (const text of ["", "two", "1,1", "-1", "99999999"]) expect(() => parseHostGpus(text)).toThrow(`'${text}'`);
});

test("what a job was granted and does not use is pointed out", () => {
  const job = { SLURM_JOB_ID: "7", SLURM_JOB_NUM_NODES: "2" };
  const host = { cpus: 8, grantedCpus: 8, gpuCount: 0 };
  const warnings = (hosts, slots, env = job) => unusedGrants(hosts, slots, env).join("\n");
  expect(warnings([host, host], [7, 8])).toBe("");
  expect(warnings([host], [1], {})).toBe("");
  expect(warnings([host, host], [0, 8])).toContain("2 nodes but tasks run on only 1");
  expect(warnings([host, host], [1, 1])).toContain("only 2 of the job's 16 CPUs");
  expect(warnings([host, { ...host, cpus: 1 }], [8, 1])).toContain("confined to 9");
  expect(warnings([host, { ...host, gpuCount: 1, grantedGpus: 4 }], [8, 8])).toContain("4 GPUs");
  const pbs = { PBS_JOBID: "7", PBS_NODEFILE: scratch({ nodes: "a\na\nb\nc\n" }).path("nodes") };
  expect(warnings([host], [8], pbs)).toContain("3 nodes");
});

test("Intel GPUs are counted by tile, without the graphics built into the CPU", () => {
  const files = {};
  for (const [number, slot] of [[128, "00:02.0"], [129, "18:00.0"], [130, "42:00.0"]]) {
    const device = `sys/class/drm/renderD${number}/device`;
    files[`dev/dri/renderD${number}`] = "";
    files[`${device}/vendor`] = "0x8086";
    files[`${device}/uevent`] = `PCI_SLOT_NAME=0000:${slot}`;
    for (const tile of [0, 1]) files[`${device}/${number === 129 ? "tile" : "drm/card2/gt/gt"}${tile}/id`] = "";
  }
  const { dir } = scratch(files);
  const names = (env) => combineRanks([gpuRank(env, dir)], {}).gpuNames[0];
  expect(names({})).toEqual(["0", "1", "2", "3"]);
  expect(names({ ZE_AFFINITY_MASK: "" })).toEqual(["0", "1", "2", "3"]);
  expect(names({ ZE_FLAT_DEVICE_HIERARCHY: "COMPOSITE" })).toEqual(["0", "1"]);
  expect(names({ ZE_AFFINITY_MASK: "0.1,1.0", CUDA_VISIBLE_DEVICES: "0" })).toEqual(["0.1", "1.0"]);
  expect(names(gpuEnvironment(gpuRank({}, dir), []))).toEqual([]);
});

test("tasks get a tile each, and none with --task-gpus 0", async () => {
  const show = `sh -c 'echo "$PMC_TASK $ZE_AFFINITY_MASK"'`;
  const folder = scratch({ "w.dag": `TASK one -g 1 ${show}\nTASK both -g 2 ${show}\nTASK unsaid ${show}` });
  const run = async (env, ...flags) =>
    (await folder.drover(["-s", "-j1", ...flags, "w.dag"], { env })).stdout.trim().split("\n").sort();
  const env = { ZE_AFFINITY_MASK: "0.1,1.0" };
  expect(await run(env)).toEqual(["both 0.1,1.0", "one 0.1", "unsaid 0.1,1.0"]);
  expect(await run(env, "--task-gpus", "0")).toEqual(["both 0.1,1.0", "one 0.1", "unsaid 9999"]);
  expect(await run({}, "--host-gpus", "2.0,2.1")).toEqual(["both 2.0,2.1", "one 2.0", "unsaid"]);
  expect(() => parseHostGpus("1.5")).toThrow("neither");
});
