import { expect, test } from "bun:test";
import { realpathSync } from "node:fs";
import { DROVER, scratch } from "../../support/drover.ts";
import { LAUNCHERS, mpich } from "../../support/mpi.ts";
import { needs } from "../../support/needs.ts";

const sortedLines = (text) => text.split("\n").filter(Boolean).sort();
const tasks = (count, line) => Array.from({ length: count }, (_, at) => line(at)).join("\n") + "\n";
const WAYS = [{ name: "no launcher", program: "sh", launch: () => [] }, ...LAUNCHERS];
const SHOW = '#!/bin/sh\necho "$PMC_TASK $PMC_CPUS $PMC_MEMORY $OMP_NUM_THREADS [$CUDA_VISIBLE_DEVICES] $A"\n';
/** Prints its devices and ends once `$1` tasks have started, which they can only if they run at once. */
const MEET = '#!/bin/sh\necho "$CUDA_VISIBLE_DEVICES$ROCR_VISIBLE_DEVICES$OWNER"; echo >>met\n' +
  'while [ "$(wc -l <met)" -lt "$1" ]; do sleep 0.02; done\n';

for (const { name, program, launch } of WAYS) {
  needs(program)(`defaults, --env and --cwd reach the tasks with ${name}`, async () => {
    const dag = "TASK a ./show\nTASK b -c 1 -m 5 -g 0 --env 'A=x =y' ./show\n" +
      "TASK c -g 0 --env OMP_NUM_THREADS=7 ./show\nTASK d --cwd sub ./where\n";
    const folder = scratch({ "a.dag": dag, show: SHOW, "sub/where": "#!/bin/sh\n/bin/pwd\n" });
    const flags = ["--host-cpus=4", "--task-cpus=3", "--task-memory=1G", "--task-gpus=1"];
    const { stdout } = await folder.run([...launch(3), DROVER, ...flags, "a.dag"], {
      env: { CUDA_VISIBLE_DEVICES: "5", A: "outer" },
    });
    expect(sortedLines(stdout)).toEqual([
      realpathSync(folder.path("sub")),
      "a 3 1024 3 [5] outer",
      "b 1 5 1 [] x =y",
      "c 3 1024 7 [] outer",
    ]);
  });

  needs(program)(`no GPU is given out beyond its size with ${name}, also after a resume`, async () => {
    // A task takes one of a device's places for as long as it runs.
    const hold = '#!/bin/sh\nheld=; for gpu in $(echo "$CUDA_VISIBLE_DEVICES" | tr , " "); do need=$1\n' +
      'for place in 1 2; do [ $need -gt 0 ] && mkdir $gpu.$place && held="$held $gpu.$place" && need=$((need-1)); done\n' +
      '[ $need = 0 ] || echo overfilled; done; echo "$CUDA_VISIBLE_DEVICES"; sleep 0.01; rmdir $held\n';
    const shapes = ["-g 1 ./hold 2", "-g 0.5 ./hold 1", "-g 0.5 ./hold 1", "-g 2 ./hold 2"];
    const dag = "TASK gate test -e open\n" +
      tasks(32, (at) => `TASK t${at} ${shapes[at % 4]}${at >= 16 ? `\nEDGE gate t${at}` : ""}`);
    const folder = scratch({ "a.dag": dag, hold });
    const run = async (devices) => {
      const argv = [...launch(2), DROVER, "-j4", "--host-cpus=8", "a.dag"];
      return sortedLines((await folder.run(argv, { env: { CUDA_VISIBLE_DEVICES: devices } })).stdout);
    };
    const first = await run("4,6");
    folder.write("open", "");
    const second = await run("GPU-aa,GPU-bb");
    expect([first.length, second.length]).toEqual([16, 16]);
    expect(first.filter((line) => !/^(4|6|4,6)$/.test(line))).toEqual([]);
    expect(second.filter((line) => !/^(GPU-aa|GPU-bb|GPU-aa,GPU-bb)$/.test(line))).toEqual([]);
  });
}

test.each([
  [[], { OMP_NUM_THREADS: "9" }, "9"],
  [["--pegasus"], {}, ""],
])("OMP_NUM_THREADS is left alone with %j %j", async (flags, env, threads) => {
  const folder = scratch({ "a.dag": "TASK a -c 2 ./show\n", show: SHOW });
  expect((await folder.drover([...flags, "--host-cpus=2", "a.dag"], { env })).stdout).toContain(`a 2 0 ${threads} [`);
});

