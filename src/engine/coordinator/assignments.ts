// Turns the core's decisions into attempts and messages, and keeps track of the attempts that workers have.
import { assert } from "../../base/assert.ts";
import { NONE } from "../graph/core.ts";
import { noteGarbage } from "../graph/garbage.ts";
import type { Scheduler } from "../graph/scheduler.ts";
import type { EncodedCommand, TaskSpec } from "../graph/task.ts";
import type { Workflow } from "../graph/workflow.ts";
import { EncodedAssignment } from "../protocol/encoded-assignment.ts";
import type { Extras } from "../protocol/messages.ts";
import { CpuAllotment } from "./cpu-allotment.ts";
import type { Attempt, Events } from "./events.ts";
import type { Ledger } from "./ledger.ts";
import type { Roster } from "./roster.ts";
import type { Verdicts } from "./verdicts.ts";
import { type AttemptSource, type Member, type SentAttempt, TrackedAttempt, WorkerQueue } from "./worker-queue.ts";

const MOST_KEPT_IDS = 32_768;

/** What a task that is running already takes up. */
export interface Reservation {
  readonly slot: number;
  readonly devices: number;
  readonly cpuIds: readonly number[] | undefined;
}

export class Assignments {
  /** Attempts that workers have, started or not. */
  count = 0;
  /** Of those, the ones that have started. */
  running = 0;
  /** And the ones that wait only for a reservation. The rest wait for their parent. */
  waiting = 0;
  private readonly cpus = new CpuAllotment();
  private readonly source: AttemptSource;

  constructor(
    private readonly workflow: Workflow,
    private readonly scheduler: Scheduler,
    private readonly roster: Roster,
    private readonly ledger: Ledger,
    private readonly events: Events,
    private readonly verdicts: Verdicts,
  ) {
    this.source = { workflow, lastProgram: "", keepsIds: true };
  }

  /** Starts an attempt of a task that runs nothing, and so goes to no worker. */
  startInstant(task: number, now: number): Attempt {
    const attempt = this.create(task, undefined);
    attempt.startedAt = now;
    this.events.started(attempt);
    return attempt;
  }

  /** Sends a task for which the core has just reserved `slot`. It counts as started from now. */
  assign(task: number, slot: number, devices: number, now: number): SentAttempt {
    const member = this.roster.ofSlot(slot);
    const requestNumber = this.scheduler.requestNumberOf(task);
    const { cpus, maySpanHosts } = this.workflow.graph.requests[requestNumber]!;
    const hasOwnCpus = cpus > 1 || maySpanHosts;
    const ownSlot = hasOwnCpus || devices !== 0 ? slot : NONE;
    const number = ownSlot === NONE ? requestNumber : ~slot;
    let queue = member.queues.get(number);
    if (!queue) member.queues.set(number, queue = new WorkerQueue(member, number, requestNumber, ownSlot, devices));
    queue.width++;
    const command = this.encodedCommandFor(queue, task), attempt = this.create(task, queue, undefined, command);
    const { host } = member.info;
    if (hasOwnCpus && cpus <= host.cpuIds.length && !this.cpus.allot(slot, host, cpus, maySpanHosts)) {
      this.events.cpusFragmented(attempt);
    }
    // A restart must know that this attempt may have left a forward source behind, so its start is recorded first.
    if (attempt.options.fileForwards || member.info.recordsStartsFirst) {
      this.ledger.afterWritten(this.roster.hold(member));
    }
    this.send(attempt, command, 0);
    this.start(attempt, slot, now);
    return attempt;
  }

  /** Takes on an attempt that the worker began under another coordinator. One that has ended has no reservation. */
  adopt(member: Member, task: number, reservation: Reservation | undefined, startedAt: number): SentAttempt {
    const { slot = NONE, devices = 0, cpuIds } = reservation ?? {};
    const queue = new WorkerQueue(member, ~slot, this.scheduler.requestNumberOf(task), slot, devices);
    const attempt = this.create(task, queue);
    if (reservation) {
      member.queues.set(queue.number, queue);
      queue.width = 1;
      if (cpuIds) this.cpus.inherit(slot, member.info.host, cpuIds);
      const hosts = this.scheduler.spannedHosts(slot);
      if (hosts.length > 0) attempt.spannedHosts = hosts;
    }
    member.attempts.add(attempt);
    this.count++;
    this.start(attempt, reservation ? slot : member.firstSlot, startedAt);
    return attempt;
  }

  /** Leaves every attempt to the next coordinator. Nothing can be assigned afterwards. */
  forgetAll(): void {
    for (const member of this.roster.members) {
      member.attempts.clear();
      member.queues.clear();
    }
    this.count = this.running = this.waiting = 0;
  }

  /** Sends a task to wait in a queue for at most `maxWait` seconds, and for the success of `parent` if there is one. */
  prefetch(queue: WorkerQueue, task: number, parent: SentAttempt | undefined, maxWait: number): SentAttempt {
    const command = this.encodedCommandFor(queue, task), attempt = this.create(task, queue, parent, command);
    if (parent) {
      parent.child = attempt;
      attempt.chain = parent.chain!;
      attempt.chain.last = attempt;
      attempt.chain.length++;
    } else this.changeWaiting(queue, 1);
    this.send(attempt, command, maxWait);
    return attempt;
  }

  /** The worker has passed the reservation of an ended task to this prefetched one. */
  noteStart(member: Member, task: number, now: number): void {
    const attempt = member.attempts.get(task);
    assert(attempt?.slot === NONE && !attempt.parent, "a worker starts only tasks that wait in its queues");
    const slot = attempt.queue.spareSlots.shift();
    assert(slot !== undefined, "a prefetched task starts only in a reserved slot");
    this.changeWaiting(attempt.queue, -1);
    if (attempt.isChained) this.events.queued(task);
    this.start(attempt, slot, now);
  }

