// Submits, lists and cancels Slurm jobs.
import { shellJoin, shellQuote } from "../../../base/shell.ts";
import { clockMinutes } from "../batch-system.ts";
import {
  batchName,
  type BatchRequest,
  clockTime,
  directiveWord,
  FATE_UNKNOWN,
  findMpiFamily,
  hostCount,
  type LaunchLine,
  type Listing,
  type Manager,
  type ManagerSettings,
  type Queue,
  type Ranks,
  type SubmitDiagnosis,
  submitOnce,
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
/** Users set these to narrow their own listings, and a job that is filtered out would look lost. */
export const SQUEUE_FILTERS: readonly string[] = ["ACCOUNT", "LICENSES", "NAMES", "PARTITION", "QOS", "STATES", "USERS"]
  .map((name) => `SQUEUE_${name}`);
const NO_FILTERS = `unset ${SQUEUE_FILTERS.join(" ")}`;

/** The request may have reached the controller, and only its answer been lost. */
const LOST_ANSWER =
  /Socket timed out|Zero Bytes were transmitted|Connection (reset|timed out)|Transport endpoint|Broken pipe|Message (send|receive) failure|Unexpected message received|Insane message length|Unable to contact slurm controller/i;
const CONTROLLER_BUSY =
  /in standby mode|temporarily (unable|unavailable)|Communication connection failure|Connection refused/i;
/** Such as QOSMaxSubmitJobPerUserLimit and AssocGrpSubmitJobsLimit. */
const SUBMIT_LIMIT = /(Max|Grp)SubmitJob/i;
const ALL_MEMORY = "--mem=0";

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
    wallMinutes: clockMinutes(limit),
    cpuMinutes: clockMinutes(limit),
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
  const visible = new Set(found.get("visible")?.split(/\*?\s+/) ?? queues.keys());
  if (!preferred) {
    return [...queues.values()].map((queue) => ({ ...queue, isHidden: !queue.isDefault && !visible.has(queue.name) }));
  }
  return preferred.split(",").flatMap((name) => queues.has(name) ? [{ ...queues.get(name)!, isDefault: true }] : []);
}

/**
 * Without --mem=0, a job with whole nodes may get only the site's default memory. The option must not displace a choice
 * of the user's own. Nodes that report 1 MB belong to a site that does not hand out memory at all.
 */
function asksForAllMemory(settings: ManagerSettings, request: BatchRequest, queue: Queue): boolean {
  const own = [settings.sbatchArgs, ...request.schedulerOptions ?? []].join(" ");
  return request.wholeHosts && !request.memory && queue.memory !== 1 && !/(^|\s)--mem(-per-\w+)?[=\s]/.test(own);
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
    mem: memory ? `${memory}M` : asksForAllMemory(settings, request, queue) ? 0 : undefined,
    time: request.seconds && clockTime(request.seconds),
  };
  return [
    ...Object.entries(values).flatMap(([name, value]) => value === undefined ? [] : [`--${name}=${value}`]),
    ...wholeHosts ? ["--exclusive"] : [],
    ...request.isElastic ? ["--no-kill"] : [],
    // A job that Slurm starts again by itself would run twice.
    "--no-requeue",
  ];
}

function sbatch(settings: ManagerSettings, request: BatchRequest, queue: Queue): string {
  const words = [...options(settings, request, queue), "--output=batch.log", ...request.schedulerOptions ?? []];
  const siteArgs = settings.sbatchArgs?.replaceAll("\n", " ") ?? "";
  const line = (args: string[]): string =>
    `${toolIn(settings.slurmPath, "sbatch")} --parsable ${siteArgs} ${shellJoin(args)} job.sh`;
  if (!asksForAllMemory(settings, request, queue)) return line(words);
  // Some sites refuse any --mem, each in its own words. The user did not ask for it, so try again without.
  return `${line(words)} >first.out 2>first.err && { cat first.out; exit; }
if ! grep -qi mem first.out first.err || grep -Eqi ${shellQuote(LOST_ANSWER.source)} first.err; then
  cat first.out; cat first.err >&2; exit 1
fi
sed -i '/^#SBATCH ${ALL_MEMORY}$/d' job.sh && ${line(words.filter((word) => word !== ALL_MEMORY))}`;
}

