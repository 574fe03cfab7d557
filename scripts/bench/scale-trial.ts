// One simulated run on many hosts. The coordinator is real, writes a real journal, rescue file and output file, and
// holds up the simulated clock for as long as it computes.
import { once } from "node:events";
import { rmSync } from "node:fs";
import { Worker as Thread } from "node:worker_threads";
import { runtime } from "../../ffi/runtime.ts";
import { threadSeconds } from "../../ffi/thread-time.ts";
import { Signal } from "../../src/base/status.ts";
import { Coordinator } from "../../src/engine/coordinator/coordinator.ts";
import { DEFAULT_OPTIONS, workerSettings } from "../../src/engine/run/options.ts";
import { Agenda } from "../../src/engine/simulation/agenda.ts";
import { PACKED } from "../../src/engine/simulation/packed.ts";
import { SimulatedProcess } from "../../src/engine/simulation/process.ts";
import type { Mail } from "../../src/engine/simulation/ranks.ts";
import { DiskLedger } from "../../src/engine/state/disk-ledger.ts";
import { realDisk } from "../../src/engine/state/disk.ts";
import { MergedOutputs } from "../../src/engine/state/outputs.ts";
import { statePaths } from "../../src/engine/state/paths.ts";
import { recoverState } from "../../src/engine/state/recovery.ts";
import { WriteQueue } from "../../src/engine/state/writer/queue.ts";
import { Writer } from "../../src/engine/state/writer/writer.ts";
import { loadDag } from "../../src/inputs/dag/dag.ts";
import { InlineWriter } from "./inline-writer.ts";
import {
  DELAY_TO_WORKER_SECONDS,
  HOST_CPUS,
  type HostsAnswer,
  layoutOf,
  ParcelWriter,
  readParcels,
  type TrialPlan,
} from "./scale-hosts.ts";

const OUTPUT = "tasks.out";
/** Enough for the compiler to warm up. */
const LEAST_TASKS_A_PHASE = 200_000;

/** A slot's first task and about one more settle the machine. The measurement then takes half as long again. */
export function phasesFor(hosts: number): { from: number; to: number } {
  const slots = hosts * HOST_CPUS;
  const phase = Math.max(slots, LEAST_TASKS_A_PHASE);
  return { from: slots + phase, to: slots + 1.5 * phase };
}

/** Enough that work never gets scarce, although workers have tasks waiting. */
export function tasksNeeded({ hosts, to }: Pick<TrialPlan, "hosts" | "to">): number {
  return to + hosts * HOST_CPUS + 150_000;
}

export interface TrialFigures {
  readonly utilization: number;
  /** Tasks started in a second. */
  readonly rate: number;
  /** For each task: the coordinator's CPU seconds, and the messages that it sent and received. */
  readonly cpuSeconds: number;
  readonly messages: number;
}

export class Trial {
  /** Of the coordinator's CPU, until every slot has been given a task. */
  startUpSeconds = 0;
  longestStep = 0;
  private readonly agenda = new Agenda();
  private readonly thread: Thread;
  private readonly process: SimulatedProcess<Mail>;
  private readonly coordinator: Coordinator;
  private readonly outgoing = new ParcelWriter();
  /** Sent during a step, and under way from its end. */
  private outbox: { to: number; bytes: Uint8Array }[] = [];
  private answer: Pick<HostsAnswer, "started" | "utilization"> = { started: 0, utilization: undefined };
  private assigned = 0;
  private messages = 0;
  private cpuSeconds = 0;

  constructor(dag: string, private readonly plan: TrialPlan, private readonly messageCost: number) {
    runtime.collectGarbage("all");
    this.thread = new Thread(`${import.meta.dirname}/scale-hosts.ts`, { workerData: plan });
    this.process = new SimulatedProcess(this.agenda, () => {
      this.act(() => this.coordinator.step(this.agenda.now));
      return this.coordinator.summary ? Infinity : this.coordinator.nextStepAt;
    });
    this.coordinator = this.createCoordinator(dag);
  }

