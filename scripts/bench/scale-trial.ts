// One simulated run on many hosts. The coordinator is real, writes a real journal and rescue file, and holds up the
// simulated clock for as long as it computes. The workers' logic is real too; their processes and the network are not.
import { rmSync } from "node:fs";
import { threadSeconds } from "../../ffi/thread-time.ts";
import { Signal } from "../../src/base/status.ts";
import { Coordinator } from "../../src/engine/coordinator/coordinator.ts";
import type { Layout } from "../../src/engine/coordinator/events.ts";
import { loadDag } from "../../src/inputs/dag/dag.ts";
import { DEFAULT_OPTIONS, workerSettings } from "../../src/engine/run/options.ts";
import { LONGEST_SLEEP_SECONDS } from "../../src/engine/run/pacer.ts";
import { Agenda } from "../../src/engine/simulation/agenda.ts";
import { Cluster, type Packaging } from "../../src/engine/simulation/cluster.ts";
import { equalNodes, withRankZeroIdle } from "../../src/engine/simulation/machine.ts";
import { PACKED } from "../../src/engine/simulation/packed.ts";
import { TimedRunner } from "../../src/engine/simulation/timed-runner.ts";
import { DiskLedger } from "../../src/engine/state/disk-ledger.ts";
import { realDisk } from "../../src/engine/state/disk.ts";
import { MergedOutputs } from "../../src/engine/state/outputs.ts";
import { WriteQueue } from "../../src/engine/state/writer/queue.ts";
import { Writer } from "../../src/engine/state/writer/writer.ts";
import { InlineWriter } from "./inline-writer.ts";
import { statePaths } from "../../src/engine/state/paths.ts";
import { recoverState } from "../../src/engine/state/recovery.ts";

export const HOST_CPUS = 128;
const NETWORK_SECONDS = 0.00005;
const GOLDEN_RATIO = (1 + Math.sqrt(5)) / 2;

/** Enough for the compiler to warm up on a small machine. */
const LEAST_TASKS_A_PHASE = 100_000;

/** A slot's first task and about one more settle the machine, and then about one a slot is measured. */
function phaseEnds(slots: number): [settled: number, measured: number] {
  const phase = Math.max(slots, LEAST_TASKS_A_PHASE);
  return [slots + phase, slots + 2 * phase];
}

/** Leases and messages under way take tasks too. */
export function tasksNeeded(hosts: number): number {
  return phaseEnds(hosts * HOST_CPUS)[1] + hosts * HOST_CPUS + LEAST_TASKS_A_PHASE;
}

export class Trial {
  /** Of the coordinator's CPU, until every slot has been given a task. */
  startUpSeconds = 0;
  longestStep = 0;
  private readonly agenda = new Agenda();
  private readonly cluster: Cluster<Uint8Array>;
  private readonly coordinator: Coordinator;
  private readonly slots: number;
  /** In the order in which tasks start. */
  private readonly starts: Float64Array;
  private started = 0;
  private assigned = 0;
  private messages = 0;
  private cpuSeconds = 0;

  constructor(dag: string, hosts: number, private readonly meanSeconds: number, private readonly messageCost: number) {
    const { agenda } = this;
    this.slots = hosts * HOST_CPUS;
    this.starts = new Float64Array(tasksNeeded(hosts));
    const before = threadSeconds();
    const layout = equalNodes(hosts, { cpus: HOST_CPUS, memory: 1 << 18, gpus: 0 });
    this.cpuSeconds = threadSeconds() - before;
    this.cluster = new Cluster(agenda, withRankZeroIdle(layout), {
      packaging: this.countingMessages(),
      runnerFor: () => new TimedRunner(agenda, (_, start) => this.noteStart(start)),
      // A worker with nothing to do sleeps between polls.
      delayTo: () => NETWORK_SECONDS + LONGEST_SLEEP_SECONDS / 2,
      delayFrom: () => NETWORK_SECONDS,
      timeStep: (step) => this.timeStep(step),
    });
    this.coordinator = this.createCoordinator(dag, withRankZeroIdle(layout));
  }

