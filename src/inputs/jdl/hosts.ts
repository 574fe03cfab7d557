// Matches each node against the hosts of the run, and ties it to those that qualify.
import { machine } from "node:os";
import { Refusal } from "../../base/errors.ts";
import { counted } from "../../base/units.ts";
import { State } from "../../engine/graph/graph.ts";
import type { Host } from "../../engine/graph/workflow.ts";
import type { Resources } from "../../languages/jdl/job.ts";
import {
  type Match,
  type MatchCandidate,
  type MatchRequest,
  matchSites,
  matchTogether,
} from "../../languages/jdl/match.ts";
import { readSystemFile } from "../../system/system.ts";
import { loadResources } from "../../sites/catalog.ts";
import { queueOfHost } from "../../system/batch/manager.ts";
import { isRemote, type Resource } from "../../sites/resource.ts";
import { candidatesOf } from "../../sites/site.ts";
import type { JdlWorkflow } from "./workflow.ts";

const HOSTS_NAMED = 5;
/** Each order of the hosts is a queue in the scheduler, so nodes that are ranked by chance share this many. */
const RANDOM_ORDERS = 16;

type HostCandidate = MatchCandidate & { readonly host: Host };

/** The hosts take their tags and further attributes from the first site that is this machine's shell. */
async function localSite(): Promise<Resource> {
  const resources = await loadResources(undefined, { seeksSchedulers: false });
  return resources.find((resource) => !isRemote(resource) && resource.manager.type === "bsh")!;
}

/** An idle host, taken to run the same system as this one. */
function describeHosts(site: Resource, hosts: readonly Host[]): HostCandidate[] {
  const osRelease = readSystemFile("/etc/os-release") ?? "";
  const field = (name: string): string | undefined => new RegExp(`^${name}="?(.*?)"?$`, "m").exec(osRelease)?.[1];
  const system = { platform: machine(), system: field("NAME"), release: field("VERSION_ID"), home: "" };
  const resource = { ...site, session: { ...site.session, host: undefined } };
  return hosts.map((host) => {
    const { name, cpus, memory, gpuCount } = host;
    const queue = queueOfHost(cpus, memory, gpuCount);
    return { ...candidatesOf(resource, { host: name, ...system, queues: [queue] })[0]!, name, host };
  });
}

/** What a job asks of each of its hosts. The scheduler sees to the totals. */
function perHost({ placement, resources }: MatchRequest, site: Resource, isOnOneHost: boolean): MatchRequest {
  const { cpus, hosts = isOnOneHost ? 1 : cpus, leastCpusPerHost = 1, gpusPerHost } = resources;
  const least = Math.max(leastCpusPerHost, Math.ceil(cpus / hosts));
  const isHere = (name: string | undefined): boolean => name?.toLowerCase() === site.name.toLowerCase();
  return {
    mpi: false,
    resources: { cpus: 1, leastCpusPerHost: least, gpusPerHost, wholeHosts: false },
    placement: {
      ...placement,
      submitTo: isHere(placement.submitTo) ? undefined : placement.submitTo,
      sites: placement.sites.some(isHere) ? [] : placement.sites,
    },
  };
}

function refusal(who: string, { refused, misnamed }: Match<HostCandidate>): Refusal {
  const lines = refused.slice(0, HOSTS_NAMED).map((one) => `  ${one.candidate.name}: ${one.clause} is ${one.value}`);
  if (refused.length > lines.length) lines.push(`  and ${counted(refused.length - lines.length, "more host")}`);
  if (misnamed) lines.splice(0, Infinity, `  ${misnamed}`);
  const areTooSmall = !misnamed && refused.every(({ clause }) => /^other\.(GPUsPerHost|\w+SMPSize) >=/.test(clause));
  if (!areTooSmall) lines.push("--ignore-requirements runs a file that was written for other sites");
  return new Refusal([`no compatible resources for ${who}`, ...lines].join("\n"));
}

