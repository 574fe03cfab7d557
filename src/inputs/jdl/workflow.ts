// A plan as the graph that the coordinator runs. Node numbers are task numbers.
import { crc32 } from "../../../ffi/checksum.ts";
import { type DefaultRequest, Graph } from "../../engine/graph/graph.ts";
import type { TaskOptions, TaskSpec } from "../../engine/graph/task.ts";
import type { Host, Workflow } from "../../engine/graph/workflow.ts";
import type { JobDescription, JobPlan } from "../../languages/jdl/job.ts";
import { matchKey, type MatchRequest } from "../../languages/jdl/match.ts";
import { nodeFolderName } from "../../sites/jobs/ids.ts";
import { filesOf, inputNamesHash } from "./job-files.ts";
import { JDL_RUNNER, type NodeOrder } from "./order.ts";

/** The counted limit that every node uses. */
const RUNNING_NODES = "Max_Running_Nodes";

/** Nodes that ask the same of a host. */
export interface NodeClass {
  readonly request: MatchRequest;
  readonly options: TaskOptions;
  readonly tasks: number[];
}

export interface JdlWorkflow extends Workflow {
  readonly plan: JobPlan;
  readonly classes: readonly NodeClass[];
  /** By pool, for hosts that come and go. Any other pool is named by the indexes of its hosts. */
  readonly matchers: Map<string, (hosts: readonly Host[]) => number[]>;
}

interface WorkflowVariant {
  /** Whether the files that the job is given are known, so that changes to them can be seen. */
  knowsFilesOf?(job: JobDescription): boolean;
  /** For nodes that are jobs on sites, which see to their CPUs and time limits: what each asks of the run instead. */
  asJob?(task: number): TaskOptions;
}

/** JDL counts CPUs in all, so several may lie on several hosts, like the ranks of an MPI task. */
function optionsOf({ mpi, resources: { cpus, hosts, gpusPerHost, seconds } }: JobDescription): TaskOptions {
  const maySpan = hosts !== 1 && (mpi || cpus > 1);
  const size = maySpan ? { cpus: 1, ranks: cpus } : cpus > 1 ? { cpus } : {};
  return { ...size, gpus: gpusPerHost || undefined, timeout: seconds };
}

export function workflowOf(
  plan: JobPlan,
  defaults: DefaultRequest,
  { knowsFilesOf, asJob }: WorkflowVariant = {},
): JdlWorkflow {
  const { maxRunningNodes = Infinity } = plan;
  const isLimited = maxRunningNodes < plan.nodeCount;
  const graph = new Graph(isLimited ? { ...defaults, uses: { ...defaults.uses, [RUNNING_NODES]: 1 } } : defaults);
  if (isLimited) graph.limits.set(RUNNING_NODES, maxRunningNodes);
  const classes = new Map<string, NodeClass>();
  const producers = new Set<number>();
  for (let task = 0; task < plan.nodeCount; task++) {
    const job = plan.node(task);
    const key = matchKey(job);
    if (!classes.has(key)) classes.set(key, { request: job, options: optionsOf(job), tasks: [] });
    const { options, tasks } = classes.get(key)!;
    tasks.push(task);
    graph.add(nodeFolderName(job.name));
    graph.describe(task, asJob?.(task) ?? (job.checkpoint ? { ...options, restartable: true } : options));
    if (knowsFilesOf?.(job)) graph.files.declare(task, filesOf(job));
    for (const input of job.inputs) if (input.kind === "node") producers.add(input.node);
  }
  plan.edges.parents.forEach((parent, edge) => graph.link(parent, plan.edges.children[edge]!));
  graph.analyse();

  const spec = (task: number): TaskSpec => {
    const job = plan.node(task, graph.id(task));
    const payload: NodeOrder = { job, isAlone: plan.kind === "job", isProducer: producers.has(task) };
    // The runner reads the payload alone. The words and variables are for reports, and for telling that a job changed.
    const options = { ...optionsOf(job), ...graph.files.has(task) && filesOf(job) };
    options.env = Object.fromEntries(job.environment.map(({ name, value }) => [name, value]));
    options.restartable = job.checkpoint !== undefined;
    return {
      argv: [job.executable, ...job.arguments.split(" ").filter(Boolean)],
      options,
      runner: JDL_RUNNER,
      payload,
      inputsStamp: inputNamesHash(job),
    };
  };
  const matchers: JdlWorkflow["matchers"] = new Map();
  return {
    matchers,
    graph,
    spec,
    plan,
    digest: crc32(JSON.stringify(plan.snapshot().sources)),
    // The digest covers only the JDL text, and the sandboxes can change without it.
    findStale: (tasks, past) => past.findEdited(tasks),
    classes: [...classes.values()],
    usesTerminal: plan.node(0).interactive,
    eligibleHosts: (pool, hosts) => matchers.get(pool)?.(hosts) ?? pool.split(",").map(Number),
  };
}
