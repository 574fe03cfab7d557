// The nodes and edges that a DAG, a collection, or a parametric or partitionable job expands to.
import type { Edges, JobPlan } from "./job.ts";

export type Expansion = Pick<JobPlan, "kind" | "nodeCount" | "edges" | "nodeName" | "node"> & {
  /** Every node is known to take the same inputs. */
  readonly sameInputs?: boolean;
};

export const NO_EDGES: Edges = { parents: new Int32Array(0), children: new Int32Array(0) };
