// Checks a JDL job with nodes against the sites, before anything is stored.
import { basename, parse, resolve } from "node:path";
import { printable } from "../../base/table.ts";
import { formatCount } from "../../base/units.ts";
import type { JobDescription, JobPlan } from "../../languages/jdl/job.ts";
import { planCommand } from "../../languages/jdl/load.ts";
import { matchKey } from "../../languages/jdl/match.ts";
import { loadResources } from "../catalog.ts";
import { matchWarnings } from "./candidates.ts";
import { compositeFiles } from "./composite.ts";
import { matchJob } from "./placement.ts";
import type { JobSpec } from "./record.ts";
import type { PlannedJob } from "./planned-job.ts";
import { batchSettings, refuseOptions, type SubmitOptions, withOptions } from "./submit-options.ts";

const WARNINGS_SHOWN = 10;
const MANY_NODES = 1000;

/** A node as a job of its own. */
export function nodeSpec({ composite, ...shared }: JobSpec, description: JobDescription, parent?: string): JobSpec {
  return { ...shared, description: withOptions(description, composite!.overrides), parent, node: description.name };
}

/** One node of each set that asks the same of a site. */
export function distinctNodes(plan: JobPlan): JobDescription[] {
  const found = new Map<string, JobDescription>();
  for (let index = 0; index < plan.nodeCount; index++) {
    const node = plan.node(index), key = matchKey(node);
    if (!found.has(key)) found.set(key, node);
  }
  return [...found.values()];
}

export async function planComposite(file: string, plan: JobPlan, options: SubmitOptions): Promise<PlannedJob> {
  refuseOptions(options, ["workdir", "detach"], "a job with nodes");
  const { nodes, cpus, time, gpusPerNode, partition } = options;
  const spec: JobSpec = {
    description: {
      ...planCommand(["drover"]).node(0),
      name: options.collection ? basename(resolve(file)) : parse(file).name,
      labels: { ...plan.labels, jobName: options.jobName ?? options.name ?? plan.labels.jobName },
    },
    file: resolve(file),
    resources: await loadResources(options.resources),
    ...batchSettings(options),
    composite: { kind: plan.kind, overrides: { nodes, cpus, time, gpusPerNode, partition } },
  };
  const siteWarnings = new Set<string>();
  if (plan.nodeCount > MANY_NODES) {
    siteWarnings.add(
      `each of the ${formatCount(plan.nodeCount)} nodes is a job; \`drover run\` in one allocation is faster`,
    );
  }
  let sample: PlannedJob["sample"] | undefined;
  for (const node of distinctNodes(plan)) {
    const own = nodeSpec(spec, node), choice = await matchJob(own, node);
    sample ??= { spec: own, choice };
    for (const text of matchWarnings(choice.candidates, choice.match)) siteWarnings.add(text);
    if (!choice.best) siteWarnings.add(`node ${node.name}: ${choice.reason}`);
  }
  const lines = [...siteWarnings].slice(0, WARNINGS_SHOWN).map((text) => `drover: warning: ${printable(text)}`);
  return { spec, sample: sample!, warnings: [...plan.notices, ...plan.warnings, ...lines], ...compositeFiles(plan) };
}
