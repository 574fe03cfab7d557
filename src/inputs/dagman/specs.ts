// What a node or one of its processes does in its next attempt, and what it asks for.
import { JOIN_PROGRAM, type TaskOptions, type TaskSpec } from "../../engine/graph/task.ts";
import type { CondorNode, NodeProcess, TaskSet } from "./node.ts";
import { CONDOR_RUNNER, type CondorOrder } from "./order.ts";
import { withMacros } from "./script-macros.ts";
import type { Ignored } from "./sources.ts";
import { type CondorJob, jobOf } from "./submit/job.ts";
import { SubmittedProcess } from "./submit/process.ts";
import { requestsOf } from "./submit/requests.ts";

export const IDLE: TaskSpec = { argv: [JOIN_PROGRAM], options: {} };
const NO_JOB: CondorJob = { argv: [JOIN_PROGRAM], isNoop: true };

/** Whether a worker can run the job without first asking the coordinator. */
function hasJobInHand({ definition, request }: CondorNode): boolean {
  return definition.isNoop === true || request !== undefined;
}

/** Its next attempt runs no program, and so needs no worker. */
export function isInstant(node: CondorNode): boolean {
  const { definition: { pre, post, isNoop, isDone }, progress: { stage } } = node;
  if (isDone) return true;
  if (stage === "post") return !post;
  return stage === "pre" && pre ? false : isNoop ? !post : !hasJobInHand(node);
}

/** For a node that is not instant. Scripts that run without a job ask for as little as there is. */
export function optionsOf(node: CondorNode): TaskOptions {
  const { request, progress, limit, definition: { retry } } = node, runsJob = request && progress.stage !== "post";
  // The graph is quick to describe many tasks with one and the same object.
  if (runsJob && !retry && limit === undefined && node.priority === 0) return request;
  return {
    ...runsJob ? request : { cpus: 1, memory: 0 },
    priority: node.priority || request?.priority,
    tries: retry && retry.count + 1,
    uses: runsJob && limit !== undefined ? { [limit]: 1 } : undefined,
  };
}

export function processOptions({ node, description, number, set }: NodeProcess, ignored: Ignored): TaskOptions {
  const process = new SubmittedProcess(description, node, number, ignored);
  jobOf(process);
  const request = requestsOf(process);
  // A node is tried again as a whole.
  return { ...request, priority: node.priority || request.priority, tries: set.owner && 1 };
}

function withVariables(order: CondorOrder, { variables, hasVariables }: TaskSet): CondorOrder {
  return hasVariables ? { ...order, variables } : order;
}

function settingsOf(job: CondorJob | undefined, { definition: { pre, post } }: CondorNode): string | undefined {
  const isBare = !pre && !post && (!job || Object.keys(job).length === 1);
  return isBare ? undefined : JSON.stringify([{ ...job, argv: undefined }, pre, post]);
}

/** The journal tells by a task's command whether it was edited. That must not depend on how a run happened to go. */
function asAtFirst(node: CondorNode): CondorNode {
  if (node.retry === 0 && node.set.status === 0) return node;
  const set = Object.create(node.set, { failed: { value: new Set() }, abortCode: { value: undefined } }) as TaskSet;
  return Object.create(node, { retry: { value: 0 }, set: { value: set } }) as CondorNode;
}

export function processSpec({ node, description, number, set }: NodeProcess, ignored: Ignored): TaskSpec {
  const process = new SubmittedProcess(description, node, number, ignored), job = jobOf(process);
  const { gpus, timeout } = requestsOf(process);
  return {
    argv: job.argv,
    options: { gpus, timeout, tries: set.owner && 1 },
    runner: CONDOR_RUNNER,
    payload: withVariables({ job }, set),
    settings: settingsOf(job, node),
  };
}

export function nodeSpec(node: CondorNode, ignored: Ignored): TaskSpec {
  const { definition: { source, isNoop, isDone, pre, post, preSkip, folder }, description, progress } = node;
  if (isDone) return IDLE;
  const jobFor = (each: CondorNode): CondorJob | undefined =>
    isNoop
      ? NO_JOB
      : description?.processCount === 1
      ? jobOf(new SubmittedProcess(description, each, 0, ignored))
      : undefined;
  const job = jobFor(node), first = asAtFirst(node), firstJob = first === node ? job : jobFor(first);
  const order: CondorOrder = hasJobInHand(node) ? { job } : {};
  if (order.job && node.followsOthers && !node.isSubmitted && description?.sources.length) {
    order.sources = description.sources.map(({ path, checksum }) => [path, checksum]);
  }
  if (pre || post) {
    const [before, after] = [pre, post].map((script) => script && withMacros(script, (name) => node.macro(name)));
    order.scripts = { progress, folder, pre: before, post: after, preSkip };
  }
  return {
    argv: firstJob?.argv ?? [typeof source === "string" ? source : `${source.file}:${source.line}`],
    options: optionsOf(node),
    runner: CONDOR_RUNNER,
    payload: withVariables(order, node.set),
    settings: settingsOf(firstJob, node),
  };
}