/** The scheduler gives a job whole hosts once it asks for more CPUs than any one has. */
function cpusToReserve({ cpus, hosts = 1, wholeHosts }: Resources, eligible: readonly Host[]): number {
  if (hosts === 1 && !wholeHosts) return cpus;
  const largest = eligible.reduce((most, host) => Math.max(most, host.cpus), 0);
  const total = eligible.reduce((sum, host) => sum + host.cpus, 0);
  return Math.max(cpus, Math.min(total, hosts === 1 ? largest : (hosts - 1) * largest + 1));
}

export async function fitToHosts(
  { graph, classes, plan }: JdlWorkflow,
  hosts: readonly Host[],
  warn: (text: string) => void,
): Promise<void> {
  const site = await localSite();
  const candidates = describeHosts(site, hosts);
  const open = classes.map(({ request, tasks }) => ({
    request,
    asked: perHost(request, site, plan.collocate),
    tasks: tasks.filter((task) => graph.stateOf(task) !== State.done),
  })).filter(({ tasks }) => tasks.length > 0);
  const together = plan.collocate ? matchTogether(open.map(({ asked }) => asked), candidates) : undefined;
  const unknown = new Set<string>();
  for (const { request: { resources }, asked, tasks } of open) {
    const who = together ? "all nodes on one host" : graph.id(tasks[0]!);
    const match = together ? { ...together, matches: together.matches.slice(0, 1) } : matchSites(asked, candidates);
    for (const name of match.unknownAttributes) {
      if (!unknown.has(name)) warn(`the job reads ${name}, which no host has`);
      unknown.add(name);
    }
    if (match.matches.length === 0) throw refusal(who, match);
    if (match.matches.length < (resources.hosts ?? 1)) {
      throw new Refusal(
        `no compatible resources for ${who}: HostNumber is ${resources.hosts}, but it can use ` +
          counted(match.matches.length, "host"),
      );
    }
    const draws = match.random && !together ? Math.min(RANDOM_ORDERS, tasks.length) : 1;
    const base = graph.requestOf(tasks[0]!);
    const requests = Array.from({ length: draws }, (_, draw) => {
      const drawn = draw === 0 ? match : matchSites(asked, candidates);
      const { matches } = drawn.matches.length > 0 ? drawn : match;
      const eligible = matches.map(({ candidate }) => candidate.host);
      const isIndifferent = matches.length === hosts.length && matches[0]!.rank === matches.at(-1)!.rank;
      const pool = isIndifferent ? undefined : eligible.map(({ index }) => index).join(",");
      return { ...base, pool, cpus: Math.max(base.cpus, cpusToReserve(resources, eligible)) };
    });
    if (requests.every(({ pool, cpus }) => pool === undefined && cpus === base.cpus)) continue;
    tasks.forEach((task, at) => graph.setRequest(task, requests[at % draws]!));
  }
}

/** For an elastic run. Nodes wait for a host that matches, and whole hosts are taken to be as large as `own`. */
export async function fitToChangingHosts({ graph, classes, plan, matchers }: JdlWorkflow, own: Host): Promise<void> {
  const site = await localSite();
  const described = new WeakMap<Host, HostCandidate>();
  const candidateOf = (host: Host): HostCandidate =>
    described.get(host) ?? described.set(host, describeHosts(site, [host])[0]!).get(host)!;
  const asked = classes.map(({ request }) => perHost(request, site, plan.collocate));
  classes.forEach(({ request: { resources }, tasks }, at) => {
    const pool = `class ${at}`, base = graph.requestOf(tasks[0]!);
    matchers.set(pool, (hosts) => {
      const candidates = hosts.map(candidateOf);
      const { matches } = plan.collocate ? matchTogether(asked, candidates) : matchSites(asked[at]!, candidates);
      const indexes = matches.map(({ candidate }) => candidate.host.index);
      // The oldest host stays the same when a better one joins.
      return plan.collocate ? indexes.sort((left, right) => left - right).slice(0, 1) : indexes;
    });
    const cpus = Math.max(base.cpus, cpusToReserve(resources, Array(resources.hosts ?? 1).fill(own)));
    for (const task of tasks) graph.setRequest(task, { ...base, pool, cpus });
  });
}
