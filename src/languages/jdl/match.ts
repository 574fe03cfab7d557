// Matchmaking: which candidates may run a job, and which is best.
import { type Attributes, recordOf } from "../classad/data.ts";
import { Evaluator } from "../classad/evaluator.ts";
import { LimitExceeded } from "../classad/limits.ts";
import { numeric } from "../classad/operators.ts";
import { printExpression, printScalar } from "../classad/printer.ts";
import { quoted } from "../classad/source.ts";
import { ERROR, type Expression, Scope, type Value } from "../classad/syntax.ts";
import { truthOf, typeName } from "../classad/value.ts";
import { conditionsOf, IN_PRODUCTION, type MatchConditions, type MatchRequest } from "./conditions.ts";
import type { Placement } from "./job.ts";
import { siteScope } from "./site.ts";

/** A site, one queue of a batch site, or a host of an allocation. */
export interface MatchCandidate {
  /** The site's name, as SubmitTo, Site and BannedSites give it. The queues of one site share it. */
  readonly name: string;
  /**
   * The Glue attributes, and two of drover's: GPUsPerHost (default 0) and TotalHosts (default: total CPUs over CPUs per
   * host). Names ignore case, and a later one wins. The old short names are added here.
   */
  readonly attributes: Attributes;
  /** A queue that takes only the jobs that name it, by QueueName or by its GlueCEUniqueID. */
  readonly isHidden?: boolean;
}

export type { MatchRequest };

export interface MatchOptions<C> {
  /** A site's name or GlueCEUniqueID. Like SubmitTo, which it overrides, it bypasses Requirements. */
  readonly site?: string;
  /** Candidates that earlier attempts used. They come after the others. */
  readonly tried?: (candidate: C) => boolean;
  readonly random?: () => number;
}

export interface Match<C> {
  /** Best first. The rank is null if it is not a number. */
  readonly matches: readonly { readonly candidate: C; readonly rank: number | null }[];
  /** The first `&&` clause that was not true, and what it was instead. */
  readonly refused: readonly { readonly candidate: C; readonly clause: string; readonly value: string }[];
  /** With no match: whether the job should wait and be matched again, rather than be aborted. */
  readonly mayChange: boolean;
  /** Set when no candidate has the site, queue or batch system that was named: the reason to refuse the job. */
  readonly misnamed?: string;
  /** Set when the site that was named is used although it lacks room for the job: what it lacks. */
  readonly shortfall?: Failure;
  /** Attributes that the job reads and no candidate has, to warn of. */
  readonly unknownAttributes: readonly string[];
  /** The order is random, so the result must not be reused for other jobs with the same `matchKey`. */
  readonly random: boolean;
}

interface Failure {
  readonly clause: string;
  readonly value: string;
}

const NO_JOB = new Scope(recordOf({}));
/** With FuzzyRank, how many times likelier the best match is to be chosen than the worst. */
const FUZZY_ODDS = 8;

const same = (name: string, value: Value): boolean =>
  typeof value === "string" && name.toLowerCase() === value.toLowerCase();

/** Evaluates a job's conditions against one candidate. */
class CandidateEvaluator<C extends MatchCandidate> {
  readonly site: Scope;

  constructor(readonly candidate: C, private readonly random: () => number, overrides?: Attributes) {
    this.site = siteScope(overrides ? { ...candidate.attributes, ...overrides } : candidate.attributes);
  }

  evaluate(expression: Expression, evaluator = this.evaluator()): Value {
    try {
      return evaluator.evaluate(expression, NO_JOB);
    } catch (error) {
      if (error instanceof LimitExceeded) return ERROR;
      throw error;
    }
  }

  attribute(key: string): Value {
    const attribute = this.site.get(key);
    return attribute && this.evaluate({ ...attribute, kind: "name", key });
  }

  isNamed(name: string): boolean {
    return same(name, this.candidate.name) || same(name, this.attribute("glueceuniqueid"));
  }

  isOfferedTo({ queueName, sites }: Placement, site: string | undefined): boolean {
    if (!this.candidate.isHidden) return true;
    const isNamedBy = (name: string | undefined, key: string): boolean => !!name && same(name, this.attribute(key));
    return isNamedBy(queueName, "gluecename") || [site, ...sites].some((id) => isNamedBy(id, "glueceuniqueid"));
  }

