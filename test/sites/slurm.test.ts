// Replies that the two-node test cluster cannot give.
import { expect, test } from "bun:test";
import { sections } from "../../src/sites/session.ts";
import { slurmManager } from "../../src/system/batch/slurm/manager.ts";

const slurm = slurmManager({ type: "slurm" });

test("a partition of mixed nodes has the least memory and CPUs, and the most GPUs", () => {
  const queues = slurm.parseQueues(sections(`@@partitions
main*|up|10/22/0/32|2-12:00:00|64000|16|ib,avx|(null)|2
main*|up|0/64/0/64|2-12:00:00|512000|64|ib|gpu:a100:4(S:0-1)|1
short|drain|0/8/0/8|30:00|8000|8|(null)|(null)|1
@@jobs
      3 main,short|PD
      2 main|R
`));
  expect(queues).toMatchObject([
    { name: "main", isDefault: true, totalCpus: 96, freeCpus: 86, hosts: 3, cpusPerHost: 16, memory: 64000 },
    { name: "short", status: "Draining", wallMinutes: 30, waitingJobs: 3, features: [] },
  ]);
  expect(queues[0]).toMatchObject({ gpusPerHost: 4, wallMinutes: 3600, runningJobs: 2, features: ["ib", "avx"] });
});

test("only a final state ends a job", () => {
  const handles = ["1", "2", "3;other", "4", "5"].map((id) => ({ id, folder: "" }));
  const text = "1|PENDING|Priority\n2|COMPLETING|None\n3|NODE_FAIL|None\n4|REQUEUE_HOLD|None\n";
  expect(Object.fromEntries(slurm.parseListings(text, handles))).toEqual({
    1: { ended: false, reason: "Slurm: Priority" },
    2: { ended: false },
    "3;other": { ended: true, reason: "its node failed" },
    4: { ended: false },
  });
});

test("a line break cannot add a command to a batch script", () => {
  const request = { name: "a\nreboot", wholeHosts: false, gpusPerHost: 0 };
  expect(slurm.directives(request, { name: "main" })).toContain("#SBATCH --job-name=a_reboot");
  expect(() => slurm.directives({ ...request, account: "a\nreboot" }, { name: "main" })).toThrow("line break");
});

test("whole nodes come with all their memory, unless the user or the site has settled that", () => {
  const request = { name: "a", wholeHosts: true, gpusPerHost: 0 }, queue = { name: "main", memory: 64000 };
  expect(slurm.directives(request, queue)).toContain("#SBATCH --mem=0");
  for (
    const lines of [
      slurm.directives(request, { ...queue, memory: 1 }),
      slurm.directives({ ...request, schedulerOptions: ["--mem-per-cpu=2G"] }, queue),
      slurmManager({ type: "slurm", sbatchArgs: "--mem 8G" }).directives(request, queue),
    ]
  ) expect(lines).not.toContain("#SBATCH --mem=0");
});
