// How a new coordinator of an elastic run takes on the work of the last one. It waits briefly for the workers that the
// journal names, and adopts the attempts that they list, parents before children. Only then does anything new start.
import { counted } from "../../base/units.ts";
import { NONE } from "../graph/core.ts";
import { State } from "../graph/graph.ts";
import { fingerprintOf, type InheritedAttempt, type ProcessIdentity, processKey } from "../protocol/elastic.ts";
import type { Outcome } from "../protocol/messages.ts";
import type { Reservation } from "./assignments.ts";
import type { Guest } from "./guest.ts";
import type { CoordinatorParts } from "./parts.ts";

/** The wait for further workers, counted from the last that came. Those that are alive take a fraction of a second. */
const GATHER_SECONDS = 2.5;
/** The wait for an inherited task to become ready while nothing else happens. A workflow in code may be busy. */
const ADOPT_SECONDS = { fixed: 1, growing: 5 } as const;
const KILL_SECONDS = 2;

/** An earlier attempt that counts against its task. */
export interface Setback {
  readonly id: string;
  readonly start: number;
  readonly outcome: Outcome;
  readonly isFinalFailure: boolean;
}

/** What the journal says of the coordinators before this one. */
export interface Inheritance {
  /** By key, the processes that joined, never left, and may be alive. */
  readonly processes: Map<string, ProcessIdentity>;
  /** By task id, the key of the process on which an attempt began and has not ended. */
  readonly running: Map<string, string>;
  /** The ids of the tasks that were running on the last coordinator's own host when it died. */
  readonly lost: readonly string[];
  readonly hasCrashed: boolean;
  /** Since the run was last begun or resumed. */
  readonly setbacks: readonly Setback[];
}

/** With no guest, it stands for an attempt that died with the last coordinator. */
interface Pending {
  readonly guest: Guest | undefined;
  readonly attempt: Pick<InheritedAttempt, "id"> & Partial<InheritedAttempt>;
}

/** Where two attempts of one task are listed, the one that has got further is adopted. */
function precedenceOf({ guest, attempt: { state } }: Pending): number {
  return !guest ? 3 : state === "done" ? 0 : state === "running" ? 1 : 2;
}

export class Takeover {
  isOver = false;
  isGathering = true;
  private continues = false;
  private readonly absent: Map<string, ProcessIdentity>;
  private pending: Pending[] = [];
  private waitsUntil: number;
  private progress = 0;
  /** The guests that were told to kill a task. */
  private readonly killers = new Set<Guest>();
  private killsDueAt: number | undefined;
  private adopted = 0;
  /** By process key, the tasks that are kept back because they may still be running there. */
  private readonly withheld = new Map<string, number[]>();
  private readonly countedStarts = new Set<string>();

  constructor(
    private readonly parts: CoordinatorParts,
    private readonly inheritance: Inheritance,
    private readonly guests: ReadonlyMap<number, Guest>,
    now: number,
  ) {
    this.absent = new Map(inheritance.processes);
    this.waitsUntil = now + GATHER_SECONDS;
  }

  get isWithholding(): boolean {
    return this.withheld.size > 0;
  }

  noteJoin(guest: Guest, continues: boolean, inherited: readonly InheritedAttempt[], now: number): void {
    const key = processKey(guest.process);
    const wasAbsent = this.absent.delete(key);
    const listed = inherited.map((attempt) => ({ guest, attempt }));
    if (this.isOver) return this.adoptLate(key, listed, now);
    // What a process did before it was given up has been done again, or is being.
    if (!this.inheritance.processes.has(key)) listed.forEach((each) => this.discard(each));
    else this.pending.push(...listed);
    if (!this.isGathering) return;
    this.continues ||= continues;
    if (wasAbsent) this.waitsUntil = now + GATHER_SECONDS;
  }

  /** Returns whether it adopted anything, in which case more may follow at once. */
  step(now: number): boolean {
    const { workflow: { graph, grows }, ledger } = this.parts;
    if (this.isGathering && this.absent.size > 0 && now < this.waitsUntil) return false;
    if (this.isGathering) this.endGathering();
    const before = this.pending.length;
    this.pending = this.pending.filter((each) => !this.decide(each, now));
    const progress = 1 + graph.size + graph.countIn(State.done) + this.adopted;
    if (progress !== this.progress || ledger.isBusy) this.waitsUntil = now + ADOPT_SECONDS[grows ? "growing" : "fixed"];
    this.progress = progress;
    const hasAdopted = this.pending.length < before;
    if (now >= this.waitsUntil) { for (const pending of this.pending.splice(0)) this.discard(pending); }
    if (this.pending.length === 0 && this.areDiscardedTasksOver(now)) this.end();
    return hasAdopted;
  }

  /** For when the processes that have not come must have ended their tasks. */
  giveUpAbsent(): void {
    for (const key of this.withheld.keys()) this.release(key);
    for (const process of this.absent.values()) this.parts.events.left(process, undefined, "lost");
    this.absent.clear();
  }

  private endGathering(): void {
    const { inheritance: { setbacks, lost }, parts: { verdicts, workflow } } = this;
    this.isGathering = false;
    for (const { id, start } of setbacks) this.countedStarts.add(`${id} ${start}`);
    // If no process is left from before, the run is being resumed, and every task has all its tries again.
    if (this.continues) {
      verdicts.inherit(setbacks, !workflow.grows);
      this.pending.push(...lost.map((id) => ({ guest: undefined, attempt: { id } })));
    }
    this.pending.sort((left, right) => precedenceOf(left) - precedenceOf(right));
  }