  /** A lone Requirements must be exactly true, while `&&` takes a number as a condition. */
  firstFailure(clauses: Expression[], { exact = false, allowUndefined = false } = {}): Failure | undefined {
    const evaluator = this.evaluator();
    for (const clause of clauses) {
      const value = this.evaluate(clause, evaluator);
      if ((exact ? value : truthOf(value)) === true || (allowUndefined && value === undefined)) continue;
      return {
        clause: printExpression(clause),
        value: typeof value === "object" ? typeName(value) : printScalar(value),
      };
    }
    return undefined;
  }

  /** The first condition of the job that this candidate fails, ignoring its status. */
  whyUnsuitable(
    { sites, bannedSites }: Placement,
    conditions: MatchConditions,
    allowUndefined = false,
  ): Failure | undefined {
    const list = (names: readonly string[]): string => `{${names.map(printScalar).join(", ")}}`;
    const isListed = (names: readonly string[]): boolean => names.some((name) => this.isNamed(name));
    if (sites.length > 0 && !isListed(sites)) return { clause: `Site = ${list(sites)}`, value: "false" };
    if (isListed(bannedSites)) return { clause: `BannedSites = ${list(bannedSites)}`, value: "false" };
    return this.firstFailure(conditions.required, { exact: conditions.required.length === 1, allowUndefined }) ??
      this.firstFailure(conditions.added, { allowUndefined });
  }

  /** Whether it might qualify once back in Production. A site that cannot be queried lacks most of its figures. */
  isOnlyClosed(placement: Placement, conditions: MatchConditions): boolean {
    const back = new CandidateEvaluator(this.candidate, this.random, { gluecestatestatus: "Production" });
    return !back.whyUnsuitable(placement, conditions, same("Closed", this.attribute("gluecestatestatus")));
  }

  private evaluator(): Evaluator {
    return new Evaluator({ site: this.site, random: this.random });
  }
}

/** Keeps those with the site, batch system and queue that the job names. */
function narrow<C extends MatchCandidate>(
  all: CandidateEvaluator<C>[],
  { batchSystem, queueName }: Placement,
  site: string | undefined,
): { left: CandidateEvaluator<C>[]; refused: Match<C>["refused"]; misnamed?: string } {
  const attribute = (key: string) => (entry: CandidateEvaluator<C>): Value => entry.attribute(key);
  const filters = [
    ["SubmitTo", "site", site, ({ candidate }: CandidateEvaluator<C>): Value => candidate.name],
    ["BatchSystem", "batch system", batchSystem?.replace(/^torque$/i, "pbs"), attribute("glueceinfolrmstype")],
    ["QueueName", "queue", queueName, attribute("gluecename")],
  ] as const;
  const refused: Match<C>["refused"][number][] = [];
  let left = all;
  for (const [name, noun, wanted, valueOf] of filters) {
    if (wanted === undefined) continue;
    const fits = (one: CandidateEvaluator<C>): boolean =>
      noun === "site" ? one.isNamed(wanted) : same(wanted, valueOf(one));
    const clause = `${name} = ${printScalar(wanted)}`;
    for (const one of left) if (!fits(one)) refused.push({ candidate: one.candidate, clause, value: "false" });
    const choices = [...new Set(left.map(valueOf))].filter((value) => typeof value === "string").join(", ");
    left = left.filter(fits);
    if (left.length === 0) {
      return { left, refused, misnamed: `there is no ${noun} ${quoted(wanted)}; the choice is: ${choices}` };
    }
  }
  return { left, refused };
}

function descending(a: number | null, b: number | null): number {
  return a === b ? 0 : a === null ? 1 : b === null ? -1 : b - a;
}

function asNumber(value: Value): number | null {
  const number = Number(numeric(value) ?? NaN);
  return Number.isNaN(number) ? null : number;
}

/** A weighted shuffle. Only the order of the ranks counts, because their scale is the user's own. */
function fuzzy<T extends { rank: number | null }>(bestFirst: T[], random: () => number): T[] {
  const ranks = [...new Set(bestFirst.map(({ rank }) => rank))];
  const weight = ({ rank }: T): number => FUZZY_ODDS ** (-ranks.indexOf(rank) / Math.max(ranks.length - 1, 1));
  return bestFirst.map((match) => ({ match, draw: random() ** (1 / weight(match)) }))
    .sort((a, b) => b.draw - a.draw).map(({ match }) => match);
}

