import { shellJoin, shellQuote } from "../../../base/shell.ts";
import {
  batchName,
  type BatchRequest,
  clockTime,
  directiveWord,
  findMpiFamily,
  hostCount,
  type LaunchLine,
  type Listing,
  type Manager,
  type ManagerSettings,
  type Queue,
  type Ranks,
  toolIn,
} from "../manager.ts";

const STATUSES: Record<string, Queue["status"]> = { up: "Production", drain: "Draining" };
const ENDINGS: Record<string, string | undefined> = {
  COMPLETED: undefined,
  FAILED: undefined,
  CANCELLED: "it was cancelled in Slurm",
  TIMEOUT: "it reached its time limit",
  DEADLINE: "it missed its deadline",
  NODE_FAIL: "its node failed",
  BOOT_FAIL: "its node did not boot",
  PREEMPTED: "it was preempted",
  OUT_OF_MEMORY: "it ran out of memory",
};
// Users set these to narrow their own listings, and a job that is filtered out would look lost.
const NO_FILTERS = "unset SQUEUE_ACCOUNT SQUEUE_LICENSES SQUEUE_NAMES SQUEUE_PARTITION SQUEUE_QOS SQUEUE_USERS";

/** From `[days-]hours:minutes:seconds` or `minutes:seconds`. */
function minutesOf(limit: string): number | undefined {
  const parts = /^(?:(\d+)-)?(?:(\d+):)?(\d+):\d+$/.exec(limit);
  return parts ? (Number(parts[1] ?? 0) * 24 + Number(parts[2] ?? 0)) * 60 + Number(parts[3]) : undefined;
}

/** From a list such as `gpu:a100:4(S:0-1),gpu:t4:2`. */
function gpusOf(gres: string): number {
  const counts = gres.replace(/\(.*?\)/g, "").split(",").map((entry) => /^gpu:(?:.*:)?(\d+)$/.exec(entry)?.[1] ?? 0);
  return counts.reduce((sum: number, count) => sum + Number(count), 0);
}

/** sinfo prints a line for each kind of node in a partition. */
function addNodes(queues: Map<string, Queue>, line: string): void {
  const [label = "", availability = "", cpuStates = "", limit = "", memory, cpus, features, gres, hosts] = line.split(
    "|",
  );
  if (hosts === undefined) return;
  const name = label.replace(/\*$/, ""), [, idle, , total] = cpuStates.split("/").map(Number);
  const earlier = queues.get(name);
  queues.set(name, {
    name,
    isDefault: label.endsWith("*"),
    status: STATUSES[availability] ?? "Closed",
    totalCpus: (earlier?.totalCpus ?? 0) + total!,
    freeCpus: (earlier?.freeCpus ?? 0) + idle!,
    hosts: (earlier?.hosts ?? 0) + Number(hosts),
    cpusPerHost: Math.min(earlier?.cpusPerHost ?? Infinity, parseInt(cpus!) || 0),
    memory: Math.min(earlier?.memory ?? Infinity, parseInt(memory!) || 0),
    gpusPerHost: Math.max(earlier?.gpusPerHost ?? 0, gpusOf(gres!)),
    runningJobs: 0,
    waitingJobs: 0,
    wallMinutes: minutesOf(limit),
    cpuMinutes: minutesOf(limit),
    features: [...new Set([...earlier?.features ?? [], ...features === "(null)" ? [] : features!.split(",")])],
  });
}

function parseQueues(found: Map<string, string>, preferred: string | undefined): Queue[] {
  const queues = new Map<string, Queue>();
  for (const line of found.get("partitions")!.split("\n")) addNodes(queues, line);
  for (const [, count, names, state] of found.get("jobs")!.matchAll(/^ *(\d+) (.*)\|(\w+)$/gm)) {
    for (const name of names!.split(",")) {
      const queue = queues.get(name);
      if (queue) queue[state === "PD" ? "waitingJobs" : "runningJobs"] += Number(count);
    }
  }
  if (!preferred) return [...queues.values()];
  return preferred.split(",").flatMap((name) => queues.has(name) ? [{ ...queues.get(name)!, isDefault: true }] : []);
}

function options(settings: ManagerSettings, request: BatchRequest, queue: Queue): string[] {
  const { cpus, wholeHosts, memory } = request, hosts = hostCount(request);
  const values = {
    "job-name": batchName(settings.jobNamePrefix, request.name),
    partition: queue.name || undefined,
    account: request.account,
    nodes: hosts,
    ntasks: cpus,
    "ntasks-per-node": request.cpusPerHost ?? (hosts && Math.ceil((cpus ?? hosts) / hosts)),
    "cpus-per-task": request.cpusPerRank,
    mincpus: request.leastCpusPerHost,
    gres: request.gpusPerHost ? `gpu:${request.gpusPerHost}` : undefined,
    mem: memory ? `${memory}M` : wholeHosts ? 0 : undefined,
    time: request.seconds && clockTime(request.seconds),
  };
  return [
    ...Object.entries(values).flatMap(([name, value]) => value === undefined ? [] : [`--${name}=${value}`]),
    ...wholeHosts ? ["--exclusive"] : [],
    // A job that Slurm starts again by itself would run twice.
    "--no-requeue",
  ];
}

