// Judges an elastic run from outside: by what really starts on the nodes, who writes, and how processes exit.
import { Signal } from "../../../../src/base/status.ts";
import type { Summary } from "../../../../src/engine/coordinator/events.ts";
import { checkRoom, type Running } from "../referee.ts";
import type { World } from "../world.ts";

/** Longer than anyone waits for a silent process, and than the longest message delay. */
const AFTERMATH_SECONDS = 70;

export interface JudgedNode {
  readonly name: string;
  readonly isAlive: boolean;
  readonly exitCode: number | undefined;
  readonly deadline: number;
  readonly cutUntil: number;
  readonly frozenUntil: number;
  readonly plan: { readonly jobId: string };
}

interface LastAttempt {
  readonly node: JudgedNode;
  readonly startedAt: number;
  hasFailed: boolean;
}

export class ElasticReferee {
  /** Kept rather than thrown, because the coordinator would catch it. */
  fault: string | undefined;
  readonly nodes: Map<string, JudgedNode> = new Map();
  /** Those that an incident has befallen. */
  readonly disturbed: Set<JudgedNode> = new Set();
  /** A coordinator was frozen or cut off, or its disk stalled, so any worker may have been given up. */
  isCoordinationDisturbed = false;
  private readonly running = new Set<Running>();
  private readonly last = new Map<number, LastAttempt>();
  private readonly succeeded = new Set<number>();
  private owner: JudgedNode | undefined;
  private electedAt = 0;
  /** The processes that were there when the owner summed its term up, and whether that ended the run with failures. */
  private witnesses: JudgedNode[] = [];
  private hasRunFailed = false;

  constructor(private readonly world: World) {}

  noteElection(node: JudgedNode): void {
    if (this.hasRunFailed && this.witnesses.includes(node)) this.fail(`${node.name} resumes the run that it was in`);
    this.hasRunFailed = false;
    [this.owner, this.electedAt] = [node, this.world.agenda.now];
    this.noteTrouble();
  }

  /** Call after each incident. */
  noteTrouble(): void {
    const { owner, world: { agenda: { now } } } = this;
    if (owner?.isAlive && Math.max(owner.cutUntil, owner.frozenUntil) > now) this.isCoordinationDisturbed = true;
  }

  noteWrite(node: JudgedNode): void {
    if (node !== this.owner) this.fail(`${node.name} writes after ${this.owner?.name} has taken over`);
  }

  noteLastStep(node: JudgedNode): void {
    if (node === this.owner) this.witnesses = [...this.nodes.values()];
  }

  /** Call once the summary is on record. */
  noteSummary(node: JudgedNode, { stopReason, done, total }: Summary): void {
    if (node === this.owner) this.hasRunFailed = !stopReason && done < total;
    if (stopReason?.kind === "error") this.fail(`the run breaks off: ${stopReason.message}`);
  }

  noteExit({ name, exitCode }: JudgedNode): void {
    const { files, scenario } = this.world;
    if (exitCode === 0 && files.listedDone().size < scenario.tasks.length) this.fail(`${name} exits 0 too early`);
  }

  taskStarts(start: Running, now: number): void {
    const { task, id, extras } = start.assignment, node = this.nodeOf(start);
    const { parents, options: { runtime = 0 } } = this.world.scenario.tasks[task]!;
    const others = [...this.running].filter((other) => this.nodeOf(other).isAlive);
    if (others.filter((other) => other.worker === start.worker).length >= start.worker.slots) {
      this.fail("a slot runs two tasks");
    }
    if (extras?.hosts?.some(({ name }) => this.nodes.get(name)!.plan.jobId !== node.plan.jobId)) {
      this.fail(`${id} spans two allocations`);
    }
    if (this.ancestorsOf(parents).some((parent) => !this.succeeded.has(parent))) this.fail(`${id} starts too early`);
    if (!this.mayBeOutOfTouch(node)) {
      const rivals = others.filter((other) => !this.mayBeOutOfTouch(this.nodeOf(other)));
      if (rivals.some(({ assignment }) => assignment.task === task)) this.fail(`${id} runs twice at once`);
      if (this.world.files.listedDone().has(task)) this.fail(`${id} runs again although it is done`);
      if (!this.disturbed.has(node) && runtime > 1 && now + runtime > node.deadline + runtime / 2 + 2) {
        this.fail(`${id} starts where it cannot finish in time`);
      }
      checkRoom(this.world.scenario, start, rivals, (fault) => this.fail(fault));
      this.checkCountedOnce(task, id);
    }
    this.running.add(start);
    this.last.set(task, { node, startedAt: now, hasFailed: false });
  }

  taskEnds(running: Running, isSuccess: boolean, status: number): void {
    const { task } = running.assignment, last = this.last.get(task)!;
    this.running.delete(running);
    if (isSuccess) this.succeeded.add(task);
    // A task that its worker has killed for no fault of its own has not failed.
    const mayFail = this.world.scenario.tasks[task]!.failures > 0;
    if (!isSuccess && (mayFail || status !== Signal.kill) && last.node === this.nodeOf(running)) last.hasFailed = true;
  }

  private fail(fault: string): void {
    this.fault ??= fault;
  }

  private nodeOf({ worker }: Running): JudgedNode {
    return this.nodes.get(worker.host.name)!;
  }

  /** Those that run something, with each join replaced by its own parents. */
  private ancestorsOf(parents: readonly number[], isDeep = false): number[] {
    const { tasks } = this.world.scenario, found = new Set(parents);
    for (const parent of found) {
      if (isDeep || tasks[parent]!.isJoin) tasks[parent]!.parents.forEach((task) => found.add(task));
    }
    return [...found].filter((task) => !tasks[task]!.isJoin);
  }

  /**
   * A frozen node cannot end its tasks. One that is only cut off does so in time, unless a new coordinator, which
   * does not know all that it runs, has begun meanwhile.
   */
  private mayBeOutOfTouch({ frozenUntil, cutUntil }: JudgedNode): boolean {
    const since = this.world.agenda.now - AFTERMATH_SECONDS;
    return this.isCoordinationDisturbed || frozenUntil > since || (cutUntil > since && this.electedAt > since);
  }

  /** What a node that nothing befell has begun is neither killed nor done again, whatever becomes of coordinators. */
  private checkCountedOnce(task: number, id: string): void {
    const { tasks } = this.world.scenario, last = this.last.get(task);
    if (!last || last.hasFailed || !last.node.isAlive || this.disturbed.has(last.node)) return;
    if (last.node.deadline <= this.world.agenda.now) return;
    const ancestors = this.ancestorsOf(tasks[task]!.parents, true);
    if ([task, ...ancestors].some((each) => tasks[each]!.options.group !== undefined)) return;
    if (tasks[task]!.options.ranks || ancestors.some((each) => this.last.get(each)!.startedAt > last.startedAt)) return;
    this.fail(`${id} runs again, although ${last.node.name} has been there all along`);
  }
}
