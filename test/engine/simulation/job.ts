// One run of the scenario's workflow, wired as src/engine/run/lead.ts wires a real one.
import { DroverError } from "../../../src/base/errors.ts";
import { Signal } from "../../../src/base/status.ts";
import { Coordinator } from "../../../src/engine/coordinator/coordinator.ts";
import type { Listener, Summary, WorkerInfo } from "../../../src/engine/coordinator/events.ts";
import { DEFAULT_OPTIONS, workerSettings } from "../../../src/engine/run/options.ts";
import { Cluster, type SimulatedRank } from "../../../src/engine/simulation/cluster.ts";
import { PACKED } from "../../../src/engine/simulation/packed.ts";
import { DiskLedger } from "../../../src/engine/state/disk-ledger.ts";
import { MergedOutputs } from "../../../src/engine/state/outputs.ts";
import { statePaths } from "../../../src/engine/state/paths.ts";
import { recoverState } from "../../../src/engine/state/recovery.ts";
import { WriteQueue } from "../../../src/engine/state/writer/queue.ts";
import { Writer } from "../../../src/engine/state/writer/writer.ts";
import { STDOUT, WORKFLOW } from "./files.ts";
import type { Incident, Mishaps } from "./mishaps.ts";
import { Referee } from "./referee.ts";
import { FallibleRunner } from "./runner.ts";
import { LONGEST_DELAY_FACTOR, workflowOf } from "./scenario.ts";
import type { World } from "./world.ts";
import { SimulatedWriter } from "./writer.ts";

/** Far beyond what any scenario needs. */
const MOST_ACTIONS = 200_000;
const STEP_SECONDS = 0.00001;

export class Job {
  private readonly cluster: Cluster<Uint8Array>;
  private readonly referee: Referee;
  private readonly runners: FallibleRunner[] = [];
  private coordinator: Coordinator | undefined;
  private isKilled = false;
  private ledger!: DiskLedger;
  /** Kept rather than thrown, because the coordinator would catch it. */
  private fault: string | undefined;

  constructor(private readonly world: World, private readonly mishaps: Mishaps) {
    const { agenda, scenario, files, random } = world;
    this.referee = new Referee(scenario, files, () => agenda.now, (fault) => this.fault ??= fault);
    const isHeldBack = mishaps.stallOdds > 0 || mishaps.maxFailures > 0 || mishaps.wallTime < Infinity;
    if (isHeldBack) this.referee.progress.excuse(Infinity);
    const delay = (): number => scenario.delay * (random.chance(0.02) ? LONGEST_DELAY_FACTOR : random.fraction());
    this.cluster = new Cluster(agenda, scenario.layout, {
      packaging: PACKED,
      runnerFor: (worker) => this.runnerFor(worker),
      delayTo: delay,
      delayFrom: delay,
      timeStep: (step) => {
        step();
        return STEP_SECONDS;
      },
    });
  }

  /** Throws if a promise is broken. A run that was killed, or could not begin, has no summary. */
  run(): Summary | undefined {
    try {
      this.cluster.start(this.coordinator = this.prepare());
    } catch (error) {
      if (error instanceof DroverError && (this.isKilled || this.mishaps.fullAtChange < Infinity)) return undefined;
      throw error;
    }
    const summary = this.drive();
    // Ranks must leave by themselves, whether they are told to or only hear no more.
    const ranks = [...this.cluster.ranks.values()];
    this.advanceUntil(() => ranks.every(({ process, worker }) => !process.isAlive || !worker));
    for (const { process } of ranks) process.isAlive = false;
    const isUndisturbed = summary && this.referee.writtenOff.size === 0 && this.coordinator.isWorldWhole;
    if (isUndisturbed && this.runners.some(({ openStreams }) => openStreams !== 0)) {
      throw new Error("a worker is left holding output");
    }
    return summary;
  }

  private prepare(): Coordinator {
    const { world: { agenda, scenario, trace }, mishaps } = this;
    const thread = new SimulatedWriter(this.world, mishaps.stallOdds, this.cluster.leader);
    const disk = this.world.disk.mount({
      ...mishaps,
      onDeath: () => this.kill(),
      onSync: () => thread.spentSeconds += scenario.syncSeconds,
    });
    const clock = (): number => agenda.now;
    const writes = new WriteQueue(thread, clock);
    const warn = (text: string): void => {
      trace?.(`warning: ${text}`);
      this.referee.warned(text);
    };
    const workflow = workflowOf(scenario);
    const merged = new MergedOutputs(disk, STDOUT, STDOUT);
    const state = recoverState({ disk, paths: statePaths(WORKFLOW), workflow, clock, warn, source: { kind: "dag" } });
    const narrator: Listener = {
      warned: warn,
      stopping: (reason) => trace?.(`stopping: ${JSON.stringify(reason)}`),
      ended: ({ id, result }) => trace?.(`${id} is stored as ${result.outcome} ${result.details?.reason ?? ""}`),
    };
    this.ledger = new DiskLedger({ state, writes, outputs: { merged }, clock, warn });
    // The referee reads one file, so files for each attempt are imitated by what they mean to the coordinator.
    Object.assign(this.ledger, { mayFailAnyAttempt: scenario.hasOutputPerAttempt });
    const coordinator = new Coordinator({
      workflow,
      layout: scenario.layout,
      link: this.cluster.link,
      ledger: this.ledger,
      listeners: [narrator, this.referee, this.referee.progress, state.journal],
      workerSettings: workerSettings({ ...DEFAULT_OPTIONS, hostScript: scenario.hasHostScript ? "script" : "" }),
      tries: scenario.tries,
      maxFailures: mishaps.maxFailures,
      deadline: mishaps.wallTime === Infinity ? undefined : agenda.now + mishaps.wallTime,
    }, agenda.now);
    state.begin(writes);
    if (!state.isResumed) merged.clear();
    const settings = { paths: state.paths, outputs: merged.names, openTargets: scenario.openTargets, owner: undefined };
    const lock = { renew: () => undefined, release: () => {} };
    thread.writer = new Writer(settings, disk, () => agenda.now + thread.spentSeconds, lock);
    return coordinator;
  }

