// What a job asks of a site, as a list of clauses: its Requirements, and then the conditions that drover adds.
import { DETACHED_NESTING } from "../classad/detach.ts";
import { REBINDS_OTHER } from "../classad/functions.ts";
import { parseExpression } from "../classad/parser.ts";
import { printScalar } from "../classad/printer.ts";
import { SourceText } from "../classad/source.ts";
import { childrenOf, type Expression } from "../classad/syntax.ts";
import type { JobDescription } from "./job.ts";
import { currentName } from "./site.ts";

export type MatchRequest = Pick<JobDescription, "placement" | "resources" | "mpi">;

export interface MatchConditions {
  readonly required: Expression[];
  readonly added: Expression[];
  readonly rank: Expression;
  /** The site attributes that the job reads, as it spells them, by key. */
  readonly reads: Map<string, string>;
  /** Requirements reads load figures, the time or a random number. */
  readonly changesOverTime: boolean;
  /** The order of the matches is random, through FuzzyRank or `random()`. */
  readonly random: boolean;
}

const TAGS = "other.GlueHostApplicationSoftwareRunTimeEnvironment";
const LOAD_FIGURE = /^gluecestate(?!status$)/;

function parse(text: string): Expression {
  return parseExpression(new SourceText("Requirements", text), {}, DETACHED_NESTING);
}

export const IN_PRODUCTION = parse('other.GlueCEStateStatus == "Production"');

function clausesOf(expression: Expression): Expression[] {
  const isConjunction = expression.kind === "chain" && expression.operators[0] === "&&";
  return isConjunction ? expression.items.flatMap(clausesOf) : [expression];
}

function addedConditions({ placement, resources, mpi }: MatchRequest): string[] {
  const { cpus, hosts, leastCpusPerHost = 1, gpusPerHost, seconds } = resources;
  const perHost = Math.max(leastCpusPerHost, hosts ? Math.ceil(cpus / hosts) : 1);
  const conditions = [...placement.tags, ...mpi ? ["MPICH"] : []].map((tag) => `Member(${printScalar(tag)}, ${TAGS})`);
  if (cpus > 1) conditions.push(`other.GlueCEInfoTotalCPUs >= ${cpus}`);
  if (perHost > 1) conditions.push(`other.GlueHostArchitectureSMPSize >= ${perHost}`);
  if (hosts && hosts > 1) conditions.push(`other.TotalHosts >= ${hosts}`);
  if (gpusPerHost > 0) conditions.push(`other.GPUsPerHost >= ${gpusPerHost}`);
  if (seconds) {
    const minutes = Math.ceil(seconds / 60);
    conditions.push(`other.GlueCEPolicyMaxWallClockTime >= ${minutes}`, `other.GlueCEPolicyMaxCPUTime >= ${minutes}`);
  }
  return conditions;
}

interface Usage {
  readonly reads: Map<string, string>;
  readonly calls: Set<string>;
}

/** Within `anyMatch` and its kin, `other.` is not the site. */
function noteUsage(expression: Expression, usage: Usage, otherIsSite = true): Usage {
  const ofSite = expression.kind === "select" && expression.base.kind === "prefix" && otherIsSite;
  if (ofSite || expression.kind === "name") usage.reads.set(currentName(expression.key), expression.name);
  if (expression.kind === "index" && expression.base.kind === "prefix" && expression.index.kind === "literal") {
    const name = expression.index.value;
    if (otherIsSite && typeof name === "string") usage.reads.set(currentName(name.toLowerCase()), name);
  }
  if (expression.kind === "call") usage.calls.add(expression.key);
  const rebinds = expression.kind === "call" && REBINDS_OTHER.has(expression.key);
  childrenOf(expression).forEach((child, index) => noteUsage(child, usage, otherIsSite && !(rebinds && index === 1)));
  return usage;
}

export function conditionsOf(job: MatchRequest): MatchConditions {
  const defaultRank = job.mpi ? "other.GlueCEStateFreeCPUs" : "-other.GlueCEStateEstimatedResponseTime";
  const [requirements, rank] = [parse(job.placement.requirements), parse(job.placement.rank ?? defaultRank)];
  const usage = noteUsage(requirements, { reads: new Map(), calls: new Set() });
  const changesOverTime = usage.calls.has("time") || usage.calls.has("random") ||
    [...usage.reads.keys()].some((key) => LOAD_FIGURE.test(key));
  if (job.placement.rank) noteUsage(rank, usage);
  const random = job.placement.fuzzyRank || usage.calls.has("random");
  return {
    required: clausesOf(requirements),
    added: addedConditions(job).map(parse),
    rank,
    reads: usage.reads,
    changesOverTime,
    random,
  };
}