  /** The share of the cores that run tasks once the machine has settled, and the tasks started a second. */
  measure(): { utilization: number; rate: number } {
    const { agenda, slots } = this;
    const [settled, measured] = phaseEnds(slots);
    this.cluster.start(this.coordinator);
    while (this.assigned < slots) agenda.advance();
    this.startUpSeconds = this.cpuSeconds;
    while (this.started < settled) agenda.advance();
    const from = agenda.now;
    while (this.started < measured) agenda.advance();
    let busy = 0;
    for (let turn = 0; turn < this.started; turn++) {
      const start = this.starts[turn]!;
      busy += Math.max(0, Math.min(agenda.now, start + this.secondsOf(turn)) - Math.max(from, start));
    }
    return { utilization: busy / (slots * (agenda.now - from)), rate: (measured - settled) / (agenda.now - from) };
  }

  /** Stops the full machine as a signal would, and returns the coordinator's CPU seconds for that. */
  stop(): number {
    const before = this.cpuSeconds;
    this.cluster.act(() => this.coordinator.stop({ kind: "signal", signal: Signal.terminate }));
    this.cluster.leader.wake();
    while (!this.coordinator.summary) this.agenda.advance();
    return this.cpuSeconds - before;
  }

  /** From half the mean to one and a half times it. A slot's first task is part done, as on a machine long at work. */
  private secondsOf(turn: number): number {
    const spread = (turn * GOLDEN_RATIO) % 1;
    const remainder = spread < 0.5 ? spread : 1.5 - Math.sqrt(2 * (1 - spread));
    return this.meanSeconds * (turn < this.slots ? remainder : 0.5 + spread);
  }

  private noteStart(start: number): number {
    this.starts[this.started] = start;
    return this.secondsOf(this.started++);
  }

  /** The poll that finds nothing more costs about as much as a message. */
  private timeStep(step: () => void): number {
    const start = threadSeconds();
    this.messages = 1;
    step();
    const seconds = threadSeconds() - start + this.messages * this.messageCost;
    this.cpuSeconds += seconds;
    this.longestStep = Math.max(this.longestStep, seconds);
    return seconds;
  }

  private countingMessages(): Packaging<Uint8Array> {
    return {
      ...PACKED,
      coordinatorLink: (port) =>
        PACKED.coordinatorLink({
          send: (to, bytes) => (this.messages++, port.send(to, bytes)),
          receive: () => {
            const mail = port.receive();
            if (mail) this.messages++;
            return mail;
          },
        }),
    };
  }

  private createCoordinator(dag: string, layout: Layout): Coordinator {
    const paths = statePaths(dag);
    for (const path of Object.values(paths)) rmSync(path, { force: true });
    const workflow = loadDag(dag);
    const shared = { disk: realDisk, clock: () => this.agenda.now, warn: console.warn };
    const state = recoverState({ ...shared, paths, workflow, source: { kind: "dag" } });
    const merged = new MergedOutputs(realDisk, "/dev/null", "/dev/null");
    const link = new InlineWriter(this.agenda, () => this.cluster.leader.wake());
    const writes = new WriteQueue(link, shared.clock);
    const before = threadSeconds();
    const coordinator = new Coordinator({
      workflow,
      layout,
      link: this.cluster.link,
      ledger: new DiskLedger({ ...shared, state, writes, outputs: { merged } }),
      listeners: [{ started: () => void this.assigned++, warned: console.warn }, state.journal],
      workerSettings: workerSettings(DEFAULT_OPTIONS),
      tries: 1,
      maxFailures: 0,
    }, this.agenda.now);
    state.begin(writes);
    link.writer = new Writer(
      { paths, outputs: merged.names, openTargets: 1, owner: undefined },
      realDisk,
      shared.clock,
      undefined,
    );
    this.cpuSeconds += threadSeconds() - before;
    return coordinator;
  }
}
