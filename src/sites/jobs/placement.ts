// From Waiting to Ready: chooses a site, and gives the job a place there when the site has room.
import { existsSync, rmSync } from "node:fs";
import { join } from "node:path";
import { Refusal } from "../../base/errors.ts";
import type { JobDescription } from "../../languages/jdl/job.ts";
import { type Match, matchSites, matchTogether } from "../../languages/jdl/match.ts";
import { type Resource, supportsMpi } from "../resource.ts";
import { jobsRoot, type QueueCandidate, sitePath } from "../site.ts";
import { cpusTaken, findCandidates, resourcesFor, siteFile } from "./candidates.ts";
import { withLock } from "../../system/lock/lock.ts";
import {
  isFleet,
  isHandedOver,
  type JobAttempt,
  type JobRecord,
  type JobSpec,
  moveTo,
  now,
  resourceOf,
} from "./record.ts";
import { activeJobs, environmentOf, namesIn, readJobs, saveJob, touch } from "./store.ts";

const DAY = 86_400;
const REMATCH_SECONDS = 30;

export interface Choice {
  readonly match: Match<QueueCandidate>;
  /** Absent if no site can take the job at present. */
  readonly best?: QueueCandidate;
  /** Without `best`: why not, and whether that may change. */
  readonly reason: string;
  readonly mayChange: boolean;
}

function chooseSite(
  spec: JobSpec,
  candidates: readonly QueueCandidate[],
  earlier: readonly JobAttempt[] = [],
): Choice {
  const tried = ({ id }: QueueCandidate): boolean => earlier.some(({ candidate }) => candidate === id);
  // A workflow's next allocation must be where its files are.
  const site = spec.workflow && earlier.length > 0 ? earlier[0]!.candidate : spec.site;
  const match = matchSites(spec.description, candidates, { site, tried });
  const usable = match.matches.map(({ candidate }) => candidate)
    .filter(({ queue, resource }) => queue && (!spec.description.mpi || supportsMpi(resource)));
  if (spec.preferDefaultQueue || (site ?? spec.description.placement.submitTo) !== undefined) {
    const order = (one: QueueCandidate): number =>
      4 * Number(tried(one)) + 2 * Number(one.name === "local") + Number(!one.queue!.isDefault);
    usable.sort((one, other) => order(one) - order(other));
  }
  const silent = candidates.filter(({ queue }) => !queue);
  const causes = [
    ...silent.map(({ name, survey }) => `${name} cannot be reached: ${survey.problem}`),
    ...match.refused.filter(({ candidate }) => candidate.queue)
      .map(({ candidate, clause, value }) => `${candidate.id}: ${clause} is ${value}`),
  ];
  const isUnsure = silent.length > 0 && (match.misnamed !== undefined || match.matches.length > 0);
  const detail = (isUnsure ? undefined : match.misnamed) ?? causes.slice(0, 3).join("; ");
  const reason = `no compatible resources${detail && ` (${detail}${causes.length > 3 ? "; and more" : ""})`}`;
  return { match, best: usable[0], reason, mayChange: match.mayChange || isUnsure };
}

/** Whether no site suits the job, and one would but for what `--ignore-requirements` drops. */
function isForOtherSites(job: JobDescription, candidates: readonly QueueCandidate[]): boolean {
  const suits = (placement: JobDescription["placement"]): boolean =>
    matchSites({ ...job, placement }, candidates).matches.length > 0;
  const { fuzzyRank, bannedSites } = job.placement;
  return !suits(job.placement) && suits({ requirements: "true", sites: [], tags: [], fuzzyRank, bannedSites });
}

/**
 * Asks the sites. A job that names a site or queue which does not exist is refused.
 * `written` is the job as its JDL file has it, if there is one.
 */
export async function matchJob(
  spec: JobSpec,
  written?: JobDescription,
): Promise<Choice & { candidates: QueueCandidate[] }> {
  const candidates = await findCandidates(resourcesFor(spec.resources, spec.description, spec.site), activeJobs());
  const choice = chooseSite(spec, candidates), isHopeless = !choice.best && !choice.mayChange;
  const advice = isHopeless && written && isForOtherSites(written, candidates)
    ? "; --ignore-requirements runs a file that was written for other sites"
    : "";
  if (choice.match.misnamed !== undefined && !choice.mayChange) throw new Refusal(choice.match.misnamed + advice);
  return { ...choice, reason: choice.reason + advice, candidates };
}

export function workFolderOf(spec: JobSpec, resource: Resource, home: string): string | undefined {
  return spec.workFolder === undefined ? undefined : sitePath(resource, home, spec.workFolder);
}

