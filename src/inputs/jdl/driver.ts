// A submitted JDL job with nodes is an ordinary run of the same graph as under `drover run`, whose tasks are jobs on
// sites. Its state files are in the job's folder. The process may be killed at any moment, and the next one resumes.
import { DroverError } from "../../base/errors.ts";
import type { DefaultRequest } from "../../engine/graph/graph.ts";
import type { Workflow } from "../../engine/graph/workflow.ts";
import type { JobPlan } from "../../languages/jdl/job.ts";
import { restorePlan } from "../../languages/jdl/load.ts";
import { resourcesFor } from "../../sites/jobs/candidates.ts";
import { conclude, driverLock, storedPlan } from "../../sites/jobs/composite.ts";
import { tidyUp } from "../../sites/jobs/ending.ts";
import { nodeJobId } from "../../sites/jobs/ids.ts";
import { tryLock } from "../../system/lock/lock.ts";
import { placeTogether } from "../../sites/jobs/placement.ts";
import { hasSucceeded, isFinished, type JobRecord, moveTo } from "../../sites/jobs/record.ts";
import { siteRunner, sitesHost } from "../../runners/site.ts";
import { changeJob } from "../../sites/jobs/steps.ts";
import { findJob, isCancelWanted, readJob, readNodes, saveJob } from "../../sites/jobs/store.ts";
import { distinctNodes, nodeSpec } from "../../sites/jobs/submit-composite.ts";
import type { ActiveRun, FrontEnd } from "../../engine/run/front-end.ts";
import { DEFAULT_OPTIONS, type RunOptions } from "../../engine/run/options.ts";
import { runnersWith } from "../../runners/registry.ts";
import { SiteNodes } from "./site-nodes.ts";
import { runOf } from "../../sites/jobs/lookup.ts";
import { workflowOf } from "./workflow.ts";
import { SITES } from "../../runners/start-limiter.ts";

type RunWorkflow = (frontEnd: FrontEnd, options: RunOptions) => Promise<unknown>;

const CANCEL_CHECK_SECONDS = 0.5;
const GONE = { reason: "its job is gone" };

function workflowOnSites(job: JobRecord, plan: JobPlan, defaults: DefaultRequest): Workflow {
  const nodes = readNodes(job), hasJob = nodes.map(({ id }) => findJob(id) !== undefined);
  // Nodes that are jobs already must come first, or new ones would take their places under Max_Running_Nodes.
  const { graph, spec } = workflowOf(plan, defaults, {
    asJob: (task) => ({ pool: SITES, priority: Number(hasJob[task]) }),
  });
  // For the same reason they must not wait for a parent whose DONE line was never written.
  plan.edges.parents.forEach((parent, edge) => {
    if (hasJob[plan.edges.children[edge]!] && hasSucceeded(nodes[parent]!)) graph.markDone(parent);
  });
  const resources = distinctNodes(plan).flatMap((node) => resourcesFor(job.spec.resources, node, job.spec.site));
  return {
    graph,
    spec: (task) => ({ argv: spec(task).argv, options: { pool: SITES }, runner: SITES }),
    findStale: (tasks) => new Map([...tasks].filter((task) => !hasSucceeded(nodes[task]!)).map((task) => [task, GONE])),
    privateHosts: [sitesHost([...new Set(resources)], plan.nodeCount)],
    eligibleHosts: (_pool, hosts) => hosts.filter(({ isPrivate }) => isPrivate).map(({ index }) => index),
  };
}

/** Gives the cause if some node could not be made a job or followed to its end. */
async function runNodes(job: JobRecord, plan: JobPlan, runWorkflow: RunWorkflow): Promise<string | undefined> {
  let run: ActiveRun | undefined, problem: string | undefined;
  const frontEnd: FrontEnd = {
    name: runOf(job)!.name,
    source: { kind: "jdl" },
    load: (defaults) => workflowOnSites(job, plan, defaults),
    runners: runnersWith({ [SITES]: siteRunner(new SiteNodes(job, plan)) }),
    controller: {
      begin: (begun) => void (run = begun),
      ended({ task, result: { details } }): void {
        const node = details?.reason ? findJob(nodeJobId(job.id, plan.nodeName(task))) : undefined;
        if (!node || !isFinished(node)) problem ??= details?.reason;
      },
    },
  };
  const check = setInterval(() => {
    if (isCancelWanted(job.id) || !findJob(job.id)) run?.stop({ kind: "error", message: "it was cancelled" });
  }, CANCEL_CHECK_SECONDS * 1000);
  // The driver's own lock keeps a second process out.
  const options = { ...DEFAULT_OPTIONS, slots: 1, nolock: true, progress: false };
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
  const problem = await runNodes(job, plan, runWorkflow);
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
