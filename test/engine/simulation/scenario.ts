// What a seed stands for: a machine, a workflow and settings. Each seed turns on only some features, since a fault
// that needs three of them to meet is found sooner that way than with all of them on.
import type { Layout, WorkerInfo } from "../../../src/engine/coordinator/events.ts";
import { Graph } from "../../../src/engine/graph/graph.ts";
import { JOIN_PROGRAM, type TaskOptions } from "../../../src/engine/graph/task.ts";
import type { Host, Workflow } from "../../../src/engine/graph/workflow.ts";
import { CHUNK_BYTES, INLINE_BYTES } from "../../../src/engine/protocol/messages.ts";
import type { Random } from "./random.ts";

export const TARGETS: readonly string[] = ["/out/a", "/out/b", "/out/c"];
/** Outside timeouts, no task takes this long. */
const TIMEOUT_SECONDS = 100;
/** Now and then a message takes this many times the usual delay. */
export const LONGEST_DELAY_FACTOR = 20;
const FAILURES = ["exit", "exit", "signal", "out-of-memory", "hang"] as const;

export interface SimulatedTask {
  readonly id: string;
  readonly parents: number[];
  readonly options: TaskOptions;
  readonly isJoin: boolean;
  readonly seconds: number;
  /** Its first attempts fail, this many; Infinity for a task that never succeeds. */
  readonly failures: number;
  readonly failure: typeof FAILURES[number];
  readonly ignoresSignals: boolean;
  readonly stdoutBytes: number;
  readonly forwards: readonly { target: string; bytes: number }[];
}

export interface Scenario {
  readonly layout: Layout;
  readonly tasks: readonly SimulatedTask[];
  readonly tries: number;
  /** The usual duration of a task, a message and a sync. */
  readonly taskSeconds: number;
  readonly delay: number;
  readonly syncSeconds: number;
  readonly openTargets: number;
  readonly hasHostScript: boolean;
  /** The output file is closed after each attempt, as with --per-task-stdio. */
  readonly hasOutputPerAttempt: boolean;
  /** A power loss may leave zeros in the state files. */
  readonly leavesHoles: boolean;
  /** Another program appends to the targets between runs. */
  readonly hasForeignWriter: boolean;
  /** Each attempt forwards different bytes. Only where a rerun never has to leave an older block standing. */
  readonly variesData: boolean;
}

function randomLayout(random: Random): Layout {
  const hosts: Host[] = [];
  const workers: WorkerInfo[] = [];
  const hasGpus = random.chance(0.3);
  let address = random.integer(0, 1);
  for (let index = 0, count = random.pick([1, 1, 2, 2, 3, 5]); index < count; index++) {
    const cpus = random.pick([1, 2, 4, 4, 8, 24]);
    const gpuCount = hasGpus ? random.pick([0, 1, 2, 4]) : 0;
    const isRelay = address > 0 && random.chance(0.2);
    const shares = isRelay
      ? [random.pick([2, 3, cpus + 1])]
      : Array.from({ length: random.pick([1, 1, 2, 3]) }, () => random.pick([1, 1, 2, cpus]));
    const host = {
      index,
      name: `host${index}`,
      cpus,
      memory: random.pick([1000, 2000, 4000]),
      gpuCount,
      slots: shares.reduce((sum, share) => sum + share),
      cpuIds: Array.from({ length: cpus }, (_, cpu) => cpu),
      threadsPerCore: 1,
      threadsPerSocket: cpus,
    };
    hosts.push(host);
    const gpuNames = Array.from({ length: gpuCount }, (_, device) => `gpu${device}`);
    for (const [hostRank, slots] of shares.entries()) {
      const ranks = isRelay ? Array.from({ length: slots }, (_, at) => address + at) : undefined;
      workers.push({ address, host, hostRank, slots, gpuNames, ranks, isRemote: address > 0 });
      address += ranks?.length ?? 1;
    }
  }
  return { hosts, workers };
}

/** How often each feature occurs among the tasks. */
function randomRates(random: Random) {
  const rate = (odds: number): number => random.chance(odds) ? random.pick([0.05, 0.3, 0.9]) : 0;
  return {
    requests: rate(0.5),
    gangs: rate(0.15) / 3,
    groups: rate(0.15),
    joins: rate(0.3) / 3,
    priorities: rate(0.3),
    hints: rate(0.3),
    flaky: rate(0.5) / 2,
    doomed: rate(0.3) / 2,
    outliers: rate(0.4) / 3,
    output: rate(0.5),
    forwards: rate(0.7),
    large: rate(0.1) / 4,
    usualFailure: random.pick(FAILURES),
    chains: random.pick([0, 0.3, 0.9]),
    edges: random.pick([0, 0.3, 0.7]),
  };
}

