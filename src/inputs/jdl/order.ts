// What the coordinator tells a worker about a node, and what it hears back.
import type { JobDescription } from "../../languages/jdl/job.ts";

export const JDL_RUNNER = "jdl";

export interface NodeOrder {
  readonly job: JobDescription;
  /** The job has no nodes, so its outputs need no subfolder. */
  readonly isAlone: boolean;
  /** Other nodes take its outputs, and must know which entry gave which files. */
  readonly isProducer: boolean;
}

/** How far an attempt got before it broke. A final break is one that no retry can mend. */
export type Break = "shallow" | "deep" | "final";

export interface Report {
  readonly broke?: Break;
  readonly warnings?: string[];
}
