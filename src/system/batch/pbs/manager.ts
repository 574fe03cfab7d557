// Submits, lists and cancels PBS jobs. Torque has the same tools as OpenPBS, but words its requests differently.
import { shellJoin } from "../../../base/shell.ts";
import { clockMinutes } from "../batch-system.ts";
import {
  batchName,
  type BatchRequest,
  clockTime,
  directiveWord,
  FATE_UNKNOWN,
  hostCount,
  type Listing,
  type Manager,
  type ManagerSettings,
  mpiexecLaunch,
  type Queue,
  submitOnce,
  thisHostTimes,
  toolIn,
} from "../manager.ts";
import { pbsdshLaunch } from "./pbsdsh.ts";
import { megabytesOf, parseBlocks, type PbsBlock } from "./replies.ts";

/** The request may have reached the server, and only its answer been lost. */
const LOST_ANSWER =
  /End of File|Premature end of message|timed out|Communication failure|Connection reset|Protocol failure/i;
const QUEUE_FULL_OR_AWAY = /maximum number of jobs|would exceed .*limit|cannot connect to server/i;

/** Torque lists the busy CPUs of a node, as in `0-3/12.server,5/13.server`. */
function busyCpus(node: PbsBlock): number {
  const assigned = node.get("resources_assigned.ncpus");
  if (assigned) return Number(assigned);
  const ranges = (node.get("jobs") ?? "").split(",").map((entry) => /^\s*(\d+)(?:-(\d+))?/.exec(entry));
  return ranges.reduce((sum, range) => sum + (range ? Number(range[2] ?? range[1]) - Number(range[1]) + 1 : 0), 0);
}

function toQueue(block: PbsBlock, allNodes: PbsBlock[], dialect: string, defaultName: string | undefined): Queue {
  const name = block.get("")!, own = allNodes.filter((node) => node.get("queue") === name);
  const nodes = own.length > 0 ? own : allNodes.filter((node) => !node.has("queue"));
  const cpusOf = (node: PbsBlock): number => Number(node.get("resources_available.ncpus") ?? node.get("np") ?? 0);
  const memoryOf = (node: PbsBlock): number =>
    megabytesOf(
      node.get("resources_available.mem") ??
        /(?:physmem|availmem)=(\w+)(?!.*physmem)/.exec(node.get("status") ?? "")?.[1],
    );
  const hosts = nodes.filter((node) => cpusOf(node) > 0);
  const usable = hosts.filter((node) => !/down|offline|unknown|exclusive|stale/.test(node.get("state") ?? ""));
  const least = (values: number[]): number => values.length > 0 ? Math.min(...values) : 0;
  const count = (state: string): number =>
    Number(new RegExp(`${state}:(\\d+)`).exec(block.get("state_count") ?? "")?.[1] ?? 0);
  const isOn = (flag: string): boolean => /^(true|yes)$/i.test(block.get(flag) ?? "");
  const limit = /\d+/.exec(block.get("max_running") ?? block.get("max_run") ?? "");
  return {
    name,
    isDefault: name === defaultName,
    status: !isOn("started") ? "Closed" : isOn("enabled") ? "Production" : "Draining",
    totalCpus: hosts.reduce((sum, node) => sum + cpusOf(node), 0),
    freeCpus: usable.reduce((sum, node) => sum + Math.max(0, cpusOf(node) - busyCpus(node)), 0),
    hosts: hosts.length,
    cpusPerHost: least(hosts.map(cpusOf)),
    memory: least(hosts.map(memoryOf).filter(Boolean)),
    gpusPerHost: Math.max(
      0,
      ...hosts.map((node) => Number(node.get("resources_available.ngpus") ?? node.get("gpus") ?? 0)),
    ),
    runningJobs: count("Running"),
    waitingJobs: count("Queued"),
    maxRunningJobs: limit ? Number(limit[0]) : undefined,
    wallMinutes: clockMinutes(block.get("resources_max.walltime")),
    cpuMinutes: clockMinutes(block.get("resources_max.cput")),
    features: [...new Set(hosts.flatMap((node) => node.get("properties")?.split(/[ ,]+/) ?? []))],
    dialect,
  };
}