function diagnose(complaint: string): SubmitDiagnosis {
  const isTemporary = complaint.includes(FATE_UNKNOWN) ||
    [LOST_ANSWER, CONTROLLER_BUSY, SUBMIT_LIMIT].some((pattern) => pattern.test(complaint));
  // Many sites give each user a default account whose limit is no jobs at all.
  if (!/Assoc(Max|Grp)SubmitJob/i.test(complaint)) return { isTemporary };
  return {
    isTemporary,
    hint: "if you have no other jobs queued, the account may take none: cancel, and give --account",
  };
}

function launch(
  settings: ManagerSettings,
  request: BatchRequest,
  ranks: Ranks,
  mpiType: string | undefined,
): LaunchLine {
  const tool = (name: string): string => toolIn(settings.slurmPath, name);
  const { isElastic } = request;
  const launcher = isElastic ? "srun" : settings.slurmCmdMpi ?? "srun", perHost = ranks === "per-host";
  const prepare = perHost ? [] : ["export SLURM_STDINMODE=0 SLURM_KILL_BAD_EXIT=1"];
  if (!/^(\S*\/)?srun( |$)/.test(launcher)) return { prepare: prepare.join("\n"), command: launcher };
  if (!isElastic && !mpiType && !launcher.includes("--mpi")) {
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
    perHost && (isElastic ? "--no-kill --kill-on-bad-exit=0" : "-K"),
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

/** `names` is a pattern for what comes before the option's value. */
function optionIn(args: string | undefined, names: string): string | undefined {
  return new RegExp(`(?:^|\\s)(?:${names})["']?([\\w.,-]+)`).exec(args ?? "")?.[1];
}

function clusterIn(args: string | undefined): string | undefined {
  return optionIn(args, "-M\\s*|--clusters?[= ]");
}

export function slurmManager(settings: ManagerSettings): Manager {
  const tool = (name: string): string => toolIn(settings.slurmPath, name);
  const siteCluster = clusterIn(settings.sbatchArgs), where = siteCluster ? ` -M ${siteCluster}` : "";
  return {
    kind: "slurm",
    describe: `${NO_FILTERS} SINFO_PARTITION SINFO_ALL
echo @@partitions; ${tool("sinfo")}${where} -h -a -e -o '%P|%a|%C|%l|%m|%c|%f|%G|%D' || exit
echo @@visible; ${tool("sinfo")}${where} -h -o %P || exit
echo @@jobs; ${tool("squeue")}${where} -h -a -t PD,CF,R,S,CG -o '%P|%t' | sort | uniq -c`,
    parseQueues: (found) => parseQueues(found, optionIn(settings.sbatchArgs, "-p\\s*|--partition[= ]")),
    directives: (request, queue) =>
      [
        ...settings.sbatchArgs ? [settings.sbatchArgs.replace(/\s*\n\s*/g, " ")] : [],
        ...options(settings, request, queue).map(directiveWord),
        ...request.schedulerOptions?.length ? [request.schedulerOptions.map(directiveWord).join(" ")] : [],
      ].map((line) => `#SBATCH ${line}`),
    submit(request, queue) {
      const cluster = clusterIn(request.schedulerOptions?.join(" ")) ?? siteCluster;
      // A job is known by its working folder (%Z), or by its script (%o) if the user's options chose another folder.
      const find = `${NO_FILTERS}
jobs=$(${tool("squeue")}${cluster ? ` -M ${cluster}` : ""} -h -a -t all -u "$(id -u)" -o '%i|%Z|%o|') || exit
printf '%s\\n' "$jobs" | grep -F -e "|$(pwd -P)|" -e "|$(pwd -P)/job.sh|" | sed -n '1s/|.*/${
        cluster ? `;${cluster}` : ""
      }/p'`;
      return submitOnce(sbatch(settings, request, queue), find, LOST_ANSWER);
    },
    diagnose,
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