  /** Takes out an attempt that has ended or was handed back. Call `releaseSpareSlots` after the last of a report. */
  remove(member: Member, task: number): SentAttempt {
    const attempt = member.attempts.take(task);
    assert(attempt, "a worker reports only on tasks that it was sent");
    this.count--;
    const { queue, slot, parent, child, chain } = attempt;
    if (slot !== NONE) {
      this.running--;
      queue.spareSlots.push(slot);
    } else if (parent) parent.child = attempt.parent = undefined;
    else this.changeWaiting(queue, -1);
    if (child) {
      child.parent = attempt.child = undefined;
      this.changeWaiting(queue, 1);
    }
    if (chain) {
      chain.length--;
      attempt.chain = undefined;
    }
    return attempt;
  }

  /** Gives the core back the reservations that no waiting task will take. */
  releaseSpareSlots(queue: WorkerQueue): void {
    while (queue.spareSlots.length > queue.waiting) {
      const slot = queue.spareSlots.pop()!;
      this.scheduler.vacate(slot);
      if (queue.ownSlot !== NONE) this.cpus.free(slot);
      if (--queue.width === 0) queue.member.queues.delete(queue.number);
    }
  }

  find(task: number): SentAttempt | undefined {
    return this.roster.members.find(({ attempts }) => attempts.get(task))?.attempts.get(task);
  }

  private changeWaiting(queue: WorkerQueue, change: number): void {
    queue.waiting += change;
    this.waiting += change;
  }

  private create<Queue extends WorkerQueue | undefined>(
    task: number,
    queue: Queue,
    parent?: SentAttempt,
    command?: EncodedCommand,
  ): TrackedAttempt<Queue> {
    noteGarbage();
    return new TrackedAttempt(this.source, task, this.verdicts.nextAttemptNumber(task), queue, parent, command);
  }

  /** A worker in this process gets the assignment as it is, and needs strings. */
  private encodedCommandFor({ member }: WorkerQueue, task: number): EncodedCommand | undefined {
    return member.info.isRemote ? this.workflow.encodedCommand?.(task) : undefined;
  }

  private start(attempt: SentAttempt, slot: number, now: number): void {
    attempt.slot = slot;
    attempt.startedAt = now;
    this.running++;
    this.events.started(attempt);
  }

  private send(attempt: SentAttempt, command: EncodedCommand | undefined, maxWait: number): void {
    const { task, request: { cpus, memory }, queue, parent } = attempt, { graph } = this.workflow;
    const isAwaited = attempt.isAwaited = this.scheduler.urgentChildOf(task) !== NONE;
    if (isAwaited && !parent) queue.addChain(attempt.chain = { last: attempt, length: 1 });
    const spec = command ? undefined : attempt.spec, extras = this.extrasFor(attempt, spec);
    queue.member.attempts.add(attempt);
    const after = parent ? parent.task : NONE;
    const priority = this.scheduler.priorityOf(task), pathSeconds = graph.pathLengthOf(task);
    this.roster.assign(
      queue,
      command
        ? new EncodedAssignment(
          graph,
          command,
          task,
          cpus,
          memory,
          extras,
          queue.number,
          maxWait,
          after,
          isAwaited,
          priority,
          pathSeconds,
        )
        : {
          task,
          id: attempt.id,
          argv: spec!.argv,
          cpus,
          memory,
          extras,
          queue: queue.number,
          maxWait,
          after,
          isAwaited,
          priority,
          pathSeconds,
          expiresAt: 0,
        },
    );
    this.source.keepsIds = ++this.count < MOST_KEPT_IDS;
    attempt.dropSpec();
  }

  private extrasFor(attempt: SentAttempt, spec: TaskSpec | undefined): Extras | undefined {
    const { task, options, request, queue: { ownSlot: slot, devices, member: { info: worker } } } = attempt;
    const { cwd, env, timeout, inputs, files, pipeForwards, fileForwards, ranks, reads, writes } = options;
    // A task that asks for 0 GPUs sees none. One that does not say sees them all.
    const { defaults } = this.workflow.graph, { gpus = defaults.gpus, hidesGpus = defaults.gpus === 0 } = options;
    const setsGpus = devices !== 0 || (worker.host.isPrivate ? hidesGpus : gpus === 0);
    const isPlain = !spec?.runner && !cwd && !env && timeout === undefined && !pipeForwards && !fileForwards &&
      !ranks &&
      !inputs && !files && !reads && !writes && !setsGpus && request.cpus <= 1;
    if (isPlain) return undefined;
    const extras: Extras = {
      runner: spec?.runner,
      payload: spec?.payload,
      cwd,
      env,
      timeout,
      pipeForwards,
      fileForwards,
    };
    if (inputs) extras.inputs = inputs;
    if (files) extras.files = files;
    if (reads || writes) extras.declared = { reads, writes, warnsOfChanges: options.warnsOfChanges };
    if (fileForwards) extras.staleSince = this.ledger.staleSince(task);
    if (setsGpus) extras.gpus = worker.gpuNames.filter((_, device) => devices & 1 << device) as string[];
    if (request.cpus > 1 || ranks) extras.cpuIds = this.cpus.cpuIdsOf(slot, worker.host);
    if (ranks) {
      const hosts = this.scheduler.spannedHosts(slot);
      if (hosts.length > 0) attempt.spannedHosts = hosts;
      const spanned = hosts.map(({ name, cpus }) => ({ name, cpus }));
      extras.ranks = ranks;
      extras.hosts = spanned.length > 0 ? spanned : [{ name: worker.host.name, cpus: request.cpus }];
    }
    return extras;
  }
}
