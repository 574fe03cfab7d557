// The candidates for matchmaking: what the sites said within the last 30 seconds, plus drover's own jobs since.
import { createHash } from "node:crypto";
import type { JobPlan } from "../../languages/jdl/job.ts";
import { type Match, matchKey, type MatchRequest, matchSites } from "../../languages/jdl/match.ts";
import type { Queue } from "../../system/batch/manager.ts";
import { type Resource, resourceKey, schedulerPeriod } from "../resource.ts";
import type { Environment } from "../../system/system.ts";
import { candidatesOf, openSite, type QueueCandidate, type SiteSurvey, surveySite } from "../site.ts";
import { isHandedOver, type JobRecord, now, STORE_VERSION } from "./record.ts";
import { activeJobs, makePrivateFolder, readText, storePath, writeJson } from "./store.ts";

interface DatedSurvey {
  readonly version: number;
  readonly time: number;
  readonly survey: SiteSurvey;
}

export interface SurveyOptions {
  readonly environment?: Environment;
  readonly fresh?: boolean;
}

/** Failures are remembered by this process alone: the next command may have the key or the network that it lacks. */
const asked = new Map<string, { time: number; answer: Promise<DatedSurvey> }>();

/** A file in the store about one site. */
export function siteFile(resource: Resource, ending: string): string {
  const name = createHash("sha256").update(resourceKey(resource)).digest("hex").slice(0, 16);
  return `${makePrivateFolder(storePath("sites"))}/${name}.${ending}`;
}

function surveyOf(resource: Resource, { environment, fresh }: SurveyOptions): Promise<DatedSurvey> {
  const path = siteFile(resource, "json");
  const isRecent = (time: number): boolean =>
    !fresh && Math.abs(now() - time) < Math.min(30, schedulerPeriod(resource));
  const stored: DatedSurvey | undefined = JSON.parse(readText(path) ?? "null");
  if (stored?.version === STORE_VERSION && isRecent(stored.time)) return Promise.resolve(stored);
  const earlier = asked.get(path), time = now();
  if (earlier && isRecent(earlier.time)) return earlier.answer;
  const answer = surveySite(openSite(resource, environment)).then((survey) => {
    const dated = { version: STORE_VERSION, time, survey };
    if (survey.problem === undefined) writeJson(path, dated);
    return dated;
  });
  asked.set(path, { time, answer });
  return answer;
}

export function cpusTaken(job: JobRecord): number {
  const { cpus, wholeHosts, hosts = 1 } = job.spec.description.resources;
  return wholeHosts ? Math.max(cpus, hosts * job.attempts.at(-1)!.queue.cpusPerHost) : cpus;
}

/** A scheduler's figures lack the jobs placed after it was asked. A shell site has no figures but these. */
function withOwnJobs(resource: Resource, queue: Queue, since: number, jobs: readonly JobRecord[]): Queue {
  const counted = { ...queue };
  for (const job of jobs) {
    const attempt = job.attempts.at(-1);
    if (attempt?.site !== resource.name || attempt.queue.name !== queue.name) continue;
    if (job.state !== "Ready" && !isHandedOver(job)) continue;
    if (resource.manager.type !== "bsh" && isHandedOver(job) && attempt.placedAt < since) continue;
    counted[cpusTaken(job) <= counted.freeCpus || job.state === "Running" ? "runningJobs" : "waitingJobs"]++;
    counted.freeCpus = Math.max(0, counted.freeCpus - cpusTaken(job));
  }
  return counted;
}

export async function findCandidates(
  resources: readonly Resource[],
  ownJobs: readonly JobRecord[],
  options: SurveyOptions = {},
): Promise<QueueCandidate[]> {
  const surveys = await Promise.all(resources.map((resource) => surveyOf(resource, options)));
  return resources.flatMap((resource, index) => {
    const { time, survey } = surveys[index]!;
    const queues = survey.queues.map((queue) => withOwnJobs(resource, queue, time, ownJobs));
    return candidatesOf(resource, { ...survey, queues });
  });
}

export function matchWarnings(candidates: readonly QueueCandidate[], match: Match<QueueCandidate>): string[] {
  return [
    ...candidates.filter(({ queue }) => !queue).map(({ name, survey }) =>
      `${name} counts as Closed: ${survey.problem}`
    ),
    ...match.shortfall ? [`the named site may be too small for the job: ${match.shortfall.clause} is false`] : [],
    ...match.unknownAttributes.map((name) => `no site has the attribute ${name}`),
  ];
}

/** The resources worth asking for a job: the one that it names, or else the active ones and those that it lists. */
export function resourcesFor(resources: readonly Resource[], { placement }: MatchRequest, site?: string): Resource[] {
  const isNamed = (resource: Resource, name: string): boolean => resource.name.toLowerCase() === name.toLowerCase();
  const wanted = site ?? placement.submitTo;
  if (wanted === undefined) {
    return resources.filter((resource) => resource.active || placement.sites.some((name) => isNamed(resource, name)));
  }
  const named = resources.find((resource) => isNamed(resource, wanted));
  return named ? [named] : [...resources];
}

export async function* matchNodes(
  plan: JobPlan,
  resources: readonly Resource[],
  warn: (text: string) => void = () => {},
): AsyncGenerator<{ name: string; match: Match<QueueCandidate> }> {
  const known = new Map<string, Match<QueueCandidate>>(), jobs = activeJobs();
  for (let index = 0; index < plan.nodeCount; index++) {
    const job = plan.node(index), key = matchKey(job);
    if (known.get(key)?.random ?? true) {
      const candidates = await findCandidates(resourcesFor(resources, job), jobs);
      known.set(key, matchSites(job, candidates));
      for (const warning of matchWarnings(candidates, known.get(key)!)) warn(warning);
    }
    yield { name: plan.nodeName(index), match: known.get(key)! };
  }
}