export function matchSites<C extends MatchCandidate>(
  job: MatchRequest,
  candidates: readonly C[],
  { site = job.placement.submitTo, tried, random = Math.random }: MatchOptions<C> = {},
): Match<C> {
  const { placement } = job;
  const conditions = conditionsOf(job);
  const all = candidates.map((candidate) => new CandidateEvaluator(candidate, random))
    .filter((entry) => entry.isOfferedTo(placement, site));
  const { left, misnamed, ...narrowed } = narrow(all, placement, site);
  const refused = [...narrowed.refused];
  let mayChange = conditions.changesOverTime && !misnamed;
  const suitable = left.filter((entry) => {
    const notInProduction = entry.firstFailure([IN_PRODUCTION]);
    if (site !== undefined) return !notInProduction && !entry.firstFailure(conditions.added);
    const isOnlyClosed = notInProduction !== undefined && entry.isOnlyClosed(placement, conditions);
    mayChange ||= isOnlyClosed;
    const failure = isOnlyClosed ? notInProduction : entry.whyUnsuitable(placement, conditions) ?? notInProduction;
    if (failure) refused.push({ candidate: entry.candidate, ...failure });
    return !failure;
  });
  // A site that was named is used whatever it says of itself, though its queues with room go first.
  const isForced = site !== undefined && suitable.length === 0;
  const shortfall = isForced ? left[0]?.firstFailure(conditions.added, { allowUndefined: true }) : undefined;
  const ranked = (isForced ? left : suitable).map((entry) => ({
    candidate: entry.candidate,
    rank: asNumber(entry.evaluate(conditions.rank)),
    free: asNumber(entry.attribute("gluecestatefreecpus")),
  })).sort((a, b) => descending(a.rank, b.rank) || descending(a.free, b.free));
  const matches = (placement.fuzzyRank ? fuzzy(ranked, random) : ranked).map(({ candidate, rank }) => ({
    candidate,
    rank,
  }));
  if (tried) matches.sort((a, b) => Number(tried(a.candidate)) - Number(tried(b.candidate)));
  const unknown = site !== undefined
    ? []
    : [...conditions.reads].filter(([key]) => !all.some(({ site }) => site.get(key)));
  const unknownAttributes = unknown.map(([, name]) => name);
  return { matches, refused, mayChange, misnamed, shortfall, unknownAttributes, random: conditions.random };
}

/** For NodesCollocation: the candidates that suit every job, in the order of the first. */
export function matchTogether<C extends MatchCandidate>(
  jobs: Iterable<MatchRequest>,
  candidates: readonly C[],
  options: MatchOptions<C> = {},
): Match<C> {
  const distinct = new Map<string, MatchRequest>();
  for (const job of jobs) distinct.set(matchKey(job), job);
  const each = [...distinct.values()].map((job) => matchSites(job, candidates, options));
  const suitsAll = (candidate: C): boolean =>
    each.every(({ matches }) => matches.some((one) => one.candidate === candidate));
  const refusalOf = (match: Match<C>, candidate: C): Match<C>["refused"] => {
    return match.refused.filter((refusal) => refusal.candidate === candidate);
  };
  return {
    matches: each[0]?.matches.filter(({ candidate }) => suitsAll(candidate)) ?? [],
    refused: candidates.flatMap((candidate) => each.flatMap((match) => refusalOf(match, candidate)).slice(0, 1)),
    mayChange: candidates.some((candidate) =>
      each.every((match) => match.mayChange || refusalOf(match, candidate).length === 0)
    ),
    misnamed: each.find((match) => match.misnamed)?.misnamed,
    unknownAttributes: [...new Set(each.flatMap((match) => match.unknownAttributes))],
    random: each.some((match) => match.random),
  };
}

/** Caches the JSON of each part. Most nodes share the same objects. */
const KEY_PARTS = new WeakMap<object, string>();

function keyPart(part: object): string {
  if (!KEY_PARTS.has(part)) KEY_PARTS.set(part, JSON.stringify(part));
  return KEY_PARTS.get(part)!;
}

/** Jobs with equal keys match alike. */
export function matchKey({ placement, resources, mpi }: MatchRequest): string {
  return `${mpi}${keyPart(resources)}${keyPart(placement)}`;
}