  async measure(): Promise<TrialFigures> {
    const { agenda, plan } = this;
    this.act(() => this.coordinator.start());
    await this.advanceUntil(() => this.assigned >= plan.hosts * HOST_CPUS);
    this.startUpSeconds = this.cpuSeconds;
    await this.advanceUntil(() => this.answer.started >= plan.from);
    const [{ now }, { started }, { cpuSeconds, messages }] = [agenda, this.answer, this];
    await this.advanceUntil(() => this.answer.utilization !== undefined);
    const tasks = this.answer.started - started;
    return {
      utilization: this.answer.utilization!,
      rate: tasks / (agenda.now - now),
      cpuSeconds: (this.cpuSeconds - cpuSeconds) / tasks,
      messages: (this.messages - messages) / tasks,
    };
  }

  /** Stops the full machine as a signal would, and returns the coordinator's CPU seconds for that. */
  async stop(): Promise<number> {
    const before = this.cpuSeconds;
    this.act(() => this.coordinator.stop({ kind: "signal", signal: Signal.terminate }));
    this.process.wake();
    await this.advanceUntil(() => this.coordinator.summary !== undefined);
    return this.cpuSeconds - before;
  }

  async close(): Promise<void> {
    await this.thread.terminate();
  }

  private async advanceUntil(isOver: () => boolean): Promise<void> {
    const { agenda, thread } = this;
    while (!isOver()) {
      const until = agenda.now + DELAY_TO_WORKER_SECONDS;
      thread.postMessage({ parcels: this.outgoing.take(), until });
      const [answer] = await once(thread, "message") as [HostsAnswer];
      this.answer = answer;
      readParcels(answer, (from, at, bytes) => agenda.at(at, () => this.process.deliver({ from, bytes })));
      agenda.advanceTo(until);
    }
  }

  private act(action: () => void): void {
    const [start, messagesBefore] = [threadSeconds(), this.messages];
    action();
    // The poll that finds nothing more costs about as much as a message.
    const seconds = threadSeconds() - start + (this.messages - messagesBefore + 1) * this.messageCost;
    this.cpuSeconds += seconds;
    this.longestStep = Math.max(this.longestStep, seconds);
    const end = this.process.busyUntil = Math.max(this.process.busyUntil, this.agenda.now) + seconds;
    for (const { to, bytes } of this.outbox) this.outgoing.add(to, end + DELAY_TO_WORKER_SECONDS, bytes);
    this.outbox = [];
  }

  private createCoordinator(dag: string): Coordinator {
    const paths = statePaths(dag);
    for (const path of [...Object.values(paths), OUTPUT]) rmSync(path, { force: true });
    const workflow = loadDag(dag);
    const shared = { disk: realDisk, clock: () => this.agenda.now, warn: console.warn };
    const state = recoverState({ ...shared, paths, workflow, source: { kind: "dag" } });
    const merged = new MergedOutputs(realDisk, OUTPUT, OUTPUT);
    const writerLink = new InlineWriter(this.agenda, () => this.process.wake());
    const writes = new WriteQueue(writerLink, shared.clock);
    const link = PACKED.coordinatorLink({
      send: (to, bytes) => void (this.messages++, this.outbox.push({ to, bytes })),
      receive: () => {
        const mail = this.process.inbox.take();
        if (mail) this.messages++;
        return mail;
      },
    });
    const layout = layoutOf(this.plan);
    const before = threadSeconds();
    const coordinator = new Coordinator({
      workflow,
      layout,
      link,
      ledger: new DiskLedger({ ...shared, state, writes, outputs: { merged } }),
      listeners: [{ started: () => void this.assigned++, warned: console.warn }, state.journal],
      workerSettings: workerSettings(DEFAULT_OPTIONS),
      tries: 1,
      maxFailures: 0,
    }, this.agenda.now);
    state.begin(writes);
    const settings = { paths, outputs: merged.names, openTargets: 1, owner: undefined };
    writerLink.writer = new Writer(settings, realDisk, shared.clock, undefined);
    this.cpuSeconds += threadSeconds() - before;
    return coordinator;
  }
}
