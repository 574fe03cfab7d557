// The process that takes a submitted job with nodes to its end: an ordinary run, whose tasks are jobs on sites.
// The job store alone says what is done, so a driver may be killed at any moment and the next one goes on.
import { DroverError } from "../../base/errors.ts";
import { type DefaultRequest, Graph } from "../../engine/graph/graph.ts";
import type { Workflow } from "../../engine/graph/workflow.ts";
import type { JobPlan } from "../../languages/jdl/job.ts";
import { restorePlan } from "../../languages/jdl/load.ts";
import { findCandidates, resourcesFor } from "../../sites/jobs/candidates.ts";
import { conclude, driverLock, storedPlan } from "../../sites/jobs/composite.ts";
import { tidyUp } from "../../sites/jobs/ending.ts";
import { nodeFolderName } from "../../sites/jobs/ids.ts";
import { tryLock } from "../../system/lock/lock.ts";
import { placeTogether } from "../../sites/jobs/placement.ts";
import { isFinished, type JobRecord, moveTo, outcomeOf } from "../../sites/jobs/record.ts";
import { jobRunner } from "../../runners/site.ts";
import { changeJob } from "../../sites/jobs/steps.ts";
import {
  environmentOf,
  findJob,
  isCancelWanted,
  jobPath,
  readJob,
  readNodes,
  saveJob,
} from "../../sites/jobs/store.ts";
import { distinctNodes, nodeSpec } from "../../sites/jobs/submit-composite.ts";
import type { ActiveRun, FrontEnd } from "../../engine/run/front-end.ts";
import { DEFAULT_OPTIONS, type RunOptions } from "../../engine/run/options.ts";
import { runnersWith } from "../../runners/registry.ts";
import { SiteNodes } from "./site-nodes.ts";

type RunWorkflow = (frontEnd: FrontEnd, options: RunOptions) => Promise<unknown>;

const SITES = "sites";
/** Every open job is read on each look at the sites, and centres limit what one user may have queued. */
const [FEWEST_OPEN_NODES, MOST_OPEN_NODES] = [50, 500];
const CANCEL_CHECK_SECONDS = 0.5;

/** The nodes that have not succeeded. Those that are under way come first, for they hold their places already. */
function remainingWork(plan: JobPlan, records: readonly JobRecord[], defaults: DefaultRequest): Workflow {
  const graph = new Graph(defaults), tasks = new Map<number, number>();
  const nodes = [...records.keys()].filter((node) => outcomeOf(records[node]!) !== "Done (Success)");
  for (const [task, node] of nodes.entries()) {
    graph.add(nodeFolderName(plan.nodeName(node)));
    graph.describe(task, { pool: SITES, priority: findJob(records[node]!.id) ? 1 : 0 });
    tasks.set(node, task);
  }
  plan.edges.parents.forEach((node, edge) => {
    const [parent, child] = [tasks.get(node), tasks.get(plan.edges.children[edge]!)];
    if (parent !== undefined && child !== undefined) graph.link(parent, child);
  });
  graph.analyse();
  return {
    graph,
    spec: (task) => ({ argv: [SITES], options: { pool: SITES }, runner: SITES, payload: nodes[task] }),
    eligibleHosts: (_pool, hosts) => hosts.filter(({ isPrivate }) => isPrivate).map(({ index }) => index),
  };
}

/** Twice what the sites take at once, so that the next node is always at hand. */
async function openNodes({ id, spec }: JobRecord, plan: JobPlan): Promise<number> {
  if (plan.nodeCount <= FEWEST_OPEN_NODES) return plan.nodeCount;
  const resources = new Set(distinctNodes(plan).flatMap((node) => resourcesFor(spec.resources, node, spec.site)));
  const candidates = await findCandidates([...resources], [], { environment: environmentOf(id) });
  const room = candidates.reduce((sum, { resource: { manager }, queue }) => {
    const taken = manager.jobsLimit ?? (manager.type === "bsh" ? queue?.totalCpus : undefined);
    return sum + (taken || Infinity);
  }, 0);
  return Math.max(FEWEST_OPEN_NODES, Math.min(2 * room, MOST_OPEN_NODES));
}

async function runNodes(job: JobRecord, plan: JobPlan, runWorkflow: RunWorkflow): Promise<string | undefined> {
  let run: ActiveRun | undefined, problem: string | undefined;
  const privateHosts = [{ name: SITES, slots: Math.min(plan.maxRunningNodes ?? Infinity, await openNodes(job, plan)) }];
  const frontEnd: FrontEnd = {
    name: jobPath(job.id, "run"),
    source: { kind: "jdl" },
    load: (defaults) => ({ ...remainingWork(plan, readNodes(job), defaults), privateHosts }),
    runners: runnersWith({ [SITES]: jobRunner(new SiteNodes(job, plan)) }),
    controller: {
      begin: (begun) => void (run = begun),
      ended: ({ result }) => void (problem ??= result.details?.reason),
    },
  };
  const check = setInterval(() => {
    if (isCancelWanted(job.id) || !findJob(job.id)) run?.stop({ kind: "error", message: "it was cancelled" });
  }, CANCEL_CHECK_SECONDS * 1000);
  const options = { ...DEFAULT_OPTIONS, slots: 1, skipRescue: true, nolock: true, progress: false };
  await runWorkflow(frontEnd, options).finally(() => clearInterval(check));
  return problem;
}

async function drive(id: string, runWorkflow: RunWorkflow): Promise<void> {
  const plan = restorePlan(storedPlan(id));
  await changeJob(id, async (job) => {
    if (isFinished(job)) return;
    if (job.state === "Submitted") moveTo(job, "Waiting");
    if (plan.collocate && (job.commonSite ?? job.spec.site) === undefined) {
      await placeTogether(job, distinctNodes(plan).map((node) => nodeSpec(job.spec, node).description));
    }
    saveJob(job);
  });
  const job = readJob(id);
  if (isFinished(job) || isCancelWanted(id) || job.notBefore !== undefined) return;
  const problem = readNodes(job).every(isFinished) ? undefined : await runNodes(job, plan, runWorkflow);
  if (isCancelWanted(id)) return;
  const nodes = readNodes(job);
  if (nodes.every(isFinished)) await changeJob(id, (current) => (conclude(current, nodes), tidyUp(current)));
  else if (problem !== undefined) throw new DroverError(problem);
}

export async function driveJob(id: string, runWorkflow: RunWorkflow): Promise<void> {
  const release = readJob(id).spec.composite && tryLock(driverLock(id));
  if (!release) return;
  // The cause shows in `status`, and another driver tries again after a pause.
  await drive(id, runWorkflow).catch((error) => changeJob(id, () => Promise.reject(error))).finally(release);
}