function launch(
  settings: ManagerSettings,
  request: BatchRequest,
  ranks: Ranks,
  mpiType: string | undefined,
): LaunchLine {
  const tool = (name: string): string => toolIn(settings.slurmPath, name);
  const launcher = settings.slurmCmdMpi ?? "srun", perHost = ranks === "per-host";
  const prepare = perHost ? [] : ["export SLURM_STDINMODE=0 SLURM_KILL_BAD_EXIT=1"];
  if (!/^(\S*\/)?srun( |$)/.test(launcher)) return { prepare: prepare.join("\n"), command: launcher };
  if (!mpiType && !launcher.includes("--mpi")) {
    prepare.push(
      "# Where Slurm has no default way to start MPI, choose the one that suits the library.",
      `if [ -z "$SLURM_MPI_TYPE" ] && ${
        tool("scontrol")
      } show config | grep -Eq '^MpiDefault *= *(none|\\(null\\))'; then
${findMpiFamily(ranks).replace(/^/gm, "  ")}
  export SLURM_MPI_TYPE=pmi2
  if [ $drover_mpi = openmpi ] && ${tool("srun")} --mpi=list 2>&1 | grep -q pmix; then SLURM_MPI_TYPE=pmix; fi
fi`,
    );
  }
  const flags = [
    perHost && "-K",
    mpiType && shellQuote(`--mpi=${mpiType}`),
    perHost && "--cpu-bind=none --ntasks-per-node=1",
    // Since Slurm 22.05, srun does not inherit this from sbatch.
    request.cpusPerRank && `--cpus-per-task=${request.cpusPerRank}`,
  ];
  return {
    prepare: prepare.join("\n"),
    command: [launcher.replace(/^srun/, () => tool("srun")), ...flags].filter(Boolean).join(" "),
  };
}

/** A job's id is `number;cluster` when sbatch was told to use another cluster. */
function clusterOption(id: string): string {
  return id.includes(";") ? ` -M ${shellQuote(id.split(";")[1]!)}` : "";
}

export function slurmManager(settings: ManagerSettings): Manager {
  const tool = (name: string): string => toolIn(settings.slurmPath, name);
  const siteOption = (names: string): string | undefined =>
    new RegExp(`(?:^|\\s)(?:${names})["']?([\\w.,-]+)`).exec(settings.sbatchArgs ?? "")?.[1];
  const cluster = siteOption("-M\\s*|--clusters?[= ]"), where = cluster ? ` -M ${cluster}` : "";
  return {
    kind: "slurm",
    describe: `${NO_FILTERS} SINFO_PARTITION
echo @@partitions; ${tool("sinfo")}${where} -h -e -o '%P|%a|%C|%l|%m|%c|%f|%G|%D' || exit
echo @@jobs; ${tool("squeue")}${where} -h -t PD,CF,R,S,CG -o '%P|%t' | sort | uniq -c`,
    parseQueues: (found) => parseQueues(found, siteOption("-p\\s*|--partition[= ]")),
    directives: (request, queue) =>
      [
        ...settings.sbatchArgs ? [settings.sbatchArgs.replace(/\s*\n\s*/g, " ")] : [],
        ...options(settings, request, queue).map(directiveWord),
        ...request.schedulerOptions?.length ? [request.schedulerOptions.map(directiveWord).join(" ")] : [],
      ].map((line) => `#SBATCH ${line}`),
    submit(request, queue) {
      const words = [...options(settings, request, queue), "--output=batch.log", ...request.schedulerOptions ?? []];
      return `${tool("sbatch")} --parsable ${settings.sbatchArgs?.replaceAll("\n", " ") ?? ""} ${
        shellJoin(words)
      } job.sh`;
    },
    isFull: (complaint) => /MaxSubmitJob|temporarily unable|Unable to contact slurm controller/i.test(complaint),
    query: (handles) =>
      [NO_FILTERS, ...new Set(handles.map(({ id }) => clusterOption(id)))].map((part, index) =>
        index === 0 ? part : `${tool("squeue")}${part} -h -a -t all -u "$(id -u)" -o '%i|%T|%r' || exit`
      ).join("\n"),
    parseListings(text, handles) {
      const listed = new Map<string, Listing>();
      for (const [, id, state, reason] of text.matchAll(/^(\d+)\|(\w+)\|(.*)$/gm)) {
        const waitsFor = state === "PENDING" && reason !== "None" ? `Slurm: ${reason}` : undefined;
        const ended = state! in ENDINGS;
        listed.set(id!, { ended, reason: ended ? ENDINGS[state!] : state === "SUSPENDED" ? "suspended" : waitsFor });
      }
      return new Map(handles.flatMap(({ id }) => {
        const listing = listed.get(id.split(";")[0]!);
        return listing ? [[id, listing]] : [];
      }));
    },
    cancel(handles) {
      const calls = [...Map.groupBy(handles, ({ id }) => clusterOption(id))].map(([option, jobs]) =>
        `${tool("scancel")}${option} ${shellJoin(jobs.map(({ id }) => id.split(";")[0]!))} || code=1`
      );
      return ["code=0", ...calls, "exit $code"].join("\n");
    },
    ownId: "$SLURM_JOB_ID",
    // The counts come as `4(x2),3`, in the order of the hosts.
    // If the CPUs do not divide evenly, Slurm counts the last host as full.
    listHosts: ({ wholeHosts, cpus }) =>
      `${tool("scontrol")} show hostnames | awk -v counts="$SLURM_${wholeHosts ? "JOB_CPUS" : "TASKS"}_PER_NODE" '
  BEGIN { split(counts, groups, ",") }
  left == 0 { left = split(groups[++group], part, /[(]x/) > 1 ? part[2] + 0 : 1 }
  { for (i = 0; i < part[1] + 0; i++) print; left-- }'${cpus && !wholeHosts ? ` | head -n ${cpus}` : ""}`,
    launch: (request, ranks, mpiType) => launch(settings, request, ranks, mpiType),
  };
}