function parseQueues(found: Map<string, string>, preferred: string | undefined): Queue[] {
  const dialect = found.get("version")!.includes("pbs_version") ? "openpbs" : "torque";
  const server = parseBlocks(found.get("server")!).find((block) => block.get("")!.startsWith("Server:"));
  const nodes = parseBlocks(found.get("nodes")!);
  return parseBlocks(found.get("queues")!)
    .filter((block) => preferred ? block.get("") === preferred : !/^true$/i.test(block.get("from_route_only") ?? ""))
    .map((block) => ({
      ...toQueue(block, nodes, dialect, preferred ?? server?.get("default_queue")),
      server: server?.get("")?.slice("Server:".length).trim(),
    }));
}

/** Groups of equal hosts, as [hosts, CPUs on each]. */
function layout(request: BatchRequest, queue: Queue): [number, number][] {
  const hosts = hostCount(request), { cpus, cpusPerHost } = request;
  if (!cpus) return [[hosts ?? 1, request.cpusPerRank ?? (queue.cpusPerHost || 1)]];
  if (!hosts) return [[cpus, 1]];
  const each = cpusPerHost ?? Math.floor(cpus / hosts), spare = cpus % each;
  const groups: [number, number][] = cpusPerHost
    ? [[Math.floor(cpus / each), each], [spare > 0 ? 1 : 0, spare]]
    : [[cpus % hosts, each + 1], [hosts - cpus % hosts, each]];
  return groups.filter(([count]) => count > 0);
}

function resourceLists(request: BatchRequest, queue: Queue): string[] {
  const { gpusPerHost: gpus, memory, wholeHosts } = request, groups = layout(request, queue);
  if (queue.dialect === "openpbs") {
    const more = `${gpus ? `:ngpus=${gpus}` : ""}${memory ? `:mem=${memory}mb` : ""}`;
    const place = [hostCount(request) && "scatter", wholeHosts && "excl"].filter(Boolean).join(":");
    const chunks = groups.map(([hosts, cpus]) => `${hosts}:ncpus=${cpus}:mpiprocs=${cpus}${more}`);
    return [`select=${chunks.join("+")}`, ...place ? [`place=${place}`] : []];
  }
  // Torque gives a host to one job when all its CPUs are asked for, and counts memory over the whole job.
  const ppn = (cpus: number): number => wholeHosts ? Math.max(cpus, queue.cpusPerHost) : cpus;
  const nodes = groups.map(([hosts, cpus]) => `${hosts}:ppn=${ppn(cpus)}${gpus ? `:gpus=${gpus}` : ""}`);
  return [`nodes=${nodes.join("+")}`, ...memory ? [`mem=${memory * (hostCount(request) ?? 1)}mb`] : []];
}

function options(settings: ManagerSettings, request: BatchRequest, queue: Queue): string[][] {
  const lists = [
    ...resourceLists(request, queue),
    ...request.seconds ? [`walltime=${clockTime(request.seconds)}`] : [],
  ];
  return [
    ["-N", batchName(settings.jobNamePrefix, request.name).slice(0, 15)],
    ...queue.name ? [["-q", queue.name]] : [],
    ...request.account ? [["-A", request.account]] : [],
    ...(queue.dialect === "openpbs" ? lists : [lists.join(",")]).map((list) => ["-l", list]),
    // A job that PBS starts again by itself would run twice.
    ["-r", "n"],
    ...request.schedulerOptions?.length ? [[...request.schedulerOptions]] : [],
  ];
}

function toListing(job: PbsBlock): Listing {
  const state = job.get("job_state") ?? "", status = Number(job.get("exit_status") ?? 0);
  if (!/^[CFX]$/.test(state)) {
    return { ended: false, reason: /^[SU]$/.test(state) ? "suspended" : state === "H" ? "PBS: held" : undefined };
  }
  // The codes for an exceeded wall time: Torque's and OpenPBS's.
  if (status === (state === "C" ? -11 : -29)) return { ended: true, reason: "it reached its time limit" };
  return { ended: true, reason: status < 0 || status > 128 ? `PBS ended it with status ${status}` : undefined };
}