  /** Returns false if the task may yet become ready. */
  private decide(pending: Pending, now: number): boolean {
    const { graph, grows } = this.parts.workflow;
    if (pending.guest && !pending.guest.member.isAlive) return true;
    const task = graph.find(pending.attempt.id);
    if (task === undefined && this.startOwnerOf(pending.attempt.id)) return false;
    const state = task === undefined ? undefined : graph.stateOf(task);
    if (state === State.waiting || state === State.held || (state === undefined && grows)) return false;
    if (state !== State.ready || !this.adopt(pending, task!, now)) this.discard(pending);
    return true;
  }

  /** A part is in the graph only once its owner has begun. Returns whether it may yet be added. */
  private startOwnerOf(id: string): boolean {
    const { workflow, workflow: { graph }, scheduler } = this.parts, owner = workflow.ownerOf?.(id);
    if (owner === undefined || this.isOver) return false;
    if (graph.stateOf(owner) === State.ready && graph.requestOf(owner).isInstant) {
      scheduler.withhold(owner);
      this.parts.runInstant(owner);
    }
    return true;
  }

  private adopt({ guest, attempt }: Pending, task: number, now: number): boolean {
    const { workflow, scheduler, assignments, roster } = this.parts;
    if (!guest) {
      scheduler.withhold(task);
      this.parts.concludeLost(task, "it died with the last coordinator");
      return true;
    }
    const inherited = attempt as InheritedAttempt, { member } = guest;
    if (this.countedStarts.has(`${inherited.id} ${inherited.start}`)) return false;
    const spec = workflow.grows && workflow.spec(task);
    if (spec && fingerprintOf(spec.argv, spec.payload) !== inherited.fingerprint) return false;
    const groupHost = scheduler.groupHostOf(task);
    if (groupHost !== NONE && groupHost !== member.info.host.index) return false;
    if (inherited.memory > workflow.graph.requestOf(task).memory) scheduler.setMemory(task, inherited.memory);
    const reservation = inherited.state === "running" ? this.reserve(guest, task, inherited) : undefined;
    if (reservation?.slot === NONE) return false;
    scheduler.withhold(task);
    scheduler.setGroupHost(task, member.info.host.index);
    const { queue } = assignments.adopt(member, task, reservation, Math.min(now, inherited.start));
    roster.send(member, { kind: "adopt", key: inherited.key, task, queue: reservation && queue.number });
    this.adopted++;
    return true;
  }

  /** The slot is NONE if the task's hosts are not all here and free. */
  private reserve(guest: Guest, task: number, { gpus = [], cpuIds, hosts: names = [] }: InheritedAttempt): Reservation {
    const { info: { host, gpuNames } } = guest.member;
    const devices = gpus.reduce((bits, name) => bits | 1 << gpuNames.indexOf(name), 0);
    const hosts = [host];
    for (const name of names.slice(1)) {
      const other = this.guests.values().find(({ allocation, member: { info } }) =>
        allocation === guest.allocation && info.host.name === name && !hosts.includes(info.host)
      );
      if (!other) return { slot: NONE, devices, cpuIds };
      hosts.push(other.member.info.host);
    }
    return { slot: this.parts.scheduler.occupyFor(task, hosts, devices), devices, cpuIds };
  }

  private discard({ guest, attempt: { key, id, state } }: Pending): void {
    const { graph } = this.parts.workflow, task = graph.find(id);
    const isRecorded = state === "done" && task !== undefined && graph.stateOf(task) === State.done;
    if (!guest?.member.isAlive) return;
    this.parts.roster.send(guest.member, { kind: "discard", key: key!, isRecorded });
    if (state === "running" && !this.isOver) this.killers.add(guest);
  }

  /** A task must not start again while its last attempt is being killed. A worker says "ready" when that is over. */
  private areDiscardedTasksOver(now: number): boolean {
    this.killsDueAt ??= now + KILL_SECONDS;
    return now >= this.killsDueAt || this.killers.values().every(({ member }) => member.isReady || !member.isAlive);
  }

  private end(): void {
    const { workflow: { graph }, scheduler, events } = this.parts;
    this.isOver = true;
    for (const [id, key] of this.inheritance.running) {
      const task = this.absent.has(key) ? graph.find(id) : undefined;
      if (task === undefined || graph.stateOf(task) !== State.ready) continue;
      scheduler.withhold(task);
      if (!this.withheld.get(key)?.push(task)) this.withheld.set(key, [task]);
    }
    if (this.withheld.size === 0) return;
    const count = this.withheld.values().reduce((sum, tasks) => sum + tasks.length, 0);
    const hosts = counted(this.withheld.size, "host");
    events.warned(`holding back ${counted(count, "task")} for now, since ${hosts} of the run may still be at work`);
  }

  /** Any task but the ones that were kept back for it may have been started again, or have had its parents rerun. */
  private adoptLate(key: string, listed: Pending[], now: number): void {
    const { graph } = this.parts.workflow;
    const ids = new Set(this.release(key).map((task) => graph.id(task)));
    for (const pending of listed.sort((left, right) => precedenceOf(left) - precedenceOf(right))) {
      if (!ids.has(pending.attempt.id) || !this.decide(pending, now)) this.discard(pending);
    }
  }

  private release(key: string): number[] {
    const { workflow: { graph }, verdicts } = this.parts;
    // One may have been cancelled meanwhile.
    const tasks = (this.withheld.get(key) ?? []).filter((task) => graph.stateOf(task) === State.running);
    this.withheld.delete(key);
    for (const task of tasks) verdicts.giveBack(task);
    return tasks;
  }
}
