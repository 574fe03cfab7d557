// One process of a simulated elastic run, wired as src/engine/elastic/take-part.ts and term.ts wire a real one.
import { DroverError } from "../../../../src/base/errors.ts";
import { Signal } from "../../../../src/base/status.ts";
import { Coordinator } from "../../../../src/engine/coordinator/coordinator.ts";
import type { Listener } from "../../../../src/engine/coordinator/events.ts";
import { OWN_ADDRESS } from "../../../../src/engine/coordinator/membership.ts";
import { MissedEnd } from "../../../../src/engine/elastic/missed-end.ts";
import { Participant } from "../../../../src/engine/elastic/participant.ts";
import type { Host } from "../../../../src/engine/graph/workflow.ts";
import type { ProcessIdentity } from "../../../../src/engine/protocol/elastic.ts";
import { exitCodeOf, farewellFor } from "../../../../src/engine/run/exit-code.ts";
import { DEFAULT_OPTIONS, workerSettings } from "../../../../src/engine/run/options.ts";
import { SimulatedProcess } from "../../../../src/engine/simulation/process.ts";
import { DiskLedger } from "../../../../src/engine/state/disk-ledger.ts";
import type { Disk } from "../../../../src/engine/state/disk.ts";
import { readInheritance } from "../../../../src/engine/state/inheritance.ts";
import { fencedWriter, Lease } from "../../../../src/engine/state/lease.ts";
import { MergedOutputs } from "../../../../src/engine/state/outputs.ts";
import { statePaths } from "../../../../src/engine/state/paths.ts";
import { recoverState } from "../../../../src/engine/state/recovery.ts";
import { WriteQueue } from "../../../../src/engine/state/writer/queue.ts";
import { Switchboard } from "../../../../src/engine/transport/switchboard.ts";
import type { Runner } from "../../../../src/engine/worker/runner.ts";
import { Worker } from "../../../../src/engine/worker/worker.ts";
import type { LockFormat } from "../../../../src/system/lock/formats.ts";
import type { Holder } from "../../../../src/system/lock/holder.ts";
import { STDOUT, WORKFLOW } from "../files.ts";
import { FallibleRunner } from "../runner.ts";
import { workflowOf } from "../scenario.ts";
import type { World } from "../world.ts";
import { SimulatedWriter } from "../writer.ts";
import { type Endpoint, Port, SimulatedConnection } from "./network.ts";
import type { ElasticReferee } from "./referee.ts";

const STEP_SECONDS = 0.00001;

/** What the processes of a run have in common. */
export interface Folder {
  readonly world: World;
  readonly referee: ElasticReferee;
  readonly rankTimeout: number;
  stallOdds: number;
  owner: Holder | undefined;
  /** By pid, that of the process's latest term. */
  readonly ports: Map<number, Port>;
}

export interface NodePlan {
  readonly pid: number;
  readonly size: Host;
  readonly jobId: string;
  readonly secondsLeft: number;
  readonly idleTimeout: number;
  /** As a coordinator it dies during its change of the disk with this number. */
  readonly diesAtChange: number;
}

interface Term {
  readonly coordinator: Coordinator;
  readonly ledger: DiskLedger;
  readonly link: Switchboard;
  readonly port: Port;
}

export class Node implements Endpoint {
  cutUntil = 0;
  frozenUntil = 0;
  exitCode: number | undefined;
  readonly name: string;
  /** By the simulator's clock. */
  readonly deadline: number;
  private readonly process: SimulatedProcess<never>;
  private readonly participant: Participant;
  private readonly identity: ProcessIdentity;
  private readonly clock: () => number;
  private connection: SimulatedConnection | undefined;
  private term: Term | undefined;
  private isSignalled = false;

