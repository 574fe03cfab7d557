// What the coordinator tells a worker to do for a node, and what it hears back.
import { signalOf } from "../../base/status.ts";
import type { NodeScript } from "./dag.ts";
import type { CondorJob } from "./submit/job.ts";

export const CONDOR_RUNNER = "condor";

/** DAGMan's exit value for a job that could not be submitted. */
export const SUBMIT_FAILED = -1001;

/** How far one try of a node has come. */
export interface NodeProgress {
  /** What is to run next. */
  readonly stage: "pre" | "job" | "post";
  readonly preCode?: number;
  /** The exit value of the first process that failed, or 0. */
  readonly jobCode?: number;
  /** Of every process. Null is for one that was removed because another failed. */
  readonly processCodes?: readonly (number | null)[];
  /** Why the job failed. */
  readonly problem?: string;
  /** A script has asked to be run again after so many seconds. */
  readonly deferral?: number;
}

/** The worker goes as far as it can. If the node is not finished then, it pauses, and its value is a NodeProgress. */
export interface CondorOrder {
  /** Absent if the coordinator must see to the job, as when it has several processes. */
  job?: CondorJob;
  /** The job holds only while these files have these checksums. A parent or the PRE script may have rewritten one. */
  sources?: (readonly [path: string, checksum: number])[];
  /** From ENV SET. */
  variables?: Readonly<Record<string, string>>;
  scripts?: {
    readonly progress: NodeProgress;
    readonly folder: string;
    readonly pre?: NodeScript;
    readonly post?: NodeScript;
    readonly preSkip?: number;
  };
}

/** An exit code, or the negative of a signal. */
export function exitValueOf(status: number): number {
  return signalOf(status) ? -signalOf(status) : status >> 8;
}