  private drive(): Summary | undefined {
    const { cluster, mishaps } = this;
    const coordinator = this.coordinator!;
    this.advanceUntil((action) => {
      if (this.isKilled || coordinator.summary) return true;
      for (const incident of mishaps.incidents) if (incident.atAction === action) this.befall(incident);
      return this.isKilled;
    });
    if (this.isKilled) return undefined;
    cluster.act(() => {
      for (const { address } of this.world.scenario.layout.workers) {
        cluster.link.send(address, { kind: "bye", isWorldWhole: true });
      }
    });
    this.advanceUntil(() => this.isKilled || this.isClosed());
    if (this.isKilled) return undefined;
    cluster.leader.isAlive = false;
    this.referee.checkSummary(coordinator.summary!);
    return coordinator.summary;
  }

  /** A run that has been stopped does not wait for a stalled disk. */
  private isClosed(): boolean {
    try {
      return this.ledger.close() || (this.ledger.isStalled && this.coordinator!.summary!.stopReason !== undefined);
    } catch (error) {
      if (error instanceof DroverError && this.mishaps.fullAtChange < Infinity) return true;
      throw error;
    }
  }

  private advanceUntil(isOver: (action: number) => boolean): void {
    for (let action = 0; !this.fault && !isOver(action); action++) {
      if (action === MOST_ACTIONS || !this.world.agenda.advance()) this.fault = "the run does not end";
    }
    if (this.fault) throw new Error(this.fault);
  }

  private runnerFor(worker: WorkerInfo): FallibleRunner {
    const { process } = this.cluster.ranks.get(worker.address)!;
    const isBroken = worker.host.index === this.mishaps.brokenHost;
    const runner = new FallibleRunner(this.world, this.referee, worker, isBroken, () => process.isAlive);
    this.runners.push(runner);
    return runner;
  }

  private befall({ kind }: Incident): void {
    const { cluster, world: { random, scenario, trace } } = this;
    const coordinator = this.coordinator!;
    const remote = [...cluster.ranks.values()].filter(({ info }) => info.isRemote);
    const rank = remote.length > 0 ? random.pick(remote) : undefined;
    const task = random.integer(0, scenario.tasks.length - 1);
    trace?.(`incident: ${kind} (rank ${rank?.info.address}, t${task})`);
    if (kind === "kill") this.kill();
    else if (kind === "cancel") this.cancel(task);
    else if (kind === "signal" || kind === "signal-twice") {
      cluster.act(() => coordinator.stop({ kind: "signal", signal: Signal.interrupt }));
      if (kind === "signal-twice") {
        coordinator.abandon();
        this.referee.isAbandoned = true;
      }
    } else if (rank) this.befallRank(kind, rank);
    cluster.leader.wake();
  }

  private cancel(task: number): void {
    this.cluster.act(() => this.coordinator!.cancel(task));
    const arrivals = Array.from(this.cluster.ranks.values(), ({ info, process, lastArrival }) => {
      // A relay has to pass it on.
      const hop = LONGEST_DELAY_FACTOR * this.world.scenario.delay;
      return info.ranks ? Math.max(lastArrival, process.busyUntil) + hop : lastArrival;
    });
    this.referee.cancelledAt.set(task, Math.max(this.world.agenda.now, ...arrivals));
  }

  private befallRank(kind: Incident["kind"], { info, process, worker }: SimulatedRank<Uint8Array>): void {
    const { agenda, random } = this.world;
    if (kind === "rank-signal") {
      if (worker && process.busyUntil <= agenda.now) worker.signalled(Signal.terminate), process.wake();
      return;
    }
    const frozenSeconds = random.magnitude(0.01, 100);
    if (kind === "rank-death") process.isAlive = false;
    else process.busyUntil = Math.max(process.busyUntil, agenda.now) + frozenSeconds;
    const mayBeGivenUp = process.busyUntil - agenda.now > DEFAULT_OPTIONS.grace;
    this.referee.progress.excuse(frozenSeconds + 2 * DEFAULT_OPTIONS.rankTimeout, info.host);
    if (process.isAlive && !mayBeGivenUp) return;
    // With a relay go the ranks behind it.
    const addresses = info.ranks?.[0] === info.address ? info.ranks : [info.address];
    for (const address of addresses) this.referee.writtenOff.add(this.cluster.ranks.get(address)!.info);
  }

  /** The coordinator's process dies. The launcher may take the other ranks with it, or leave them to find out. */
  private kill(): void {
    this.isKilled = true;
    this.referee.progress.excuse(Infinity);
    this.cluster.leader.isAlive = false;
    const takesAll = this.world.random.chance(0.7);
    for (const { info, process } of this.cluster.ranks.values()) {
      if (takesAll || !info.isRemote) process.isAlive = false;
      this.referee.writtenOff.add(info);
    }
  }
}