export function pbsManager(settings: ManagerSettings): Manager {
  const tool = (name: string): string => toolIn(settings.pbsPath, name);
  const siteArgs = settings.qsubArgs?.replace(/\s*\n\s*/g, " ") ?? "";
  // qstat shortens or lengthens the server's name in an id.
  const numberOf = (id: string): string => id.split(".")[0]!;
  return {
    kind: "pbs",
    describe: `echo @@version; ${tool("qstat")} --version 2>&1
echo; echo @@server; ${tool("qstat")} -B -f 2>/dev/null
echo; echo @@queues; ${tool("qstat")} -f -Q || exit
echo; echo @@nodes; ${tool("pbsnodes")} -a`,
    parseQueues: (found) => parseQueues(found, /(?:^|\s)-q\s*["']?([\w.-]+)/.exec(siteArgs)?.[1]),
    directives: (request, queue) =>
      [siteArgs, ...options(settings, request, queue).map((words) => words.map(directiveWord).join(" "))]
        .filter(Boolean).map((line) => `#PBS ${line}`),
    submit(request, queue) {
      const words = options(settings, request, queue).flat();
      // A job is known by the folder of its log. The sed joins the lines that qstat broke.
      const find = `ids=$(${tool("qselect")} -u "$(id -un)") || exit
[ "$ids" ] || exit 0
jobs=$(${tool("qstat")} -f $ids) || [ "$jobs" ] || exit
printf '%s\\n' "$jobs" | sed -z 's/\\n\\t//g' | log="/$(basename "$(dirname "$PWD")")/\${PWD##*/}/batch.log" awk '
  /^Job Id:/ { id = $3 }
  /Output_Path = / && index($0, ENVIRON["log"]) { print id; exit }'`;
      return submitOnce(`${tool("qsub")} ${siteArgs} -j oe -o batch.log ${shellJoin(words)} job.sh`, find, LOST_ANSWER);
    },
    diagnose: (complaint) => ({
      isTemporary: complaint.includes(FATE_UNKNOWN) || LOST_ANSWER.test(complaint) ||
        QUEUE_FULL_OR_AWAY.test(complaint),
    }),
    query(handles) {
      const ask = (flags: string): string => `${tool("qstat")} ${flags} ${shellJoin(handles.map(({ id }) => id))}`;
      // To Torque, -x means XML. OpenPBS refuses it if it keeps no history. 153 is an unknown job, 35 a finished one.
      const history = handles[0]?.dialect === "openpbs" ? `${ask("-f -x")}; case $? in 0 | 153) exit 0 ;; esac\n` : "";
      return `${history}${ask("-f")}; case $? in 0 | 35 | 153) ;; *) exit 1 ;; esac`;
    },
    parseListings(text, handles) {
      const listed = new Map(parseBlocks(text).map((job) => [numberOf(job.get("")!), toListing(job)]));
      return new Map(handles.flatMap(({ id }) => listed.has(numberOf(id)) ? [[id, listed.get(numberOf(id))!]] : []));
    },
    cancel: (handles) => `${tool("qdel")} ${shellJoin(handles.map(({ id }) => id))}`,
    ownId: "$PBS_JOBID",
    listHosts: ({ cpus }) =>
      `if [ -r "$PBS_NODEFILE" ]; then cat "$PBS_NODEFILE"; else ${thisHostTimes(cpus ?? 1)}; fi`,
    launch(request, ranks) {
      // A site that names its launcher may have hosts that nothing else reaches, as with aprun.
      if (request.isElastic && !settings.mpiRunCmd) return pbsdshLaunch(tool("pbsdsh"));
      const args = settings.mpiArgs ? `${settings.mpiArgs} ` : "";
      if (ranks === "per-cpu") return mpiexecLaunch(settings.mpiRunCmd, `${args}-n ${request.cpus}`);
      const { prepare, command } = mpiexecLaunch(
        settings.mpiRunCmd,
        `${args}-n ${request.hosts} $drover_one_per_host`,
        ranks,
      );
      const choose = `case $(${settings.mpiRunCmd ?? '"$drover_mpiexec"'} --version 2>&1) in
  *"Open MPI"* | *OpenRTE*) export drover_one_per_host="--map-by ppr:1:node --bind-to none" ;;
  *) export drover_one_per_host="-ppn 1" ;;
esac`;
      return { prepare: `${prepare}\n${choose}`.trim(), command };
    },
  };
}
