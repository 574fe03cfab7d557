import { loadJdl } from "../../../src/languages/jdl/load.ts";
import { scratch } from "../../support/drover.ts";

/** Loads `text` as job.jdl. Input files are looked for only if `files` is given. */
export function load(text, { files, ...options } = {}) {
  const { dir } = scratch({ "job.jdl": text, ...files });
  return loadJdl("job.jdl", { cwd: dir, requireFiles: files !== undefined, ...options });
}

export const nodesOf = (plan) => Array.from({ length: plan.nodeCount }, (_, index) => plan.node(index));

export const edgesOf = ({ edges, nodeName }) =>
  Array.from(edges.parents, (parent, at) => `${nodeName(parent)}>${nodeName(edges.children[at])}`).sort();
