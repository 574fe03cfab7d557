// Joins a resource's session and manager, asks the site what it has, and describes that for matchmaking.
import { posix } from "node:path";
import { causeOf, DroverError } from "../base/errors.ts";
import { shellQuote } from "../base/shell.ts";
import { type Attributes, type Data, expressionData } from "../languages/classad/data.ts";
import type { MatchCandidate } from "../languages/jdl/match.ts";
import type { Manager, Queue } from "../system/batch/manager.ts";
import { BATCH_SYSTEMS } from "../system/batch/systems.ts";
import { type Resource, supportsMpi } from "./resource.ts";
import type { Environment } from "../system/system.ts";
import { lastLine, openSession, runOrThrow, sections, type SiteSession } from "./session.ts";
import { shellManager } from "./shell.ts";

export interface Site {
  readonly resource: Resource;
  readonly session: SiteSession;
  readonly manager: Manager;
}

/** What a site said about itself. If it said nothing, `problem` tells why and there are no queues. */
export interface SiteSurvey {
  problem?: string;
  host: string;
  platform?: string;
  system?: string;
  release?: string;
  home: string;
  queues: Queue[];
}

export interface QueueCandidate extends MatchCandidate {
  /** GlueCEUniqueID. */
  readonly id: string;
  readonly resource: Resource;
  readonly survey: SiteSurvey;
  /** Absent for a site that could not be asked. */
  readonly queue?: Queue;
}

const UNLIMITED_MINUTES = 999_999_999;
const TAGS = "GlueHostApplicationSoftwareRunTimeEnvironment";

export function managerOf({ manager }: Resource): Manager {
  return BATCH_SYSTEMS.find(({ name }) => name === manager.type)?.manager(manager) ?? shellManager(manager);
}

export function openSite(resource: Resource, env?: Environment): Site {
  return { resource, session: openSession(resource.session, env), manager: managerOf(resource) };
}

export async function homeOf({ resource, session }: Site): Promise<string> {
  return resource.session.homeDir ?? await runOrThrow(session, "find the home folder", 'printf %s "$HOME"');
}

function isWindowsOnly({ session, manager }: Resource): boolean {
  return ["mingw", "cmd"].includes(session.type) || ["wsh", "win"].includes(manager.type);
}

export async function surveySite({ resource, session, manager }: Site): Promise<SiteSurvey> {
  try {
    if (isWindowsOnly(resource)) throw new DroverError("its session or job manager works only on Windows");
    const { code, stdout, stderr } = await session.run(`echo @@host; uname -n; uname -m
(. /etc/os-release; echo "$NAME"; echo "$VERSION_ID") 2>/dev/null
echo @@home; echo "$HOME"
${manager.describe}`);
    if (code !== 0) throw new DroverError(lastLine(stderr) || `its scheduler answered with exit code ${code}`);
    const found = sections(stdout), [host = "", platform, system, release] = found.get("host")!.split("\n");
    const queues = manager.parseQueues(found).sort((one, other) => Number(other.isDefault) - Number(one.isDefault));
    if (queues.length === 0) throw new DroverError("its scheduler lists no such queue");
    return {
      host,
      platform,
      system,
      release,
      home: resource.session.homeDir ?? found.get("home")!.slice(0, -1),
      queues,
    };
  } catch (error) {
    if (!(error instanceof DroverError)) throw error;
    return { problem: causeOf(error), host: resource.session.host ?? "localhost", home: "", queues: [] };
  }
}

/** An absolute path on the site, from one that may be relative to the home or begin with `~/` or `$PERM_STORAGE`. */
export function sitePath({ session }: Resource, home: string, path: string): string {
  const expanded = path.replaceAll("$PERM_STORAGE", (name) => session.remPermDir ?? name);
  return posix.resolve(home, expanded.replace(/^(~|\$HOME)(\/|$)/, ""));
}

/** Where the site keeps the folders of jobs. */
export function jobsRoot(resource: Resource, home: string): string {
  return sitePath(resource, home, resource.session.remTmpDir ?? ".gmJobManager");
}

export function removeOnSite(path: string): string {
  return `chmod -R u+w ${shellQuote(path)} 2>/dev/null; rm -rf ${shellQuote(path)}`;
}

function queueAttributes(resource: Resource, queue: Queue): Attributes {
  const { freeCpus, runningJobs, waitingJobs } = queue;
  return {
    GlueCEStateStatus: queue.status,
    GlueCEInfoTotalCPUs: queue.totalCpus,
    GlueCEStateFreeCPUs: freeCpus,
    GlueCEStateFreeJobSlots: freeCpus,
    GlueCEStateRunningJobs: runningJobs,
    GlueCEStateWaitingJobs: waitingJobs,
    GlueCEStateTotalJobs: runningJobs + waitingJobs,
    GlueCEStateEstimatedResponseTime: freeCpus > 0 && waitingJobs === 0 ? 0 : 60 * (waitingJobs + 1),
    GlueCEPolicyMaxRunningJobs: queue.maxRunningJobs ?? queue.totalCpus,
    GlueCEPolicyMaxWallClockTime: queue.wallMinutes ?? UNLIMITED_MINUTES,
    GlueCEPolicyMaxCPUTime: queue.cpuMinutes ?? UNLIMITED_MINUTES,
    GlueHostMainMemoryRAMSize: queue.memory,
    GlueHostArchitectureSMPSize: queue.cpusPerHost,
    GPUsPerHost: queue.gpusPerHost,
    TotalHosts: queue.hosts,
    [TAGS]: [...new Set([...resource.tags ?? [], ...queue.features, ...supportsMpi(resource) ? ["MPICH"] : []])],
  };
}

/** A dotted name such as `storage.CloseSEs` makes a record. */
function ownAttributes(resource: Resource, queue: Queue | undefined): Attributes {
  const own: Record<string, Data> = Object.create(null);
  for (const { name, expression, queue: only } of resource.attributes ?? []) {
    if (only !== undefined && only !== queue?.name) continue;
    const path = name.split("."), last = path.pop()!;
    const record = path.reduce((outer, part) => (outer[part] ??= Object.create(null)) as typeof own, own);
    record[last] = expressionData(expression, name);
  }
  return own;
}

function candidateId(resource: Resource, survey: SiteSurvey, queue: Queue | undefined): string {
  return `${resource.session.host ?? survey.host}/${managerOf(resource).kind}-${queue?.name || resource.name}`;
}

/** One candidate for each queue. A site that could not be asked is one closed candidate. */
export function candidatesOf(resource: Resource, survey: SiteSurvey): QueueCandidate[] {
  return (survey.problem === undefined ? survey.queues : [undefined]).map((queue) => {
    const id = candidateId(resource, survey, queue);
    const attributes = {
      GlueCEUniqueID: id,
      GlueCEName: queue?.name || resource.name,
      GlueCEInfoHostName: queue?.server ?? resource.session.host ?? survey.host,
      GlueCEInfoLRMSType: managerOf(resource).kind,
      GlueCEStateStatus: "Closed",
      GlueHostArchitecturePlatformType: survey.platform,
      GlueHostOperatingSystemName: survey.system,
      GlueHostOperatingSystemRelease: survey.release,
      GlueHostNetworkAdapterOutboundIP: true,
      ...queue && queueAttributes(resource, queue),
      ...ownAttributes(resource, queue),
    };
    return { name: resource.name, id, attributes, resource, survey, queue, isHidden: queue?.isHidden };
  });
}
