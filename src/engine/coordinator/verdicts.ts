// What becomes of a task once an attempt has ended: done, tried again or failed for good.
import { counted, formatSize } from "../../base/units.ts";
import { NONE } from "../graph/core.ts";
import { type Graph, State } from "../graph/graph.ts";
import type { Scheduler } from "../graph/scheduler.ts";
import type { Host } from "../graph/workflow.ts";
import type { EndedAttempt, Events } from "./events.ts";
import { HostHealth } from "./host-health.ts";
import type { Timers } from "../../base/timers.ts";

const FIRST_BACKOFF_SECONDS = 0.05;
const LONGEST_BACKOFF_SECONDS = 1;
/** How long a retry holds out for another host while the one it failed on is free. */
const AVOIDANCE_SECONDS = 5;
/** A task that takes its rank down with it must not work its way through all of them. */
const MOST_LOSSES = 3;
const LEAST_RAISED_MEMORY = 256;

export class Verdicts {
  /** Tasks that are pausing before a retry. */
  backingOff = 0;
  private readonly history = new Map<number, { attempts: number; failures: number; losses: number }>();
  /** Whatever becomes of an attempt of these that is still out, none follows it. */
  readonly cancelled = new Set<number>();
  private readonly health: HostHealth;
  private avoidsUntil = 0;

  constructor(
    private readonly graph: Graph,
    private readonly scheduler: Scheduler,
    private readonly timers: Timers,
    private readonly events: Events,
    private readonly defaultTries: number,
    hosts: readonly Host[],
  ) {
    const onCleared = ({ name }: Host, reason: string): void => events.warned(`host ${name} is back in use: ${reason}`);
    this.health = new HostHealth(hosts.filter((host) => !host.isPrivate).length, scheduler, timers, onCleared);
  }

  nextAttemptNumber(task: number): number {
    // A cancelled task comes up again only if it has been reset.
    if (this.cancelled.size > 0) this.cancelled.delete(task);
    return this.history.size === 0 ? 1 : (this.history.get(task)?.attempts ?? 0) + 1;
  }

  judge(attempt: EndedAttempt, now: number): void {
    const { task, worker, result: { outcome } } = attempt;
    if (outcome === "done") {
      this.graph.markDone(task);
      if (this.history.size > 0) this.history.delete(task);
      if (worker) this.health.noteSuccess(worker.host);
      return;
    }
    const record = this.history.get(task) ?? { attempts: 0, failures: 0, losses: 0 };
    this.history.set(task, record);
    record.attempts++;
    if (outcome === "cancelled" || this.cancelled.has(task)) return this.failForGood(attempt);
    if (outcome === "interrupted") return this.scheduler.giveBack(task);
    if (attempt.result.details?.isPermanent) return this.failForGood(attempt);
    if (outcome === "lost" && ++record.losses < MOST_LOSSES) return void this.scheduler.retry(task, NONE);
    if (outcome === "failed" && !attempt.result.details?.isForwardingFailure && this.blamesHost(attempt, now)) return;
    if (++record.failures >= (attempt.spec.options.tries ?? this.defaultTries)) return this.failForGood(attempt);
    if (outcome === "out-of-memory") this.raiseMemory(attempt);
    this.retryLater(
      attempt,
      now,
      Math.min(FIRST_BACKOFF_SECONDS * 2 ** (record.failures - 1), LONGEST_BACKOFF_SECONDS),
    );
  }

  /** The task was handed out and never started. */
  giveBack(task: number): void {
    if (this.cancelled.has(task)) this.graph.markFailed(task);
    else this.scheduler.giveBack(task);
  }

  /** Nothing is running, so preferences give way. Returns whether that may let a task start. */
  relent(): boolean {
    const wasAvoiding = this.avoidsUntil > 0;
    if (wasAvoiding) this.stopAvoiding();
    if (this.health.resumeAll(false) || wasAvoiding) return true;
    if (this.graph.countIn(State.ready) > 0) return this.health.clearAll();
    const unproven = this.backingOff === 0 && this.health.setAsideUnproven();
    if (unproven) this.pardon(...unproven, true);
    return Boolean(unproven);
  }

  private failForGood(attempt: EndedAttempt): void {
    attempt.isFinalFailure = true;
    this.history.delete(attempt.task);
    this.graph.markFailed(attempt.task);
  }

  private retryLater({ task, worker }: EndedAttempt, now: number, delay: number): void {
    this.backingOff++;
    this.timers.add(now + delay, () => {
      this.backingOff--;
      // It may have been cancelled meanwhile.
      if (this.graph.stateOf(task) !== State.active) return;
      if (!this.scheduler.retry(task, worker?.host.index ?? NONE) || this.avoidsUntil > 0) return;
      const until = this.avoidsUntil = now + delay + AVOIDANCE_SECONDS;
      this.timers.add(until, () => this.avoidsUntil === until && this.stopAvoiding());
    });
  }

  private stopAvoiding(): void {
    this.avoidsUntil = 0;
    this.scheduler.stopAvoidingHosts();
  }

  private blamesHost({ task, worker, spec }: EndedAttempt, now: number): boolean {
    // A task tied to its hosts says nothing about them that another could be compared with.
    if (!worker || spec.options.group !== undefined || spec.options.pool !== undefined) return false;
    const wasAside = this.health.isAside(worker.host);
    const victims = this.health.noteFailure(worker.host, task, now);
    if (!victims) return false;
    this.pardon(worker.host, victims, !wasAside);
    this.scheduler.retry(task, NONE);
    return true;
  }

  private pardon(host: Host, victims: readonly number[], isNews: boolean): void {
    if (isNews) {
      this.events.warned(
        `host ${host.name} is set aside: ${counted(victims.length, "task")} in a row failed there while ` +
          "tasks pass on other hosts; they will be run elsewhere",
      );
    }
    const failed = victims.filter((victim) =>
      this.graph.stateOf(victim) === State.failed && !this.cancelled.has(victim)
    );
    for (const victim of failed) this.graph.reset(victim);
    if (failed.length > 0) this.events.pardoned(failed);
  }

  private raiseMemory({ task, id, spec, worker, request, result }: EndedAttempt): void {
    const wanted = Math.max(2 * request.memory, 2 * (result.details?.peakMemory ?? 0), LEAST_RAISED_MEMORY);
    // A member of a group cannot move to a larger host.
    const most = spec.options.group === undefined ? Infinity : worker!.host.memory;
    const memory = this.scheduler.raiseMemory(task, Math.min(Math.ceil(wanted), most));
    const more = memory > request.memory
      ? `its next try reserves ${formatSize(memory)}`
      : "no host has more to give it";
    this.events.warned(`task ${id} ran out of memory; ${more}`);
  }
}