type Rates = ReturnType<typeof randomRates>;

function randomRequest(random: Random, rates: Rates, { hosts }: Layout): TaskOptions {
  if (random.chance(rates.gangs)) {
    return { ranks: random.integer(1, hosts.reduce((sum, host) => sum + host.cpus, 0)) };
  }
  // Whatever a group's members ask for, the first host has it.
  const group = random.chance(rates.groups) ? `g${random.integer(1, 4)}` : undefined;
  const host = group ? hosts[0]! : random.pick(hosts);
  if (!random.chance(rates.requests)) return { group };
  return {
    group,
    cpus: random.pick([1, random.integer(0, host.cpus), host.cpus]),
    memory: random.pick([0, 0.25, 0.6, 1]) * host.memory,
    gpus: Math.min(host.gpuCount, random.pick([0, 0.25, 0.5, 1, 2])),
  };
}

function randomTask(random: Random, rates: Rates, layout: Layout, task: number, usualSeconds: number): SimulatedTask {
  const parents = task > 0 && random.chance(rates.chains) ? [task - 1] : [];
  while (task > 0 && random.chance(rates.edges)) parents.push(random.integer(0, task - 1));
  const isJoin = random.chance(rates.joins);
  const size = (): number =>
    Math.ceil(
      random.chance(rates.large) ? random.magnitude(INLINE_BYTES, 3 * CHUNK_BYTES) : random.magnitude(30, 3000),
    );
  const forwards = isJoin || !random.chance(rates.forwards)
    ? []
    : Array.from({ length: random.pick([1, 1, 2]) }, () => ({ target: random.pick(TARGETS), bytes: size() }));
  const seconds = random.chance(rates.outliers) ? random.magnitude(0.001, 20) : usualSeconds * random.magnitude(0.5, 2);
  const failures = isJoin ? 0 : random.chance(rates.doomed) ? Infinity : random.chance(rates.flaky) ? 1 : 0;
  const failure = random.chance(0.7) ? rates.usualFailure : random.pick(FAILURES);
  const options = isJoin ? {} : randomRequest(random, rates, layout);
  if (random.chance(rates.priorities)) options.priority = random.integer(-2, 2);
  if (random.chance(rates.hints)) options.runtime = seconds * random.pick([1, 1, 0.1, 10]);
  if (failures > 0 && failure === "hang") options.timeout = TIMEOUT_SECONDS;
  if (forwards.length > 0) {
    options[random.pick(["pipeForwards", "fileForwards"] as const)] = forwards
      .map(({ target }, at) => ({ source: `source${at}`, target }));
  }
  return {
    // Some ids are the start of others, which a torn DONE line must not be mistaken for.
    id: `t${task}`,
    parents,
    options,
    isJoin,
    seconds,
    failures,
    failure,
    ignoresSignals: random.chance(0.1),
    stdoutBytes: !isJoin && random.chance(rates.output) ? size() : 0,
    forwards,
  };
}

export function randomScenario(random: Random, mostTasks = Infinity): Scenario {
  const layout = randomLayout(random);
  const rates = randomRates(random);
  const taskSeconds = random.pick([0.0005, 0.005, 0.05, 0.5, 2]);
  const tasks = Array.from(
    { length: Math.ceil(random.magnitude(3, Math.min(mostTasks, random.chance(0.2) ? 300 : 100))) },
    (_, task) => randomTask(random, rates, layout, task, taskSeconds),
  );
  const [leavesHoles, hasForeignWriter] = [random.chance(0.15), random.chance(0.1)];
  return {
    layout,
    tasks,
    tries: random.integer(1, 3),
    taskSeconds,
    delay: random.magnitude(0.00001, 0.05),
    syncSeconds: random.pick([0, 0.0002, 0.005, 0.05]),
    openTargets: random.pick([1, 2, 256]),
    hasHostScript: random.chance(0.1),
    hasOutputPerAttempt: random.chance(0.1),
    leavesHoles,
    hasForeignWriter,
    variesData: !leavesHoles && !hasForeignWriter && rates.groups === 0,
  };
}

export function workflowOf({ tasks }: Scenario): Workflow {
  const graph = new Graph();
  for (const { id, options, isJoin } of tasks) graph.describe(graph.add(id)!, options, isJoin);
  tasks.forEach(({ parents }, task) => parents.forEach((parent) => graph.link(parent, task)));
  graph.analyse();
  return {
    graph,
    digest: 1,
    spec: (task) => ({ argv: [tasks[task]!.isJoin ? JOIN_PROGRAM : "work"], options: tasks[task]!.options }),
  };
}
