// Scripted replies in the formats that the manuals of OpenPBS and Torque give. No real PBS server is involved.
import { describe, expect, test } from "bun:test";
import process from "node:process";
import { resource, resourcesFile, user } from "./jobs/support.ts";
import { until } from "../support/drover.ts";
import { NAMESPACES, needs } from "../support/needs.ts";
import { sharedRig } from "../support/rig.ts";

const rig = sharedRig({});

const QUEUES = `Queue: long
    queue_type = Execution
    state_count = Transit:0 Queued:0 Held:0 Waiting:0 Running:0 Exiting:0
    enabled = False
    started = True

Queue: workq
    queue_type = Execution
    state_count = Transit:0 Queued:2 Held:0 Waiting:0 Running:1 Exiting:0 Beg
\tun:0
    resources_max.walltime = 24:00:00
    enabled = True
    started = True
`;

const DIALECTS = {
  OpenPBS: {
    version: "pbs_version = 23.06.06",
    node: (name, busy) =>
      `${name}\n     Mom = ${name}\n     state = free\n     resources_available.mem = 67108864kb
     resources_available.ncpus = 8\n     resources_available.ngpus = 2\n     resources_assigned.ncpus = ${busy}\n`,
    request: "-l select=2:ncpus=3:mpiprocs=3:ngpus=1 -l place=scatter -l walltime=01:30:00",
    wholeHosts: "#PBS -l select=2:ncpus=8:mpiprocs=8\n#PBS -l place=scatter:excl",
    killed: "    job_state = F\n    Exit_status = -29",
    query: "-f -x 7.head",
    full: "qsub: would exceed queue generic's per-user limit",
  },
  Torque: {
    version: "Version: 6.1.3",
    node: (name, busy) =>
      `${name}\n     state = free\n     np = 8\n     properties = ib,fat\n     gpus = 2
${
        busy
          ? `     jobs = 0-${busy - 1}/5.head\n`
          : ""
      }     status = opsys=linux,availmem=1000kb,physmem=67108864kb,ncpus=8\n`,
    request: "-l nodes=2:ppn=3:gpus=1,walltime=01:30:00",
    wholeHosts: "#PBS -l nodes=2:ppn=8",
    killed: "    job_state = C\n    exit_status = -11",
    query: "-f 7.head",
    full:
      "qsub: submit error (Maximum number of jobs already in queue MSG=total number of jobs in queue exceeds the queue limit)",
  },
};

/** The job never starts by itself. `reply` is what qstat says of it, and `refusal` what qsub says instead of an id. */
function pbsUser({ version, node }) {
  const me = user({
    version,
    queues: QUEUES,
    nodes: `${node("c1", 3)}\n${node("c2", 0)}`,
    reply: "Job Id: 7.head.cluster\n    job_state = Q\n",
    "bin/pbsnodes": "#!/bin/sh\ncat ~/nodes",
    "bin/qdel": '#!/bin/sh\necho "$*" >~/deleted',
    "bin/qsub": `#!/bin/sh
if [ -e ~/refusal ]; then cat ~/refusal >&2; exit 38; fi
echo "$*" >>~/submitted; pwd >~/folder; echo 7.head`,
    "bin/qstat": `#!/bin/sh
case $* in
  --version) cat ~/version ;;
  "-B -f") printf 'Server: head\\n    default_queue = workq\\n' ;;
  "-f -Q") cat ~/queues ;;
  *) echo "$*" >>~/asked
    if [ -e ~/down ]; then echo "qstat: cannot connect to server head (errno=111)" >&2; exit 1; fi
    cat ~/reply 2>/dev/null || { echo "qstat: Unknown Job Id 7.head" >&2; exit 153; } ;;
esac`,
  });
  const manager = `<pbs_path>${me.path("bin")}</pbs_path>`;
  me.write(".home/resources.xml", resourcesFile(resource("pbs", "pbs", { manager, delay: 20 })));
  return me;
}

/** The program gets only PBS's own variables and streams, in another folder, and its exit code is lost. */
const PBSDSH = `#!/bin/sh
[ "$1 $3" = "-n --" ] || exit 2
index=$2; shift 3
cd / && env -i PBS_JOBID="$PBS_JOBID" PBS_VNODENUM="$index" "$@" >>~/job-output 2>&1
exit 0`;

/** It ends only once three have begun, and so needs a slot on each of three hosts. */
const MEET = `#!/bin/sh
echo "$PBS_VNODENUM $GREETING" >>met
until [ "$(wc -l <met)" -ge 3 ]; do sleep 0.05; done`;

