// The work of `drover sites`, `list-match` and `eval`.
import process from "node:process";
import { ExitCode, Refusal } from "../base/errors.ts";
import { printError, printJson, printLine, printMessage, printWarning } from "../base/print.ts";
import { formatTable, printable } from "../base/table.ts";
import { formatDuration, formatSize } from "../base/units.ts";
import type { JobPlan } from "../jdl/job.ts";
import { loadJdl } from "../jdl/load.ts";
import { type Match, matchKey, matchSites } from "../jdl/match.ts";
import { loadResources } from "../sites/catalog.ts";
import type { Resource } from "../sites/resource.ts";
import type { QueueCandidate } from "../sites/site.ts";
import { findCandidates, resourcesFor } from "./candidates.ts";
import { activeJobs } from "./store.ts";

interface SiteOptions {
  resources?: string;
  json?: boolean;
}

export function printPlanNotes({ notices, warnings }: JobPlan): void {
  for (const line of [...notices, ...warnings]) printError(`${line}\n`);
}

export function matchWarnings(candidates: readonly QueueCandidate[], match: Match<QueueCandidate>): string[] {
  return [
    ...candidates.filter(({ queue }) => !queue).map(({ name, survey }) =>
      `${name} counts as Closed: ${survey.problem}`
    ),
    ...match.unknownAttributes.map((name) => `no site has the attribute ${name}`),
  ];
}

export async function sitesCommand(options: SiteOptions): Promise<void> {
  const candidates = await findCandidates(await loadResources(options.resources), activeJobs(), { fresh: true });
  if (options.json) {
    return printJson(candidates.map(({ name, id, resource, survey, queue, attributes }) => ({
      name,
      id,
      active: resource.active,
      status: queue?.status ?? "Closed",
      problem: survey.problem ?? null,
      attributes,
    })));
  }
  const rows = candidates.map(({ name, id, resource, queue }) => {
    const start = [resource.active ? name : `${name} (only by name)`, id, queue?.status ?? "Closed"];
    if (!queue) return [...start, "", "", "", "", ""];
    const limit = queue.wallMinutes === undefined ? "none" : formatDuration(queue.wallMinutes * 60);
    const load = [`${queue.freeCpus}/${queue.totalCpus}`, String(queue.runningJobs), String(queue.waitingJobs)];
    return [...start, ...load, formatSize(queue.memory), limit];
  });
  printLine(
    formatTable([["SITE", "ID", "STATUS", "FREE CPUS", "RUNNING", "WAITING", "MEMORY", "TIME LIMIT"], ...rows]),
  );
  for (const { name, survey } of candidates) {
    if (survey.problem) printLine(printable(`${name} cannot be reached: ${survey.problem}`));
  }
}

/** A name gives the site's default queue. */
export async function findCandidate(site: string, file: string | undefined): Promise<QueueCandidate> {
  const resources = await loadResources(file),
    isWanted = (name: string): boolean => name.toLowerCase() === site.toLowerCase();
  const asked = site.includes("/") ? resources : resources.filter(({ name }) => isWanted(name));
  const found = (await findCandidates(asked, activeJobs())).find(({ name, id }) => isWanted(name) || isWanted(id));
  if (!found) {
    throw new Refusal(`there is no site '${site}'; the sites are ${resources.map(({ name }) => name).join(", ")}`);
  }
  if (found.survey.problem) printWarning(`${found.name} counts as Closed: ${found.survey.problem}`);
  return found;
}

function matchAsJson({ matches, refused }: Match<QueueCandidate>): object {
  return {
    matches: matches.map(({ candidate, rank }) => ({ site: candidate.name, id: candidate.id, rank })),
    refused: refused.map(({ candidate, clause, value }) => ({ site: candidate.name, id: candidate.id, clause, value })),
  };
}

function printMatch(
  { matches, refused, misnamed }: Match<QueueCandidate>,
  node: string | undefined,
  ranks: boolean,
): void {
  const rows = matches.map((
    { candidate, rank },
  ) => [candidate.name, candidate.id, ...ranks ? [`${rank ?? "none"}`] : []]);
  if (rows.length > 0) {
    if (node !== undefined) printLine(`${printable(node)}:`);
    return printLine(formatTable(node === undefined ? rows : rows.map((row) => ["", ...row])));
  }
  printMessage(printable(`no site matches${node === undefined ? "" : ` ${node}`}${misnamed ? `: ${misnamed}` : ""}`));
  for (const { candidate, clause, value } of refused) {
    printError(`  ${printable(`${candidate.name} (${candidate.id}): ${clause} is ${value}`)}\n`);
  }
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

export async function listMatchCommand(
  file: string,
  options: SiteOptions & { rank?: boolean; ignoreRequirements?: boolean },
): Promise<void> {
  const plan = loadJdl(file, { requireFiles: false, ignoreRequirements: options.ignoreRequirements });
  printPlanNotes(plan);
  const warned = new Set<string>(), nodes = [];
  const warn = (warning: string): void => {
    if (!warned.has(warning)) printWarning(warning);
    warned.add(warning);
  };
  for await (const { name, match } of matchNodes(plan, await loadResources(options.resources), warn)) {
    if (match.matches.length === 0) process.exitCode = ExitCode.failed;
    if (options.json) nodes.push({ name, ...matchAsJson(match) });
    else printMatch(match, plan.kind === "job" ? undefined : name, options.rank ?? false);
  }
  if (options.json) printJson(plan.kind === "job" ? nodes[0] : { nodes });
}
