// A job as `drover status --json` and the library show it.
import type { Labels } from "../../languages/jdl/job.ts";
import { readAllocations } from "./fleet-state.ts";
import {
  hasSucceeded,
  isFinished,
  isFleet,
  type JobRecord,
  type JobState,
  outcomeOf,
  type Transition,
} from "./record.ts";
import { isCancelWanted, readNodes } from "./store.ts";

export interface JobStatus {
  id: string;
  name: string;
  state: JobState;
  /** How the job ended, also once it is Cleared. */
  outcome: JobState | null;
  reason: string | null;
  exitCode: number | null;
  site: string | null;
  /** GlueCEUniqueID. */
  destination: string | null;
  host: string | null;
  batchId: string | null;
  workFolder: string | null;
  attempts: number;
  note: string | null;
  labels: Labels;
  history: Transition[];
  /** For a node of a composite job: its name there. */
  node?: string;
  /** For a composite job, except in the list of all jobs. */
  nodes?: JobStatus[];
  /** For the job of `submit --elastic`, except in the list of all jobs. */
  allocations?: JobStatus[];
}

/** Without the nodes. */
export function ownStatus(job: JobRecord): JobStatus {
  const attempt = job.attempts.at(-1), { name, labels } = job.spec.description;
  const pending = !isFinished(job) && isCancelWanted(job.id) ? "to be cancelled" : undefined;
  const isRemoved = hasSucceeded(job) && attempt?.complete && !job.spec.keepFolder;
  return {
    id: job.id,
    name: labels.jobName ?? name,
    state: job.state,
    outcome: outcomeOf(job) ?? null,
    reason: [pending, job.trouble ?? job.reason].filter(Boolean).join("; ") || null,
    exitCode: job.exitCode ?? null,
    site: attempt?.site ?? null,
    destination: attempt?.candidate ?? null,
    host: attempt?.host ?? null,
    batchId: attempt?.batchId ?? null,
    workFolder: attempt?.staged && !isRemoved ? attempt.workFolder : null,
    attempts: job.attempts.length,
    note: job.spec.note ?? null,
    labels,
    history: job.history,
    ...job.spec.node !== undefined && { node: job.spec.node },
  };
}

export function statusOf(job: JobRecord): JobStatus {
  return {
    ...ownStatus(job),
    ...job.spec.composite && { nodes: readNodes(job).map(ownStatus) },
    ...isFleet(job.spec) && { allocations: readAllocations(job).map(ownStatus) },
  };
}
