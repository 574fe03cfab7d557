import type { CreateOptions } from "./create.ts";
import type { Choice } from "./placement.ts";
import type { JobSpec } from "./record.ts";

/** A job that has been checked and is not stored yet. */
export interface PlannedJob extends Pick<CreateOptions, "inputs" | "documents"> {
  readonly spec: JobSpec;
  /** What a dry run shows: the job, or its first node. */
  readonly sample: { readonly spec: JobSpec; readonly choice: Choice };
  /** Whole lines. */
  readonly warnings: readonly string[];
}
