// What a scheduling decision costs when 100,000 ready tasks have 1,000 different requests, against equal ones.
import { threadSeconds } from "../../ffi/thread-time.ts";
import { formatCount } from "../../src/base/units.ts";
import { Coordinator } from "../../src/engine/coordinator/coordinator.ts";
import { NullLedger } from "../../src/engine/coordinator/ledger.ts";
import { loadDag } from "../../src/inputs/dag/dag.ts";
import { Scheduler } from "../../src/engine/graph/scheduler.ts";
import { DEFAULT_OPTIONS, workerSettings } from "../../src/engine/run/options.ts";
import { Agenda } from "../../src/engine/simulation/agenda.ts";
import { Cluster } from "../../src/engine/simulation/cluster.ts";
import { equalNodes } from "../../src/engine/simulation/machine.ts";
import { PACKED } from "../../src/engine/simulation/packed.ts";
import { TimedRunner } from "../../src/engine/simulation/timed-runner.ts";
import { median, ROUNDS } from "./measure.ts";
import { printResults } from "./results.ts";
import { independent, writeDag } from "./workloads.ts";

const TASKS = 100_000;
const NODE = { cpus: 128, memory: 256_000, gpus: 0 };
const HOST_COUNTS = [1, 16, 1000];

function secondsOf(task: number): number {
  return 10 + (task * 7919) % 1009 / 100;
}

/** 10 CPU counts by 100 sizes of memory, in a scattered order. CPUs and memory run out about equally often. */
function variedRequest(task: number): string {
  const kind = (task * 613) % 1000;
  return `-c ${1 + kind % 10} -m ${220 * (1 + Math.floor(kind / 10))}`;
}

/** CPU seconds for all the coordinator's steps. Tasks end one at a time, so each decision has a pass of its own. */
function coordinatorSeconds(dag: string, hosts: number): number {
  const [agenda, layout] = [new Agenda(), equalNodes(hosts, NODE)];
  let total = 0;
  const cluster = new Cluster(agenda, layout, {
    packaging: PACKED,
    runnerFor: () => new TimedRunner(agenda, secondsOf),
    delayTo: () => 0,
    delayFrom: () => 0,
    timeStep(step): number {
      const start = threadSeconds();
      step();
      total += threadSeconds() - start;
      return 0;
    },
  });
  const settings = workerSettings({ ...DEFAULT_OPTIONS, rankTimeout: Infinity });
  const parts = { workflow: loadDag(dag), layout, link: cluster.link, ledger: new NullLedger(), listeners: [] };
  cluster.start(new Coordinator({ ...parts, workerSettings: settings, tries: 1, maxFailures: 0 }, agenda.now));
  while (agenda.advance());
  return total;
}

/** The same for the core alone. */
function coreSeconds(dag: string, hosts: number): number {
  const workflow = loadDag(dag);
  const [scheduler, agenda] = [new Scheduler(workflow), new Agenda()];
  for (const host of equalNodes(hosts, NODE).hosts) {
    scheduler.addHost(host);
    scheduler.addSlots(host.slots, 0);
  }
  workflow.graph.release();
  const pass = (): void => {
    const decisions = scheduler.dispatch(agenda.now, Infinity, TASKS);
    for (let at = 0; at < decisions.length; at += 3) {
      const [task, slot] = [decisions[at]!, decisions[at + 1]!];
      agenda.after(secondsOf(task), () => (scheduler.vacate(slot), workflow.graph.markDone(task), pass()));
    }
  };
  const start = threadSeconds();
  for (pass(); agenda.advance(););
  return threadSeconds() - start;
}

export function run(_args: string[]): void {
  writeDag("equal.dag", independent(TASKS), () => "-c 5 -m 11000 work");
  writeDag("varied.dag", independent(TASKS), (task) => `${variedRequest(task)} work`);
  const rows = Object.entries({ coordinator: coordinatorSeconds, "core alone": coreSeconds }).flatMap(([part, time]) =>
    HOST_COUNTS.map((hosts) => {
      const rounds = Array.from(
        { length: Math.min(ROUNDS, 3) },
        () => [time("equal.dag", hosts), time("varied.dag", hosts)],
      );
      const [equal, varied] = [0, 1].map((at) => 1e6 * median(rounds.map((round) => round[at]!)) / TASKS);
      const costs = [`${equal!.toFixed(2)} µs`, `${varied!.toFixed(2)} µs`, (varied! / equal!).toFixed(1)];
      return [part, formatCount(hosts), ...costs, "3"];
    })
  );
  printResults("CPU time a decision, with 100,000 ready tasks on simulated hosts of 128 cores", [
    ["", "hosts", "equal requests", "1,000 different", "ratio", "target"],
    ...rows,
  ]);
}
