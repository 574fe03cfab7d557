// Turns the core's decisions into attempts and messages, and keeps each slot's queue of them.
import { NONE } from "../graph/core.ts";
import { State } from "../graph/graph.ts";
import type { Scheduler } from "../graph/scheduler.ts";
import type { Workflow } from "../graph/workflow.ts";
import type { Extras } from "../protocol/messages.ts";
import { CpuAllotment } from "./cpu-allotment.ts";
import type { Attempt, Events, WorkerInfo } from "./events.ts";
import type { Ledger } from "./ledger.ts";
import type { Roster } from "./roster.ts";

/** A worker gives back what waits behind a task that has run this much longer than is usual. */
const PATIENCE_FACTOR = 3;
const LEAST_PATIENCE_SECONDS = 0.02;

export class Assignments {
  /** Attempts that workers hold, running or leased. */
  count = 0;
  /** Of those, the ones that wait behind another. */
  leased = 0;
  /** For each slot, the running attempt and then the leased ones. */
  private readonly queues: (Attempt[] | undefined)[];
  private readonly cpus = new CpuAllotment();

  constructor(
    private readonly workflow: Workflow,
    private readonly scheduler: Scheduler,
    private readonly roster: Roster,
    private readonly ledger: Ledger,
    private readonly events: Events,
  ) {
    this.queues = new Array(roster.slotCount).fill(undefined);
  }

  create(task: number, slot: number, after: number, number: number): Attempt {
    const { graph } = this.workflow;
    return {
      task,
      id: graph.id(task),
      spec: this.workflow.spec(task),
      request: graph.requestOf(task),
      number,
      worker: slot === NONE ? undefined : this.roster.ofSlot(slot).info,
      slot,
      after,
      startedAt: 0,
      spannedHosts: undefined,
      result: undefined,
      isFinalFailure: false,
      stdoutPlace: undefined,
      stderrPlace: undefined,
    };
  }

  assign(attempt: Attempt, devices: number, now: number): void {
    const { task, slot, after, id, spec, request } = attempt;
    const member = this.roster.ofSlot(slot);
    const position = (this.queues[slot] ??= []).push(attempt);
    this.count++;
    if (position === 1) {
      if (request.cpus > 1 || request.maySpanHosts) this.allotCpus(attempt, member.info);
      this.noteStart(attempt, now);
    } else {
      this.leased++;
      member.patience = LEAST_PATIENCE_SECONDS + PATIENCE_FACTOR * this.scheduler.typicalSecondsIn(slot);
    }
    const extras = this.extrasFor(attempt, member.info, devices);
    const { cpus, memory } = request;
    this.roster.assign(member, { task, slot, after, id, argv: spec.argv, cpus, memory, extras });
  }

  /** Takes out an attempt that ran for `seconds`, or that was never started if that is undefined. */
  remove(task: number, slot: number, seconds: number | undefined): Attempt {
    const queue = this.queues[slot]!;
    const attempt = queue[0]!.task === task
      ? queue.shift()!
      : queue.splice(queue.findLastIndex((other) => other.task === task), 1)[0]!;
    this.count--;
    if (queue.length > 0) this.leased--;
    const isFree = seconds === undefined ? this.scheduler.withdraw(slot) : this.scheduler.vacate(slot, seconds);
    if (isFree && (attempt.request.cpus > 1 || attempt.request.maySpanHosts)) this.cpus.free(slot);
    return attempt;
  }

  inSlot(slot: number): readonly Attempt[] {
    return this.queues[slot] ?? [];
  }

  find(task: number): Attempt | undefined {
    return this.queues.flatMap((queue) => queue ?? []).find((attempt) => attempt.task === task);
  }

  /** A worker goes straight on to the next task of a slot, unless that is chained to a parent that did not succeed. */
  noteNextStart(slot: number, now: number): void {
    const next = this.queues[slot]![0];
    if (next && (next.after === NONE || this.workflow.graph.stateOf(next.after) === State.done)) {
      this.noteStart(next, now);
    }
  }

  noteStart(attempt: Attempt, now: number): void {
    if (attempt.startedAt !== 0) return;
    attempt.startedAt = now;
    if (attempt.after !== NONE) this.events.queued(attempt.task);
    this.events.started(attempt);
  }

  private allotCpus(attempt: Attempt, { host }: WorkerInfo): void {
    const { slot, request: { cpus, maySpanHosts } } = attempt;
    if (cpus <= host.cpuIds.length && !this.cpus.allot(slot, host, cpus, maySpanHosts)) {
      this.events.cpusFragmented(attempt);
    }
  }

  private extrasFor(attempt: Attempt, worker: WorkerInfo, devices: number): Extras | undefined {
    const { task, slot, spec, request } = attempt;
    const { cwd, env, timeout, inputs, files, pipeForwards, fileForwards, ranks } = spec.options;
    // A task that asks for 0 GPUs sees none. One that does not say sees them all, as does one on a private host.
    const setsGpus = devices !== 0 ||
      ((spec.options.gpus ?? this.workflow.graph.defaults.gpus) === 0 && !worker.host.isPrivate);
    const isPlain = !spec.runner && !cwd && !env && timeout === undefined && !pipeForwards && !fileForwards && !ranks &&
      !inputs && !files && !setsGpus && request.cpus <= 1;
    if (isPlain) return undefined;
    const extras: Extras = {
      runner: spec.runner,
      payload: spec.payload,
      cwd,
      env,
      timeout,
      pipeForwards,
      fileForwards,
    };
    if (inputs) extras.inputs = inputs;
    if (files) extras.files = files;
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