test.each([
  ["-g 0.33", [], { CUDA_VISIBLE_DEVICES: "4,6" }, "4 4 4 6 6 6"],
  ["-g 1", [], { ROCR_VISIBLE_DEVICES: "2,3" }, "2 3"],
  ["-g 2", ["--host-gpus=4"], {}, "0,1 2,3"],
  ["-g 0.5", ["--host-gpus=1"], { CUDA_VISIBLE_DEVICES: "4,6" }, "4 4"],
])("tasks with %s fill the devices of %j %j", async (request, flags, env, devices) => {
  const count = devices.split(" ").length;
  const folder = scratch({ "a.dag": tasks(count, (at) => `TASK t${at} ${request} ./meet ${count}`), meet: MEET });
  const { stdout } = await folder.drover([...flags, "--host-cpus=8", "a.dag"], { env });
  expect(sortedLines(stdout).join(" ")).toBe(devices);
});

needs("mpiexec.mpich")("ranks that each see their own GPU as 0 run a task each", async () => {
  const folder = scratch({ "a.dag": tasks(2, (at) => `TASK t${at} -g 1 ./meet 2`), meet: MEET });
  const rank = ["sh", "-c", 'OWNER=" of rank $PMI_RANK" exec "$@"', "sh", DROVER, "-j2", "--host-cpus=4", "a.dag"];
  const env = { CUDA_VISIBLE_DEVICES: "0", SLURM_GPUS_ON_NODE: "2" };
  expect(sortedLines((await folder.run([...mpich(2), ...rank], { env })).stdout)).toEqual([
    "0 of rank 0",
    "0 of rank 1",
  ]);
});

test("a request that no host can meet is refused, and a missing folder is named", async () => {
  const folder = scratch({ list: "touch ran\n", "a.dag": "TASK a --cwd absent true\n" });
  const refused = await folder.drover(["run", "--task-gpus=3", "list"], { env: { CUDA_VISIBLE_DEVICES: "4,6" } });
  expect(refused.stderr).toMatch(/3 GPUs[^]*2 GPUs/);
  expect([refused.code, folder.has("ran")]).toEqual([2, false]);
  expect((await folder.drover(["a.dag"])).stderr).toContain("its working folder absent does not exist");
});

for (const { name, program, launch } of LAUNCHERS) {
  needs(program)(`a group stays on one host and reruns as a whole under ${name}`, async () => {
    const step = '#!/bin/sh\necho "$1 $(hostname)"; ./meet 3 >/dev/null; test "$PMC_TASK" != "$BAD"\n';
    const group = (at) =>
      ["a", "b", "c"].map((part) => `TASK ${part}${at} --group g${at} ./step g${at}\n`).join("") +
      `EDGE a${at} b${at}\nEDGE a${at} c${at}`;
    const folder = scratch({ "a.dag": tasks(8, group), step, meet: MEET });
    const run = (env) => folder.run([...launch(3, { hosts: 3 }), DROVER, "-j1", "a.dag"], { env });
    const first = sortedLines((await run({ BAD: "c5" })).stdout);
    expect([first.length, new Set(first).size]).toEqual([24, 8]);
    expect(new Set(first.map((line) => line.split(" ")[1])).size).toBe(3);
    const second = await run({});
    expect(second.stdout).toMatch(/^(g5 node\d\n)\1\1$/);
    expect(second.code).toBe(0);
  });
}

needs("mpiexec.mpich")("a group settles on a host that holds its largest task", async () => {
  const dag = "TASK a --group g hostname\nTASK b --group g -g 1 hostname\nEDGE a b\n";
  const rank = ["sh", "-c", '[ "$PMI_RANK" = 1 ] && export CUDA_VISIBLE_DEVICES=0; exec "$@"', "sh", DROVER];
  const { stdout, stderr } = await scratch({ "a.dag": dag }).run([...mpich(2, { hosts: 2 }), ...rank, "-j1", "a.dag"]);
  expect(stdout, stderr).toBe("node1\nnode1\n");
});
