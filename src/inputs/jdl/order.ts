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

/**
 * An attempt breaks when it fails through no exit code of its program. In gLite's words a break is shallow before the
 * Executable starts and deep after that, and each has its own count of retries. A final one is never retried.
 */
export type Break = "shallow" | "deep" | "final";

export interface NodeReport {
  readonly broke?: Break;
  readonly warnings?: string[];
}
