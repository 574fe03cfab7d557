// Matchmaking: which candidates may run a job, and which is best.
import { DroverError } from "../base/errors.ts";
import type { Attributes } from "../classad/data.ts";
import type { JobDescription } from "./job.ts";

/** A site, one queue of a batch site, or a host of an allocation. */
export interface Candidate {
  /** The site's name, as SubmitTo, Site and BannedSites give it. The queues of one site share it. */
  readonly name: string;
  /**
   * The Glue attributes, and two of drover's: GPUsPerHost (default 0) and TotalHosts (default: total CPUs over CPUs per
   * host). Names ignore case, and a later one wins. The old short names are added here.
   */
  readonly attributes: Attributes;
}

export type Request = Pick<JobDescription, "placement" | "resources" | "mpi">;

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
  /** Attributes that the job reads and no candidate has, to warn of. */
  readonly unknownAttributes: readonly string[];
}

export function matchSites<C extends Candidate>(
  _job: Request,
  _candidates: readonly C[],
  _options: MatchOptions<C> = {},
): Match<C> {
  throw new DroverError("jobs cannot be matched yet");
}

/** For NodesCollocation: the candidates that suit every job, in the order of the first. */
export function matchTogether<C extends Candidate>(
  _jobs: Iterable<Request>,
  _candidates: readonly C[],
  _options: MatchOptions<C> = {},
): Match<C> {
  throw new DroverError("jobs cannot be matched yet");
}

/** Jobs with equal keys match alike. */
export function matchKey(job: Request): string {
  return JSON.stringify([job.placement, job.resources, job.mpi]);
}
