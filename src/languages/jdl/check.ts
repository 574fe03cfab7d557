// The work of `drover check FILE.jdl`.
import { loadJdl } from "./load.ts";

export interface JdlCheck {
  /** The nodes after expansion. */
  tasks: number;
  edges: number;
  kind: string;
  /** Includes the notices about ignored attributes. */
  warnings: string[];
}

/** Validates without needing the sandbox files. */
export function checkJdl(path: string): JdlCheck {
  const plan = loadJdl(path, { requireFiles: false });
  return {
    tasks: plan.nodeCount,
    edges: plan.edges.parents.length,
    kind: plan.kind,
    warnings: [...plan.notices, ...plan.warnings],
  };
}