export function newAttempt(job: JobRecord, chosen: QueueCandidate): JobAttempt {
  const { resource, survey: { home }, queue } = chosen;
  const top = `${jobsRoot(resource, home)}/${job.id}-${job.token}`, folder = `${top}/${job.attempts.length + 1}`;
  const workFolder = workFolderOf(job.spec, resource, home) ?? `${job.spec.workflow ? top : folder}/work`;
  return { site: resource.name, candidate: chosen.id, queue: queue!, placedAt: now(), home, folder, workFolder };
}

/** Matches a job to a site. `others` are the unfinished jobs, whose load on the sites counts. */
export async function placeJob(job: JobRecord, others: readonly JobRecord[]): Promise<void> {
  const { spec } = job, before = JSON.stringify([job.state, job.reason]);
  if (job.state === "Submitted") moveTo(job, "Waiting");
  const resources = resourcesFor(spec.resources, spec.description, spec.site);
  const candidates = await findCandidates(resources, others, { environment: environmentOf(job.id) });
  const { best, reason, mayChange } = chooseSite(spec, candidates, job.attempts);
  if (now() > (spec.description.expiryTime ?? (best ? Infinity : job.history.at(-1)!.time + DAY))) {
    moveTo(job, "Aborted", `it was still waiting at its ExpiryTime${best ? "" : `: ${reason}`}`);
  } else if (best) {
    job.attempts.push(newAttempt(job, best));
    job.diagnostics.push({ stage: "matchmaking", text: `attempt ${job.attempts.length} goes to ${best.id}` });
    moveTo(job, "Ready");
  } else if (mayChange) job.reason = reason;
  else moveTo(job, "Aborted", reason);
  if (JSON.stringify([job.state, job.reason]) !== before) saveJob(job);
}

/** NodesCollocation: finds the one site for a Waiting composite job, or gives the job a time to try again. */
export async function placeTogether(job: JobRecord, nodes: readonly JobDescription[]): Promise<void> {
  const resources = [...new Set(nodes.flatMap((node) => resourcesFor(job.spec.resources, node)))];
  const candidates = await findCandidates(resources, activeJobs(), { environment: environmentOf(job.id) });
  const { matches, refused, mayChange } = matchTogether(nodes, candidates);
  const causes = refused.slice(0, 3).map(({ candidate, clause, value }) => `${candidate.id}: ${clause} is ${value}`);
  const reason = `no compatible resources for all nodes together (${causes.join("; ")})`;
  const expiry = nodes[0]!.expiryTime ?? job.history.at(-1)!.time + DAY;
  const commonSite = matches.find(({ candidate }) => candidate.queue)?.candidate.id;
  if (commonSite !== undefined) Object.assign(job, { commonSite, reason: undefined, notBefore: undefined });
  else if (mayChange && now() < expiry) Object.assign(job, { reason, notBefore: now() + REMATCH_SECONDS });
  else moveTo(job, "Aborted", reason);
}

/** Gives a Ready job a place on its site, or says why it must wait for one. */
export async function claimPlace(job: JobRecord): Promise<string | undefined> {
  const resource = resourceOf(job), { jobsLimit, type } = resource.manager, places = siteFile(resource, "places");
  if (jobsLimit === 0 || (jobsLimit === undefined && type !== "bsh") || job.spec.stageOnly) return undefined;
  if (isFleet(job.spec)) return undefined;
  const placeOf = ({ id, attempts }: JobRecord): string => `${attempts.length}.${id}`;
  if (existsSync(join(places, placeOf(job)))) return undefined;
  return await withLock(siteFile(resource, "lock"), () => {
    const names = namesIn(places), ids = new Set(names.map((name) => name.slice(name.indexOf(".") + 1)));
    const holders = readJobs([...ids])
      .filter((other) => names.includes(placeOf(other)) && (other.state === "Ready" || isHandedOver(other)));
    for (const name of names) if (!holders.some((holder) => placeOf(holder) === name)) rmSync(join(places, name));
    if (jobsLimit !== undefined && holders.length >= jobsLimit) {
      return `waiting for a place: ${resource.name} has a jobs_limit of ${jobsLimit}`;
    }
    const cpus = [job, ...holders].reduce((sum, holder) => sum + cpusTaken(holder), 0);
    if (jobsLimit === undefined && holders.length > 0 && cpus > job.attempts.at(-1)!.queue.totalCpus) {
      return `waiting for free CPUs on ${resource.name}`;
    }
    touch(join(places, placeOf(job)));
  });
}
