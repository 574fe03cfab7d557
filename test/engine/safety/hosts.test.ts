import { expect, test } from "bun:test";
import { DROVER, scratch } from "../../support/drover.ts";
import { mpich } from "../../support/mpi.ts";
import { NAMESPACES, needs } from "../../support/needs.ts";
import { dag, doneIds } from "./support.ts";

const hostsTest = needs("mpiexec.mpich", NAMESPACES);
const TWO_HOSTS = [...mpich(2, { hosts: 2 }), DROVER, "-j1", "w.dag"];

hostsTest("a retry goes to another host", async () => {
  const folder = scratch({
    "w.dag": `TASK a -t 2 sh -c "hostname >>hosts; ! mkdir failed"\n`,
  });
  expect((await folder.run(TWO_HOSTS)).code).toBe(0);
  expect(folder.lines("hosts").sort()).toEqual(["node0", "node1"]);
});

hostsTest.each([[40, 1], [8, 1], [12, 4]])(
  "a bad host is quarantined: %d tasks, %d slots a host",
  async (tasks, slots) => {
    const folder = scratch({
      "work":
        "#!/bin/sh\n[ $(hostname) = node0 ] || { echo >>eaten; exit 1; }\nuntil [ $(wc -l <eaten) -ge 3 ]; do sleep 0.01; done\n",
      "eaten": "",
      "w.dag": dag(tasks, (at) => `TASK t${at} ./work`),
    });
    const { code, stderr } = await folder.run([...TWO_HOSTS, `-j${slots}`, `--host-cpus=${slots}`]);
    expect([code, stderr]).toEqual([0, expect.stringContaining("host node1 is quarantined")]);
    expect(doneIds(folder)).toHaveLength(tasks);
  },
);

hostsTest(
  "--keep-order prints what a bad host failed once, and the children of those tasks in their turn",
  async () => {
    const folder = scratch({
      "work": "#!/bin/sh\necho $PMC_TASK\n[ $(hostname) = node0 ] || { echo >>eaten; exit 1; }\n" +
        "until [ $(wc -l <eaten) -ge 3 ]; do sleep 0.01; done\n",
      "eaten": "",
      "w.dag": "TASK first ./work\n" + dag(4, (at) => `TASK c${at} echo c${at}\nEDGE t${at} c${at}`) + "\n" +
        dag(4, (at) => `TASK t${at} ./work`),
    });
    const expected = "first c0 c1 c2 c3 t0 t1 t2 t3 ".replaceAll(" ", "\n");
    const { code, stdout, stderr } = await folder.run([...TWO_HOSTS, "--keep-order"]);
    expect([code, stdout.split("\n").sort()], stderr).toEqual([0, expected.split("\n").sort()]);
    // A task whose failure had already been passed over comes late, and is warned of.
    expect(stdout === expected || stderr.includes("out of order")).toBe(true);
    expect((await folder.drover(["w.dag", "--keep-order"])).stdout).toBe(expected);
  },
);

hostsTest("--no-quarantine leaves a bad host in use, and its tasks failed", async () => {
  const folder = scratch({
    "work":
      "#!/bin/sh\n[ $(hostname) = node0 ] || { echo >>eaten; exit 1; }\nuntil [ $(wc -l <eaten) -ge 7 ]; do sleep 0.01; done\n",
    "eaten": "",
    "w.dag": dag(8, (at) => `TASK t${at} ./work`),
  });
  const { code, stderr } = await folder.run([...TWO_HOSTS, "--no-quarantine"]);
  expect([code, stderr]).toEqual([1, expect.stringContaining("1 done, 7 failed")]);
});

hostsTest("a host whose failed tasks fail elsewhere too is cleared", async () => {
  const folder = scratch({
    "good": "#!/bin/sh\nuntil [ $(wc -l <failures) -ge 3 ]; do sleep 0.01; done\n",
    "failures": "",
    "w.dag": `TASK good -p 1 ./good\n${dag(3, (at) => `TASK t${at} sh -c "echo >>failures; false"`)}`,
  });
  const { code, stderr } = await folder.run(TWO_HOSTS);
  expect([code, stderr]).toEqual([1, expect.stringMatching(/is quarantined[^]*is back in use[^]*1 done, 3 failed/)]);
});

hostsTest("two bad hosts do not clear each other", async () => {
  const folder = scratch({
    "work": "#!/bin/sh\n[ $(hostname) = node0 ] || { echo >>$(hostname); exit 1; }\n" +
      "until [ $(wc -l <node1) -ge 3 -a $(wc -l <node2) -ge 3 ]; do sleep 0.01; done; sleep 0.03\n",
    "node1": "",
    "node2": "",
    "w.dag": dag(30, (at) => `TASK t${at} ./work`),
  });
  const { code, stderr } = await folder.run([...mpich(3, { hosts: 3 }), DROVER, "-j1", "w.dag"]);
  expect(code, stderr).toBe(0);
});

hostsTest("broken tasks that fit one host only fail as themselves", async () => {
  const folder = scratch({ "w.dag": `TASK good true\n${dag(3, (at) => `TASK t${at} -g 1 false`)}` });
  const gpuOnSecond = '[ $PMI_RANK = 1 ] && export CUDA_VISIBLE_DEVICES=0; exec "$@"';
  const launch = [...mpich(2, { hosts: 2 }), "sh", "-c", gpuOnSecond, "-"];
  const { code, stderr } = await folder.run([...launch, DROVER, "-j1", "w.dag"]);
  expect([code, stderr]).toEqual([1, expect.stringContaining("1 done, 3 failed")]);
});

hostsTest("tasks that fail everywhere quarantine no host", async () => {
  const folder = scratch({ "w.dag": dag(30, (at) => `TASK t${at} false`) });
  const { code, stderr } = await folder.run(TWO_HOSTS);
  expect([code, stderr]).toEqual([1, expect.stringContaining("0 done, 30 failed")]);
  expect(stderr).not.toContain("quarantined");
});

test("tasks are the kernel's first choice when memory runs out, and drover is not", async () => {
  const folder = scratch({
    "w.dag": `TASK a sh -c "sleep 0.2; cat /proc/self/oom_score_adj /proc/$PPID/oom_score_adj"`,
  });
  const [task, drover] = (await folder.drover(["w.dag"])).stdout.split("\n").map(Number);
  expect(task).toBe(1000);
  expect(drover).toBeLessThan(1000);
});

/** Stands in for the kernel: the control groups are hidden, and the file `vmstat` is the count of its kills. */
const WITH_OWN_COUNTER = [
  ...["unshare", "-m", "sh", "-c"],
  'mount -t tmpfs none /sys/fs/cgroup && mount --bind vmstat /proc/vmstat && exec "$@"',
  ...["-", DROVER, "w.dag", "--host-memory", "4G"],
];

needs(NAMESPACES)("a kill for lack of memory is named, and the retry reserves more", async () => {
  const folder = scratch({
    "vmstat": "oom_kill 0\n",
    "hog": "#!/bin/sh\necho $PMC_MEMORY\n[ $PMC_MEMORY -gt 300 ] && exit\necho oom_kill 1 >vmstat\nkill -9 $$\n",
    "w.dag": `TASK hog -m 300 -t 2 ./hog\nTASK other sh -c 'kill -9 $$'\nEDGE hog other\n`,
  });
  const { stdout, stderr } = await folder.run(WITH_OWN_COUNTER);
  expect(stdout).toBe("300\n600\n");
  expect(stderr).toMatch(/task hog failed .*: out of memory/);
  expect(stderr).toMatch(/failed: other \S+ \S+: killed by SIGKILL/);
});