  constructor(private readonly folder: Folder, readonly plan: NodePlan) {
    const { world, world: { agenda, random }, referee, rankTimeout } = folder;
    const name = this.name = `node${plan.pid}`;
    const skew = random.pick([0, 0.3, -100, 100]);
    const clock = this.clock = () => agenda.now + skew;
    const { index: _, ...size } = plan.size;
    const gpuNames = Array.from({ length: size.gpuCount }, (_, device) => `gpu${device}`);
    const host = { ...size, name, index: plan.pid };
    const info = { address: plan.pid, host, hostRank: 0, slots: size.slots, gpuNames, isRemote: true };
    const tasks = new FallibleRunner(world, referee, info, false, () => this.isAlive);
    const runner: Runner = {
      start: (assignment, complete) => tasks.start(assignment, (completion) => (complete(completion), this.wake())),
    };
    this.deadline = agenda.now + plan.secondsLeft;
    this.identity = { host: name, pid: plan.pid, jobId: plan.jobId, machine: name, started: "0" };
    this.process = new SimulatedProcess(agenda, () => this.step() - skew);
    this.participant = new Participant({
      clock,
      record: { read: () => folder.owner, isAlive: () => undefined, take: (seen) => this.take(seen) },
      missedEnd: new MissedEnd(this.mountToRead(), statePaths(WORKFLOW).journal),
      introduction: { process: this.identity, offer: { ...size, name, gpuNames }, idleTimeout: plan.idleTimeout },
      deadline: this.deadline + skew,
      rankTimeout,
      grace: DEFAULT_OPTIONS.grace,
      objectionTo: () => undefined,
      dial: ({ pid }) => this.connection = new SimulatedConnection(world, this, folder.ports.get(pid)!),
      createWorker: (welcome, link) => new Worker({ welcome, link, runner, isRemote: true, clock }),
      warn: (text) => this.trace(`warning: ${text}`),
    });
    this.wake();
  }

  get isAlive(): boolean {
    return this.process.isAlive;
  }

  get isCoordinator(): boolean {
    return this.term !== undefined;
  }

  wake(): void {
    this.process.wake();
  }

  signal(): void {
    this.isSignalled = true;
    this.wake();
  }

  freeze(seconds: number): void {
    this.process.busyUntil = this.frozenUntil = Math.max(this.frozenUntil, this.folder.world.agenda.now + seconds);
  }

  /** The kernel closes its connections and kills its tasks. If the node has lost power, nobody hears of it. */
  die(losesPower: boolean): void {
    if (losesPower) this.cutUntil = Infinity;
    this.process.isAlive = false;
    this.connection?.close();
    this.folder.ports.get(this.plan.pid)?.close();
  }

  private trace(text: string): void {
    this.folder.world.trace?.(`${this.name}: ${text}`);
  }

  private mountToRead(): Disk {
    const refuse = (): never => {
      throw new Error(`${this.name} changes the disk without being the coordinator`);
    };
    const limits = { diesAtChange: Infinity, fullAtChange: Infinity, fullPaths: "" };
    return this.folder.world.disk.mount({ ...limits, onDeath: refuse, onSync: refuse, onWrite: refuse });
  }

  private holder(): Holder {
    return { ...this.identity, heartbeat: this.clock() };
  }

  private take(seen: Holder | undefined): boolean {
    if (this.folder.owner !== seen) return false;
    this.folder.owner = this.holder();
    this.folder.referee.noteElection(this);
    return true;
  }

  private step(): number {
    const { participant } = this;
    const signal = { kind: "signal", signal: Signal.terminate } as const;
    if (this.isSignalled && this.term) this.term.coordinator.stop(signal);
    else if (this.isSignalled) participant.leave(signal);
    this.isSignalled = false;
    participant.step();
    if (participant.hasWon && !this.term) this.beginTerm();
    const termAt = this.term && this.isAlive ? this.stepTerm(this.term) : Infinity;
    if (!this.term && participant.dismissal) this.exit(participant.dismissal.exitCode, participant.dismissal.message);
    return Math.max(this.clock() + STEP_SECONDS, Math.min(termAt, participant.nextStepAt));
  }

  private exit(code: number, message: string | undefined): void {
    if (!this.isAlive) return;
    this.trace(`exits ${code}: ${message}`);
    this.exitCode = code;
    this.folder.referee.noteExit(this);
    this.die(false);
  }