needs(NAMESPACES, "ip")("an elastic allocation gets a process on each host from pbsdsh, and needs no MPI", async () => {
  const me = pbsUser(DIALECTS.OpenPBS);
  me.write("nodes", ["c1", "c2", "c3"].map((name) => DIALECTS.OpenPBS.node(name, 0)).join("\n"));
  me.write("bin/pbsdsh", PBSDSH);
  me.write("meet", MEET);
  me.write("hosts", "c1\nc1\nc2\nc2\nc3\nc3\n");
  me.write("w.dag", "TASK a ./meet\nTASK b ./meet\nTASK c ./meet\nTASK d false\nEDGE a d\n");
  const setup = ["--setup", `export GREETING="it's \\$me"`];
  const id = await me.submit("w.dag", "--elastic", "--nodes", "3", "-j", "1", ...setup);
  const script = `${await until(() => me.lines("folder")[0])}/job.sh`;
  expect((await me.run(["cat", script])).stdout).not.toContain("mpiexec");
  const PATH = `${me.path("bin")}:${process.env.PATH}`;
  const env = { HOME: me.dir, PATH, PBS_JOBID: "7.head", PBS_NODEFILE: me.path("hosts"), PBS_VNODENUM: "0" };
  expect((await (await rig()).run(["bash", script], { env })).code).toBe(1);
  expect(me.lines("met").sort()).toEqual(["0 it's $me", "2 it's $me", "4 it's $me"]);
  expect(me.read("w.dag.err").match(/the run ended with 1 failed task/g)).toHaveLength(2);
  expect(me.read("w.dag.err")).not.toContain("start a rank on each node");
  expect([me.read("job-output"), (await me.run(["ls", "-A"])).stdout.match(/drover-start/)]).toEqual(["", null]);
  expect(await me.wait(id)).toMatchObject({ state: "Done (Exit Code !=0)", exitCode: 1 });
});

describe.each(Object.entries(DIALECTS))("%s", (_, dialect) => {
  test("queues and nodes are described, and a workflow gets whole hosts", async () => {
    const me = pbsUser(dialect), [workq, long] = await me.json(["sites"]);
    expect(long.status).toBe("Draining");
    expect(workq.attributes).toMatchObject({
      GlueCEName: "workq",
      GlueCEInfoHostName: "head",
      GlueCEInfoTotalCPUs: 16,
      GlueCEStateFreeCPUs: 13,
      GlueCEStateWaitingJobs: 2,
      GlueCEStateEstimatedResponseTime: 180,
      GlueCEPolicyMaxWallClockTime: 1440,
      GlueHostMainMemoryRAMSize: 65536,
      GPUsPerHost: 2,
    });
    me.write("w.dag", "TASK a true");
    const { stdout } = await me.drover(["submit", "w.dag", "--nodes", "2", "--dry-run"]);
    expect(stdout).toContain(`#PBS -q workq\n${dialect.wholeHosts}\n`);
    expect(stdout).toMatch(/ -n 2 \$drover_one_per_host \S+ run --slots auto w.dag\n/);
  });

  test("a job waits out a full queue, is requested in the dialect's words, and gets the node file", async () => {
    const me = pbsUser(dialect);
    me.write("refusal", dialect.full);
    const id = await me.submit(
      ..."--nodes 2 --cpus 6 --gpus-per-node 1 --time 90m -- sh -c".split(" "),
      "cat $DROVER_NODEFILE",
    );
    expect((await me.status(id)).state).toBe("Ready");
    await me.run(["rm", "refusal"]);
    await until(() => me.lines("asked").includes(dialect.query));
    expect(me.lines("submitted")).toEqual([expect.stringContaining(`-q workq ${dialect.request} -r n job.sh`)]);
    me.write("hosts", "c1\nc2\n");
    const env = { PBS_JOBID: "7.head", PBS_NODEFILE: me.path("hosts") };
    await me.run(["sh", `${me.lines("folder")[0]}/job.sh`], { env });
    expect(await me.wait(id)).toMatchObject({ state: "Done (Success)", batchId: "7.head" });
    expect((await me.drover(["output", id])).stdout).toContain("c1\n    c2");
  });

  test("a job that was queued although qsub lost the answer is found, and not submitted again", async () => {
    const me = pbsUser(dialect);
    me.write("bin/qselect", "#!/bin/sh\necho 6.head; echo 7.head");
    me.write(
      "bin/qsub",
      `#!/bin/sh
echo tried >>~/submitted
printf 'Job Id: 6.head\\n    Output_Path = head:/other/batch.log\\n' >~/reply
printf 'Job Id: 7.head\\n    job_state = Q\\n    Output_Path = head:%s/bat\\n\\tch.log\\n' "$PWD" >>~/reply
echo "qsub: End of File" >&2; exit 1`,
    );
    expect(await me.status(await me.submit("--", "true"))).toMatchObject({ state: "Scheduled", batchId: "7.head" });
    expect(me.lines("submitted")).toHaveLength(1);
  });

  test("a silent server is no verdict, and a finished job with no result is a failure", async () => {
    const me = pbsUser(dialect);
    me.write("down", "");
    const id = await me.submit("--", "true");
    await until(() => me.lines("asked").length >= 4);
    expect((await me.status(id)).state).toBe("Scheduled");
    me.write("reply", `Job Id: 7.head.cluster\n${dialect.killed}\n`);
    await me.run(["rm", "down"]);
    expect(await me.wait(id)).toMatchObject({ state: "Aborted", reason: "it reached its time limit" });
  });

  test("cancel calls qdel, and a job that the server has forgotten can no longer start", async () => {
    const me = pbsUser(dialect);
    await me.drover(["cancel", await me.submit("--", "true")]);
    expect(me.lines("deleted")).toEqual(["7.head"]);
    await me.run(["rm", "reply"]);
    expect((await me.wait(await me.submit("--", "touch", me.path("ran")))).state).toBe("Aborted");
    await me.run(["sh", `${me.lines("folder")[0]}/job.sh`]);
    expect(me.has("ran")).toBe(false);
  });
});