  private stepTerm({ coordinator, ledger, link, port }: Term): number {
    coordinator.step(this.clock());
    const { summary } = coordinator;
    if (!summary) return link.hasLocalMail && !coordinator.mayBeReplaced ? 0 : coordinator.nextStepAt;
    const { stopReason } = summary;
    try {
      if (!ledger.close() && !(ledger.isStalled && stopReason)) return this.clock() + 1;
    } catch (error) {
      if (!(error instanceof DroverError)) throw error;
      port.close({ kind: "bye", isWorldWhole: true });
      this.exit(error.exitCode, error.message);
      return Infinity;
    }
    this.trace(`ends its term: ${JSON.stringify(summary)}`);
    this.folder.referee.noteSummary(this, summary);
    port.close({ kind: "bye", isWorldWhole: true, dismissal: farewellFor(summary) });
    if (stopReason?.kind === "left" && stopReason.staysInRun) {
      this.term = undefined;
      this.participant.resign();
    } else this.exit(exitCodeOf(summary), "as the coordinator");
    return 0;
  }

  private newLease(clock: () => number): Lease {
    const { folder } = this;
    const format: LockFormat = {
      read: () => folder.owner,
      replace: (holder) => this.isAlive && (folder.owner = holder) === holder,
    };
    return new Lease(format, () => this.holder(), clock);
  }

  private beginTerm(): void {
    try {
      this.term = this.prepare();
      this.participant.attach(this.term.link.connect(OWN_ADDRESS));
    } catch (error) {
      if (this.isAlive) throw error;
    }
  }

  private prepare(): Term {
    const { folder, folder: { world, world: { scenario }, referee, rankTimeout }, clock } = this;
    const port = new Port(this);
    folder.ports.set(this.plan.pid, port);
    const thread = new SimulatedWriter(world, folder.stallOdds, this);
    const mounted = world.disk.mount({
      ...{ diesAtChange: this.plan.diesAtChange, fullAtChange: Infinity, fullPaths: "" },
      onDeath: () => this.die(world.random.chance(0.5)),
      onSync: () => thread.spentSeconds += scenario.syncSeconds,
      onWrite: () => referee.noteWrite(this),
    });
    const disk = this.newLease(clock).fence(mounted);
    const [paths, workflow, writes] = [statePaths(WORKFLOW), workflowOf(scenario), new WriteQueue(thread, clock)];
    const warn = (text: string): void => this.trace(`warning: ${text}`);
    const inheritance = readInheritance(disk, paths.journal, clock(), () => false);
    this.trace(
      `begins its term, and awaits ${[...inheritance.processes.values()].map(({ pid }) => pid)}`,
    );
    const merged = new MergedOutputs(disk, STDOUT, STDOUT);
    const state = recoverState({ disk, paths, workflow, clock, warn, source: { kind: "dag" }, isElastic: true });
    const ledger = new DiskLedger({ state, writes, outputs: { merged }, clock, warn });
    const narrator: Listener = {
      warned: warn,
      joined: (_, { host }) => this.trace(`${host} joins`),
      left: ({ host }, _, cause) => this.trace(`${host} leaves: ${cause}`),
      closed: () => referee.noteLastStep(this),
      stopping: (reason) => this.trace(`stopping: ${JSON.stringify(reason)}`),
      ended: ({ id, result }) => this.trace(`${id} is stored as ${result.outcome} ${result.details?.reason ?? ""}`),
    };
    const link = new Switchboard(port);
    const hostScript = scenario.hasHostScript ? "script" : "";
    const coordinator = new Coordinator({
      ...{ workflow, link, ledger, inheritance, layout: { hosts: [], workers: [] } },
      listeners: [narrator, state.journal],
      workerSettings: workerSettings({ ...DEFAULT_OPTIONS, rankTimeout, hostScript }),
      tries: scenario.tries,
      maxFailures: 0,
    }, clock());
    state.begin(writes);
    if (!state.isResumed) merged.clear();
    const settings = { paths, outputs: merged.names, openTargets: scenario.openTargets, owner: undefined };
    const writerClock = (): number => clock() + thread.spentSeconds;
    thread.writer = { handle: fencedWriter(settings, mounted, writerClock, this.newLease(writerClock), () => {}) };
    coordinator.start();
    return { coordinator, ledger, link, port };
  }
}
